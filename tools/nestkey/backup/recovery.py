"""Recovery keys, which are keys of HPKE's MLKEM768-X25519, and the files that hold them."""

import base64
import json
import re
import secrets
from dataclasses import dataclass, field
from hashlib import sha256, shake_256
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric import mlkem, x25519

from nestkey import files
from nestkey.backup import file as backup_file
from nestkey.backup import words
from nestkey.errors import Failure, Status

#: The first word of a spare's file.
LABEL = "nestkey-recovery-key-v1"
MAX_FILE_BYTES = 64 * files.KIB

_SEED_LEN, _ML_KEM_SEED_LEN, _ML_KEM_PUBLIC_LEN, _X25519_LEN = 32, 64, 1184, 32
_SUITE = hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_INFO = b"nestkey-backup-v1"
_ANY_LABEL = re.compile(r"nestkey-recovery-key-v\d+")
#: How RTF, which TextEdit saves unless told otherwise, office documents and PDF begin.
_DOCUMENTS = (b"{\\rtf", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF")


@dataclass(frozen=True)
class PublicKey:
    encoded: bytes

    @property
    def fingerprint(self) -> str:
        return sha256(self.encoded).digest()[: backup_file.FINGERPRINT_LEN].hex()

    def seal(self, file_key: bytes) -> bytes:
        key = hpke.MLKEM768X25519PublicKey(
            mlkem.MLKEM768PublicKey.from_public_bytes(self.encoded[:_ML_KEM_PUBLIC_LEN]),
            x25519.X25519PublicKey.from_public_bytes(self.encoded[_ML_KEM_PUBLIC_LEN:]),
        )
        return _SUITE.encrypt(file_key, key, _INFO)

    def as_file(self) -> bytes:
        """With the fingerprint, since a damaged key would take backups that nothing opens."""
        return f"{LABEL} {self.fingerprint}\n".encode() + base64.encodebytes(self.encoded)


@dataclass(frozen=True)
class PrivateKey:
    seed: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(_SEED_LEN))

    @property
    def public(self) -> PublicKey:
        return PublicKey(b"".join(half.public_key().public_bytes_raw() for half in self._halves()))

    def open(self, sealed: bytes) -> bytes:
        """The file key. Raises `InvalidTag` unless it was sealed to this key."""
        return _SUITE.decrypt(sealed, hpke.MLKEM768X25519PrivateKey(*self._halves()), _INFO)

    def as_file(self) -> bytes:
        return f"{words.from_seed(self.seed)}\n".encode()

    def _halves(self) -> tuple[mlkem.MLKEM768PrivateKey, x25519.X25519PrivateKey]:
        expanded = shake_256(self.seed).digest(_ML_KEM_SEED_LEN + _X25519_LEN)
        return (
            mlkem.MLKEM768PrivateKey.from_seed_bytes(expanded[:_ML_KEM_SEED_LEN]),
            x25519.X25519PrivateKey.from_private_bytes(expanded[_ML_KEM_SEED_LEN:]),
        )


def read_public(path: Path) -> PublicKey:
    """From a file of either kind."""
    key = _read(path)
    return key.public if isinstance(key, PrivateKey) else key


def read_private(path: Path) -> PrivateKey:
    key = _read(path)
    if isinstance(key, PublicKey):
        raise Failure(
            f"{path} is a spare's public recovery key, and not words. Restore on that spare, "
            "without --words.",
            Status.BAD_FILE,
        )
    return key


def _read(path: Path) -> PublicKey | PrivateKey:
    contents = files.read(path, MAX_FILE_BYTES, "a recovery key")
    if contents.startswith(backup_file.MAGIC):
        raise Failure(f"{path} is a backup, and not a recovery key.", Status.BAD_FILE)
    if contents.startswith(_DOCUMENTS):
        raise Failure(f"{path} is a formatted document. Save it as plain text.", Status.BAD_FILE)
    text = contents.decode(json.detect_encoding(contents), "replace")
    if len(_ANY_LABEL.findall(text)) > 1:
        raise Failure(f"{path} has several recovery keys. Give a file to each.", Status.BAD_FILE)
    if label := _ANY_LABEL.search(text):
        return _spare(path, label[0], text[label.end() :])
    try:
        return PrivateKey(words.to_seed(text))
    except words.BadWords as error:
        raise Failure(f"{path}: {error}.", Status.BAD_FILE) from None


def _spare(path: Path, label: str, rest: str) -> PublicKey:
    """The fingerprint vouches for the key, so a mail's quoting and signature do no harm."""
    try:
        fingerprint, *lines = re.findall(r"[A-Za-z0-9+/]+", rest.partition("==")[0])
        key = PublicKey(base64.b64decode("".join(lines) + "=="))
        is_whole = len(key.encoded) == _ML_KEM_PUBLIC_LEN + _X25519_LEN
        if label == LABEL and is_whole and key.fingerprint == fingerprint:
            return key
    except ValueError:
        pass
    raise Failure(
        f"{path} is damaged, or is from a later nestkey. Write it again with `nestkey backup "
        "spare`, which gives the same key.",
        Status.BAD_FILE,
    )
