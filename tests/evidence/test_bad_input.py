"""Damaged and hostile requests, on the shipped image."""

import random

import pytest
from fido2.ctap2.pin import ClientPin
from fido2.hid import CTAPHID

from nestkey.ceremonies.client import log_in, register
from rig import CAPTURED, ERR, HYBRID_87, PIN, RK, longest_silence_ms

#: Heads of CBOR items that are long, endless, nested, tagged or floating.
HEADS = bytes.fromhex("00181b3b405a5b5f607a7f809a9b9fa0babfc0f4f6f9fbff")


def damaged(chance, request):
    request = bytearray(request)
    for _ in range(chance.choice((1, 1, 2, 5))):
        at, length = chance.randrange(len(request)), chance.randrange(1, 20)
        match chance.randrange(6):
            case 0 | 1:
                request[at] ^= 1 << chance.randrange(8)
            case 2:
                request[at] = chance.choice(HEADS)
            case 3:
                request[at:at] = chance.randbytes(length)
            case 4:
                request[at + 1 :] = request[at + length :]
            case 5:
                request[at:at] = request[at : at + length] * chance.choice((1, 1, 1, 30))
    return bytes(request[:7609])


def test_1500_damaged_requests_are_each_answered(key, ctap):
    credential, _ = register(ctap, HYBRID_87, "kept.example", options=RK)
    ClientPin(ctap).set_pin(PIN)
    key.wait(10_000)  # From here on, a request that happens to be a reset is refused.
    resets, chance, statuses = len(key.chip.resets), random.Random(0), set()
    requests = sorted({it["hex"] for it in CAPTURED} - {""})
    for number in range(1500):
        command = CTAPHID.MSG if number % 25 == 0 else CTAPHID.CBOR
        answer = ctap.device.call(command, damaged(chance, bytes.fromhex(chance.choice(requests))))
        statuses.add(answer[0])
    assert len(statuses) > 10 and 0 in statuses and ERR.OTHER not in statuses
    assert len(key.chip.resets) == resets and longest_silence_ms(key.reports) < 100
    log_in(ctap, credential, "kept.example", discover=True)


@pytest.mark.parametrize(
    "value",
    [
        b"\x81" * 7000 + b"\0",
        b"\xa1\x00" * 3500 + b"\0",
        b"\x9f" * 7000,
        b"\xc0" * 7000 + b"\0",
        b"\x5a\xff\xff\xff\xff",
        b"\x9b" + b"\xff" * 8,
        b"\xba\x7f\xff\xff\xff" + bytes(7000),
    ],
    ids=["arrays", "maps", "endless", "tags", "bytes", "items", "members"],
)
def test_deep_nesting_and_lengths_that_lie_are_refused_at_once(key, ctap, value):
    flash = bytes(key.flash)
    assert ctap.device.call(CTAPHID.CBOR, b"\x01\xa1\x18\x63" + value) == bytes([ERR.INVALID_CBOR])
    assert longest_silence_ms(key.reports[-2:]) < 5 and key.flash == flash
