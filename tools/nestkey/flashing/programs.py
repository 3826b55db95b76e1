"""Finds and runs the outside programs that building and flashing need."""

import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from nestkey.errors import Failure, Status

_HOW_TO_INSTALL = {
    "cargo": "Install Rust from https://rustup.rs",
    "rustc": "Install Rust from https://rustup.rs",
    "rustup": "Install Rust from https://rustup.rs",
    "probe-rs": "Install it from https://probe.rs, or with `cargo install --locked probe-rs-tools`",
    "tockloader": "Install it with `pipx install tockloader`",
    "JLinkExe": "Install SEGGER's J-Link tools from https://www.segger.com/downloads/jlink",
    "nrfdfu": "Install it with `cargo install --locked nrfdfu`",
}


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    #: Standard output and standard error together.
    output: str


def find(name: str) -> str:
    """The path of a program, or a failure that says how to get it."""
    if path := shutil.which(name):
        return path
    raise Failure(f"{name} is not installed. {_HOW_TO_INSTALL[name]}.", Status.MISSING_TOOL)


def run(
    name: str, *arguments: str | Path, echo: bool = False, env: Mapping[str, str] | None = None
) -> Outcome:
    """Run a program with no input, keeping what it prints and, with `echo`, showing it too."""
    lines = []
    with subprocess.Popen(
        [find(name), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=env,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            if echo:
                print(line, end="", file=sys.stderr, flush=True)
    return Outcome(process.returncode == 0, "".join(lines))
