"""`nestkey run`: an unmodified program, with a virtual key as its only security key."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer

from nestkey import preload
from nestkey.cli.software import StoreOption, plugged_in
from nestkey.device.virtual import VirtualKey, find_program, scratch_folder
from nestkey.errors import Failure, Status

#: A shell reports a program that a signal ended as this plus the signal's number.
_SIGNALLED = 128
#: By name, since not every system that loads this file has them.
_PASSED_ON = "SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"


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

    The program and its children see no other security key. It does not reach programs that are
    statically linked or setuid.
    """
    binary = find_program()
    if shutil.which(command[0]) is None:
        raise Failure(f"{command[0]} was not found, or is not a program.", Status.MISSING_TOOL)
    numbers = [signal.Signals[name] for name in _PASSED_ON]
    # What our own parent has us ignore, as nohup does, the program ignores too.
    heeded = [it for it in numbers if signal.getsignal(it) != signal.SIG_IGN]
    for number in heeded:
        signal.signal(number, signal.default_int_handler)
    with scratch_folder() as scratch:
        key = VirtualKey(binary, scratch, store=store, touch=touch)
        variables = preload.environment(key.socket, scratch)
        if others := os.environ.get("LD_PRELOAD"):
            variables["LD_PRELOAD"] += f":{others}"
        # Our own tool then takes this key, even if the user has chosen a real one.
        variables["NESTKEY_KEY"] = str(key.socket)
        # The key inherits this mask, so it outlives a signal to our whole process group, such as
        # Ctrl-C or that of `timeout`, which the program may survive. Ours wait for the program.
        signal.pthread_sigmask(signal.SIG_BLOCK, heeded)
        with plugged_in(key):
            status = _call(command, variables, heeded)
    raise typer.Exit(status if status >= 0 else _SIGNALLED - status)


def _call(command: list[str], variables: Mapping[str, str], heeded: list[signal.Signals]) -> int:
    """Run the program to its end, and let it decide what each signal means."""
    program: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if program is None:
            early.append(number)
        # A terminal has sent these two to the program already.
        elif number not in (signal.SIGINT, signal.SIGQUIT) or not _in_foreground():
            program.send_signal(number)

    for number in heeded:
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, heeded)
    program = subprocess.Popen(command, env={**os.environ, **variables}, close_fds=False)
    for pending in early:
        program.send_signal(pending)
    return program.wait()


def _in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
