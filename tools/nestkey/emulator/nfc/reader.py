"""A reader of ISO 14443 type A cards, which holds the key to that standard's parts 3 and 4."""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from operator import xor

from ..chip.nfct import ANTICOLLISION, CRC_LEN, SELECT, WUPA, Nfct, carrier_cycles
from ..cycles import CYCLES_PER_MS
from ..errors import Violation
from ..timers import Timers
from .air import Air, Noise, Steps

#: The frame sizes that RATS and the ATS can name, header and CRC included.
FRAME_SIZES = (16, 24, 32, 40, 48, 64, 96, 128, 256)

_RATS, _DESELECT, _WTX = 0xE0, 0xC2, 0xF2
_I_BLOCK, _CHAINING, _ACK, _NAK, _NUMBER = 0x02, 0x10, 0xA2, 0xB2, 0x01
_SPEAKS_ISO_DEP, _UID_GOES_ON = 0x20, 0x04
_HAS_TA, _HAS_TB = 0x10, 0x20
_DEFAULT_TB, _LARGEST_FWI, _LARGEST_WTXM = 0x40, 14, 59

_GUARD_TIME = _FIELD_RESET = 5 * CYCLES_PER_MS
_SELECTION_WAIT = carrier_cycles(1236)
_ACTIVATION_WAIT = carrier_cycles(65_536)
_WAITING_UNIT = 4096
_POLLS = 20
_RETRIES = 8
#: Longer than the key waits for anything.
_PATIENCE_MS = 60_000


