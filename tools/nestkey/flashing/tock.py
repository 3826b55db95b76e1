"""Installs the Tock app beside a kernel that is on the board already, with tockloader."""

from pathlib import Path

from nestkey.boards import Board
from nestkey.errors import Failure, Status
from nestkey.flashing import images, programs


def flash(board: Board, tab: Path, serial: str | None) -> None:
    if tab.suffix.lower() != ".tab":
        raise Failure(f"tockloader takes the .tab file for {board.name}.", Status.BAD_FILE)
    images.contents_of(tab)
    # Without the second, tockloader ends in a traceback.
    for program in "tockloader", "JLinkExe":
        programs.find(program)
    if not programs.run("tockloader", *arguments(board, tab, serial), echo=True).succeeded:
        raise Failure(
            f"tockloader failed: see its message above. {board.flashing['prepare']} The kit must "
            "run a kernel as docs/tock.md describes it."
        )


def arguments(board: Board, tab: Path, serial: str | None) -> list[str]:
    where = ["--board", board.flashing["board"], "--app-address", hex(board.image.start)]
    which = ["--jlink-serial-number", serial] if serial else []
    return ["install", *where, "--jlink", *which, str(tab.resolve(strict=True))]
