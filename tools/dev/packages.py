"""Writes what the developers of websites install."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from dev import build, checkout, licences, npm
from dev.checkout import ROOT
from nestkey import system
from nestkey.errors import Failure


def write(folder: Path) -> list[Path]:
    """Write every package that this computer can build, and return the paths."""
    written = [*wheels(folder), go_module(folder)]
    if shutil.which("npm"):
        return [*written, *npm.pack(folder)]
    print("Skipped the npm package: npm is not installed.", file=sys.stderr)
    return written


def wheels(folder: Path) -> list[Path]:
    """The tool with the virtual key, and the verifier alone."""
    system.require_linux("the virtual key")
    variables = {**os.environ, "NESTKEY_VIRTUAL": str(build.virtual_key())}
    with TemporaryDirectory() as scratch:
        # In a copy, since setuptools would pack whatever an earlier build left in build/.
        source, made = Path(scratch, "source"), Path(scratch, "made")
        checkout.copy_to(source)
        (source / "NOTICE").write_text(licences.virtual_key_notices(), "utf-8")
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet", "wheel"]
        projects = source, source / "tools" / "verifier"
        if subprocess.call([*pip, "--no-deps", "--wheel-dir", made, *projects], env=variables):
            raise Failure("the wheels could not be built: see pip's message above.")
        return [_publish(wheel, folder) for wheel in sorted(made.iterdir())]


def go_module(folder: Path) -> Path:
    """An archive of the module's source, which takes no Go to make."""
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    with TemporaryDirectory() as scratch:
        module = Path(scratch, "nestkey-go")
        # The tests read vectors from elsewhere in the checkout.
        shutil.copytree(checkout.GO, module, ignore=shutil.ignore_patterns("*_test.go"))
        for licence in ROOT.glob("LICENSE-*"):
            shutil.copy(licence, module)
        archive = shutil.make_archive(f"{module}-{version}", "gztar", scratch, module.name)
        return _publish(Path(archive), folder)


def _publish(package: Path, folder: Path) -> Path:
    build.publish(folder / package.name, package.read_bytes())
    return folder / package.name
