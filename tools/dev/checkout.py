"""Where things are in the checkout, and how its build commands are run."""

import fcntl
import filecmp
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dev import rustc_wrapper
from nestkey.errors import Failure
from nestkey.flashing import programs

ROOT = Path(__file__).resolve().parents[2]
FIRMWARE = ROOT / "firmware"
GO = ROOT / "tools" / "go"
JS = ROOT / "tools" / "js"
BUILD = ROOT / "build"
DIST = ROOT / "dist"
#: Cargo's target folders.
HOST_OUTPUT = ROOT / "target"
CHIP_OUTPUT = BUILD / "firmware"

HARD_FLOAT = "thumbv7em-none-eabihf"
SOFT_FLOAT = "thumbv7em-none-eabi"
WASM = "wasm32-unknown-unknown"
#: No firmware of ours is built for it, but the library crates serve it.
CORTEX_M33 = "thumbv8m.main-none-eabihf"


def cargo(*arguments: str | Path, cwd: Path = ROOT, env: Mapping[str, str] | None = None) -> None:
    """Run cargo, with its progress on standard error."""
    command = [programs.find("cargo"), *arguments]
    if subprocess.call(command, cwd=cwd, env={**os.environ, **(env or {})}, stdout=sys.stderr):
        raise Failure(f"`cargo {arguments[0]}` failed: see its messages above.")


def build_for_chip(
    package: str, target: str, workspace: Path = FIRMWARE, env: Mapping[str, str] | None = None
) -> Path:
    """Build a binary whose bytes do not depend on where the checkout is, and return its path."""
    ensure_target(target)
    cargo(
        *("build", "--release", "--locked", "--package", package, "--target", target),
        *("--target-dir", CHIP_OUTPUT),
        cwd=workspace,
        env={**(env or {}), "RUSTC_WRAPPER": rustc_wrapper.__file__},
    )
    return CHIP_OUTPUT / target / "release" / package


def copy_to(folder: Path) -> None:
    """Copy the working tree, but for what git ignores. Files that match are not touched."""
    listed = subprocess.check_output(["git", "ls-files", "-zco", "--exclude-standard"], cwd=ROOT)
    for name in filter(None, os.fsdecode(listed).split("\0")):
        source, copy = ROOT / name, folder / name
        if copy.is_symlink() or not source.exists():
            continue
        if not (copy.exists() and filecmp.cmp(source, copy)):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy, follow_symlinks=False)


def tool(name: str, version: str) -> str:
    """The path of a program from crates.io: the user's own, or else one that is built here."""
    if found := shutil.which(name):
        return found
    path = BUILD / "tools" / "bin" / name
    with exclusive(name):
        if not path.exists():
            options = ("--debug", "--locked", "--root", BUILD / "tools", f"{name}@{version}")
            cargo("install", *options, env={"CARGO_PROFILE_DEV_DEBUG": "0"})
    return str(path)


def target_flags(target: str) -> str:
    """The user's own compiler flags for `target`, such as a sysroot that holds it."""
    return os.environ.get(_flags_variable(target), "")


def with_flags(target: str, flags: str) -> dict[str, str]:
    """The environment that adds `flags` to the user's own for `target`."""
    return {_flags_variable(target): f"{target_flags(target)} {flags}"}


def _flags_variable(target: str) -> str:
    return f"CARGO_TARGET_{target.upper().replace('-', '_').replace('.', '_')}_RUSTFLAGS"


def ensure_target(target: str) -> None:
    """Have rustup add the standard library for `target`, unless rustc already finds it."""
    query = ("--print", "target-libdir", "--target", target, *target_flags(target).split())
    folder = subprocess.check_output([programs.find("rustc"), *query], text=True).strip()
    if any(Path(folder).glob("libcore-*.rlib")):
        return
    if not programs.run("rustup", "target", "add", target, echo=True).succeeded:
        raise Failure(f"rustup could not add {target}. Without it, see .ci/sysroot.")


@contextmanager
def exclusive(name: str) -> Iterator[None]:
    """Keep other processes, such as parallel tests, out of the same step."""
    BUILD.mkdir(exist_ok=True)
    with (BUILD / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
