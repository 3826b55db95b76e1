"""The air between a reader and the chip: frames take time there, and not all of them arrive."""

import enum
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeVar

from ..chip.nfct import Nfct, frame_cycles
from ..cycles import CYCLES_PER_US
from ..errors import EmulatorError, Violation
from ..timers import Timers

T = TypeVar("T")
#: Work that yields the cycles for which it waits. It runs on timers, as a reader does not stand
#: still when the chip's core does.
Steps = Generator[int, None, T]


@dataclass(frozen=True)
class Frame:
    """One frame, without its CRC, and the cycle at which it began."""

    cycle: int
    from_key: bool
    data: bytes


class Fate(enum.Enum):
    """What becomes of a frame."""

    ARRIVES = enum.auto()
    DROPPED = enum.auto()
    #: It arrives with a wrong CRC.
    DAMAGED = enum.auto()
    #: The reader is taken away halfway through it.
    FIELD_LOST = enum.auto()


class Noise(Exception):
    """An exchange failed through no fault of the key."""


class Air:
    def __init__(self, nfct: Nfct, timers: Timers) -> None:
        #: Every frame in either direction, whatever became of it.
        self.frames: list[Frame] = []
        #: Decides on each frame as it begins.
        self.fate: Callable[[Frame], Fate] = lambda _: Fate.ARRIVES
        #: From the end of the key's frame to the reader's next. The standard allows 87 or more.
        self.turnaround_us = 1000
        self.has_field = False
        self._nfct, self._timers = nfct, timers
        self._steps: Steps[None] | None = None
        self._listens = False
        self._answer: bytes | None = None
        nfct.on_frame = self._hear

    @property
    def is_busy(self) -> bool:
        return self._steps is not None

    def start(self, steps: Steps[None]) -> None:
        if self.is_busy:
            raise EmulatorError("the reader is busy")
        self._steps = steps
        self._timers.after(0, self._advance)

    def set_field(self, present: bool) -> None:
        self.has_field, self._listens = present, False
        self._nfct.set_field(present)

    def leave(self) -> None:
        """Take the field away, and give up whatever is under way."""
        self.set_field(False)
        self._steps = None
        self._timers.cancel(self._advance, self.leave)

    def exchange(self, frame: bytes, patience: int) -> Steps[bytes | None]:
        """Send a frame, and give the answer that begins within `patience` cycles, if there is one.

        Raises `Noise` if either frame was dropped or damaged.
        """
        yield self.turnaround_us * CYCLES_PER_US
        fate = self._launch(frame, from_key=False)
        if fate is not Fate.DROPPED:
            self._nfct.begin_frame()
        yield frame_cycles(frame)
        self._nfct.end_frame(frame, damaged=fate is Fate.DAMAGED)
        give_up_at = self._timers.now + patience
        self._listens = True
        yield patience
        answer, self._answer, self._listens = self._answer, None, False
        if fate is not Fate.ARRIVES:
            if answer is not None:
                raise Violation("the key answered a damaged frame")
            raise Noise
        if answer is None:
            return None
        fate = self._launch(answer, from_key=True)
        yield frame_cycles(answer)
        if fate is Fate.DROPPED:
            yield max(give_up_at - self._timers.now, 0)
        if fate is not Fate.ARRIVES:
            raise Noise
        return answer

    def _launch(self, data: bytes, from_key: bool) -> Fate:
        self.frames.append(frame := Frame(self._timers.now, from_key, data))
        if (fate := self.fate(frame)) is Fate.FIELD_LOST:
            self._timers.after(frame_cycles(data) // 2, self.leave)
        return fate

    def _hear(self, frame: bytes) -> None:
        # Nobody hears an answer that comes too late, and the reader judges the silence.
        if self._listens:
            self._answer = frame
            self._timers.after(0, self._advance)

    def _advance(self) -> None:
        steps, self._steps = self._steps, None
        assert steps
        if (wait := next(steps, None)) is not None:
            self._steps = steps
            self._timers.after(wait, self._advance)