class Reader:
    """Modelled time passes inside its calls, but for `send` and `leave`.

    A frame that is too long, an answer that is late and a block out of order raise `Violation`.
    A call in which the field is lost raises `ConnectionResetError`.
    """

    def __init__(
        self, nfct: Nfct, timers: Timers, wait_until: Callable[[Callable[[], object], float], bool]
    ) -> None:
        self.air = Air(nfct, timers)
        #: The longest frame that the reader sends, and takes from the next activation on.
        self.frame_size = FRAME_SIZES[-1]
        #: What the key said of itself when it was last activated.
        self.uid = self.ats = b""
        self._timers, self._wait_until = timers, wait_until
        self._result: bytes | None = None
        self._number = self._card_frame_size = self._waiting_time = 0

    def tap(self) -> bool:
        """Bring the reader to the key anew, and say whether a card answered."""
        self._start(self._poll())
        return bool(self.receive())

    def leave(self, after_ms: float = 0) -> None:
        """Take the reader away, now or in the middle of whatever is under way by then."""
        if after_ms:
            self._timers.after(round(after_ms * CYCLES_PER_MS), self.air.leave)
        else:
            self.air.leave()

    def wait(self, milliseconds: float) -> None:
        self._wait_until(lambda: False, milliseconds)

    def transmit(self, apdu: bytes) -> bytes:
        """The response to an APDU, with its status word."""
        self.send(apdu)
        return self.receive()

    def send(self, apdu: bytes) -> None:
        """Begin an exchange, which goes on whenever time passes."""
        self._start(self._transmit(apdu))

    def receive(self) -> bytes:
        """Run until the exchange is over, and give its response."""
        if not self._wait_until(lambda: not self.air.is_busy, _PATIENCE_MS):
            raise TimeoutError(f"no response in {_PATIENCE_MS} modelled ms")
        if self._result is None:
            raise ConnectionResetError("the key left the field")
        return self._result

    def deselect(self) -> None:
        """End the protocol and leave the key in the field, halted."""
        if (answer := self.send_frame(bytes([_DESELECT]))) != bytes([_DESELECT]):
            raise Violation(f"the key answered DESELECT with {answer.hex() or 'silence'}")

    def activate(self, request: bytes = WUPA) -> bool:
        """Select a key that is in the field already, and say whether it answered."""
        self._start(self._activate(request))
        return bool(self.receive())

    def send_frame(self, frame: bytes) -> bytes:
        """Send any frame, and give the answer unchecked. Silence gives no bytes."""

        def steps() -> Steps[bytes]:
            with suppress(Noise):
                return (yield from self.air.exchange(frame, self._waiting_time)) or b""
            return b""

        self._start(steps())
        return self.receive()

    def _start(self, work: Steps[bytes]) -> None:
        def steps() -> Steps[None]:
            self._result = yield from work

        self._result = None
        self.air.start(steps())

    # Activation.

    def _poll(self) -> Steps[bytes]:
        for _ in range(_POLLS):
            if self.air.has_field:
                self.air.set_field(False)
                yield _FIELD_RESET
            self.air.set_field(True)
            yield _GUARD_TIME
            if ats := (yield from self._activate(WUPA)):
                return ats
        return b""

    def _activate(self, request: bytes) -> Steps[bytes]:
        """The ATS, or no bytes. A card that is slow here is no card, and the reader tries again."""
        exchange = self.air.exchange
        rats = bytes([_RATS, FRAME_SIZES.index(self.frame_size) << 4])
        with suppress(Noise):
            if (
                (yield from exchange(request, _SELECTION_WAIT))
                and (uid := (yield from exchange(ANTICOLLISION, _SELECTION_WAIT)))
                and (sak := (yield from exchange(SELECT + uid, _SELECTION_WAIT)))
            ):
                if reduce(xor, uid) or sak[0] & (_SPEAKS_ISO_DEP | _UID_GOES_ON) != _SPEAKS_ISO_DEP:
                    raise Violation(f"the key does not offer ISO-DEP: its SAK is {sak.hex()}")
                if ats := (yield from exchange(rats, _ACTIVATION_WAIT)):
                    self.uid = uid[:-1]
                    yield self._take_ats(ats)
                    return ats
        return b""

    def _take_ats(self, ats: bytes) -> int:
        """Adopt the card's limits, and give the cycles that it asks for before the next frame."""
        self._check_size(ats)
        if ats[0] != len(ats) or len(ats) < 2 or len(ats) < 2 + (ats[1] >> 4).bit_count():
            raise Violation(f"the ATS {ats.hex()} is not as long as it says")
        tb = ats[3 if ats[1] & _HAS_TA else 2] if ats[1] & _HAS_TB else _DEFAULT_TB
        (fwi, sfgi), fsci = divmod(tb, 16), ats[1] % 16
        if max(fwi, sfgi) > _LARGEST_FWI or fsci >= len(FRAME_SIZES):
            raise Violation(f"the ATS {ats.hex()} has a reserved value")
        self.ats, self._number, self._card_frame_size = ats, 0, FRAME_SIZES[fsci]
        self._waiting_time = carrier_cycles(_WAITING_UNIT << fwi)
        return carrier_cycles(_WAITING_UNIT << sfgi) if sfgi else 0

    # Blocks. The rules' numbers are those of ISO 14443-4.

    def _transmit(self, apdu: bytes) -> Steps[bytes]:
        if not self.air.has_field:
            raise ConnectionResetError("the key left the field")
        room = min(self.frame_size, self._card_frame_size) - 1 - CRC_LEN
        while len(apdu) > room:
            piece, apdu = apdu[:room], apdu[room:]
            answer = yield from self._exchange(_I_BLOCK | _CHAINING, piece)
            if answer[0] & ~_NUMBER != _ACK or len(answer) > 1:
                raise Violation(f"the key answered a chained block with {answer.hex()}")
        answer, response = (yield from self._exchange(_I_BLOCK, apdu)), b""
        while answer[0] & ~(_CHAINING | _NUMBER) == _I_BLOCK:
            response += answer[1:]
            if not answer[0] & _CHAINING:
                return response
            answer = yield from self._exchange(_ACK)
        raise Violation(f"the key sent {answer.hex()} where an I-block was due")

    def _exchange(self, kind: int, data: bytes = b"") -> Steps[bytes]:
        """Send a block until the key has answered it, granting it whatever time it asks for."""
        block = bytes([kind | self._number]) + data
        recovery = block if kind == _ACK else bytes([_NAK | self._number])  # rules 4 and 5
        frame, patience, failures = block, self._waiting_time, 0
        while failures <= _RETRIES:
            try:
                answer = yield from self.air.exchange(frame, patience)
            except Noise:
                frame, patience, failures = recovery, self._waiting_time, failures + 1
                continue
            if answer is None:
                waited = patience / CYCLES_PER_MS
                raise Violation(f"the key did not answer {frame[:8].hex()} in {waited:.0f} ms")
            self._check_size(answer)
            if answer[0] == _WTX:
                if len(answer) != 2 or not 1 <= answer[1] <= _LARGEST_WTXM:
                    raise Violation(f"the key asked for more time with {answer.hex()}")
                frame, patience, failures = answer, self._waiting_time * answer[1], 0
            elif answer[0] & _NUMBER == self._number:
                self._number ^= _NUMBER
                return answer
            elif answer[0] & ~_NUMBER == _ACK and frame[0] & ~_NUMBER == _NAK:  # rule 6
                frame, patience = block, self._waiting_time
            else:
                raise Violation(f"the key sent {answer[:8].hex()}, with the wrong block number")
        self.air.set_field(False)
        raise ConnectionResetError("too many frames in a row were lost")

    def _check_size(self, frame: bytes) -> None:
        if (size := len(frame) + CRC_LEN) > self.frame_size:
            raise Violation(f"the key sent {size} bytes to a reader that takes {self.frame_size}")
