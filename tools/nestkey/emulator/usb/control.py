"""Control transfers, as the host makes them."""

import struct
from collections.abc import Generator
from typing import NamedTuple, TypeVar

from ..chip.usbd import IN, MAX_PACKET, Control, Usbd
from ..cycles import CYCLES_PER_MS
from ..errors import Violation
from ..timers import Timers

# bmRequestType, to which `IN` is added for a read; then bRequest.
DEVICE, INTERFACE, ENDPOINT, CLASS = 0, 1, 2, 0x20
CLEAR_FEATURE, SET_ADDRESS, GET_DESCRIPTOR, SET_CONFIGURATION, SET_INTERFACE = 1, 5, 6, 9, 11

_TIMEOUT = 500 * CYCLES_PER_MS

T = TypeVar("T")
#: Host code that takes time. It yields the cycles to wait, or None to wait for the device.
Steps = Generator[int | None, None, T]


class Setup(NamedTuple):
    """A request: bmRequestType, bRequest, wValue, wIndex and wLength."""

    kind: int
    request: int
    value: int = 0
    target: int = 0
    length: int = 0

    def __bytes__(self) -> bytes:
        return struct.pack("<BBHHH", *self)


class ControlPipe:
    def __init__(self, usbd: Usbd, timers: Timers) -> None:
        self._usbd = usbd
        self._timers = timers

    def transfer(self, setup: Setup) -> Steps[bytes | None]:
        """What the device sent, or None if it stalled. The data of a write is zeros."""
        usbd, data = self._usbd, b""
        self._timers.after(_TIMEOUT, self._time_out)
        usbd.setup(bytes(setup))
        left = setup.length
        while usbd.control is not Control.STALL and (left > 0 or usbd.control is Control.NAK):
            if left > 0 and setup.kind & IN and usbd.has_packet(0):
                packet, _ = usbd.take(0)
                data += packet
                left = left - MAX_PACKET if len(packet) == MAX_PACKET else 0
            elif left > 0 and not setup.kind & IN and usbd.has_room(0):
                usbd.give(0, bytes(min(left, MAX_PACKET)))
                left -= MAX_PACKET
            else:
                yield None
        self.cancel()
        if len(data) > setup.length:
            raise Violation(f"the key answered a request for {setup.length} bytes with {len(data)}")
        return None if usbd.control is Control.STALL else data

    def cancel(self) -> None:
        self._timers.cancel(self._time_out)

    def _time_out(self) -> None:
        raise Violation("the key did not finish a control transfer in 500 ms")
