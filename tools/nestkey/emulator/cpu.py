"""A Cortex-M4 core with flash and RAM, which runs until something needs Python's attention.

It knows no peripheral and no exception. Its fronts add those: `routine` calls one function, and
`chip` boots a whole image.
"""

import ctypes
import enum
import struct
from collections.abc import Callable, Mapping

import unicorn
from unicorn import arm_const
from unicorn.unicorn_py3.unicorn import Uc, UcError, uclib

from .cycles import PC, Effect
from .errors import EmulatorError, Fault
from .hooks import run_guarded
from .image import Image
from .meter import NEVER, REGISTERS, Halt, Meter

FLASH_SIZE = 0x10_0000
RAM_START = 0x2000_0000
ERASED = 0xFF


class Stop(enum.Enum):
    """Why `Cpu.run` came back. The values of the first three are Unicorn's exception numbers."""

    SVC = 2  # the PC is past the instruction
    BREAKPOINT = 7
    EXCEPTION_RETURN = 8
    PAUSED = enum.auto()
    WFI = enum.auto()
    WFE = enum.auto()


class Core(enum.Enum):
    """Whose instructions run. Cycles are modelled as a Cortex-M4's in either case."""

    CORTEX_M4 = arm_const.UC_CPU_ARM_CORTEX_M4
    CORTEX_M33 = arm_const.UC_CPU_ARM_CORTEX_M33


_ACCESSES = {
    unicorn.UC_MEM_READ_UNMAPPED: "read from",
    unicorn.UC_MEM_WRITE_UNMAPPED: "write to",
    unicorn.UC_MEM_FETCH_UNMAPPED: "jump to",
}
_PREFETCH_ABORT = 3
_PAGE = 4096
_TRANSLATION_BUFFER = 64 << 20


class Bank:
    """Registers that are read or written together, in one call into Unicorn."""

    def __init__(self, engine: Uc, ids: tuple[int, ...]) -> None:
        count = len(ids)
        self._values = (ctypes.c_uint32 * count)()
        first = ctypes.addressof(self._values)
        pointers = (ctypes.c_void_p * count)(*range(first, first + 4 * count, 4))
        self._arguments = engine._uch, (ctypes.c_int * count)(*ids), pointers, count

    def read(self) -> list[int]:
        uclib.uc_reg_read_batch(*self._arguments)
        return self._values[:]

    def write(self, *values: int) -> None:
        self._values[:] = [*values]
        uclib.uc_reg_write_batch(*self._arguments)


