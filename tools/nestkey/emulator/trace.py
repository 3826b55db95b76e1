"""What a timing attacker could see of a run: its branches, its addresses and its divisions."""

import functools
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import unicorn
from numpy.typing import NDArray

from .cpu import Cpu
from .image import Image, readable

_BLOCK = 0
_VERBS = {_BLOCK: "runs", unicorn.UC_MEM_READ: "reads", unicorn.UC_MEM_WRITE: "writes"}
#: SDIV and UDIV, as bytes. A match that is not at the start of an instruction never runs.
_DIVISION = re.compile(rb"(?=[\x90-\x9f\xb0-\xbf]\xfb[\xf0-\xff][\xf0-\xff])")


@dataclass(frozen=True)
class Division:
    """One SDIV or UDIV, whose time on the chip depends on its operands."""

    function: str
    dividend: int
    divisor: int


class Trace:
    """Each block that ran, and each address that it read or wrote, in order.

    Functions are those of the ELF: inlined code belongs to the function that holds it.
    """

    def __init__(self, image: Image, events: NDArray[np.uint32], divisions: list[Division]) -> None:
        self._image = image
        self._events = events  # rows of (kind, address)
        self.divisions = divisions

    def __len__(self) -> int:
        return len(self._events)

    def calls(self, name: str) -> int:
        """How often the functions whose names end with `name` were entered."""
        symbols = self._image.symbols
        starts = [symbols[it].start for it in symbols if readable(it).endswith(name)]
        return int(np.isin(self._events[self._events[:, 0] == _BLOCK, 1], starts).sum())

    def without(self, *names: str) -> Self:
        """Leave out what each function does itself whose name contains one of `names`."""
        return self._select(names, keep=False)

    def only(self, *names: str) -> Self:
        """Keep only what each function does itself whose name contains one of `names`."""
        return self._select(names, keep=True)

    def between(self, *names: str) -> Self:
        """From the first to the last step of any function whose name contains one of `names`."""
        runs = [run for run in self._runs() if any(name in run[0] for name in names)]
        return type(self)(self._image, self._events[runs[0][1] : runs[-1][2]], [])

    def without_calls_to(self, *names: str) -> Self:
        """As `without`, but all that those functions call is left out too, and so are divisions."""
        symbols = self._image.symbols.values()
        entries = {span.start for span in symbols if span}
        mask = np.zeros(len(self), bool)
        # The functions that have been entered and have not returned, and whether each is left out.
        stack: list[tuple[str, bool]] = []
        for function, start, stop in self._runs():
            is_hidden = any(name in function for name in names)
            if int(self._events[start, 1]) in entries:
                stack.append((function, is_hidden or (bool(stack) and stack[-1][1])))
            while stack and stack[-1][0] != function:
                stack.pop()
            mask[start:stop] = not (stack[-1][1] if stack else is_hidden)
        return type(self)(self._image, self._events[mask], [])

    def first_difference(self, other: Self) -> str | None:
        """Where the two part ways, in words; None if they are the same, divisions included."""
        shared = min(len(self), len(other))
        unequal = (self._events[:shared] != other._events[:shared]).any(axis=1)
        if unequal.any() or len(self) != len(other):
            step = int(unequal.argmax()) if unequal.any() else shared
            earlier = self._events[:step]
            blocks = earlier[earlier[:, 0] == _BLOCK, 1]
            place = self._place(int(blocks[-1])) if len(blocks) else "the start"
            return f"step {step}, after {place}: one {self._step(step)}, one {other._step(step)}"
        for ours, theirs in zip(self.divisions, other.divisions, strict=False):
            if ours != theirs:
                return f"{ours} against {theirs}"
        return None if self.divisions == other.divisions else "one divides more often"

    def stretches(self) -> dict[str, set[bytes]]:
        """By function, a digest of each different stretch between its entry, calls and return.

        This compares runs that repeat a step a different number of times: where a function's
        sets are equal, it did nothing in one run that it did not do in the other.
        """
        digests = defaultdict(set)
        for function, start, stop in self._runs():
            digests[function].add(hashlib.sha256(self._events[start:stop].data).digest())
        return dict(digests)

    def _runs(self) -> Iterator[tuple[str, int, int]]:
        """Each longest run of events within one function."""
        steps = np.flatnonzero(self._events[:, 0] == _BLOCK)
        addresses, which = np.unique(self._events[steps, 1], return_inverse=True)
        holders = [self._image.function_at(int(address)) for address in addresses]
        names, name_of = np.unique(holders, return_inverse=True)
        functions = name_of[which]
        changes = np.flatnonzero(np.diff(functions, prepend=-1))
        starts = steps[changes].tolist()
        return zip(
            names[functions[changes]].tolist(), starts, [*starts[1:], len(self)], strict=False
        )

    def _select(self, names: tuple[str, ...], keep: bool) -> Self:
        @functools.cache
        def wanted(function: str) -> bool:
            return any(name in function for name in names) == keep

        mask = np.zeros(len(self), bool)
        for function, start, stop in self._runs():
            mask[start:stop] = wanted(function)
        divisions = [division for division in self.divisions if wanted(division.function)]
        return type(self)(self._image, self._events[mask], divisions)

    def _place(self, address: int) -> str:
        return f"{self._image.function_at(address)} ({address:#x})"

    def _step(self, step: int) -> str:
        if step >= len(self):
            return "has ended"
        kind, address = self._events[step].tolist()
        return f"{_VERBS[kind]} {self._place(address) if kind == _BLOCK else hex(address)}"


class Tracer:
    """Records a core that has `image` in its flash and has not run yet."""

    def __init__(self, cpu: Cpu, image: Image) -> None:
        self._cpu = cpu
        self._image = image
        self._divisions: list[Division] = []
        cpu.meter.start_tracing()
        for match in _DIVISION.finditer(cpu.flash):
            address = match.start()
            cpu.engine.hook_add(unicorn.UC_HOOK_CODE, self._on_division, None, address, address)

    def take(self) -> Trace:
        """All that has run since the last call."""
        divisions, self._divisions = self._divisions, []
        events = np.frombuffer(self._cpu.meter.take_trace(), np.uint32).reshape(-1, 2)
        return Trace(self._image, events, divisions)

    def _on_division(self, _: object, address: int, *__: object) -> None:
        dividend, divisor = (self._cpu.get(self._cpu.flash[address + n] & 15) for n in (0, 2))
        self._divisions.append(Division(self._image.function_at(address), dividend, divisor))
