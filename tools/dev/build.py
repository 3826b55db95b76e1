"""Builds the firmware images and the virtual key."""

import hashlib
from pathlib import Path

from dev import checkout, tock
from dev.checkout import BUILD, DIST, HARD_FLOAT, ROOT, SOFT_FLOAT
from nestkey import boards
from nestkey.flashing import images, programs

APPLICATION = "nestkey-nrf52840"
BOOTLOADER = "nestkey-bootloader"
TOCK_APPLICATION = "nestkey-tock"
PACKAGES = (APPLICATION, BOOTLOADER, TOCK_APPLICATION)

_SOURCES = ("Cargo.toml", "boards", "crates", "firmware", "tools/dev/rustc_wrapper.py")
_NOT_SOURCES = {"target", "tests", "bench"}


def build(name: str) -> Path:
    """Write a board's files to dist/, and return the one to flash: its ELF, or its bundle."""
    board = boards.load(name)
    elf = DIST / f"nestkey-{name}.elf"
    if board.method is boards.Method.TOCK:
        compiled = compile_image(TOCK_APPLICATION, SOFT_FLOAT)
        publish(elf, compiled.read_bytes())
        publish(elf.with_suffix(".hex"), images.to_hex(images.read(compiled)))
        publish(elf.with_suffix(".tab"), tock.bundle(board, compiled.read_bytes()))
        return elf.with_suffix(".tab")

    compiled = compile_image(APPLICATION, NESTKEY_BOARD=name)
    memory = images.read(compiled)
    images.check_fits(memory, board, compiled)
    publish(elf, compiled.read_bytes())
    publish(elf.with_suffix(".hex"), images.to_hex(memory))
    if board.method is boards.Method.UF2:
        publish(elf.with_suffix(".uf2"), images.to_uf2(memory, board.flashing["uf2_family"]))
    return elf


def update(name: str) -> Path:
    """Write a locked key's application alone, which `nestkey update sign` takes."""
    compiled = compile_image(APPLICATION, NESTKEY_BOARD=name, NESTKEY_LAYOUT="locked")
    elf = DIST / f"nestkey-{name}-update.elf"
    publish(elf, compiled.read_bytes())
    return elf


def locked(name: str) -> Path:
    """Write a locked key's bootloader and application as one file, with no update key yet."""
    memory = images.read(compile_image(BOOTLOADER, NESTKEY_BOARD=name))
    memory.merge(images.read(update(name)))
    path = DIST / f"nestkey-{name}-locked.hex"
    publish(path, images.to_hex(memory))
    return path


def compile_image(package: str, target: str = HARD_FLOAT, **settings: str) -> Path:
    """Build a package of firmware/ reproducibly, with `settings` in its environment.

    Cargo keeps one binary a package, and would link it again at each change of board. So each
    variant's is kept here, beside a digest of what it was made from.
    """
    if board := settings.get("NESTKEY_BOARD"):
        boards.load(board)  # It names a mistake in the board's file better than the compiler.
    elf = BUILD / "images" / ("-".join([package, *sorted(settings.values())]) + ".elf")
    stamp = elf.with_name(elf.name + ".inputs")
    inputs = _digest_inputs(target)
    if stamp.exists() and stamp.read_text("utf-8") == inputs and elf.exists():
        return elf
    with checkout.exclusive("firmware"):
        publish(elf, checkout.build_for_chip(package, target, env=settings).read_bytes())
        publish(stamp, inputs.encode())
    return elf


def virtual_key() -> Path:
    """Build `nestkey-virtual`, and return its path."""
    output = checkout.HOST_OUTPUT
    checkout.cargo("build", "--release", "--package", "nestkey-virtual", "--target-dir", output)
    return output / "release" / "nestkey-virtual"


def publish(path: Path, contents: bytes) -> None:
    """Write a file so that a reader in another process never sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with checkout.exclusive("publish"):
        partial = path.with_name(path.name + ".partial")
        partial.write_bytes(contents)
        partial.replace(path)


def _digest_inputs(target: str) -> str:
    compiler = programs.run("rustc", "--version").output + checkout.target_flags(target)
    digest = hashlib.sha256(compiler.encode())
    for path in sorted(file for source in _SOURCES for file in _files(ROOT / source)):
        digest.update(bytes(path) + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    children = (child for child in path.iterdir() if child.name not in _NOT_SOURCES)
    return [file for child in children for file in _files(child)]
