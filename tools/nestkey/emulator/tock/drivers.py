"""The drivers that the app uses, apart from storage."""

import random
from collections import deque
from collections.abc import Callable
from typing import ClassVar

from nestkey.device.transport import REPORT_LEN

from ..cycles import CLOCK_HZ, CYCLES_PER_MS
from ..errors import Fault
from ..usb import Report
from .kernel import Driver, Error, Kernel


class Alarm(Driver):
    NUMBER = 0
    HERTZ = 1 << 23
    _FREQUENCY, _NOW, _STOP, _FIRE_AFTER = 1, 2, 3, 5

    def __init__(self, kernel: Kernel, start: int) -> None:
        self._start = start
        super().__init__(kernel)

    def reset(self) -> None:
        super().reset()
        self._booted = self.kernel.timers.now

    def command(self, number: int, first: int, second: int) -> int | None:
        match number:
            case self._FREQUENCY:
                return self.HERTZ
            case self._NOW:
                return self._ticks(0)
            case self._STOP:
                self.kernel.timers.cancel(self._fire)
                return None
            case self._FIRE_AFTER:
                self.kernel.timers.after(-(-first * CLOCK_HZ // self.HERTZ), self._fire)
                return self._ticks(first)
        return super().command(number, first, second)

    def _ticks(self, ahead: int) -> int:
        elapsed = (self.kernel.timers.now - self._booted) * self.HERTZ // CLOCK_HZ
        return (self._start + elapsed + ahead) % (1 << 32)

    def _fire(self) -> None:
        self.upcall(0, self._ticks(0))


class Console(Driver):
    NUMBER, READ_ONLY, UPCALLS = 1, (1,), (1,)
    _WRITE = 1
    text = ""

    def command(self, number: int, first: int, second: int) -> int | None:
        if number != self._WRITE:
            return super().command(number, first, second)
        self.text += self.kernel.read(self.read_only[1])[:first].decode()
        self.upcall(1, first)
        return None


class Led(Driver):
    NUMBER, UPCALLS = 2, ()
    _ON, _OFF = 1, 2

    def __init__(self, kernel: Kernel, on_change: Callable[[], None]) -> None:
        super().__init__(kernel)
        self._on_change = on_change

    def reset(self) -> None:
        super().reset()
        self.is_lit = False

    def command(self, number: int, first: int, second: int) -> int | None:
        if number not in (self._ON, self._OFF) or first:
            return super().command(number, first, second)
        self.is_lit = number == self._ON
        self._on_change()
        return None


class Button(Driver):
    NUMBER = 3
    _READ = 3
    is_pressed = False

    def command(self, number: int, first: int, second: int) -> int | None:
        if number != self._READ or first:
            return super().command(number, first, second)
        return int(self.is_pressed)


class Rng(Driver):
    """Three bits in four are ones, since nothing corrects the source's bias."""

    NUMBER, READ_WRITE = 0x40001, (0,)
    _FILL = 1
    #: The chip's usual pace. The kernel promises none.
    microseconds_per_byte = 30
    is_stuck = False

    def __init__(self, kernel: Kernel, seed: int) -> None:
        super().__init__(kernel)
        self._random = random.Random(seed)

    def command(self, number: int, first: int, second: int) -> int | None:
        if number != self._FILL:
            return super().command(number, first, second)
        self._wanted = first
        cycles = first * self.microseconds_per_byte * CYCLES_PER_MS // 1000
        self.kernel.timers.after(cycles, self._deliver)
        return None

    def _deliver(self) -> None:
        address, room = self.read_write[0]
        if length := min(room, self._wanted):
            bits = self._random.getrandbits(8 * length) | self._random.getrandbits(8 * length)
            self.kernel.cpu.write(
                address, b"\x55" * length if self.is_stuck else bits.to_bytes(length)
            )
        self.upcall(0)


class Hid(Driver):
    """The CTAP driver, and a host that polls it."""

    NUMBER, READ_WRITE = 0x40004, (0, 1)
    _SEND, _ARM_RECEIVE = 1, 2
    _RECEIVED, _SENT = 0, 1
    _POLL = 5 * CYCLES_PER_MS
    CYCLES: ClassVar = {_SEND: 7_264}

    def __init__(self, kernel: Kernel, on_report: Callable[[Report], None]) -> None:
        super().__init__(kernel)
        self._on_report = on_report

    def reset(self) -> None:
        super().reset()
        self._from_host: deque[bytes] = deque()
        self._to_host: bytes | None = None
        self._is_armed = False

    def send(self, report: bytes) -> None:
        self._from_host.append(report)
        self._schedule()

    def command(self, number: int, first: int, second: int) -> int | None:
        if number not in (self._SEND, self._ARM_RECEIVE):
            return super().command(number, first, second)
        if self._to_host if number == self._SEND else self._is_armed:
            return Error.BUSY
        if number == self._SEND:
            self._to_host = self.kernel.cpu.read(self._address(1), REPORT_LEN)
        else:
            self._address(0)
            self._is_armed = True
        self._schedule()
        return None

    def _address(self, slot: int) -> int:
        address, length = self.read_write[slot]
        if length != REPORT_LEN:
            raise Fault(f"a HID buffer of {length} bytes, at which the kernel panics")
        return address

    def _schedule(self) -> None:
        timers = self.kernel.timers
        if (self._to_host or (self._is_armed and self._from_host)) and not timers.is_pending(
            self._poll
        ):
            timers.after(self._POLL - timers.now % self._POLL, self._poll)

    def _poll(self) -> None:
        now = self.kernel.timers.now
        if now >= self.kernel.stalled_until:
            if self._to_host:
                self._on_report(Report(now, True, self._to_host))
                self._to_host = None
                self.upcall(0, self._SENT)
            if self._is_armed and self._from_host:
                report, self._is_armed = self._from_host.popleft(), False
                self.kernel.cpu.write(self._address(0), report)
                self._on_report(Report(now, False, report))
                self.upcall(0, self._RECEIVED)
        self._schedule()
