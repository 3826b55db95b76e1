"""The step of `pip install` and `pip wheel` that puts native code into the wheel.

That is `nestkey-virtual`, and the library that `nestkey run` preloads. pyproject.toml names this
step. It runs in pip's build environment, so it imports nothing of ours. An editable install does
not run it.
"""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from setuptools.command.bdist_wheel import bdist_wheel

PROGRAM = "nestkey-virtual"
#: The environment variable that names a program which is already built.
PREBUILT = "NESTKEY_VIRTUAL"

#: The libraries that Rust's programs link, all of which manylinux promises.
_USUAL_LIBRARY = re.compile(r"(lib(c|m|dl|rt|pthread|gcc_s)|ld-linux.*)\.so\.\d+")
_OLDEST_MANYLINUX = 17
_PRELOAD = Path(__file__).resolve().parents[1] / "nestkey" / "preload"


class WithVirtualKey(bdist_wheel):
    """A wheel for this platform that holds the program or, if it cannot be built, one for any."""

    _program: Path | None = None
    _library: Path

    def run(self) -> None:
        self._program = _program()
        with TemporaryDirectory() as scratch:
            self._library = Path(scratch, "hidraw.so")
            if self._program:
                # Rust links with cc, so it is there.
                subprocess.check_call(["cc", "@hidraw.flags", "-o", self._library], cwd=_PRELOAD)
            super().run()

    def get_tag(self) -> tuple[str, str, str]:
        python, abi, anywhere = super().get_tag()
        platform = platform_tag(self._program, self._library) if self._program else anywhere
        return python, abi, platform

    def write_wheelfile(self, wheelfile_base: str, generator: str = "setuptools") -> None:
        # The last step before the folder is hashed and zipped.
        super().write_wheelfile(wheelfile_base, generator)
        if self._program:
            scripts = Path(wheelfile_base).with_suffix(".data") / "scripts"
            scripts.mkdir(parents=True, exist_ok=True)
            shutil.copy(self._program, scripts / PROGRAM)
            shutil.copy(self._library, Path(wheelfile_base).parent / "nestkey" / "preload")


def platform_tag(*binaries: Path) -> str:
    """Names the oldest glibc that runs them all, so that pip refuses the wheel on an older one."""
    needs = [
        (library.name, version.name)
        for binary in binaries
        for section in ELFFile(BytesIO(binary.read_bytes())).iter_sections()
        if isinstance(section, GNUVerNeedSection)
        for library, versions in section.iter_versions()
        for version in versions
    ]
    glibc = [version.split(".") for _, version in needs if version.startswith("GLIBC_")]
    usual = all(_USUAL_LIBRARY.fullmatch(library or "") for library, _ in needs)
    if not (glibc and usual and all(parts[0] == "GLIBC_2" for parts in glibc)):
        return f"linux_{os.uname().machine}"
    minor = max(_OLDEST_MANYLINUX, *(int(parts[1]) for parts in glibc))
    return f"manylinux_2_{minor}_{os.uname().machine}"


def _program() -> Path | None:
    if prebuilt := os.environ.get(PREBUILT):
        return Path(prebuilt)
    if sys.platform == "linux" and shutil.which("cargo"):
        command = ["cargo", "build", "--release", "--locked", "--package", PROGRAM]
        built = subprocess.run(
            [*command, "--message-format=json-render-diagnostics"], stdout=subprocess.PIPE
        )
        if built.returncode == 0:
            messages = map(json.loads, built.stdout.splitlines())
            return next(Path(it["executable"]) for it in messages if it.get("executable"))
    # The rest of the tool is of use without it, to someone whose Rust is missing or too old.
    logging.warning("Leaving out %s, which takes Linux and a recent Rust to build.", PROGRAM)
    return None
