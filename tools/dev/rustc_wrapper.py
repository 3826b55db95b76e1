#!/usr/bin/env python3
"""A RUSTC_WRAPPER that keeps the checkout's and cargo's folders out of an image.

Cargo hashes the absolute path of any dependency outside the workspace into `-C metadata`, and
from the firmware's workspace that is all of crates/. The hash orders symbols, and so moves code.
"""

import os
import sys
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def portable(arguments: list[str]) -> list[str]:
    """The same compilation, named by what is compiled and not by where it lies."""
    identity = [os.environ.get(f"CARGO_PKG_{field}", "") for field in ("NAME", "VERSION")]
    identity += [value for flag, value in pairwise(arguments) if flag in ("--crate-name", "--cfg")]
    metadata = "metadata=" + "-".join(identity).replace(" ", "")
    folders = {ROOT: "nestkey"}
    # A registry's folder is named after its address, which a mirror changes.
    registries = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"), "registry", "src")
    folders |= dict.fromkeys(registries.glob("*"), "registry")
    return [
        *(metadata if argument.startswith("metadata=") else argument for argument in arguments),
        *(f"--remap-path-prefix={folder}={name}" for folder, name in folders.items()),
    ]


if __name__ == "__main__":
    rustc, *arguments = sys.argv[1:]
    os.execvp(rustc, [rustc, *(portable(arguments) if "--target" in arguments else arguments)])
