"""Calls one `extern "C"` function of an ELF on the emulated core, and measures it."""

import struct
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from .cpu import FLASH_SIZE, RAM_START, Core, Cpu, Stop
from .cycles import CLOCK_HZ, SP
from .errors import EmulatorError, Violation
from .image import Image
from .trace import Trace, Tracer

CHIP_RAM = 256 * 1024

_LR = 14
_ARGUMENT_REGISTERS = 4
_CALLEE_SAVED = {register: 0x0101_0101 * register for register in range(4, 12)}
_FPU_ON_ENTRY = bytes(64) + bytes(range(1, 65))  # s16 to s31 are the callee's to preserve
_RETURN_ADDRESS = FLASH_SIZE - 4
_BKPT = b"\x00\xbe"
_GUARD = b"\xa5" * 32
_CYCLE_LIMIT = 60 * CLOCK_HZ


@dataclass(frozen=True)
class Misaligned:
    """A buffer argument that starts `offset` bytes past an 8-byte boundary."""

    data: bytes | bytearray
    offset: int


Argument = int | bytes | bytearray | Misaligned


@dataclass(frozen=True)
class Call:
    """What one call returned and cost."""

    #: r0 as a signed 32-bit integer.
    value: int
    #: Modelled cycles, from the first instruction to the end of the return.
    cycles: int
    #: Peak bytes of stack.
    stack: int
    _image: Image = field(repr=False)
    _blocks: dict[int, int] = field(repr=False)
    _waits: dict[int, int] = field(repr=False)
    #: Its branches, addresses and divisions, if the `Routines` was made with `trace=True`.
    trace: Trace | None = field(repr=False)

    @property
    def profile(self) -> Counter[str]:
        """Modelled cycles by function, without the functions that each one calls."""
        return self._image.by_function(self._blocks)

    @property
    def waits(self) -> Counter[str]:
        """Estimated cycles of waiting for flash, by function, from an empty instruction cache.

        There are none unless the `Routines` was made with `waits=True`.
        """
        return self._image.by_function(self._waits)

    @property
    def cycles_with_waits(self) -> int:
        """What an nRF52840 would take, by that estimate."""
        return self.cycles + sum(self._waits.values())


class Routines:
    """The exported functions of an ELF that has no start-up code, such as firmware/bench."""

    def __init__(
        self,
        elf: Path,
        *,
        ram: int = CHIP_RAM,
        check_alignment: bool = False,
        trace: bool = False,
        waits: bool = False,
        core: Core = Core.CORTEX_M4,
    ) -> None:
        self.image = Image(elf)
        self.cpu = Cpu(
            range(RAM_START, RAM_START + ram), check_alignment=check_alignment, core=core
        )
        self.cpu.load(self.image)
        self.cpu.flash[_RETURN_ADDRESS : _RETURN_ADDRESS + len(_BKPT)] = _BKPT
        self.cpu.meter.fpu_enabled = self.image.hard_float
        self._tracer = Tracer(self.cpu, self.image) if trace else None
        if waits:
            self.cpu.meter.start_estimating_waits()

    def call(self, name: str, *arguments: Argument) -> Call:
        """Call `name`. Integers pass as 32-bit words, and buffers as pointers.

        A bytearray receives what the function wrote to it. It is a `Violation` to change a `bytes`
        argument, to write just outside a buffer, or to lose a callee-saved register.
        """
        if name not in self.image.symbols:
            raise EmulatorError(f"{self.image.path} exports no {name}")
        cpu, meter = self.cpu, self.cpu.meter
        cpu.ram[:] = _GUARD[:1] * len(cpu.ram)
        words, buffers, sp = self._place(arguments)
        for register, word in (dict(enumerate(words)) | _CALLEE_SAVED).items():
            cpu.set(register, word)
        cpu.fpu_registers = _FPU_ON_ENTRY
        cpu.set(SP, sp)
        cpu.set(_LR, _RETURN_ADDRESS | 1)
        cpu.jump(self.image.symbols[name].start)
        meter.cycles, meter.lowest_sp, meter.block_start = 0, sp, _RETURN_ADDRESS
        meter.payer = _RETURN_ADDRESS
        meter.take_profile()
        meter.take_waits()
        meter.empty_cache()

        try:
            stop = cpu.run(_CYCLE_LIMIT)
        finally:
            trace = self._tracer.take() if self._tracer else None
        if stop is Stop.PAUSED:
            raise Violation(f"{name} did not return in {_CYCLE_LIMIT:,} cycles: {cpu.where()}")
        if stop is not Stop.BREAKPOINT or meter.block_start != _RETURN_ADDRESS:
            raise Violation(f"{name} panicked or trapped in {cpu.where()}")
        fpu = cpu.fpu_registers
        kept = all(cpu.get(r) == value for r, value in (_CALLEE_SAVED | {SP: sp}).items())
        if not kept or fpu[64:] != _FPU_ON_ENTRY[64:]:
            raise Violation(f"{name} did not preserve a callee-saved register")
        for address, buffer in buffers.items():
            self._collect(name, address, buffer)

        stack = sp - meter.lowest_sp
        value = (cpu.get(0) ^ 0x8000_0000) - 0x8000_0000
        profile, waits = meter.take_profile(), meter.take_waits()
        waits.pop(_RETURN_ADDRESS, None)
        return Call(value, meter.cycles, stack, self.image, profile, waits, trace)

    def _place(
        self, arguments: tuple[Argument, ...]
    ) -> tuple[list[int], dict[int, bytes | bytearray], int]:
        """Lay out buffers from the top of RAM; give r0 to r3, the buffers by address, and SP."""
        top = self.cpu.ram_range.stop
        words, buffers = [], {}
        for argument in arguments:
            if isinstance(argument, int):
                words.append(argument & 0xFFFF_FFFF)
                continue
            placed = argument if isinstance(argument, Misaligned) else Misaligned(argument, 0)
            top = (top - len(_GUARD) - len(placed.data) - placed.offset) & ~7
            self.cpu.write(top + placed.offset, placed.data)
            buffers[top + placed.offset] = placed.data
            words.append(top + placed.offset)
        spilled = words[_ARGUMENT_REGISTERS:]
        sp = (top - len(_GUARD) - 4 * len(spilled)) & ~7
        self.cpu.write(sp, struct.pack(f"<{len(spilled)}I", *spilled))
        return words[:_ARGUMENT_REGISTERS], buffers, sp

    def _collect(self, name: str, address: int, buffer: bytes | bytearray) -> None:
        for edge in address - len(_GUARD), address + len(buffer):
            if self.cpu.read(edge, len(_GUARD)) != _GUARD:
                raise Violation(f"{name} wrote outside a buffer of {len(buffer)} bytes")
        contents = self.cpu.read(address, len(buffer))
        if isinstance(buffer, bytearray):
            buffer[:] = contents
        elif contents != buffer:
            raise Violation(f"{name} changed a read-only buffer of {len(buffer)} bytes")
