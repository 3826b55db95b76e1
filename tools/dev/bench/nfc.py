"""Measures ceremonies over emulated NFC, and what NFC costs the rest of the image."""

import statistics
from collections.abc import Callable
from pathlib import Path

from fido2.ctap2.base import Ctap2
from fido2.ctap2.config import Config
from fido2.ctap2.pin import ClientPin

from dev.bench.calls import seed
from dev.bench.figures import Figures
from nestkey.algorithms import BY_NAME
from nestkey.ceremonies.client import RP_ID, Token, log_in, register
from nestkey.device.vendor import Parameter, Setting
from nestkey.emulator import EmulatedKey

#: The same firmware as the kit's, but for the driver.
BOARD_WITHOUT = "nrf52840-dongle"
#: Whether APDUs are extended, the reader's frame size, and whether the client sends the PIN.
READERS = {
    "extended APDUs": (True, 256, False),
    "short APDUs": (False, 256, False),
    "short APDUs and the PIN": (False, 256, True),
    "short APDUs in 64-byte frames": (False, 64, False),
}

_PIN = "benchmark"
_VENDOR_PROTOTYPE = 0xFF
_PERMISSION = ClientPin.PERMISSION
_LOGINS = 16


def ceremonies(image: Path, reader: str, count: int) -> Figures:
    """Mean ms with hybrid-87 from the field's arrival to the last byte, with SELECT and getInfo."""
    key, algorithm = _with_nfc(image), BY_NAME["hybrid-87"]
    extended, key.reader.frame_size, sends_pin = READERS[reader]
    credential, _ = register(Ctap2(key.tap()), algorithm)

    def mean(
        permission: ClientPin.PERMISSION, ceremony: Callable[[Ctap2, Token | None, bytes], object]
    ) -> float:
        times = []
        for i in range(count):
            key.reader.leave()
            key.wait(10)
            began = key.milliseconds
            ctap = Ctap2(key.tap(extended=extended, polls=True))
            ceremony(ctap, _token(ctap, permission, RP_ID) if sends_pin else None, seed(i))
            times.append(key.milliseconds - began)
        return statistics.fmean(times)

    return {
        "register": mean(
            _PERMISSION.MAKE_CREDENTIAL,
            lambda ctap, token, it: register(ctap, algorithm, token=token, challenge=it),
        ),
        "login": mean(
            _PERMISSION.GET_ASSERTION,
            lambda ctap, token, it: log_in(ctap, credential, token=token, challenge=it),
        ),
    }


def cost(image: Path, without: Path) -> Figures:
    """The kit with NFC on, against a board that has none.

    A silent ES256 login is the shortest, so any cycles that NFC adds weigh most there.
    """
    keys = _with_nfc(image), EmulatedKey(without, board=BOARD_WITHOUT)
    ClientPin(Ctap2(keys[1].device())).set_pin(_PIN)
    cycles, statics = [], []
    for key in keys:
        ctap = Ctap2(key.device())
        credential, _ = register(ctap, BY_NAME["ES256"])
        began = key.busy_cycles
        for i in range(_LOGINS):
            log_in(ctap, credential, challenge=seed(i), options={"up": False})
        cycles.append(key.busy_cycles - began)
        statics.append(key.peak_ram - key.peak_stack)
    return {
        "bytes": keys[0].images[0].size - keys[1].images[0].size,
        "static RAM": statics[0] - statics[1],
        "percent more cycles in a USB login": 100 * (cycles[0] / cycles[1] - 1),
    }


def _with_nfc(image: Path) -> EmulatedKey:
    key = EmulatedKey(image)
    ctap = Ctap2(key.device())
    ClientPin(ctap).set_pin(_PIN)
    config = Config(ctap, *_token(ctap, _PERMISSION.AUTHENTICATOR_CFG))
    config._call(_VENDOR_PROTOTYPE, {Parameter.SETTING: Setting.NFC, Parameter.VALUE: True})
    return key


def _token(ctap: Ctap2, permission: ClientPin.PERMISSION, rp_id: str | None = None) -> Token:
    client = ClientPin(ctap)
    return client.protocol, client.get_pin_token(_PIN, permission, rp_id)
