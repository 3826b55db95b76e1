"""Compiles meter.c on first use, attaches its hooks to an engine, and prices blocks for it."""

import ctypes
import enum
import functools
import hashlib
import mmap
import os
import platform
import subprocess
import tempfile
from pathlib import Path

import unicorn
from unicorn import arm_const
from unicorn.unicorn_py3.unicorn import Uc, UcError, uclib

from . import cycles
from .errors import EmulatorError

#: Unicorn's IDs of r0 to r15.
REGISTERS = (
    *range(arm_const.UC_ARM_REG_R0, arm_const.UC_ARM_REG_R12 + 1),
    arm_const.UC_ARM_REG_SP,
    arm_const.UC_ARM_REG_LR,
    arm_const.UC_ARM_REG_PC,
)
NEVER = 2**64 - 1

_TRACE_CAPACITY = 1 << 26
_EVENT_SIZE = 8
_PAGE = 4096
_CACHE_LINES = 128
_Price = ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_uint32)


class Halt(enum.IntEnum):
    """Why a native hook stopped the engine."""

    RUNNING = 0
    PAUSED = 1
    FPU_IS_OFF = 2
    MISALIGNED = 3


class _Block(ctypes.Structure):
    _fields_ = (
        ("spent", ctypes.c_uint64),
        ("waited", ctypes.c_uint64),
        ("size", ctypes.c_uint32),
        ("cycles", ctypes.c_uint32),
        ("depth", ctypes.c_uint32),
        ("effect", ctypes.c_uint16),
        ("first_address", ctypes.c_uint16),
        ("last_loads", ctypes.c_uint16),
        ("aligned_base", ctypes.c_uint8),
        ("bills_caller", ctypes.c_bool),
    )


