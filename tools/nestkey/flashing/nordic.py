"""Flashes through Nordic's USB bootloader, with nrfdfu."""

from pathlib import Path

from nestkey.boards import Board
from nestkey.errors import Failure, Status
from nestkey.flashing import programs
from nestkey.flashing.waiting import wait_for

_NO_BOARD = "no matching USB serial device found"
_TWO_BOARDS = "multiple matching USB serial devices found"
_NO_PERMISSION = "Permission denied"


def await_bootloader(board: Board, elf: Path, serial: str | None, wait: float) -> None:
    """Return once one dongle is ready to take `elf`."""
    if elf.suffix.lower() != ".elf":
        raise Failure(f"nrfdfu takes the .elf file for {board.name}.", Status.BAD_FILE)

    def answer() -> programs.Outcome | None:
        outcome = programs.run("nrfdfu", *_which(serial), "--get-images")
        return None if _NO_BOARD in outcome.output else outcome

    found = wait_for(answer, board.flashing["prepare"], wait)
    if found is None:
        raise Failure("no dongle is waiting in its bootloader.", Status.NO_KEY)
    if _TWO_BOARDS in found.output:
        raise Failure(
            "several dongles are in their bootloaders. Unplug the others, or give this one's "
            "serial number with --device.",
            Status.NO_KEY,
        )
    if _NO_PERMISSION in found.output:
        raise Failure(
            "no permission to open the dongle's serial port. Join the group that owns "
            "/dev/ttyACM0 (dialout or uucp), then log in again.",
            Status.NO_KEY,
        )


def flash(elf: Path, serial: str | None) -> None:
    if not programs.run("nrfdfu", *_which(serial), elf.resolve(), echo=True).succeeded:
        raise Failure("nrfdfu failed: see its message above. Flashing again is safe.")


def _which(serial: str | None) -> list[str]:
    return ["--serial", serial] if serial else []
