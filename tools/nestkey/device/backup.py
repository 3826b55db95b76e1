"""The key's backup command, as docs/protocol.md defines it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any

from fido2 import cbor
from fido2.ctap import CtapError
from fido2.ctap2.base import Ctap2
from fido2.ctap2.pin import PinProtocol

BACKUP = 0x55

_PASSKEY_ID_LEN = 17

#: Hears how much is done, and of how much.
OnProgress = Callable[[int, int], None]


class Subcommand(IntEnum):
    STATUS = 1
    LIST_PASSKEYS = 2
    RECOVERY_KEY = 3
    ENABLE = 4
    DISABLE = 5
    CREATE_BEGIN = 6
    CREATE_NEXT = 7
    CREATE_CONFIRM = 8
    RESTORE_BEGIN = 9
    RESTORE_CHECK = 10
    RESTORE_APPROVE = 11
    RESTORE_WRITE = 12


class Coverage(StrEnum):
    """What a backup does for one passkey."""

    COVERED = "covered"
    #: The next backup will hold it.
    PENDING = "pending"
    #: It was made while backup was off, so no backup ever will.
    DEVICE_BOUND = "device-bound"


@dataclass(frozen=True)
class State:
    """The answer to `STATUS`, whose members are these in order."""

    #: Their fingerprints. Backup is off if there is none.
    recovery_keys: list[str]
    spare: bool
    passkeys_covered: int
    passkeys_pending: int
    passkeys_device_bound: int
    master_keys: int
    master_key_capacity: int
    master_keys_pending: int
    out_of_date: bool
    recovery_key_damaged: bool
    #: The first two bytes of the last backup's checksum.
    last_file: int
    #: How many of its passkeys the key still has.
    last_passkeys: int
    #: Whether names or large blobs have changed since.
    last_is_edited: bool

    @property
    def enabled(self) -> bool:
        return bool(self.recovery_keys)

    def as_json(self) -> dict[str, Any]:
        facts = {name: it for name, it in vars(self).items() if not name.startswith("last_")}
        return {"enabled": self.enabled, **facts}

    @property
    def has_room_for_a_master_key(self) -> bool:
        return self.master_keys < self.master_key_capacity

    def is_last_backup(self, checksum: bytes) -> bool:
        return checksum.startswith(self.last_file.to_bytes(2))


@dataclass(frozen=True)
class Skipped:
    site: str
    user: str
    reason: str


@dataclass
class Tally:
    """What a restore does, or would do."""

    passkeys_added: int = 0
    passkeys_present: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    master_keys_added: int = 0
    large_blobs_added: int = 0
    large_blobs_skipped: int = 0

    def add(self, answer: Mapping[int, Any]) -> None:
        added, present, skipped, masters, blobs, blobs_skipped = _members(answer, 6)
        self.passkeys_added += added
        self.passkeys_present += present
        self.skipped += (Skipped(*entry) for entry in skipped)
        self.master_keys_added += masters
        self.large_blobs_added += blobs
        self.large_blobs_skipped += blobs_skipped


def state(ctap: Ctap2) -> State | None:
    """Of a nestkey. `None` if its firmware has no backup."""
    try:
        answer = ctap.send_cbor(BACKUP, {1: Subcommand.STATUS})
    except CtapError as error:
        if error.code == CtapError.ERR.INVALID_COMMAND:
            return None
        raise
    fingerprints, *others = _members(answer, 13)
    return State([it.hex() for it in fingerprints], *others)


@dataclass(frozen=True)
class Backup:
    """The subcommands that take a pinUvAuthToken."""

    ctap: Ctap2
    protocol: PinProtocol
    token: bytes = field(repr=False)
    on_keepalive: Callable[[int], None] | None = None

    def coverage(self) -> dict[bytes, Coverage]:
        """By credential ID, of the passkeys that are not bound to the device."""
        coverage = {}
        start: int | None = 0
        while start is not None:
            entries, start = _members(self._call(Subcommand.LIST_PASSKEYS, start), 2)
            for at in range(0, len(entries), _PASSKEY_ID_LEN + 1):
                *passkey, covered = entries[at : at + _PASSKEY_ID_LEN + 1]
                coverage[bytes(passkey)] = Coverage.COVERED if covered else Coverage.PENDING
        return coverage

    def recovery_key(self, as_spare: bool = False) -> bytes:
        """The key's own public recovery key. `as_spare` has it remember that others rely on it."""
        return bytes(self._call(Subcommand.RECOVERY_KEY, as_spare)[1])

    def enable(self, recovery_keys: Sequence[bytes]) -> None:
        self._call(Subcommand.ENABLE, list(recovery_keys))

    def disable(self) -> None:
        self._call(Subcommand.DISABLE)

    def create(self, on_progress: OnProgress = lambda *_: None) -> tuple[bytes, list[bytes]]:
        """The file's header and pieces. Progress is in passkeys."""
        header, total = _members(self._call(Subcommand.CREATE_BEGIN), 2)
        pieces, done, is_last = [], 0, False
        while not is_last:
            piece, passkeys, is_last = _members(self._call(Subcommand.CREATE_NEXT), 3)
            pieces.append(piece)
            on_progress(done := done + passkeys, total)
        return header, pieces

    def confirm(self, checksum: bytes) -> None:
        """Tell the key that the file is safe, so that what it holds counts as covered."""
        self._call(Subcommand.CREATE_CONFIRM, checksum)

    def check(
        self, sealed_key: bytes, pieces: Sequence[bytes], on_progress: OnProgress = lambda *_: None
    ) -> Tally:
        """The first step of a restore, which writes nothing."""
        self._call(Subcommand.RESTORE_BEGIN, sealed_key)
        return self._send(Subcommand.RESTORE_CHECK, pieces, on_progress)

    def approve(self) -> None:
        """The second, in which the key refuses what does not fit, or else waits for a press."""
        self._call(Subcommand.RESTORE_APPROVE)

    def write(self, pieces: Sequence[bytes], on_progress: OnProgress = lambda *_: None) -> Tally:
        """The last."""
        return self._send(Subcommand.RESTORE_WRITE, pieces, on_progress)

    def _send(self, step: Subcommand, pieces: Sequence[bytes], on_progress: OnProgress) -> Tally:
        tally = Tally()
        for number, piece in enumerate(pieces, 1):
            tally.add(self._call(step, piece, number == len(pieces)))
            on_progress(number, len(pieces))
        return tally

    def _call(self, subcommand: Subcommand, *values: Any) -> Mapping[int, Any]:
        parameters = dict(enumerate(values, 1))
        message = b"\xff" * 32 + bytes([BACKUP, subcommand])
        request: dict[int, Any] = {1: subcommand, 3: self.protocol.VERSION}
        if parameters:
            request[2] = parameters
            message += cbor.encode(parameters)
        request[4] = self.protocol.authenticate(self.token, message)
        return self.ctap.send_cbor(BACKUP, request, on_keepalive=self.on_keepalive)


def _members(answer: Mapping[int, Any], count: int) -> list[Any]:
    return [answer.get(member) for member in range(1, count + 1)]
