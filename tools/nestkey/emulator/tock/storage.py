"""The nonvolatile storage driver, which erases and rewrites a whole page for each write."""

import random
from typing import ClassVar

from ..cycles import CYCLES_PER_MS
from ..errors import PowerCut
from ..flash import PAGE
from .kernel import Driver, Error, Kernel

WRITE_MS = 127
_LENGTH = 512 * 1024
_MOST_PER_CALL = 512


class Storage(Driver):
    NUMBER, READ_WRITE, READ_ONLY, UPCALLS = 0x50001, (0,), (0,), (0, 1)
    _SIZE, _READ, _WRITE = 1, 2, 3
    CYCLES: ClassVar = {_READ: 50_637}

    def __init__(self, kernel: Kernel, contents: bytes | None) -> None:
        super().__init__(kernel)
        self.memory = bytearray(b"\xff" * _LENGTH if contents is None else contents)
        #: The cycle at which each page's rewrite began.
        self.rewrites: list[int] = []
        self.cut_after(None)

    def cut_after(self, rewrites: int | None, seed: int = 0) -> None:
        """As `Flash.cut_after`, counting whole pages."""
        self._cut_at = None if rewrites is None else len(self.rewrites) + rewrites
        self._random = random.Random(seed)

    def command(self, number: int, first: int, second: int) -> int | None:
        if number == self._SIZE:
            return len(self.memory)
        if number not in (self._READ, self._WRITE):
            return super().command(number, first, second)
        address, room = (self.read_write if number == self._READ else self.read_only)[0]
        if first + second > len(self.memory):
            return Error.INVAL
        if not room:
            return Error.RESERVE
        length = min(second, room, _MOST_PER_CALL)
        if number == self._READ:
            self.kernel.cpu.write(address, self.memory[first : first + length])
        else:
            self._write(first, self.kernel.read((address, length)))
        self.upcall(number - self._READ, length)
        return None

    def _write(self, offset: int, data: bytes) -> None:
        changed = self.memory.copy()
        changed[offset : offset + len(data)] = data
        for start in range(offset & -PAGE, offset + len(data), PAGE):
            page = slice(start, start + PAGE)
            is_cut = self._cut_at == len(self.rewrites)
            self.rewrites.append(self.kernel.timers.now)
            self.kernel.stall(WRITE_MS * CYCLES_PER_MS)
            self.memory[page] = (
                self._torn(self.memory[page], changed[page]) if is_cut else changed[page]
            )
            if is_cut:
                raise PowerCut(f"the power failed in a rewrite of the page at {start:#x}")

    def _torn(self, old: bytearray, new: bytearray) -> bytes:
        half_erased = (int.from_bytes(old) | self._random.getrandbits(8 * PAGE)).to_bytes(PAGE)
        written = self._random.choice((0, self._random.randrange(PAGE), PAGE))
        return self._random.choice((half_erased, bytes(new[:written]).ljust(PAGE, b"\xff")))