class Cpu:
    """The core, with read-only flash at address 0 and RAM that cannot be executed."""

    def __init__(
        self, ram: range, *, check_alignment: bool = False, core: Core = Core.CORTEX_M4
    ) -> None:
        """`check_alignment` also faults a misaligned LDM, STM, LDRD or STRD, but is slow."""
        self.flash = bytearray([ERASED]) * FLASH_SIZE
        self.ram = bytearray(len(ram))
        self.ram_range = ram
        self.images: list[Image] = []
        # UC_MODE_MCLASS would force a Cortex-M33.
        self.engine = Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self.engine.ctl_set_cpu_model(core.value)
        self.engine.ctl_set_tcg_buffer_size(_TRANSLATION_BUFFER)
        self.engine.ctl_exits_enabled(True)  # with none set, so that no address ends a run
        self.meter = Meter(self.engine, self.flash, check_alignment)
        self._exception: int | None = None
        self._bad_access = ""
        self._error: EmulatorError | None = None
        self._code_is_stale = False
        self._undo: list[tuple[bytearray, slice, bytearray]] = []
        self._pc = self.bank(REGISTERS[PC])
        self._at_reset = self.engine.context_save()
        self.map(0, self.flash, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self.map(ram.start, self.ram, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self.engine.hook_add(unicorn.UC_HOOK_INTR, self._on_exception)
        # A memory hook that covered RAM would take every store off Unicorn's fast path.
        for begin, end in (FLASH_SIZE, ram.start - 1), (ram.stop, 0xFFFF_FFFF):
            self.engine.hook_add(unicorn.UC_HOOK_MEM_UNMAPPED, self._on_unmapped, None, begin, end)

    def map(self, address: int, memory: bytearray, permissions: int) -> None:
        """Let the core see `memory` at `address`. The caller keeps it alive."""
        pointer = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        self.engine.mem_map_ptr(address, len(memory), permissions, pointer)

    def map_registers(
        self,
        address: int,
        size: int,
        read: Callable[[int, int], int],
        write: Callable[[int, int, int], None],
    ) -> None:
        """Send accesses to `read(offset, size)` and `write(offset, size, value)`."""

        def on_read(_: Uc, offset: int, size: int, __: object) -> int:
            try:
                return read(offset, size)
            except EmulatorError as error:
                self._abort(error)
                return 0

        def on_write(_: Uc, offset: int, size: int, value: int, __: object) -> None:
            try:
                write(offset, size, value)
            except EmulatorError as error:
                self._abort(error)

        self.engine.mmio_map(address, size, on_read, None, on_write, None)

    def catch_stores(
        self, start: int, memory: bytearray, store: Callable[[int, int, int], None]
    ) -> None:
        """Send stores into read-only `memory` to `store(address, size, value)`, which changes it.

        Unicorn then makes the store as well. Where that is not what `store` left, as with a torn
        write, it is undone at the end of the block.
        """

        def on_store(_: Uc, __: int, address: int, size: int, value: int, ___: object) -> bool:
            self.meter.clear_it_bits()
            self._undo_stores()
            value &= (1 << 8 * size) - 1
            try:
                if self._error is None:
                    store(address, size, value)
            except EmulatorError as error:
                self._abort(error)
            place = slice(address - start, address - start + size)
            if memory[place] != value.to_bytes(size, "little"):
                self._undo.append((memory, place, memory[place]))
                self.meter.deadline = 0
            return True

        last = start + len(memory) - 1
        self.engine.hook_add(unicorn.UC_HOOK_MEM_WRITE_PROT, on_store, None, start, last)

    def _undo_stores(self) -> None:
        while self._undo:
            memory, place, contents = self._undo.pop()
            memory[place] = contents

    def load(self, image: Image, also: Mapping[int, bytearray] | None = None) -> None:
        """Erase the flash pages that an image covers, and write it.

        It may also have data for the memories in `also`, which are given by address.
        """
        memories = {0: self.flash, **(also or {})}
        for address, data in image.segments.items():
            if address < FLASH_SIZE:
                start, stop = address & -_PAGE, min(-(-(address + len(data)) & -_PAGE), FLASH_SIZE)
                self.flash[start:stop] = bytes([ERASED]) * (stop - start)
        for address, data in image.segments.items():
            start = max(start for start in memories if start <= address)
            if address + len(data) > start + len(memories[start]):
                raise EmulatorError(f"{image.path} has data at {address:#x}, outside flash")
            memories[start][address - start : address - start + len(data)] = data
        self.images.append(image)
        self._code_is_stale = True

    def flash_changed(self, addresses: range) -> None:
        """Take note of a change within one page, in case it held code."""
        if self.meter.has_run_near(addresses.start):
            self._code_is_stale = True
            self.meter.deadline = 0

    def reset(self) -> None:
        """Put the core's registers as they are at power-on."""
        self.engine.context_restore(self._at_reset)
        self.meter.event = False

    def bank(self, *ids: int) -> Bank:
        """Fast access to the registers with these IDs of Unicorn's."""
        return Bank(self.engine, ids)

    def get(self, register: int) -> int:
        """The value of r0 to r15."""
        return int(self.engine.reg_read(REGISTERS[register]))

    def set(self, register: int, value: int) -> None:
        """Set r0 to r14. `jump` sets the PC."""
        self.engine.reg_write(REGISTERS[register], value)

    def jump(self, address: int) -> None:
        """Go on from `address`, at no cost in cycles."""
        self._pc.write(address | 1)
        self.meter.block_end = address & ~1

    @property
    def fpu_registers(self) -> bytes:
        """s0 to s31, little-endian."""
        doubles = (self.engine.reg_read(arm_const.UC_ARM_REG_D0 + n) for n in range(16))
        return struct.pack("<16Q", *doubles)

    @fpu_registers.setter
    def fpu_registers(self, data: bytes) -> None:
        for n, (double,) in enumerate(struct.iter_unpack("<Q", data)):
            self.engine.reg_write(arm_const.UC_ARM_REG_D0 + n, double)

    def read(self, address: int, length: int) -> bytes:
        """Bytes of RAM."""
        return bytes(self.ram[self._ram_slice(address, length)])

    def write(self, address: int, data: bytes | bytearray) -> None:
        """Change bytes of RAM."""
        self.ram[self._ram_slice(address, len(data))] = data

    def image_at(self, address: int) -> Image | None:
        """The image that was last put at `address`."""
        place = range(address, address + 1)
        return next((image for image in reversed(self.images) if image.overlaps(place)), None)

    def function_at(self, address: int) -> str:
        image = self.image_at(address)
        return image.function_at(address) if image else f"{address:#x}"

    def where(self) -> str:
        """The block that ran last, for messages."""
        return f"{self.function_at(self.meter.block_start)} ({self.meter.block_start:#x})"

    def run(self, deadline: int = NEVER) -> Stop:
        """Run until the cycle `deadline`, or until the code traps or sleeps."""
        meter = self.meter
        if self._code_is_stale:
            self._code_is_stale = False
            meter.forget_code()
        meter.deadline, meter.halt, self._exception = deadline, Halt.RUNNING, None
        meter.just_resumed = True
        try:
            run_guarded(self.engine, self._pc.read()[0] | 1)
        except UcError as error:
            # Unicorn reports WFE as an invalid instruction, with the PC past it.
            invalid = error.errno == unicorn.UC_ERR_INSN_INVALID
            if invalid and meter.last_effect() & Effect.WAITS_FOR_EVENT:
                return Stop.WFE
            problem, self._bad_access = self._bad_access or str(error), ""
            if self.get(PC) >= FLASH_SIZE:
                problem = f"jump to {self.get(PC):#x}, outside flash"
            self._error = self._error or Fault(problem)
        finally:
            self._undo_stores()
        if self._error is not None:
            failure, self._error = self._error, None
            raise type(failure)(f"{failure}, in {self.where()}")
        if self._exception is not None:
            return self._trap(self._exception)
        if meter.halt == Halt.FPU_IS_OFF:
            meter.block_start = self.get(PC)
            raise Fault(f"an FPU instruction with the FPU off, in {self.where()}")
        if meter.halt == Halt.MISALIGNED:
            raise Fault(f"a misaligned multi-word access at {self.get(PC):#x}, in {self.where()}")
        return Stop.PAUSED if meter.halt == Halt.PAUSED else Stop.WFI

    def _trap(self, exception: int) -> Stop:
        if exception in (Stop.SVC.value, Stop.BREAKPOINT.value, Stop.EXCEPTION_RETURN.value):
            return Stop(exception)
        if exception == _PREFETCH_ABORT:
            raise Fault(f"jump to {self.get(PC):#x}, outside flash, in {self.where()}")
        raise Fault(f"the core raised Unicorn's exception {exception}, in {self.where()}")

    def _ram_slice(self, address: int, length: int) -> slice:
        offset = address - self.ram_range.start
        if offset < 0 or offset + length > len(self.ram):
            raise Fault(f"{length} bytes at {address:#x} are outside RAM, in {self.where()}")
        return slice(offset, offset + length)

    def _abort(self, error: EmulatorError) -> None:
        """End the run from inside a hook."""
        self._error = self._error or error
        self.engine.emu_stop()

    def _on_exception(self, engine: Uc, number: int, _: object) -> None:
        self._exception = number
        engine.emu_stop()

    def _on_unmapped(self, _: Uc, access: int, address: int, *__: object) -> bool:
        self._bad_access = f"{_ACCESSES[access]} {address:#x}, where there is no memory"
        return False
