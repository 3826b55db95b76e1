"""Packs the Tock app into a bundle, with elf2tab."""

import io
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from elftools.elf.elffile import ELFFile

from dev import checkout
from nestkey.boards import Board
from nestkey.errors import Failure


def bundle(board: Board, elf: bytes) -> bytes:
    # elf2tab does not count the zeroed statics, so they are asked for as its "heap".
    ram, stack = board.data["ram"], ELFFile(io.BytesIO(elf)).get_section_by_name(".stack")
    statics = ram["length"] - ram["grants"] - (stack["sh_size"] if stack else 0)
    command = [
        *(
            checkout.tool("elf2tab", "0.13.0"),
            "--deterministic",
            "--package-name=nestkey",
            "--output-file=app.tab",
        ),
        *(f"--app-heap={statics}", f"--kernel-heap={ram['grants']}"),
        *("--kernel-major=2", "--kernel-minor=1", "cortex-m4.elf"),
    ]
    with TemporaryDirectory() as folder:
        Path(folder, "cortex-m4.elf").write_bytes(elf)
        if subprocess.call(command, cwd=folder, stdout=subprocess.DEVNULL):
            raise Failure("elf2tab failed: see its message above.")
        return Path(folder, "app.tab").read_bytes()
