"""`nestkey reset`."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress

from fido2.ctap import CtapError
from fido2.hid import ConnectionFailure

from nestkey.cli.key import Key, KeyOption, open_key
from nestkey.cli.terminal import JsonOption, YesOption, confirm, show, tell
from nestkey.device.discovery import find_keys, open_device
from nestkey.errors import Failure, Status

REPLUG_SECONDS = 120
POLL_SECONDS = 0.1
TOO_LATE = "a key allows a reset only within 10 seconds of being plugged in"


def reset(yes: YesOption = False, path: KeyOption = None, as_json: JsonOption = False) -> None:
    """Erase every credential, the PIN and the settings.

    The key allows this only within 10 seconds of being plugged in, and with a touch. At a
    terminal, the command waits while you unplug it and plug it in again.
    """
    with open_key(path) as key:
        confirm(f"Erase the key at {key.path}? Every login made with it stops working.", yes)
        done = _try_reset(key)
        if not done and sys.stdin.isatty():
            tell(f"Unplug the key and plug it in again, since {TOO_LATE}.")
            _wait_until(lambda: _is_unplugged(key))
    if not done and sys.stdin.isatty():
        _wait_until(lambda: _answers(path))
        with open_key(path) as replugged:
            if replugged.info.aaguid != key.info.aaguid:
                raise Failure("that is another kind of key, so nothing was erased.")
            done = _try_reset(replugged)
    if not done:
        raise Failure(f"{TOO_LATE}. Plug it in again, and run this at once.")
    show(as_json, {"reset": True}, ["The key is reset."])


def _try_reset(key: Key) -> bool:
    try:
        key.ctap.reset(on_keepalive=key.on_keepalive)
    except CtapError as error:
        if error.code != CtapError.ERR.NOT_ALLOWED:
            raise
        return False
    return True


def _is_unplugged(key: Key) -> bool:
    try:
        key.device.ping()
    except (OSError, ConnectionFailure):
        return True
    return False


def _answers(path: str | None) -> bool:
    # A USB key may come back under another name, and udev grants access a moment later.
    for candidate in [path] if path else find_keys():
        with suppress(Failure), open_device(candidate):
            return True
    return False


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + REPLUG_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failure("the key was not plugged in again, so nothing was erased.", Status.NO_KEY)
        time.sleep(POLL_SECONDS)
