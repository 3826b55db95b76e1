"""The USB device controller: registers on one side, and transactions for a host on the other."""

import enum
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from ..cpu import Cpu
from ..cycles import CYCLES_PER_US
from ..errors import Violation
from ..timers import Action, Timers
from .nvic import Nvic
from .peripheral import Peripheral
from .power import Power, UsbErrata

MAX_PACKET = 64
#: The direction bit of an endpoint's address, and of a request's type.
IN = 0x80

_ENDPOINTS = range(8)
_STARTEPIN, _STARTEPOUT, _EP0RCVOUT, _EP0STATUS, _EP0STALL = 0x004, 0x028, 0x04C, 0x050, 0x054
_USBRESET, _STARTED, _ENDEPIN, _EP0DATADONE, _ENDEPOUT = 0x100, 0x104, 0x108, 0x128, 0x130
_USBEVENT, _EP0SETUP, _EPDATA = 0x158, 0x15C, 0x160
_SHORTS, _EVENTCAUSE, _HALTED_IN, _HALTED_OUT, _EPDATASTATUS = 0x200, 0x400, 0x420, 0x444, 0x46C
_SETUP = range(0x480, 0x4A0, 4)
_SIZE_EPOUT, _ENABLE, _USBPULLUP, _EPINEN, _EPOUTEN = 0x4A0, 0x500, 0x504, 0x510, 0x514
_DTOGGLE, _EPSTALL, _LOWPOWER, _ERRATUM_199 = 0x50C, 0x518, 0x52C, 0xC1C
_EPIN, _EPOUT, _DMA_STRIDE, _MAXCNT, _AMOUNT = 0x600, 0x700, 20, 4, 8

_SUSPEND, _RESUME, _READY = 1 << 8, 1 << 9, 1 << 11
_ADDRESS_BITS, _STALL = IN | 7, 1 << 8
_SELECT, _DATA1 = 0, 2
_TAKES_TASKS_DURING_DMA = 0x82
_DATADONE_STARTS_STATUS = 1 << 2
_SET_ADDRESS = b"\x00\x05"
_START_UP = 100 * CYCLES_PER_US


class Control(enum.Enum):
    """How the device answers the status stage of a control transfer."""

    NAK = enum.auto()
    ACK = enum.auto()
    STALL = enum.auto()


