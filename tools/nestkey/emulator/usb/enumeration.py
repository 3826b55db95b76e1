"""How a host finds out what a device is, and checks that it is a FIDO key."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fido2.hid.base import parse_report_descriptor

from ..chip.usbd import IN, MAX_PACKET
from ..cycles import CYCLES_PER_MS
from ..errors import Violation
from .control import (
    CLASS,
    DEVICE,
    GET_DESCRIPTOR,
    INTERFACE,
    SET_ADDRESS,
    SET_CONFIGURATION,
    Setup,
    Steps,
)

_SET_ADDRESS_RECOVERY = 2 * CYCLES_PER_MS

_SET_IDLE = 10
_DEVICE, _CONFIGURATION, _STRING, _INTERFACE, _ENDPOINT, _HID, _REPORT = 1, 2, 3, 4, 5, 0x21, 0x22
_HID_CLASS, _INTERRUPT, _ENGLISH = 3, 3, 0x0409


@dataclass(frozen=True)
class Identity:
    """What enumeration found."""

    vendor_id: int
    product_id: int
    manufacturer: str
    product: str
    serial_number: str
    report_descriptor: bytes
    endpoint_in: int
    endpoint_out: int
    interval_ms: int


def enumerate_key(
    reset: Callable[[], Steps[None]], transfer: Callable[[Setup], Steps[bytes | None]]
) -> Steps[Identity]:
    """Address and configure the device, with the requests that Linux makes."""

    def require(setup: Setup) -> Steps[bytes]:
        data = yield from transfer(setup)
        if data is None:
            raise Violation(
                f"the key stalled request {setup.request} with the value {setup.value:#x}"
            )
        yield CYCLES_PER_MS
        return data

    def descriptor(kind: int, length: int, index: int = 0) -> Steps[bytes]:
        language = _ENGLISH if kind == _STRING and index else 0
        return require(Setup(IN | DEVICE, GET_DESCRIPTOR, kind << 8 | index, language, length))

    yield from reset()
    yield from descriptor(_DEVICE, MAX_PACKET)
    yield from reset()
    yield from require(Setup(DEVICE, SET_ADDRESS, 1))
    yield _SET_ADDRESS_RECOVERY
    device = yield from descriptor(_DEVICE, 18)
    packet_size, vendor_id, product_id, *indices = struct.unpack("<7xBHH2x3Bx", device)
    if packet_size != MAX_PACKET:
        raise Violation(f"control packets of {packet_size} bytes, which the model lacks")
    header = yield from descriptor(_CONFIGURATION, 9)
    total, number = struct.unpack_from("<2xHxB", header)
    parts = list(_split((yield from descriptor(_CONFIGURATION, total))))
    strings = []
    for index in indices:
        text = (yield from descriptor(_STRING, 255, index)) if index else b""
        strings.append(text[2:].decode("utf-16-le"))
    yield from require(Setup(DEVICE, SET_CONFIGURATION, number))

    interface, hid, endpoint_in, endpoint_out = _fido_interface(parts)
    yield from transfer(Setup(CLASS | INTERFACE, _SET_IDLE, 0, interface[2]))
    yield CYCLES_PER_MS
    (length,) = struct.unpack_from("<H", hid, 7)
    reports = yield from require(
        Setup(IN | INTERFACE, GET_DESCRIPTOR, _REPORT << 8, interface[2], length)
    )
    try:
        sizes = parse_report_descriptor(reports)
    except ValueError as error:
        raise Violation(f"the report descriptor is not a FIDO key's: {error}") from None
    if sizes != (MAX_PACKET, MAX_PACKET):
        raise Violation(f"reports of {sizes} bytes")
    manufacturer, product, serial_number = strings
    return Identity(
        *(vendor_id, product_id, manufacturer, product, serial_number, reports),
        *(endpoint_in[2] & ~IN, endpoint_out[2], max(endpoint_in[6], endpoint_out[6])),
    )


def _split(configuration: bytes) -> Iterator[bytes]:
    while configuration:
        length = configuration[0]
        if not 2 <= length <= len(configuration):
            raise Violation("a descriptor's length does not fit the configuration")
        yield configuration[:length]
        configuration = configuration[length:]


def _fido_interface(parts: list[bytes]) -> tuple[bytes, bytes, bytes, bytes]:
    """The descriptors of the interface, its HID class, and its IN and OUT endpoints."""
    if [part[1] for part in parts] != [_CONFIGURATION, _INTERFACE, _HID, _ENDPOINT, _ENDPOINT]:
        raise Violation("the configuration is not one HID interface with two endpoints")
    _, interface, hid, *endpoints = parts
    endpoint_out, endpoint_in = sorted(endpoints, key=lambda endpoint: endpoint[2])
    kinds = [(e[2] & IN, e[3], e[4], e[6] > 0) for e in (endpoint_out, endpoint_in)]
    expected = [(direction, _INTERRUPT, MAX_PACKET, True) for direction in (0, IN)]
    if interface[5] != _HID_CLASS or kinds != expected:
        raise Violation("the interface is not HID with 64-byte interrupt endpoints each way")
    return interface, hid, endpoint_in, endpoint_out
