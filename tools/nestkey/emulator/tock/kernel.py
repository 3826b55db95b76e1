"""One process, its memory protection, and the system calls that it makes."""

import random
from collections import deque
from collections.abc import Callable
from enum import IntEnum
from typing import ClassVar

import unicorn

from ..cpu import FLASH_SIZE, Cpu, Stop
from ..cycles import PC, SP
from ..errors import EmulatorError, Fault, PowerCut
from ..meter import REGISTERS
from ..timers import Timers
from .bundle import Bundle

#: A trip through Tock 2.2, run on an emulated chip, took from 865 cycles to this many. Drivers
#: name their dearer commands in `CYCLES`.
SYSCALL_CYCLES = 2_156

_YIELD, _SUBSCRIBE, _COMMAND, _ALLOW_READ_WRITE, _ALLOW_READ_ONLY, _MEMOP, _EXIT = range(7)
_FAILURE, _FAILURE_TWO_WORDS, _SUCCESS, _SUCCESS_ONE_WORD, _SUCCESS_TWO_WORDS = 0, 2, 128, 129, 130
_R12, _LR = 12, 14
#: What the core pushes at each trap, and all the RAM that a new process has.
_FRAME = 32
#: The finest protection that Unicorn has.
_GRAIN = 1024
_MOST_UPCALLS = 10


class Error(IntEnum):
    BUSY = 2
    RESERVE = 5
    INVAL = 6
    NOMEM = 9
    NODEVICE = 11


class Driver:
    """A driver's side of the calls. `command` gives a value, an error, or `None` for success."""

    NUMBER: ClassVar[int]
    #: The slots and upcalls that it has.
    READ_WRITE: ClassVar[tuple[int, ...]] = ()
    READ_ONLY: ClassVar[tuple[int, ...]] = ()
    UPCALLS: ClassVar[tuple[int, ...]] = (0,)
    #: The measured cost of each command that takes longer than other system calls.
    CYCLES: ClassVar[dict[int, int]] = {}

    def __init__(self, kernel: "Kernel") -> None:
        self.kernel = kernel
        self.reset()

    def reset(self) -> None:
        self.read_write = dict.fromkeys(self.READ_WRITE, (0, 0))
        self.read_only = dict.fromkeys(self.READ_ONLY, (0, 0))
        self.upcalls = dict.fromkeys(self.UPCALLS, (0, 0))

    def command(self, number: int, first: int, second: int) -> int | None:
        raise Fault(f"an unknown command, {number}, to {type(self).__name__}")

    def upcall(self, number: int, first: int = 0) -> None:
        function, data = self.upcalls[number]
        if function:
            self.kernel.queue(function, first, data)


