"""CLOCK, POWER and APPROTECT, which share their 4 KiB, and the registers that only take trim."""

import enum
from functools import partial
from typing import ClassVar

from ..cycles import CYCLES_PER_MS, CYCLES_PER_US
from ..errors import Violation
from ..timers import Timers
from .nvic import Nvic
from .peripheral import Peripheral

_HFCLKSTART, _HFCLKSTOP, _LFCLKSTART = 0x000, 0x004, 0x008
_HFCLKSTARTED, _LFCLKSTARTED = 0x100, 0x104
_USBDETECTED, _USBREMOVED, _USBPWRRDY = 0x11C, 0x120, 0x124
_RESETREAS, _HFCLKSTAT, _LFCLKSTAT, _USBREGSTATUS = 0x400, 0x40C, 0x418, 0x438
_LFCLKSRC, _GPREGRET, _GPREGRET2, _DCDCEN, _DCDCEN0 = 0x518, 0x51C, 0x520, 0x578, 0x580
_FORCEPROTECT, _DISABLE = 0x550, 0x558

_RUNNING, _CRYSTAL = 1 << 16, 1
_VBUSDETECT, _OUTPUTRDY = 1, 2
_SW_DISABLE = 0x5A
_ERRATA_187_AND_211, _WORKAROUND_ON = 0xD14, 3

_HFXO_START = 400 * CYCLES_PER_US
_LFXO_START = 250 * CYCLES_PER_MS
_LFRC_START = CYCLES_PER_MS
_USB_REGULATOR_START = CYCLES_PER_MS


class Reset(enum.IntEnum):
    """Why the chip restarted, as RESETREAS has it."""

    POWER = 0
    PIN = 1
    WATCHDOG = 2
    SOFTWARE = 4
    LOCKUP = 8


class Power(Peripheral):
    """The clocks, the USB supply, what outlasts a reset, and software's part in APPROTECT."""

    BASE = 0x4000_0000
    HAS_EVENTS = (_HFCLKSTARTED, _LFCLKSTARTED, _USBDETECTED, _USBREMOVED, _USBPWRRDY)
    PLAIN: ClassVar = dict.fromkeys((_LFCLKSRC, _DCDCEN, _DCDCEN0), 0)

    def __init__(self, nvic: Nvic, timers: Timers, hardened: bool) -> None:
        super().__init__(nvic, timers)
        self.has_vbus = True
        self._reasons = 0
        self._retained = {_GPREGRET: 0, _GPREGRET2: 0}
        self.tasks = {
            _HFCLKSTART: lambda: timers.after(_HFXO_START, self._crystal_started),
            _HFCLKSTOP: self._stop_crystal,
            _LFCLKSTART: self._start_low_frequency,
        }
        self.readers = {
            _RESETREAS: lambda: self._reasons,
            _HFCLKSTAT: lambda: _RUNNING | self.crystal_runs,
            _LFCLKSTAT: lambda: _RUNNING | self.registers[_LFCLKSRC] if self.lfclk_runs else 0,
            _USBREGSTATUS: lambda: _VBUSDETECT * self.has_vbus | _OUTPUTRDY * self.usb_supply_ready,
        }
        self.writers = {_RESETREAS: self._clear_reasons}
        for offset in self._retained:
            self.readers[offset] = partial(self._retained.__getitem__, offset)
            self.writers[offset] = partial(self._retain, offset)
        if hardened:
            self.readers |= {_FORCEPROTECT: lambda: 0 if self._forced else 0xFF}
            self.writers |= {_FORCEPROTECT: self._force, _DISABLE: self._disable}
        self.reset()

    def reset(self) -> None:
        super().reset()
        self.crystal_runs = self.lfclk_runs = self.usb_supply_ready = False
        self._forced = self._disabled = False
        self.timers.cancel(self._crystal_started, self._low_frequency_started, self._supply_ready)
        if self.has_vbus:
            self.fire(_USBDETECTED)

    @property
    def software_opens_debug_port(self) -> bool:
        return self._disabled and not self._forced

    def note_reset(self, reason: Reset) -> None:
        self._reasons = self._reasons | reason if reason else 0
        if reason is Reset.PIN:  # erratum 136: other bits may come with it
            self._reasons |= Reset.WATCHDOG | Reset.SOFTWARE
        if reason not in (Reset.SOFTWARE, Reset.LOCKUP):
            self._retained |= {_GPREGRET: 0, _GPREGRET2: 0}

    def set_vbus(self, present: bool) -> None:
        if present != self.has_vbus:
            self.has_vbus, self.usb_supply_ready = present, False
            self.timers.cancel(self._supply_ready)
            self.fire(_USBDETECTED if present else _USBREMOVED)

    def start_usb_supply(self) -> None:
        if self.has_vbus:
            self.timers.after(_USB_REGULATOR_START, self._supply_ready)

    def _supply_ready(self) -> None:
        self.usb_supply_ready = True
        self.fire(_USBPWRRDY)

    def _crystal_started(self) -> None:
        self.crystal_runs = True
        self.fire(_HFCLKSTARTED)

    def _stop_crystal(self) -> None:
        self.crystal_runs = False
        self.timers.cancel(self._crystal_started)

    def _start_low_frequency(self) -> None:
        if self.registers[_LFCLKSRC] >> 2:
            raise Violation("an external low-frequency clock, which the model lacks")
        delay = _LFXO_START if self.registers[_LFCLKSRC] == _CRYSTAL else _LFRC_START
        self.timers.after(delay, self._low_frequency_started)

    def _low_frequency_started(self) -> None:
        self.lfclk_runs = True
        self.fire(_LFCLKSTARTED)

    def _clear_reasons(self, value: int) -> None:
        self._reasons &= ~value

    def _retain(self, offset: int, value: int) -> None:
        self._retained[offset] = value & 0xFF

    def _force(self, value: int) -> None:
        self._forced |= value & 0xFF == 0

    def _disable(self, value: int) -> None:
        self._disabled = value & 0xFF == _SW_DISABLE


class TemperatureTrim(Peripheral):
    """TEMP's calibration, which start-up code copies from FICR."""

    BASE = 0x4000_C000
    PLAIN: ClassVar = dict.fromkeys(range(0x520, 0x574, 4), 0)


class UsbErrata(Peripheral):
    """The undocumented registers that the workarounds for errata 171, 187 and 211 write."""

    BASE = 0x4006_E000
    PLAIN: ClassVar = dict.fromkeys((0xC00, 0xC14, _ERRATA_187_AND_211), 0)

    @property
    def wakes_on_any_activity(self) -> bool:
        return self.registers[_ERRATA_187_AND_211] == _WORKAROUND_ON
