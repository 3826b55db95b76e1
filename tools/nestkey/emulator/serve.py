"""Keeps an emulated key running against the wall clock, with its flash in a file."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from nestkey.boards import Board

from . import keyboard
from .cpu import FLASH_SIZE
from .errors import BadFile, EmulatorError
from .key import EmulatedKey
from .ports import Ports

#: The most modelled time between two looks at the ports.
_SLICE_MS = 5


@contextmanager
def powered(image: Path, board: Board, file: Path, auto_touch: bool) -> Iterator[EmulatedKey]:
    """A key with `image` flashed over what `file` holds. Each change goes to the file at once."""
    with open(os.open(file, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as kept:
        try:
            fcntl.flock(kept, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise EmulatorError(f"another emulator is using {file}") from None
        contents = kept.read(FLASH_SIZE + 1)
        if len(contents) not in (0, FLASH_SIZE):
            raise BadFile(f"{file} is not an emulator's flash, and was left alone")
        key = EmulatedKey(
            image, board=board.name, auto_touch=auto_touch, flash=contents or None, seed=None
        )
        key.long_presses = True

        def save(span: range) -> None:
            os.pwrite(kept.fileno(), key.flash[span.start : span.stop], span.start)

        save(range(FLASH_SIZE))
        key.chip.flash.watchers.append(save)
        key.enumerate()
        yield key


def forever(key: EmulatedKey, ports: Ports, prompt: Callable[[str], None] | None) -> NoReturn:
    """Carry reports both ways. With `prompt`, a line on standard input is a press."""
    lines = keyboard.listen() if prompt else None
    asked = False
    while True:
        began = time.monotonic()
        key.wait(_SLICE_MS)
        for report in key.take_reports():
            ports.send(report)
        if prompt and key.wants_touch and not asked:
            prompt("Press Enter to touch the key.")
        asked = key.wants_touch
        if lines is not None and not lines.empty():
            lines.get()
            key.press()
        for report in ports.receive(max(began + _SLICE_MS / 1000 - time.monotonic(), 0)):
            key.usb.send(report)
