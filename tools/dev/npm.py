"""Builds the npm package of tools/js: its TypeScript, and the core as WebAssembly."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from dev import checkout, licences, rustc_wrapper
from dev.checkout import JS, ROOT, WASM
from nestkey.errors import Failure

_CRATE = "nestkey-wasm"
_MAX_TARBALL_BYTES = 500_000


def pack(folder: Path) -> list[Path]:
    """Write the package's tarball to `folder`, and return its path."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch)
        build(package / "dist")
        for file in JS / "package.json", *ROOT.glob("LICENSE-*"):
            shutil.copy(file, package)
        (package / "README.md").write_text(_readme(), "utf-8")
        (package / "LICENSE-THIRD-PARTY").write_text(licences.webassembly_notices(), "utf-8")
        name = _npm("pack", "--silent", "--pack-destination", folder.resolve(), cwd=package)
    tarball = folder / name.strip()
    if (size := tarball.stat().st_size) >= _MAX_TARBALL_BYTES:
        raise Failure(f"{tarball} has {size:,} bytes, and must stay under {_MAX_TARBALL_BYTES:,}.")
    return [tarball]


def build(output: Path = JS / "dist") -> None:
    """Write the JavaScript, its types and the WebAssembly module to `output`, and nothing else."""
    install()
    shutil.rmtree(output, ignore_errors=True)
    _npm("run", "--silent", "compile", "--", "--outDir", output)
    checkout.ensure_target(WASM)
    checkout.cargo(
        *("build", "--profile=wasm", "--locked", "--package", _CRATE, "--target", WASM),
        *("--target-dir", checkout.HOST_OUTPUT),
        env={"RUSTC_WRAPPER": rustc_wrapper.__file__},
    )
    shutil.copy(checkout.HOST_OUTPUT / WASM / "wasm" / "nestkey_wasm.wasm", output / "core.wasm")


def install() -> None:
    """Install the locked dependencies and tools, unless that is done."""
    lock, installed = JS / "package-lock.json", JS / "node_modules" / ".installed-lock"
    with checkout.exclusive("npm"):
        if not installed.exists() or installed.read_bytes() != lock.read_bytes():
            _npm("ci", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
            shutil.copy(lock, installed)


def _readme() -> str:
    """The package's page of the manual. It names the other pages, which are not installed."""
    page = (ROOT / "docs" / "javascript.md").read_text("utf-8")
    link = r"\[([^]]+)\]\(([\w-]+\.md)[^)]*\)"
    return re.sub(link, r"\1 (`docs/\2` in nestkey's repository)", page)


def _npm(*arguments: str | Path, cwd: Path = JS) -> str:
    program = shutil.which("npm")
    if program is None:
        raise Failure("npm is not installed. The npm package needs Node 20.19 or later.")
    ended = subprocess.run([program, *arguments], cwd=cwd, stdout=subprocess.PIPE, text=True)
    if ended.returncode:
        sys.stderr.write(ended.stdout)
        raise Failure(f"`npm {arguments[0]}` failed: see its messages above.")
    return ended.stdout
