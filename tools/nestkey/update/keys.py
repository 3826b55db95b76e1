"""The update key: a hybrid-87 pair, kept as two PEM blocks in one file."""

import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, mldsa
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from nestkey import files
from nestkey.errors import Failure, Status
from nestkey.update import pkcs8

MAX_FILE_BYTES = 64 * files.KIB
_LABEL = b"nestkey-hybrid-v1-P256-ML-DSA-87"
_BLOCK = re.compile(rb"-----BEGIN [A-Z ]+-----[^-]*-----END [A-Z ]+-----")


@dataclass(frozen=True)
class PrivateKey:
    ecdsa: ec.EllipticCurvePrivateKey
    ml_dsa: mldsa.MLDSA87PrivateKey

    def public_bytes(self) -> bytes:
        return _raw(self.ecdsa.public_key(), self.ml_dsa.public_key())

    def sign(self, message: bytes) -> bytes:
        inner = self.ecdsa.sign(_LABEL + message, ec.ECDSA(hashes.SHA256()))
        return inner + self.ml_dsa.sign(_LABEL + message + inner)


def generate(path: Path, ask_passphrase: Callable[[], str] = str) -> Path:
    """Write a new private key to `path`, and return the path of its public key.

    The private key is encrypted, unless `ask_passphrase` gives an empty one.
    """
    public_path = path.with_name(path.name + ".pub")
    for taken in filter(os.path.lexists, (path, public_path)):
        raise Failure(f"{taken} exists, and a key is never overwritten.", Status.BAD_FILE)
    passphrase = _normalised(ask_passphrase())
    halves = ec.generate_private_key(ec.SECP256R1()), mldsa.MLDSA87PrivateKey.generate()
    plain = PrivateFormat.PKCS8, serialization.NoEncryption()
    blocks = [
        pkcs8.encrypt(half.private_bytes(Encoding.DER, *plain), passphrase)
        if passphrase
        else half.private_bytes(Encoding.PEM, *plain)
        for half in halves
    ]
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.writelines(blocks)
    with public_path.open("xb") as file:
        form = Encoding.PEM, PublicFormat.SubjectPublicKeyInfo
        file.writelines(half.public_key().public_bytes(*form) for half in halves)
    return public_path


def read_private(path: Path, ask_passphrase: Callable[[], str] = str) -> PrivateKey:
    """`ask_passphrase` is called only if the key is encrypted, and then once."""
    passphrase = cache(lambda: _normalised(ask_passphrase()))

    def load(block: bytes) -> object:
        if not block.startswith(b"-----BEGIN ENCRYPTED "):
            return serialization.load_pem_private_key(block, None)
        try:
            return serialization.load_pem_private_key(block, passphrase())
        except (ValueError, TypeError):
            message = f"that is not the passphrase of {path}, or the file is damaged."
            raise Failure(message, Status.BAD_FILE) from None

    match _read(path, load):
        case [
            ec.EllipticCurvePrivateKey(curve=ec.SECP256R1()) as ecdsa,
            mldsa.MLDSA87PrivateKey() as ml_dsa,
        ]:
            return PrivateKey(ecdsa, ml_dsa)
    raise _not_a_key(path, "private")


def read_public(path: Path) -> bytes:
    """The key as the firmware holds it: the P-256 point, then the ML-DSA key."""
    match _read(path, serialization.load_pem_public_key):
        case [
            ec.EllipticCurvePublicKey(curve=ec.SECP256R1()) as ecdsa,
            mldsa.MLDSA87PublicKey() as ml_dsa,
        ]:
            return _raw(ecdsa, ml_dsa)
    raise _not_a_key(path, "public")


def _normalised(passphrase: str) -> bytes:
    """An accent gives the same bytes, however the keyboard composes it."""
    return unicodedata.normalize("NFC", passphrase).encode()


def _raw(ecdsa: ec.EllipticCurvePublicKey, ml_dsa: mldsa.MLDSA87PublicKey) -> bytes:
    point = ecdsa.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return point + ml_dsa.public_bytes_raw()


def _read(path: Path, load: Callable[[bytes], object]) -> list[object]:
    contents = files.read(path, MAX_FILE_BYTES, "an update key")
    try:
        return [load(block) for block in _BLOCK.findall(contents)]
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return []


def _not_a_key(path: Path, kind: str) -> Failure:
    return Failure(
        f"{path} is not a {kind} update key: two PEM blocks in ASCII or UTF-8, P-256 and then "
        "ML-DSA-87. `nestkey update keygen KEY` writes the private KEY and the public KEY.pub.",
        Status.BAD_FILE,
    )
