"""RTC1 and the watchdog, which both count the 32,768 Hz clock."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from ..cycles import CLOCK_HZ
from ..errors import Violation
from ..timers import Timers
from .nvic import Nvic
from .peripheral import Peripheral
from .power import Power

_TICK_HZ = 32_768

_START, _STOP, _CLEAR = 0x000, 0x004, 0x008
_OVRFLW, _COUNTER = 0x104, 0x504
_COMPARE = tuple(range(0x140, 0x150, 4))
_CC = tuple(range(0x540, 0x550, 4))
_WRAP = 1 << 24

_TIMEOUT, _RUNSTATUS, _REQSTATUS, _CRV, _RREN, _CONFIG = 0x100, 0x400, 0x404, 0x504, 0x508, 0x50C
_RR = range(0x600, 0x620, 4)
_RELOAD = 0x6E52_4635
_RUNS_IN_SLEEP = 1


def _cycles(ticks: int) -> int:
    return -(-ticks * CLOCK_HZ // _TICK_HZ)


class Rtc(Peripheral):
    """A 24-bit counter with no prescaler. An event fires only while its interrupt is enabled."""

    BASE = 0x4001_1000
    HAS_EVENTS = (_OVRFLW, *_COMPARE)
    PLAIN: ClassVar = dict.fromkeys(_CC, 0)
    _started_at: int | None
    _due_tick: int

    def __init__(self, nvic: Nvic, timers: Timers, power: Power) -> None:
        super().__init__(nvic, timers)
        self._power = power
        self.tasks = {_START: self._start, _STOP: self._stop, _CLEAR: self._clear}
        self.readers = {_COUNTER: lambda: self._ticks() % _WRAP}
        self.writers = {cc: partial(self._set_compare, n) for n, cc in enumerate(_CC)}
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._started_at = None
        self._ticks_at_start = 0
        self._armed_from = [0] * len(_CC)
        self._due: list[int] = []
        self._due_tick = 0
        self.timers.cancel(self._match)

    def reschedule(self) -> None:
        if self._started_at is None:
            return self.timers.cancel(self._match)
        if self._ticks() >= self._due_tick:
            for event in self._due:  # the core has run past a match that is still to be reported
                self.fire(event)
        following = self._ticks() + 1
        ticks = {_OVRFLW: following + -following % _WRAP}
        for event, cc, armed_from in zip(_COMPARE, _CC, self._armed_from, strict=True):
            earliest = max(following, armed_from)
            ticks[event] = earliest + (self.registers[cc] - earliest) % _WRAP
        enabled = {event: tick for event, tick in ticks.items() if self.interrupts_on(event)}
        self._due_tick = min(enabled.values(), default=following + _WRAP)
        self._due = [event for event, tick in enabled.items() if tick == self._due_tick]
        elapsed = _cycles(self._due_tick - self._ticks_at_start)
        self.timers.at(self._started_at + elapsed, self._match)

    def _match(self) -> None:
        due, self._due = self._due, []
        for event in due:
            self.fire(event)
        self.reschedule()

    def _ticks(self) -> int:
        running = 0 if self._started_at is None else self.timers.now - self._started_at
        return self._ticks_at_start + running * _TICK_HZ // CLOCK_HZ

    def _set_compare(self, n: int, value: int) -> None:
        self.registers[_CC[n]] = value % _WRAP
        # The chip may miss a match on the very next tick, so the model does.
        self._armed_from[n] = self._ticks() + 2
        self.reschedule()

    def _start(self) -> None:
        if not self._power.lfclk_runs:
            raise Violation("RTC1 was started without the low-frequency clock")
        if self._started_at is None:
            self._started_at = self.timers.now
            self.reschedule()

    def _stop(self) -> None:
        self._ticks_at_start, self._started_at, self._due = self._ticks(), None, []
        self.reschedule()

    def _clear(self) -> None:
        self._ticks_at_start -= self._ticks()
        self._armed_from, self._due = [0] * len(_CC), []
        self.reschedule()


class Watchdog(Peripheral):
    """Once started it ignores new settings, and a software reset or a lockup leaves it running."""

    BASE = 0x4001_0000
    HAS_EVENTS = (_TIMEOUT,)
    PLAIN: ClassVar = {_CRV: 0xFFFF_FFFF, _RREN: 1, _CONFIG: _RUNS_IN_SLEEP}

    def __init__(self, nvic: Nvic, timers: Timers, bite: Callable[[], None]) -> None:
        super().__init__(nvic, timers)
        self._bite = bite
        self.tasks = {_START: self._start}
        self.readers = {_RUNSTATUS: lambda: int(self.runs), _REQSTATUS: lambda: self._awaited}
        self.writers = {offset: partial(self._configure, offset) for offset in self.PLAIN}
        self.writers |= {offset: partial(self._feed, n) for n, offset in enumerate(_RR)}
        self.reset()

    def reset(self) -> None:
        super().reset()
        self.runs = False
        self._awaited = 1
        self.timers.cancel(self._expire, self._bite)

    def note_sleep(self, cycles: int) -> None:
        if self.runs and not self.registers[_CONFIG] & _RUNS_IN_SLEEP:
            self.timers.postpone(self._expire, cycles)

    def _configure(self, offset: int, value: int) -> None:
        if not self.runs:
            self.registers[offset] = value

    def _start(self) -> None:
        if not self.runs:
            self.runs = True
            self._reload()

    def _feed(self, n: int, value: int) -> None:
        if self.runs and value == _RELOAD:
            self._awaited &= ~(1 << n)
            if not self._awaited:
                self._reload()

    def _reload(self) -> None:
        self._awaited = self.registers[_RREN]
        self.timers.after(_cycles(self.registers[_CRV] + 1), self._expire)

    def _expire(self) -> None:
        self.fire(_TIMEOUT)
        self.timers.after(_cycles(2) if self.interrupts_on(_TIMEOUT) else 0, self._bite)
