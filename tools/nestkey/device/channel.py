"""One program's share of a key that other programs may be using too.

Linux gives every report from a key to every program that has it open, and python-fido2 fails on
one that belongs to a browser's channel. It also waits for ever, in silence, on a key that is busy.
"""

import select
import time
from collections.abc import Callable
from enum import Enum, auto

from fido2.ctap import STATUS, CtapError
from fido2.hid import CTAPHID, TYPE_INIT, ConnectionFailure
from fido2.hid.base import CtapHidConnection, FileCtapHidConnection

#: Longer than the 30 s for which a key waits for another program's user to touch it.
PATIENCE_SECONDS = 60

_BROADCAST = b"\xff" * 4
_CHANNEL, _COMMAND, _FIRST_BYTE, _NONCE = slice(4), 4, 7, slice(7, 15)
_BUSY = TYPE_INIT | CTAPHID.ERROR, CtapError.ERR.CHANNEL_BUSY
_PROCESSING = TYPE_INIT | CTAPHID.KEEPALIVE, STATUS.PROCESSING
#: Either kind comes about every 100 ms, so this many are a wait that a user notices.
_NOTICEABLE_REPORTS = 25


class Wait(Enum):
    OTHER_PROGRAM = auto()
    PROCESSING = auto()


class Channel(CtapHidConnection):
    """Passes on only the answers to this program's requests, and says when one is long in coming.

    After `patience` seconds of silence it raises `TimeoutError`, and after as long a time of being
    told that the key is busy, `ConnectionFailure`.
    """

    def __init__(self, connection: CtapHidConnection, patience: float) -> None:
        self.on_wait: Callable[[Wait], None] = lambda _: None
        #: The first byte of the latest request, which for CTAP2 is its command.
        self.command = 0
        self._connection = connection
        self._patience = patience
        self._request = b""
        self._last: tuple[int, int] | None = None
        self._repeats = 0
        self._since = 0.0

    def write_packet(self, data: bytes) -> None:
        if data[_COMMAND] & TYPE_INIT and data[_COMMAND] != TYPE_INIT | CTAPHID.CANCEL:
            # Others' reports pile up while a PIN is typed, and a full queue would drop our answer.
            while self._is_readable(0) and self._connection.read_packet():
                pass
            self._request, self.command = data, data[_FIRST_BYTE]
        self._connection.write_packet(data)

    def read_packet(self) -> bytes:
        deadline = time.monotonic() + self._patience
        while (left := deadline - time.monotonic()) > 0 and self._is_readable(left) is not False:
            report = self._connection.read_packet()
            if len(report) <= _FIRST_BYTE:
                raise ConnectionResetError("the key was unplugged")
            if self._is_ours(report):
                self._watch((report[_COMMAND], report[_FIRST_BYTE]))
                return report
        raise TimeoutError("the key went silent")

    def close(self) -> None:
        self._connection.close()

    def _is_readable(self, seconds: float) -> bool | None:
        """`None` for a connection that is not a device file, and so cannot be asked."""
        if not isinstance(self._connection, FileCtapHidConnection):
            return None
        return bool(select.select([self._connection.handle], [], [], seconds)[0])

    def _is_ours(self, report: bytes) -> bool:
        if report[_CHANNEL] != self._request[_CHANNEL]:
            return False
        # Every program asks for its channel on the broadcast one, and knows its answer by a nonce.
        if report[_CHANNEL] == _BROADCAST and report[_COMMAND] == TYPE_INIT | CTAPHID.INIT:
            return report[_NONCE] == self._request[_NONCE]
        return True

    def _watch(self, kind: tuple[int, int]) -> None:
        if kind != self._last:
            self._last, self._repeats, self._since = kind, 0, time.monotonic()
        self._repeats += 1
        if self._repeats == _NOTICEABLE_REPORTS and kind in (_BUSY, _PROCESSING):
            self.on_wait(Wait.OTHER_PROGRAM if kind == _BUSY else Wait.PROCESSING)
        if kind == _BUSY and time.monotonic() - self._since > self._patience:
            raise ConnectionFailure("the key stayed busy")
