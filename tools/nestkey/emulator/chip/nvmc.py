"""The flash controller. The core runs from flash, so each operation stalls it."""

from functools import partial
from typing import ClassVar

from ..cycles import CYCLES_PER_MS, CYCLES_PER_US
from ..errors import Violation
from ..flash import ERASE_MS, WORD, Flash
from ..meter import Meter
from ..timers import Timers
from .acl import REGISTERS, Acl
from .nvic import Nvic
from .peripheral import Peripheral

_READY, _READYNEXT, _CONFIG, _ERASEPAGE = 0x400, 0x408, 0x504, 0x508
_ERASEPAGEPARTIAL, _ERASEPAGEPARTIALCFG, _ICACHECNF = 0x518, 0x51C, 0x540
_WRITE, _ERASE = 1, 2
_WRITE_CYCLES = 41 * CYCLES_PER_US


class Nvmc(Peripheral):
    BASE = 0x4001_E000
    PLAIN: ClassVar = {_CONFIG: 0, _ERASEPAGEPARTIALCFG: 10, _ICACHECNF: 0}

    def __init__(self, nvic: Nvic, timers: Timers, meter: Meter, flash: Flash) -> None:
        super().__init__(nvic, timers)
        #: The cycles for which flash operations have stalled the core.
        self.stalled = 0
        self.acl = Acl()
        self._meter = meter
        self._flash = flash
        self.readers = {_READY: lambda: 1, _READYNEXT: lambda: 1}
        self.writers = {
            _ERASEPAGE: lambda page: self._erase(page, ERASE_MS),
            _ERASEPAGEPARTIAL: lambda page: self._erase(page, self.registers[_ERASEPAGEPARTIALCFG]),
        }
        self.readers |= {offset: partial(self.acl.read, offset) for offset in REGISTERS}
        self.writers |= {offset: partial(self.acl.write, offset) for offset in REGISTERS}

    def reset(self) -> None:
        super().reset()
        self.acl.reset()

    @property
    def caches_instructions(self) -> bool:
        return bool(self.registers[_ICACHECNF] & 1)

    def store(self, flash: Flash, address: int, size: int, value: int) -> None:
        """Carry out a store instruction whose target is the flash or UICR."""
        if self.registers[_CONFIG] != _WRITE:
            raise Violation(f"a write to flash at {address:#x} while writing is not enabled")
        if size != WORD:
            raise Violation(f"a write of {size} bytes to flash at {address:#x}")
        self.acl.check_change(address)
        flash.write(address, value)
        self._stall(_WRITE_CYCLES)

    def _erase(self, page: int, milliseconds: int) -> None:
        if self.registers[_CONFIG] != _ERASE:
            raise Violation(f"an erase of {page:#x} while erasing is not enabled")
        self.acl.check_change(page)
        self._flash.erase(page, milliseconds)
        self._stall(milliseconds * CYCLES_PER_MS)

    def _stall(self, cycles: int) -> None:
        self._meter.cycles += cycles
        self.stalled += cycles
