"""What surrounds any emulated key: a clock, a client's connection, and a finger for the button."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable

from fido2.ctap import STATUS
from fido2.hid import CTAPHID, TYPE_INIT, CtapHidDevice
from fido2.hid.base import CtapHidConnection, HidDescriptor

from .cpu import Cpu
from .cycles import CYCLES_PER_MS
from .timers import Timers
from .usb import Report

_TOUCH_NEEDED = bytes([TYPE_INIT | CTAPHID.KEEPALIVE, 0, 1, STATUS.UPNEEDED])
_PRESS_MS = 50
_LONG_PRESS_MS = 4_000
_REACTION_MS = 50
_READ_TIMEOUT_MS = 5_000


class Desk(ABC):
    """Modelled time passes only inside `wait`, `wait_until` and the calls of a `device()`.

    With `auto_touch`, the button is pressed soon after the key asks for it by keepalive or by LED.
    With `long_presses`, it then stays down for as long as the key goes on asking, up to 4 s.
    """

    def __init__(self, cpu: Cpu, timers: Timers, auto_touch: bool) -> None:
        self._cpu, self._timers = cpu, timers
        self.auto_touch = auto_touch
        self.long_presses = False
        #: Every report in either direction, every press's cycle, and every change of the LED.
        self.reports: list[Report] = []
        self.presses: list[int] = []
        self.led_changes: list[tuple[int, bool]] = []
        #: Whether the last report was a keepalive that asks for a touch.
        self.wants_touch = False
        self._inbox: deque[bytes] = deque()
        self._hold = 0
        self._is_held = False
        self._is_heeded = False

    @property
    @abstractmethod
    def led(self) -> bool: ...

    @property
    @abstractmethod
    def busy_cycles(self) -> int:
        """The cycles in which the core was neither asleep nor stalled by the flash."""

    @abstractmethod
    def _attach(self) -> HidDescriptor:
        """Run until the host has configured the key."""

    @property
    @abstractmethod
    def _disconnections(self) -> int: ...

    @abstractmethod
    def _run(self, until: int, done: Callable[[], object]) -> None: ...

    @abstractmethod
    def _send(self, report: bytes) -> None: ...

    @abstractmethod
    def _set_button(self, pressed: bool) -> None: ...

    @property
    def cycles(self) -> int:
        """The modelled clock, which runs on through resets and power cycles."""
        return self._timers.now

    @property
    def milliseconds(self) -> float:
        return self.cycles / CYCLES_PER_MS

    def wait(self, milliseconds: float) -> None:
        self.wait_until(lambda: False, milliseconds)

    def wait_until(self, condition: Callable[[], object], timeout_ms: float) -> bool:
        """Run until `condition()`, and say whether that was in time."""
        self._run(self.cycles + round(timeout_ms * CYCLES_PER_MS), condition)
        return bool(condition())

    def take_profile(self) -> Counter[str]:
        """Cycles by function since the last call."""
        profile: Counter[str] = Counter()
        for address, cycles in self._cpu.meter.take_profile().items():
            profile[self._cpu.function_at(address)] += cycles
        return profile

    def press(self, after_ms: float = 0, hold_ms: float = _PRESS_MS) -> None:
        """Plan one press, in place of any that is still to come. No time passes in this call."""
        self._hold = round(hold_ms * CYCLES_PER_MS)
        self._timers.after(round(after_ms * CYCLES_PER_MS), self._push)

    def release(self) -> None:
        """Let go of the button, and call off a planned press."""
        self._timers.cancel(self._push, self._tire)
        self._let_go()

    def _tire(self) -> None:
        is_wanted = self.long_presses and self.wants_touch and not self._is_heeded
        if is_wanted and self.cycles - self.presses[-1] < _LONG_PRESS_MS * CYCLES_PER_MS:
            self._timers.after(_PRESS_MS * CYCLES_PER_MS, self._tire)
        else:
            self._let_go()

    def _let_go(self) -> None:
        self._is_held = False
        self._set_button(False)

    def connection(self) -> "Connection":
        """Raw reports. All connections share one queue of them, which this call empties."""
        self._attach()
        self._inbox.clear()
        return Connection(self, self._inbox)

    def device(self) -> CtapHidDevice:
        """A python-fido2 device on a new channel."""
        return CtapHidDevice(self._attach(), self.connection())

    def _push(self) -> None:
        self.presses.append(self.cycles)
        self._is_held, self._is_heeded = True, False
        self._set_button(True)
        self._timers.after(self._hold, self._tire)

    def _note_report(self, report: Report) -> None:
        self.reports.append(report)
        if report.from_key:
            self._inbox.append(report.data)
            self.wants_touch = report.data[4:8] == _TOUCH_NEEDED
            self._is_heeded |= not self.wants_touch
            if self.wants_touch:
                self._react()

    def _note_led(self) -> None:
        self.led_changes.append((self.cycles, self.led))
        if self.led:
            self._react()

    def _react(self) -> None:
        busy = self._is_held or self._timers.is_pending(self._push)
        if self.auto_touch and not busy:
            self.press(_REACTION_MS)


class Connection(CtapHidConnection):
    """Reads run the key until it sends a report. Writes only queue one."""

    def __init__(self, key: Desk, inbox: deque[bytes]) -> None:
        #: A longer silence, in modelled ms, raises `TimeoutError`.
        self.timeout_ms: float = _READ_TIMEOUT_MS
        self._key = key
        self._inbox = inbox
        self._disconnections = key._disconnections

    def write_packet(self, data: bytes) -> None:
        self._check()
        self._key._send(data)

    def read_packet(self) -> bytes:
        self._check()
        self._key.wait_until(lambda: self._inbox or self._is_dead(), self.timeout_ms)
        if not self._inbox:
            self._check()
            where = self._key._cpu.where()
            raise TimeoutError(
                f"no report for {self.timeout_ms} modelled ms; the key is in {where}"
            )
        return self._inbox.popleft()

    def close(self) -> None:
        """There is nothing to let go of."""

    def _is_dead(self) -> bool:
        return self._key._disconnections != self._disconnections

    def _check(self) -> None:
        if self._is_dead():
            raise ConnectionResetError("the key left the bus")
