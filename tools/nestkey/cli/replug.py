"""Runs a request that a key allows only just after it has been plugged in."""

import time
from collections.abc import Callable
from contextlib import suppress

from fido2.ctap import CtapError
from fido2.hid import ConnectionFailure

from nestkey.cli.key import Key, open_key
from nestkey.cli.terminal import has_terminal, tell
from nestkey.device.discovery import find_keys, open_device
from nestkey.errors import Failure, Status

REPLUG_SECONDS = 120
POLL_SECONDS = 0.1


def run_in_time(
    path: str | None, prepare: Callable[[Key], None], request: Callable[[Key], None], rule: str
) -> Key:
    """Call `prepare` and `request`, and return the key that served it, closed.

    If the key says that it is too late, then at a terminal `request` is made again once the user
    has plugged the key in anew. `rule` tells them why.
    """
    too_late = Failure(f"{rule}. Plug it in again, and run this at once.")
    with open_key(path) as key:
        prepare(key)
        if _is_allowed(request, key):
            return key
        if not has_terminal():
            raise too_late
        tell(f"Unplug the key and plug it in again, since {rule}.")
        await_unplugging(key)
    await_plugging_in(path)
    with open_key(path) as replugged:
        if replugged.info.aaguid != key.info.aaguid:
            raise Failure("that is another kind of key, so nothing was changed.")
        replugged.take_pin_from(key)
        if _is_allowed(request, replugged):
            return replugged
    raise too_late


def await_unplugging(key: Key) -> None:
    _wait_until(lambda: _is_unplugged(key))


def await_plugging_in(path: str | None) -> None:
    """Wait until the key at `path`, or without one any key, can be opened."""
    _wait_until(lambda: _answers(path))


def _is_allowed(request: Callable[[Key], None], key: Key) -> bool:
    try:
        request(key)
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
            raise Failure(
                "the key was not plugged in again, so nothing was changed.", Status.NO_KEY
            )
        time.sleep(POLL_SECONDS)