class Usbd(Peripheral):
    """Control and interrupt endpoints. DMA takes no time, but the host may act `during_dma`."""

    BASE = 0x4002_7000
    HAS_EVENTS = (*range(_USBRESET, _EP0DATADONE + 4, 4), *range(_ENDEPOUT, _ENDEPOUT + 32, 4))
    HAS_EVENTS += (_USBEVENT, _EP0SETUP, _EPDATA)
    PLAIN: ClassVar = (
        dict.fromkeys((_SHORTS, _EVENTCAUSE, _EPDATASTATUS, _ENABLE, _USBPULLUP, *_SETUP), 0)
        | {_EPINEN: 1, _EPOUTEN: 1, _LOWPOWER: 0, _ERRATUM_199: 0}
        | {_SIZE_EPOUT + 4 * n: 0 for n in _ENDPOINTS}
        | {
            base + _DMA_STRIDE * n + field: 0
            for base in (_EPIN, _EPOUT)
            for n in _ENDPOINTS
            for field in (0, _MAXCNT, _AMOUNT)
        }
    )

    def __init__(
        self, nvic: Nvic, timers: Timers, cpu: Cpu, power: Power, errata: UsbErrata
    ) -> None:
        super().__init__(nvic, timers)
        #: Told when the pull-up comes or goes.
        self.on_connection: Callable[[bool], None] = lambda _: None
        #: Told when an endpoint may have become ready.
        self.on_ready: Action = lambda: None
        #: Called in the middle of each DMA.
        self.during_dma: Action = lambda: None
        #: Counts the DMAs during which a task would have been lost (erratum 199).
        self.unguarded_dmas = 0
        self._cpu = cpu
        self._power = power
        self._errata = errata
        self._is_connected = self._loses_tasks = False
        self.tasks = {
            _EP0RCVOUT: partial(self._accept, 0),
            _EP0STATUS: partial(self._answer, Control.ACK),
            _EP0STALL: partial(self._answer, Control.STALL),
        }
        self.writers = {
            _ENABLE: self._enable,
            _USBPULLUP: self._pull_up,
            _EVENTCAUSE: partial(self._clear_bits, _EVENTCAUSE),
            _EPDATASTATUS: partial(self._clear_bits, _EPDATASTATUS),
            _SIZE_EPOUT: lambda _: None,
            _DTOGGLE: self._set_toggle,
            _EPSTALL: self._set_halt,
        }
        for n in _ENDPOINTS:
            self.tasks[_STARTEPIN + 4 * n] = partial(self._unless_low_power, self._copy_in, n)
            self.tasks[_STARTEPOUT + 4 * n] = partial(self._unless_low_power, self._copy_out, n)
            self.readers[_HALTED_IN + 4 * n] = partial(self._is_halted, IN | n)
            self.readers[_HALTED_OUT + 4 * n] = partial(self._is_halted, n)
            if n:
                self.writers[_SIZE_EPOUT + 4 * n] = partial(self._accept, n)
        self.reset()

    def reset(self) -> None:
        self._pull_up(0)
        super().reset()
        self._is_ready = False
        self._halted: set[int] = set()
        self._selected: int | None = None
        self._drop_transfers()
        self.timers.cancel(self._started)

    # The host's side.

    def set_vbus(self, present: bool) -> None:
        """Insert or pull the cable, on a board that has another supply."""
        self._power.set_vbus(present)
        if self.registers[_ENABLE]:
            self._power.start_usb_supply()
        self._note_connection()

    def suspend(self) -> None:
        """The bus has been idle for 3 ms."""
        self._is_suspended = True
        self._raise_cause(_SUSPEND)

    def resume(self, signalled: bool) -> None:
        """The bus is active again. Without a resume signal, erratum 211 keeps the chip asleep."""
        if self._is_suspended and (signalled or self._errata.wakes_on_any_activity):
            self._is_suspended, self.registers[_LOWPOWER] = False, 0
            self._raise_cause(_RESUME)

    def bus_reset(self) -> None:
        """Whether this ends a halt is not documented, so in the model it does not."""
        self.registers |= {_EPINEN: 1, _EPOUTEN: 1, _EPDATASTATUS: 0, _LOWPOWER: 0}
        self._drop_transfers()
        self.fire(_USBRESET)

    def setup(self, request: bytes) -> None:
        self._check_clock()
        if self._is_suspended:
            self.control = Control.NAK
            return
        self.registers |= zip(_SETUP, request, strict=True)
        self._to_host.pop(0, None)
        self._accepting.discard(0)
        # The hardware answers SET_ADDRESS itself.
        self.control = Control.ACK if request.startswith(_SET_ADDRESS) else Control.NAK
        self.fire(_EP0SETUP)

    def has_packet(self, endpoint: int) -> bool:
        return endpoint in self._to_host and self._answers(IN | endpoint, _EPINEN)

    def take(self, endpoint: int) -> tuple[bytes, bool]:
        """An IN transaction on an endpoint that `has_packet`: the data, and whether it is DATA1."""
        packet, is_data1 = self._to_host.pop(endpoint), IN | endpoint in self._at_data1
        self._at_data1 ^= {IN | endpoint}
        self._acknowledged(endpoint, 1 << endpoint)
        return packet, is_data1

    def has_room(self, endpoint: int) -> bool:
        return endpoint in self._accepting and self._answers(endpoint, _EPOUTEN)

    def give(self, endpoint: int, packet: bytes, is_data1: bool = False) -> None:
        """An OUT transaction on an endpoint that `has_room`. It replaces any unread packet."""
        if endpoint and is_data1 != (endpoint in self._at_data1):
            return  # acknowledged, and dropped as a repeat
        self._at_data1 ^= {endpoint}
        self._accepting.remove(endpoint)
        self._from_host[endpoint] = packet
        self.registers[_SIZE_EPOUT + 4 * endpoint] = len(packet)
        self._acknowledged(endpoint, 1 << 16 + endpoint)

    def _answers(self, address: int, enables: int) -> bool:
        is_enabled = bool(self.registers[enables] >> (address & ~IN) & 1)
        return is_enabled and not self._is_suspended and address not in self._halted

    def _acknowledged(self, endpoint: int, status_bit: int) -> None:
        self._check_clock()
        if endpoint:
            self.registers[_EPDATASTATUS] |= status_bit
            self.fire(_EPDATA)
            return
        self.fire(_EP0DATADONE)
        if self.registers[_SHORTS] & _DATADONE_STARTS_STATUS and not self._loses_tasks:
            self.control = Control.ACK

    # The firmware's side.

    def _drop_transfers(self) -> None:
        self.control = Control.NAK
        self._to_host: dict[int, bytes] = {}
        self._from_host: dict[int, bytes] = {}
        self._accepting: set[int] = set()
        self._at_data1: set[int] = set()
        self._is_suspended = False

    def _check_clock(self) -> None:
        if not self._power.crystal_runs:
            raise Violation("USB is in use without the crystal oscillator")

    def _enable(self, value: int) -> None:
        if not value & 1:
            self.reset()
        elif not self.registers[_ENABLE]:
            self.registers[_ENABLE] = 1
            self._power.start_usb_supply()
            self.timers.after(_START_UP, self._started)

    def _started(self) -> None:
        self._is_ready = True
        self._raise_cause(_READY)

    def _raise_cause(self, cause: int) -> None:
        self.registers[_EVENTCAUSE] |= cause
        self.fire(_USBEVENT)

    def _pull_up(self, value: int) -> None:
        if value & 1:
            self._check_clock()
            if self._power.has_vbus and not (self._is_ready and self._power.usb_supply_ready):
                raise Violation("the USB pull-up is on before the controller and its supply are")
        self.registers[_USBPULLUP] = value & 1
        self._note_connection()

    def _note_connection(self) -> None:
        connected = bool(self.registers[_USBPULLUP]) and self._power.has_vbus
        if connected != self._is_connected:
            self._is_connected = connected
            self.on_connection(connected)

    def _set_toggle(self, value: int) -> None:
        address, action = value & _ADDRESS_BITS, value >> 8 & 3
        if action == _SELECT:
            self._selected = address
        elif address != self._selected:
            raise Violation(
                f"the data toggle of endpoint {address:#x} is set before it is selected"
            )
        elif action == _DATA1:
            self._at_data1.add(address)
        else:
            self._at_data1.discard(address)

    def _is_halted(self, address: int) -> int:
        return int(address in self._halted)

    def _set_halt(self, value: int) -> None:
        """An OUT endpoint that was halted takes nothing more until it is armed again."""
        address = value & _ADDRESS_BITS
        if value & _STALL:
            self._halted.add(address)
            self._accepting.discard(address)
        else:
            self._halted.discard(address)

    def _clear_bits(self, offset: int, value: int) -> None:
        self.registers[offset] &= ~value

    def _answer(self, answer: Control) -> None:
        self.control = answer
        self.on_ready()

    def _accept(self, endpoint: int, _: int = 0) -> None:
        self._accepting.add(endpoint)
        self.on_ready()

    def _unless_low_power(self, copy: Callable[[int], None], endpoint: int) -> None:
        """A DMA that is started in low power never ends."""
        if not self.registers[_LOWPOWER]:
            copy(endpoint)

    def _dma(self, channel: int, available: int) -> tuple[int, int]:
        """Start the DMA whose registers are at `channel`, and give its address and length."""
        address, length = self.registers[channel], self.registers[channel + _MAXCNT]
        if not self._is_ready:
            raise Violation("USB DMA while the controller is off")
        if length > MAX_PACKET:
            raise Violation(f"USB DMA of {length} bytes, which is more than a packet")
        ram = self._cpu.ram_range
        if length and not ram.start <= address <= ram.stop - length:
            raise Violation(f"USB DMA at {address:#x}, outside RAM")
        self.registers[channel + _AMOUNT] = length = min(length, available)
        self.fire(_STARTED)
        if self.registers[_ERRATUM_199] != _TAKES_TASKS_DURING_DMA:
            self.unguarded_dmas += 1
            self._loses_tasks = True
        self.during_dma()
        self._loses_tasks = False
        return address, length

    def _copy_in(self, endpoint: int) -> None:
        if endpoint and endpoint in self._to_host and self.registers[_EPINEN] >> endpoint & 1:
            raise Violation(f"USB DMA over a packet that the host has not taken from IN {endpoint}")
        address, length = self._dma(_EPIN + _DMA_STRIDE * endpoint, MAX_PACKET)
        if self.registers[_EPINEN] >> endpoint & 1:  # a bus reset may just have disabled it
            self._to_host[endpoint] = self._cpu.read(address, length) if length else b""
        self.fire(_ENDEPIN + 4 * endpoint)
        self.on_ready()

    def _copy_out(self, endpoint: int) -> None:
        packet = self._from_host.get(endpoint, b"")
        address, length = self._dma(_EPOUT + _DMA_STRIDE * endpoint, len(packet))
        if length:
            self._cpu.write(address, packet[:length])
        self.fire(_ENDEPOUT + 4 * endpoint)
        if endpoint:
            self._accept(endpoint)