class Meter(ctypes.Structure):
    """The state that Python shares with the native hooks."""

    #: The modelled clock. Whoever stalls or sleeps the core adds to it.
    cycles: int
    #: The core pauses before the first block that starts at or after this cycle.
    deadline: int
    #: The bounds of the block that is running, or that ran last.
    block_start: int
    block_end: int
    lowest_sp: int
    halt: int
    fpu_enabled: bool
    #: The event register of SEV and WFE.
    event: bool
    #: Whether to pause after an instruction that may unmask interrupts.
    pause_on_unmask: bool
    #: Whether no block has run since the last pause, which then needs no repeating.
    just_resumed: bool
    #: The block that the last cycles were put down to.
    payer: int
    traced: int
    estimates_waits: bool

    _fields_ = (
        ("cycles", ctypes.c_uint64),
        ("deadline", ctypes.c_uint64),
        ("code_end", ctypes.c_uint32),
        ("block_start", ctypes.c_uint32),
        ("block_end", ctypes.c_uint32),
        ("lowest_sp", ctypes.c_uint32),
        ("halt", ctypes.c_uint32),
        ("fpu_enabled", ctypes.c_bool),
        ("event", ctypes.c_bool),
        ("pause_on_unmask", ctypes.c_bool),
        ("just_resumed", ctypes.c_bool),
        ("blocks", ctypes.POINTER(_Block)),
        ("price", _Price),
        ("emu_stop", ctypes.c_void_p),
        ("reg_read", ctypes.c_void_p),
        ("reg_write", ctypes.c_void_p),
        ("payer", ctypes.c_uint32),
        ("trace", ctypes.c_void_p),
        ("traced", ctypes.c_uint32),
        ("estimates_waits", ctypes.c_bool),
        ("cached", ctypes.c_uint32 * _CACHE_LINES),
    )

    def __init__(self, engine: Uc, flash: bytearray, check_alignment: bool) -> None:
        super().__init__(deadline=NEVER, code_end=len(flash), lowest_sp=0xFFFF_FFFF)
        self._engine = engine
        self._flash = flash
        self._priced: set[int] = set()
        self._code_pages: set[int] = set()
        # An anonymous mapping takes memory only for the pages that are touched.
        table = _Block * (len(flash) // 2)
        self.blocks = table.from_buffer(mmap.mmap(-1, ctypes.sizeof(table)))
        self.price = _Price(self._price)
        self.emu_stop = ctypes.cast(uclib.uc_emu_stop, ctypes.c_void_p)
        self.reg_read = ctypes.cast(uclib.uc_reg_read, ctypes.c_void_p)
        self.reg_write = ctypes.cast(uclib.uc_reg_write, ctypes.c_void_p)
        engine.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        self._attach(unicorn.UC_HOOK_TLB_FILL, "on_tlb_fill")
        self._attach(unicorn.UC_HOOK_BLOCK, "on_block")
        if check_alignment:
            self._attach(unicorn.UC_HOOK_CODE, "on_instruction")

    def start_tracing(self) -> None:
        """Record each block, read and write from now on. Call it before any code has run."""
        self._trace = mmap.mmap(-1, _TRACE_CAPACITY * _EVENT_SIZE)
        self.trace = ctypes.addressof(ctypes.c_char.from_buffer(self._trace))
        self._attach(unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE, "on_access")

    def take_trace(self) -> bytes:
        """The events since the last call, as meter.c lays them out."""
        count, self.traced = self.traced, 0
        if count > _TRACE_CAPACITY:
            raise EmulatorError(f"a trace holds at most {_TRACE_CAPACITY:,} events")
        return self._trace[: count * _EVENT_SIZE]

    def start_estimating_waits(self) -> None:
        """Count what an nRF52840 with its cache on would wait for flash, apart from `cycles`.

        Call it before any code has run.
        """
        self.estimates_waits = True
        self._attach(unicorn.UC_HOOK_MEM_READ, "on_flash_read", range(len(self._flash)))

    def empty_cache(self) -> None:
        ctypes.memset(self.cached, 0, ctypes.sizeof(self.cached))

    def take_waits(self) -> dict[int, int]:
        """Estimated cycles of waiting in each block since the last call, by the block's address."""
        return self._take("waited") if self.estimates_waits else {}

    def bill_callers_of(self, function: range) -> None:
        """From now on, profiles count a function's cycles towards whatever called it."""
        for address in function[::2]:
            self.blocks[address // 2].bills_caller = True

    def last_effect(self) -> int:
        """The `cycles.Effect` bits of the block that ran last."""
        return int(self.blocks[self.block_start // 2].effect)

    def take_profile(self) -> dict[int, int]:
        """Cycles spent in each block since the last call, by the block's address."""
        return self._take("spent")

    def _take(self, counter: str) -> dict[int, int]:
        counts = {}
        for address in self._priced:
            block = self.blocks[address // 2]
            if count := getattr(block, counter):
                counts[address] = count
                setattr(block, counter, 0)
        return counts

    def has_run_near(self, address: int) -> bool:
        """Whether code has been translated from the 4 KiB page that holds `address`."""
        return address // _PAGE in self._code_pages

    def clear_it_bits(self) -> None:
        """Each memory hook must call this, for the reason that meter.c gives."""
        _library().clear_it_bits(self._engine._uch, ctypes.byref(self))

    def forget_code(self) -> None:
        """Drop all prices and translations, after the code in flash has changed."""
        for address in self._priced:
            self.blocks[address // 2].size = 0
        if self._code_pages:
            self._engine.ctl_flush_tb()
        self._code_pages.clear()

    def _price(self, address: int, size: int) -> None:
        priced = cycles.analyse(bytes(self._flash[address : address + size]))
        self._priced.add(address)
        self._code_pages |= {address // _PAGE, (address + size - 1) // _PAGE}
        block = self.blocks[address // 2]
        block.size, block.cycles, block.depth = size, priced.cycles, priced.depth
        block.effect = priced.effect
        block.first_address, block.last_loads = priced.first_address, priced.last_loads
        for offset, base in priced.aligned_accesses:
            self.blocks[(address + offset) // 2].aligned_base = REGISTERS[base]

    def _attach(self, kind: int, name: str, span: range | None = None) -> None:
        # Unicorn's own hook_add would wrap the function in a Python callback.
        handle = ctypes.c_size_t()
        # An end before the start means everywhere.
        bounds = map(ctypes.c_uint64, (span[0], span[-1]) if span else (1, 0))
        hook = ctypes.cast(_library()[name], ctypes.c_void_p)
        status = uclib.uc_hook_add(
            self._engine._uch, ctypes.byref(handle), kind, hook, ctypes.byref(self), *bounds
        )
        if status != unicorn.UC_ERR_OK:
            raise UcError(status)


@functools.cache
def _library() -> ctypes.CDLL:
    source = Path(__file__).with_name("meter.c")
    inputs = source.read_bytes() + f"{uclib.uc_version(None, None)} {platform.machine()}".encode()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nestkey"
    library = cache / f"meter-{hashlib.sha256(inputs).hexdigest()[:16]}.so"
    if not library.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            built = Path(scratch, library.name)
            _compile(source, built)
            built.replace(library)  # atomic, since several processes may start at once
    return ctypes.CDLL(str(library))


def _compile(source: Path, library: Path) -> None:
    headers = Path(unicorn.__file__).with_name("include")
    command = ["cc", "-O2", "-shared", "-fPIC", f"-I{headers}", "-o", str(library), str(source)]
    try:
        subprocess.run(command, check=True, capture_output=True, text=True)
    except FileNotFoundError:
        raise EmulatorError(
            "the emulator compiles its cycle counter on first use: install a C compiler as `cc`"
        ) from None
    except subprocess.CalledProcessError as error:
        raise EmulatorError(f"cannot compile the cycle counter:\n{error.stderr}") from None
