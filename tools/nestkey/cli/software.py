"""What the commands that run a software key have in common."""

import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from nestkey import system
from nestkey.device import hid
from nestkey.device.discovery import state_folder
from nestkey.device.virtual import StartError
from nestkey.errors import Failure, Status

_Key = TypeVar("_Key")


class Touch(StrEnum):
    AUTO = "auto"
    PROMPT = "prompt"
    NEVER = "never"


TouchOption = Annotated[
    Touch,
    typer.Option(help="Who touches the software key: itself, you with Enter, or nobody."),
]
StoreOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Keep the key in this file, which is made if it is missing. By default the key is "
        "new, and is thrown away afterwards.",
    ),
]


def udev_rule() -> None:
    """Print the udev rule that lets you use the key on Linux.

    Install it with `nestkey udev-rule | sudo tee /etc/udev/rules.d/70-nestkey.rules`, then run
    `sudo udevadm control --reload` and `sudo udevadm trigger`.
    """
    system.require_linux("a udev rule")
    print(hid.udev_rule(), end="")


def in_state_folder(name: str) -> Path:
    state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return state_folder() / name


@contextmanager
def plugged_in(key: AbstractContextManager[_Key]) -> Iterator[_Key]:
    """Enters `key`, and turns a virtual key's failure to start into a message."""
    try:
        with key as started:
            yield started
    except StartError as error:
        raise Failure(f"{error}.", Status.NO_KEY) from None


def stop_cleanly_on_signals() -> None:
    """Make being terminated or hung up on unwind as Ctrl-C does, so that no child is left."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    # nohup has us ignore this one.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