class Kernel:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        ram = bundle.ram
        self.cpu = cpu = Cpu(range(ram.start, ram.stop + -len(ram) % _GRAIN))
        self.timers = Timers(cpu.meter)
        self.drivers: dict[int, Driver] = {}
        self.boots = 0
        #: The cycles in which the app waited, or the core was stalled.
        self.idle_cycles = 0
        self.stalled_until = 0
        #: The exit call's kind and code, once the app has made it.
        self.exit: tuple[int, int] | None = None
        self._registers = cpu.bank(*REGISTERS[:4], REGISTERS[PC], REGISTERS[SP])
        self._results = cpu.bank(*REGISTERS[:4])
        self._upcalls: deque[tuple[int, int, int]] = deque()
        cpu.flash[bundle.flash.start : bundle.flash.stop] = bundle.contents
        end = bundle.flash.stop + -bundle.flash.stop % _GRAIN
        for start, stop in (0, bundle.flash.start), (end, FLASH_SIZE):
            cpu.engine.mem_protect(start, stop - start, unicorn.UC_PROT_NONE)

    @property
    def peak_ram(self) -> int:
        """All that is below the break, less the part of the stack that has never been reached."""
        return self._break - self.cpu.meter.lowest_sp + _FRAME

    def boot(self) -> None:
        cpu, ram = self.cpu, self.bundle.ram
        self.boots += 1
        self.timers.cancel_all()
        self._upcalls.clear()
        self._is_waiting, self._is_powered, self.exit = False, True, None
        for driver in self.drivers.values():
            driver.reset()
        cpu.ram[:] = self._garbage = random.Random(self.boots).randbytes(len(cpu.ram))
        cpu.reset()
        self._break = ram.start + _FRAME
        self._protect()
        self._results.write(self.bundle.code, ram.start, len(ram), self._break)
        cpu.set(SP, self._break)
        cpu.jump(self.bundle.entry)

    def queue(self, function: int, first: int, data: int) -> None:
        if len(self._upcalls) == _MOST_UPCALLS:
            raise Fault("the queue of upcalls is full, and the kernel would drop one")
        self._upcalls.append((function, first, data))

    def stall(self, cycles: int) -> None:
        self.cpu.meter.cycles += cycles
        self.idle_cycles += cycles
        self.stalled_until = self.cpu.meter.cycles

    def read(self, buffer: tuple[int, int]) -> bytes:
        address, length = buffer
        if address < FLASH_SIZE:
            return bytes(self.cpu.flash[address : address + length])
        return self.cpu.read(address, length)

    def run(self, until: int, done: Callable[[], object]) -> None:
        if not self._is_powered:
            raise EmulatorError("the power has been cut: call power_cycle()")
        meter, timers = self.cpu.meter, self.timers
        while True:
            if timers.next <= meter.cycles:
                timers.fire_due()
            if meter.cycles >= until or done():
                return
            deadline = min(until, timers.next)
            if self._is_waiting and self._upcalls:
                self._run_upcall()
            if self._is_waiting or self.exit:
                self.idle_cycles += deadline - meter.cycles
                meter.cycles = deadline
            elif (stop := self.cpu.run(deadline)) is Stop.SVC:
                try:
                    self._trap()
                except PowerCut:
                    self._is_powered = False
                    raise
            elif stop is not Stop.PAUSED:
                raise Fault(f"{stop.name}, which is not for an app, in {self.cpu.where()}")

    def _trap(self) -> None:
        cpu = self.cpu
        *arguments, pc, sp = self._registers.read()
        self._check(sp - _FRAME, _FRAME)
        cpu.write(sp - _FRAME, b"\xa5" * _FRAME)
        cpu.meter.cycles += SYSCALL_CYCLES
        kind = cpu.flash[pc - 2]
        if kind == _YIELD:
            self._yield(*arguments[:2])
        elif kind == _EXIT:
            self.exit = arguments[0], arguments[1]
        else:
            self._results.write(*[*self._answer(kind, *arguments), 0, 0, 0][:4])

    def _yield(self, waits: int, flag: int) -> None:
        if waits > 1:
            raise Fault(f"an unknown yield, {waits}")
        if not waits and flag:
            self._check(flag, 1)
            self.cpu.write(flag, bytes([bool(self._upcalls)]))
        self._is_waiting = bool(waits or self._upcalls)

    def _run_upcall(self) -> None:
        function, first, data = self._upcalls.popleft()
        self._is_waiting = False
        self._results.write(first, 0, 0, data)
        self.cpu.set(_R12, 0xDEAD_BEEF)
        self.cpu.set(_LR, self.cpu.get(PC) | 1)
        self.cpu.jump(function)

    def _answer(self, kind: int, r0: int, r1: int, r2: int, r3: int) -> tuple[int, ...]:
        if (kind, r0) == (_MEMOP, 0):
            return self._brk(r1)
        if kind not in (_SUBSCRIBE, _COMMAND, _ALLOW_READ_WRITE, _ALLOW_READ_ONLY):
            raise Fault(f"an unknown system call, {kind}, in {self.cpu.where()}")
        if (driver := self.drivers.get(r0)) is None:
            return _FAILURE if kind == _COMMAND else _FAILURE_TWO_WORDS, Error.NODEVICE
        if kind == _COMMAND:
            self.cpu.meter.cycles += driver.CYCLES.get(r1, SYSCALL_CYCLES) - SYSCALL_CYCLES
            result = driver.command(r1, r2, r3) if r1 else None
            if result is None:
                return (_SUCCESS,)
            return _FAILURE if isinstance(result, Error) else _SUCCESS_ONE_WORD, result
        table = {_SUBSCRIBE: driver.upcalls, _ALLOW_READ_WRITE: driver.read_write}.get(
            kind, driver.read_only
        )
        if r1 not in table:
            raise Fault(f"{type(driver).__name__} has no slot or upcall {r1}")
        in_flash = r2 in self.bundle.flash and kind != _ALLOW_READ_WRITE
        if kind == _SUBSCRIBE and r2 and not in_flash:
            raise Fault(f"an upcall at {r2:#x}, outside the app")
        if kind != _SUBSCRIBE and r3 and not (in_flash and r2 + r3 <= self.bundle.flash.stop):
            self._check(r2, r3)
        earlier, table[r1] = table[r1], (r2, r3)
        return _SUCCESS_TWO_WORDS, *earlier

    def _brk(self, address: int) -> tuple[int, ...]:
        ram = self.bundle.ram
        if self.cpu.ram[self._break - ram.start :] != self._garbage[self._break - ram.start :]:
            raise Fault("a write beyond the break")
        if not ram.start <= address <= ram.stop:
            return _FAILURE, Error.NOMEM
        self._break = address
        self._protect()
        return (_SUCCESS,)

    def _protect(self) -> None:
        ram, protect = self.cpu.ram_range, self.cpu.engine.mem_protect
        edge = self._break + -self._break % _GRAIN
        protect(ram.start, edge - ram.start, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        if edge < ram.stop:
            protect(edge, ram.stop - edge, unicorn.UC_PROT_NONE)

    def _check(self, address: int, length: int) -> None:
        if not self.bundle.ram.start <= address <= self._break - length:
            raise Fault(f"{length} bytes at {address:#x} are not the app's, in {self.cpu.where()}")
