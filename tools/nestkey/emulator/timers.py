"""Modelled time: the core's cycle count, and what is due to happen at later counts."""

from collections.abc import Callable

from .meter import NEVER, Meter

Action = Callable[[], None]


class Timers:
    """Pending actions. Each is pending at most once, so setting it again moves it."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._pending: dict[Action, int] = {}
        #: The cycle at which the first action is due.
        self.next = NEVER

    @property
    def now(self) -> int:
        return self._meter.cycles

    def at(self, cycle: int, action: Action) -> None:
        self._pending[action] = cycle
        self.next = min(self._pending.values())
        if cycle < self._meter.deadline:
            self._meter.deadline = cycle

    def after(self, cycles: int, action: Action) -> None:
        self.at(self._meter.cycles + cycles, action)

    def postpone(self, action: Action, cycles: int) -> None:
        if action in self._pending:
            self.at(self._pending[action] + cycles, action)

    def cancel(self, *actions: Action) -> None:
        for action in actions:
            self._pending.pop(action, None)
        self.next = min(self._pending.values(), default=NEVER)

    def cancel_all(self) -> None:
        self.cancel(*self._pending)

    def is_pending(self, action: Action) -> bool:
        return action in self._pending

    def fire_due(self) -> None:
        """Run what is due, each at its own time: peripherals go on while the core is stalled."""
        meter = self._meter
        now = meter.cycles
        try:
            while self.next <= now:
                action = min(self._pending, key=self._pending.__getitem__)
                meter.cycles = self.next
                self.cancel(action)
                action()
        finally:
            meter.cycles = now
