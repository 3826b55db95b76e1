"""Sends a signed update to a key."""

import struct
from collections.abc import Callable
from enum import IntEnum

from fido2.ctap import CtapDevice, CtapError
from fido2.ctap2.pin import PinProtocol
from fido2.hid import CTAPHID

from nestkey.errors import Failure
from nestkey.update.package import Package

BEGIN, WRITE, FINISH, STATUS = 0x51, 0x52, 0x53, 0x54
PAGE = 4096

REFUSALS = {
    0xF0: "this key is not locked. Update it with `nestkey flash`",
    0xF1: "the update's manifest or signature is malformed",
    0xF2: "the update is signed with another key than the one that this key was locked with",
    0xF3: "the ECDSA half of the update's signature does not verify",
    0xF4: "the ML-DSA half of the update's signature does not verify",
    0xF5: "the update is for another board",
    0xF6: "the update is older than the running firmware",
    0xF7: "the image is too large for the key",
    0xF8: "the image is longer than its manifest says",
    0xF9: "the image is shorter than its manifest says",
    0xFA: "the image has changed since it was signed",
    0xFB: "the update was interrupted by another program",
}


class Standing(IntEnum):
    """How the last update has fared."""

    CONFIRMED = 0
    #: The key is about to restart into it, or it is on trial.
    UNDECIDED = 1
    ROLLED_BACK = 2


def standing(device: CtapDevice) -> Standing | None:
    """`None` if the firmware does not say, as 0.1.0 does not."""
    match list(device.call(CTAPHID.CBOR, bytes([STATUS]))):
        case [0, value] if value in list(Standing):
            return Standing(value)
    return None


def install(
    device: CtapDevice,
    package: Package,
    token: tuple[PinProtocol, bytes] | None = None,
    on_keepalive: Callable[[int], None] | None = None,
    on_progress: Callable[[int], None] = lambda _: None,
) -> None:
    """Return once the key has accepted the update. It then restarts, and swaps it in."""

    def send(command: int, *parts: bytes) -> None:
        request = b"".join((bytes([command]), *parts))
        status = device.call(CTAPHID.CBOR, request, on_keepalive=on_keepalive)[0]
        if status in REFUSALS:
            raise Failure(f"{REFUSALS[status]}. The running firmware stays as it was.")
        if status:
            raise CtapError(status)

    version, pin_auth = 0, b""
    if token:
        protocol, secret = token
        message = b"\xff" * 32 + bytes([BEGIN]) + package.manifest
        version, pin_auth = protocol.VERSION, protocol.authenticate(secret, message)
    send(BEGIN, bytes([version, len(pin_auth)]), pin_auth, package.manifest, package.signature)
    for offset in range(0, len(package.image), PAGE):
        page = package.image[offset : offset + PAGE]
        send(WRITE, struct.pack("<I", offset), page)
        on_progress(len(page))
    send(FINISH)
