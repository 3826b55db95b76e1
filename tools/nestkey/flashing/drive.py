"""Flashes through a UF2 bootloader, which appears as a USB drive."""

import os
from contextlib import suppress
from glob import glob
from pathlib import Path

from intelhex import IntelHex

from nestkey.boards import Board
from nestkey.cli.terminal import tell
from nestkey.errors import Failure, Status
from nestkey.flashing import images
from nestkey.flashing.waiting import wait_for

MOUNT_FOLDERS = ("/media", "/media/*", "/run/media/*", "/mnt", "/Volumes")

_MARKER = "INFO_UF2.TXT"


def await_bootloader(board: Board, folder: str | None, wait: float) -> Path:
    """The folder of the one dongle's drive."""
    drives = wait_for(lambda: _find(board, folder), board.flashing["prepare"], wait)
    if not drives:
        raise Failure(
            f"no drive with {_MARKER} found. If your desktop does not mount the dongle, mount it "
            "and give its folder with --device. If there is no drive to mount, see "
            f"docs/boards/{board.name}.md.",
            Status.NO_KEY,
        )
    if len(drives) > 1:
        raise Failure(
            f"found {len(drives)} drives: {', '.join(drives)}. Choose one with --device.",
            Status.NO_KEY,
        )
    drive = Path(drives[0])
    for label, warning in board.flashing.get("volume_warnings", []):
        if drive.name.startswith(label):
            tell(warning)
    return drive


def flash(board: Board, memory: IntelHex, drive: Path) -> None:
    try:
        with (drive / "nestkey.uf2").open("wb", buffering=0) as file:
            file.write(images.to_uf2(memory, board.flashing["uf2_family"]))
            _flush(file.fileno())
    except PermissionError:
        raise Failure(
            f"no permission to write to {drive}. Mount it as your own user.", Status.NO_KEY
        ) from None


def _find(board: Board, folder: str | None) -> list[str]:
    # A desktop numbers a second drive of the same name.
    labels = [f"{label}*" for label in board.flashing["volume_labels"]]
    mounted = (path for at in MOUNT_FOLDERS for label in labels for path in glob(f"{at}/{label}"))
    return [path for path in ([folder] if folder else mounted) if glob(_MARKER, root_dir=path)]


def _flush(descriptor: int) -> None:
    # The bootloader resets at the last block, so the drive may vanish before the directory entry
    # is written. Whether the key then appears is the real verdict.
    with suppress(OSError):
        os.fsync(descriptor)
