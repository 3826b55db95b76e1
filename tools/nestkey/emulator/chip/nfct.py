"""The NFC tag block. It does ISO 14443-3's selection by itself, then moves frames by DMA."""

import enum
from collections.abc import Callable
from functools import partial, reduce
from operator import xor
from typing import ClassVar

from ..cpu import Cpu
from ..cycles import CYCLES_PER_MS
from ..errors import Violation
from ..timers import Timers
from .nvic import Nvic
from .peripheral import Peripheral
from .power import Power

_ACTIVATE, _DISABLE, _SENSE, _STARTTX = 0x000, 0x004, 0x008, 0x00C
_ENABLERXDATA, _GOIDLE, _GOSLEEP = 0x01C, 0x024, 0x028
_FIELDDETECTED, _FIELDLOST, _TXFRAMEEND, _RXFRAMESTART = 0x104, 0x108, 0x110, 0x114
_RXFRAMEEND, _ERROR, _RXERROR, _SELECTED = 0x118, 0x11C, 0x128, 0x14C
_SHORTS, _ERRORSTATUS, _FRAMESTATUS, _FIELDPRESENT = 0x200, 0x404, 0x40C, 0x43C
_FRAMEDELAYMIN, _FRAMEDELAYMAX, _FRAMEDELAYMODE = 0x504, 0x508, 0x50C
_PACKETPTR, _MAXLEN, _TXD_CONFIG, _TXD_AMOUNT = 0x510, 0x514, 0x518, 0x51C
_RXD_CONFIG, _RXD_AMOUNT = 0x520, 0x524
_NFCID1_LAST, _AUTOCOLRESCONFIG, _SENSRES, _SELRES, _POWER = 0x590, 0x59C, 0x5A0, 0x5A4, 0xFFC

_TXFRAMEEND_ENABLERXDATA = 1 << 5
_FRAMEDELAYTIMEOUT, _CRCERROR, _OVERRUN = 1, 1, 8
_PRESENT_AND_LOCKED = 3
_WINDOW_GRID = 3
_AUTOCOLRES_DISABLED = 1
_PARITY_SOF_CRC, _DISCARDMODE = 0x15, 0x02
_UID_SIZE = 0xC0
_DEFAULT_DELAY_MAX, _DELAY_MAX_BITS, _LARGEST_MAXLEN = 0x1000, 0xF_FFFF, 257
_FIELD_SETTLES = CYCLES_PER_MS

#: ISO 14443-3's commands. The first two have seven bits, and the first three have no CRC.
REQA, WUPA, ANTICOLLISION, SELECT = b"\x26", b"\x52", b"\x93\x20", b"\x93\x70"
HLTA = b"\x50\x00"
CRC_LEN = 2

_CARRIER_KHZ = 13_560
_PERIODS_PER_BIT = 128


def carrier_cycles(periods: int) -> int:
    """The core's cycles in this many periods of the 13.56 MHz carrier."""
    return periods * CYCLES_PER_MS // _CARRIER_KHZ


def frame_cycles(frame: bytes) -> int:
    """How long a frame takes at 106 kbit/s, with its CRC, parity, start and end."""
    return carrier_cycles((9 * (len(frame) + CRC_LEN) + 2) * _PERIODS_PER_BIT)


class _State(enum.Enum):
    DISABLED = enum.auto()
    SENSING = enum.auto()
    # The rest are ISO 14443-3's, in which the block is activated.
    IDLE = enum.auto()
    HALTED = enum.auto()
    READY = enum.auto()
    SELECTED = enum.auto()


