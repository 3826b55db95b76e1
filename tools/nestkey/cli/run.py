"""`nestkey run`: an unmodified program, with a virtual key as its only security key."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from nestkey import preload
from nestkey.cli.software import StoreOption, plugged_in, stop_cleanly_on_signals
from nestkey.device.virtual import VirtualKey, find_program
from nestkey.errors import Failure, Status

#: A shell reports a program that a signal ended as this plus the signal's number.
_SIGNALLED = 128


class Touch(StrEnum):
    """There is no prompt, since standard input is the program's."""

    AUTO = "auto"
    NEVER = "never"


def run(
    command: Annotated[
        list[str],
        typer.Argument(
            metavar="PROGRAM", help="With its arguments, after `--`.", show_default=False
        ),
    ],
    store: StoreOption = None,
    touch: Annotated[
        Touch, typer.Option(help="Whether the key touches itself, or lets requests time out.")
    ] = Touch.AUTO,
) -> None:
    """Run a program that sees a virtual key as /dev/hidraw0, and pass on its exit status.

    The program and its children see no other security key. It takes a C compiler, and does not
    reach programs that are statically linked or setuid.
    """
    binary = find_program()
    if shutil.which(command[0]) is None:
        raise Failure(f"{command[0]} was not found, or is not a program.", Status.MISSING_TOOL)
    stop_cleanly_on_signals()
    with TemporaryDirectory() as scratch:
        key = VirtualKey(binary, Path(scratch), store=store, touch=touch)
        variables = preload.environment(key.socket, Path(scratch))
        if others := os.environ.get("LD_PRELOAD"):
            variables["LD_PRELOAD"] += f":{others}"
        # Our own tool then takes this key, even if the user has chosen a real one.
        variables["NESTKEY_KEY"] = str(key.socket)
        # The key inherits this. It must outlive a Ctrl-C that the program survives.
        for number in signal.SIGINT, signal.SIGQUIT:
            signal.signal(number, signal.SIG_IGN)
        with plugged_in(key):
            status = _call(command, variables)
    raise typer.Exit(status if status >= 0 else _SIGNALLED - status)


def _call(command: list[str], variables: Mapping[str, str]) -> int:
    """Run the program to its end, and let it decide what each signal means."""
    program: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if program is None:
            early.append(number)
        # A terminal has sent these two to the program already.
        elif number not in (signal.SIGINT, signal.SIGQUIT) or not _in_foreground():
            program.send_signal(number)

    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, pass_on)
    program = subprocess.Popen(command, env={**os.environ, **variables}, close_fds=False)
    for pending in early:
        program.send_signal(pending)
    return program.wait()


def _in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
