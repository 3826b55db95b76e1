"""Walks an owner through a replug or a suspend, for `nestkey selftest`.

A key makes a new key agreement key whenever it starts afresh. So that shows whether it did, at no
risk to a credential or to the PIN's retries.
"""

import time
from collections.abc import Callable

from fido2.ctap2.pin import ClientPin

from nestkey.cli import replug
from nestkey.cli.key import Key
from nestkey.cli.terminal import tell

#: Gives the outcome from the key as it is afterwards.
Judge = Callable[[Key], dict[str, str]]
#: Returns once the owner has done their part.
Walk = Callable[[Key], Judge]

_SHORTEST_SLEEP_SECONDS = 1


def _replug(key: Key) -> Judge:
    before = _key_agreement(key)
    tell("Unplug the key and plug it in again. On a DK, pull only the nRF USB cable.")
    replug.await_unplugging(key)

    def judge(replugged: Key) -> dict[str, str]:
        if _key_agreement(replugged) == before:
            return {"result": "FAILED", "note": "the key did not notice that it was unplugged"}
        return {"result": "verified", "note": "the key started afresh, and then logged in"}

    return judge


def _suspend(key: Key) -> Judge:
    before = _key_agreement(key)
    tell("Leave the key plugged in. Put the computer to sleep for ten seconds, and wake it.")
    slept = _await_sleep()

    def judge(woken: Key) -> dict[str, str]:
        if slept is None:
            return {"result": "not tested", "note": "the computer was not seen to sleep"}
        # Many computers cut a port's power while they sleep, so a restart is no fault.
        fate = "kept running" if _key_agreement(woken) == before else "restarted"
        note = f"the key {fate} during a sleep of {slept:.0f} s, and then logged in"
        return {"result": "verified", "note": note}

    return judge


WALKS: dict[str, Walk] = {"replug": _replug, "suspend": _suspend}


def _key_agreement(key: Key) -> object:
    version = key.client_pin.protocol.VERSION
    return key.ctap.client_pin(version, ClientPin.CMD.GET_KEY_AGREEMENT)


def _await_sleep() -> float | None:
    """For how many seconds the computer slept, or None if it has stayed awake."""
    began, deadline = _seconds_asleep(), time.monotonic() + replug.REPLUG_SECONDS
    while time.monotonic() < deadline:
        if (slept := _seconds_asleep() - began) >= _SHORTEST_SLEEP_SECONDS:
            return slept
        time.sleep(replug.POLL_SECONDS)
    return None


def _seconds_asleep() -> float:
    """Grows during a sleep, in which the monotonic clock stands still and the wall clock runs."""
    return time.time() - time.monotonic()