class Nfct(Peripheral):
    """Frames here have no CRC: the block adds it and checks it, and a reader can only spoil it."""

    BASE = 0x4000_5000
    HAS_EVENTS = (
        *(_FIELDDETECTED, _FIELDLOST, _SELECTED, _ERROR),
        *(_TXFRAMEEND, _RXFRAMESTART, _RXFRAMEEND, _RXERROR),
    )
    PLAIN: ClassVar = {
        **dict.fromkeys((_SHORTS, _PACKETPTR, _MAXLEN, _TXD_AMOUNT, _SELRES), 0),
        _FRAMEDELAYMIN: 0x480,
        _FRAMEDELAYMAX: _DEFAULT_DELAY_MAX,
        _FRAMEDELAYMODE: 1,
        _TXD_CONFIG: _PARITY_SOF_CRC | _DISCARDMODE,
        _RXD_CONFIG: _PARITY_SOF_CRC,
        _NFCID1_LAST: 0x6363,
        _AUTOCOLRESCONFIG: 2,
        _SENSRES: 1,
        _POWER: 1,
    }

    def __init__(
        self, nvic: Nvic, timers: Timers, cpu: Cpu, power: Power, has_antenna: Callable[[], bool]
    ) -> None:
        super().__init__(nvic, timers)
        #: Gets each frame that the block sends, as it begins.
        self.on_frame: Callable[[bytes], None] = lambda _: None
        self._cpu, self._power, self._has_antenna = cpu, power, has_antenna
        self._state = _State.DISABLED
        self._has_field = False
        self._is_locked = False  # to the field in which it was activated
        self._status = {_ERRORSTATUS: 0, _FRAMESTATUS: 0}
        self.tasks = {
            _ACTIVATE: self._activate,
            _DISABLE: partial(self._enter, _State.DISABLED),
            _SENSE: self._sense,
            _STARTTX: self._start_sending,
            _ENABLERXDATA: self._listen,
            _GOIDLE: partial(self._force, _State.IDLE),
            _GOSLEEP: partial(self._force, _State.HALTED),
        }
        self.readers = {_FIELDPRESENT: self._field_present, _RXD_AMOUNT: lambda: self._bits}
        self.writers = {_POWER: self._switch, _SHORTS: self._set_shorts}
        for offset in self._status:
            self.readers[offset] = partial(self._status.__getitem__, offset)
            self.writers[offset] = partial(self._clear_status, offset)
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._status |= dict.fromkeys(self._status, 0)
        self._bits = 0
        self._detected_at: int | None = None
        self._enter(_State.DISABLED)

    @property
    def is_enabled(self) -> bool:
        """Whether the block would notice a reader."""
        return self._state is not _State.DISABLED

    # The reader's side.

    def set_field(self, present: bool) -> None:
        present &= self._has_antenna()
        if present == self._has_field:
            return
        self._has_field = present
        if self._is_activated:
            # Only an activated block is known to tell of a loss. It must then sense anew.
            self._enter(_State.IDLE)
            self._is_locked = False
            if not present:
                self.fire(_FIELDLOST)
        elif present and self._state is _State.SENSING:
            self._detect()

    def begin_frame(self) -> None:
        """A frame is lost unless the block was ready for its first bit."""
        self._hears = self._is_locked and (
            self._state is not _State.SELECTED or self._receive_into is not None
        )
        if self._hears and self._state is _State.SELECTED:
            self.fire(_RXFRAMESTART)

    def end_frame(self, frame: bytes, damaged: bool) -> None:
        if not self._hears:
            return
        if not self._power.crystal_runs:
            raise Violation("NFC is in use without the crystal")
        self._hears = False
        if self._state is _State.SELECTED:
            self._receive(frame, damaged)
            if frame == HLTA and not damaged and self._resolves_collisions:
                self._state = _State.HALTED
        elif not damaged and self._resolves_collisions:
            self._resolve_collisions(frame)

    # The field.

    @property
    def _is_activated(self) -> bool:
        return self._state not in (_State.DISABLED, _State.SENSING)

    def _enter(self, state: _State) -> None:
        self._state = state
        self._is_locked &= self._is_activated
        self._hears = False
        self._receive_into: range | None = None
        self._sending: bytes | None = None
        self._heard_at: int | None = None  # the end of the frame that may be answered now
        self.timers.cancel(self._answer, self._send, self._sent, self._time_out)

    def _switch(self, on: int) -> None:
        if not on:
            self.reset()
        self.registers[_POWER] = on

    def _sense(self) -> None:
        if not self.registers[_POWER]:
            raise Violation("NFC senses while its block has no power")
        self._enter(_State.SENSING)
        self._detected_at = None
        if self._has_field:
            self._detect()

    def _detect(self) -> None:
        if self._detected_at is None:
            self._detected_at = self.timers.now
        self.fire(_FIELDDETECTED)

    def _activate(self) -> None:
        if self._state is not _State.SENSING or self._detected_at is None:
            raise Violation("NFC is activated before it has sensed a field")
        if self.timers.now - self._detected_at < _FIELD_SETTLES:
            raise Violation("NFC is activated within 1 ms of sensing a field (erratum 190)")
        if not self._power.crystal_runs:
            raise Violation("NFC is activated without the crystal")
        self._is_locked = self._has_field
        self._enter(_State.IDLE)

    def _force(self, state: _State) -> None:
        if not self._is_activated:
            raise Violation("GOIDLE or GOSLEEP while NFC is not activated")
        if self._sending is not None:
            raise Violation("GOIDLE or GOSLEEP cuts an NFC frame short")
        self._enter(state)

    def _field_present(self) -> int:
        if not self._is_activated:
            raise Violation("FIELDPRESENT is read while NFC is not activated")
        return _PRESENT_AND_LOCKED * self._is_locked

    # Selection. Nordic's drivers show how much of it the block does: they leave HLTA to it, and
    # once it is selected they clear the events of the frames that it has handled.

    @property
    def _resolves_collisions(self) -> bool:
        return not self.registers[_AUTOCOLRESCONFIG] & _AUTOCOLRES_DISABLED

    def _resolve_collisions(self, frame: bytes) -> None:
        sens_res = self.registers[_SENSRES]
        uid = self.registers[_NFCID1_LAST].to_bytes(4)
        checked_uid = uid + bytes([reduce(xor, uid)])
        if sens_res & _UID_SIZE:
            raise Violation("a UID of more than four bytes, which the model lacks")
        if self._state is not _State.READY:
            if frame != WUPA and (frame != REQA or self._state is _State.HALTED):
                return
            self._fallback, self._state = self._state, _State.READY
            self._reply = sens_res.to_bytes(2, "little")
        elif frame == ANTICOLLISION:
            self._reply = checked_uid
        elif frame == SELECT + checked_uid:
            self._reply = bytes([self.registers[_SELRES]])
        else:
            self._state = self._fallback
            return
        if self.registers[_FRAMEDELAYMAX] != _DEFAULT_DELAY_MAX:
            raise Violation("FRAMEDELAYMAX is not 0x1000 during selection (erratum 218)")
        if self.registers[_SHORTS]:
            raise Violation("a shortcut would start NFC's DMA during selection")
        self.fire(_RXFRAMEEND)
        self._selects = frame.startswith(SELECT)
        self.timers.after(carrier_cycles(self.registers[_FRAMEDELAYMIN]), self._answer)

    def _answer(self) -> None:
        self.on_frame(self._reply)
        self.fire(_TXFRAMEEND)
        if self._selects:
            self._enter(_State.SELECTED)
            self.fire(_SELECTED)

    # Frames.

    def _buffer(self, length: int) -> range:
        start, room, ram = self.registers[_PACKETPTR], self.registers[_MAXLEN], self._cpu.ram_range
        if not 0 < length <= room <= _LARGEST_MAXLEN:
            raise Violation(f"an NFC DMA of {length} bytes, with MAXLEN at {room}")
        if start not in ram or start + room > ram.stop:
            raise Violation(f"an NFC DMA at {start:#x}, outside RAM")
        return range(start, start + length)

    def _listen(self) -> None:
        if self._sending is not None:
            raise Violation("NFC is told to receive while it sends")
        if self.registers[_RXD_CONFIG] != _PARITY_SOF_CRC:
            raise Violation("NFC receives without parity, start bit and CRC")
        buffer = self._buffer(self.registers[_MAXLEN])
        if self._state is _State.SELECTED:
            self._receive_into = buffer

    def _receive(self, frame: bytes, damaged: bool) -> None:
        assert self._receive_into is not None
        has_crc = frame not in (REQA, WUPA, ANTICOLLISION)
        whole = frame + b"\xcc" * CRC_LEN * has_crc
        buffer, self._receive_into = self._receive_into, None
        self._cpu.write(buffer.start, whole[: len(buffer)])
        self._bits = 7 if frame in (REQA, WUPA) else 8 * len(whole)
        errors = _CRCERROR * (damaged or not has_crc) | _OVERRUN * (len(whole) > len(buffer))
        if errors:
            self._status[_FRAMESTATUS] |= errors
            self.fire(_RXERROR)
        self.fire(_RXFRAMEEND)
        self._heard_at = self.timers.now
        longest = self.registers[_FRAMEDELAYMAX] & _DELAY_MAX_BITS
        self.timers.after(carrier_cycles(longest), self._time_out)

    def _time_out(self) -> None:
        self._heard_at = None
        self._status[_ERRORSTATUS] |= _FRAMEDELAYTIMEOUT
        self.fire(_ERROR)

    def _start_sending(self) -> None:
        if self._is_activated and not self._is_locked:
            return  # The field has just gone, which the firmware cannot know yet.
        if self._heard_at is None:
            raise Violation("NFC sends with no frame to answer, or later than FRAMEDELAYMAX")
        if self.registers[_FRAMEDELAYMODE] != _WINDOW_GRID:
            raise Violation("NFC sends off the bit grid")
        bits = self.registers[_TXD_AMOUNT]
        if self.registers[_TXD_CONFIG] & ~_DISCARDMODE != _PARITY_SOF_CRC or bits % 8:
            raise Violation("NFC sends other than whole bytes with parity, start bit and CRC")
        self._send_from = self._buffer(bits // 8)
        self._sending = self._cpu.read(self._send_from.start, len(self._send_from))
        earliest = self._heard_at + carrier_cycles(self.registers[_FRAMEDELAYMIN])
        self._heard_at = self._receive_into = None
        self.timers.cancel(self._time_out)
        self.timers.at(max(earliest, self.timers.now), self._send)

    def _send(self) -> None:
        assert self._sending is not None
        self.timers.after(frame_cycles(self._sending), self._sent)
        self.on_frame(self._sending)

    def _sent(self) -> None:
        if self._sending != self._cpu.read(self._send_from.start, len(self._send_from)):
            raise Violation("an NFC frame changed in RAM while it was being sent")
        self._sending = None
        self.fire(_TXFRAMEEND)
        if self.registers[_SHORTS]:
            self._listen()

    def _set_shorts(self, shorts: int) -> None:
        if shorts & ~_TXFRAMEEND_ENABLERXDATA:
            raise Violation("a shortcut of NFC's field events, which the model lacks")
        self.registers[_SHORTS] = shorts

    def _clear_status(self, offset: int, bits: int) -> None:
        self._status[offset] &= ~bits
