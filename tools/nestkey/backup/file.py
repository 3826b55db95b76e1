"""A backup's file, as far as it can be read with no secret."""

from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from pathlib import Path

from nestkey import files
from nestkey.errors import Failure, Status

MAGIC = b"nestkey-backup"
VERSION = 1
MAX_RECOVERY_KEYS = 3
FINGERPRINT_LEN = 16
#: Without its large blob.
PASSKEY_LEN = 380
MAX_FILE_BYTES = 4 * files.MIB

_SEALED_KEY_LEN, _LENGTH_LEN, _TAG_LEN, _CHECKSUM_LEN = 1168, 2, 16, 32
_MAX_PIECES, _MAX_PIECE_LEN = 501, 7016


@dataclass(frozen=True)
class BackupFile:
    #: The sealed file key, by the fingerprint of each recovery key.
    sealed_keys: dict[str, bytes]
    #: Each without its length.
    pieces: list[bytes]
    checksum: bytes

    @property
    def passkeys_len(self) -> int:
        """The bytes that the passkeys take, with their large blobs."""
        return sum(len(piece) - _TAG_LEN for piece in self.pieces[1:])


def assemble(header: bytes, pieces: list[bytes]) -> bytes:
    """A file, from the parts as the key sends them: each piece behind its length."""
    return b"".join([header, *pieces, _checksum(header, pieces)])


def read(path: Path) -> BackupFile:
    return parse(files.read(path, MAX_FILE_BYTES, "a backup"), path)


def parse(contents: bytes, name: Path | str) -> BackupFile:
    if not contents.startswith(MAGIC):
        cause = "is not a nestkey backup, or its start is damaged" if contents else "is empty"
        raise Failure(f"{name} {cause}.", Status.BAD_FILE)
    body, stated = contents[:-_CHECKSUM_LEN], contents[-_CHECKSUM_LEN:]
    stream = BytesIO(body.removeprefix(MAGIC))

    def take(length: int) -> bytes:
        if len(taken := stream.read(length)) < length:
            raise damaged(name, "it is cut short, or a length in it is wrong")
        return taken

    version, count = take(2)
    if version != VERSION:
        raise Failure(
            f"{name} is a backup of version {version}, and this tool reads only version {VERSION}. "
            "It is from a later nestkey, or else it is damaged.",
            Status.BAD_FILE,
        )
    sealed_keys = {take(FINGERPRINT_LEN).hex(): take(_SEALED_KEY_LEN) for _ in range(count)}
    header, framed = body[: len(MAGIC) + stream.tell()], list[bytes]()
    while len(MAGIC) + stream.tell() < len(body) and len(framed) < _MAX_PIECES:
        length = take(_LENGTH_LEN)
        framed.append(length + take(int.from_bytes(length)))
    if stream.read(1) or _checksum(header, framed) != stated:
        raise damaged(name, "its checksum is wrong")
    pieces = [piece[_LENGTH_LEN:] for piece in framed]
    longest = max(map(len, pieces), default=0)
    if not (0 < count <= MAX_RECOVERY_KEYS and 0 < longest <= _MAX_PIECE_LEN):
        raise damaged(name, "it breaks the format's limits")
    return BackupFile(sealed_keys, pieces, stated)


def damaged(name: Path | str, cause: str) -> Failure:
    return Failure(f"{name} is damaged: {cause}. Try another copy of it.", Status.BAD_FILE)


def _checksum(header: bytes, pieces: list[bytes]) -> bytes:
    digest = sha256(header).digest()
    for piece in pieces:
        digest = sha256(digest + piece).digest()
    return digest
