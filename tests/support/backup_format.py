"""A reader and a writer of backups, from docs/backup.md, with no code of the key or the tool."""

import os
import struct
from dataclasses import dataclass
from hashlib import sha256, shake_256
from io import BytesIO

from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey, MLKEM768PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

SUITE = hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
START, INFO = b"nestkey-backup\x01", b"nestkey-backup-v1"
RECORD = struct.Struct(">iB16s32s32s65p65p65p65p33pH")


@dataclass(frozen=True)
class Passkey:
    algorithm: int
    attributes: int
    nonce: bytes
    rp_id_hash: bytes
    seed: bytes
    user_id: bytes
    name: bytes
    display_name: bytes
    rp_id: bytes
    cred_blob: bytes = b""
    entry: bytes = b""

    @property
    def id(self):
        return self.nonce + b"\x81"

    def __bytes__(self):
        *fixed, entry = vars(self).values()
        return RECORD.pack(*fixed, len(entry)) + entry


@dataclass
class Contents:
    file_key: bytes
    master_keys: list
    passkeys: list


def made_up_passkey(user, rp_id=b"example.com", algorithm=-8, name=b""):
    random = os.urandom(16), sha256(rp_id).digest(), os.urandom(32)
    return Passkey(algorithm, 1, *random, user, name, b"", rp_id)


def kdf(key, purpose, more=b"", length=32):
    return shake_256(b"nestkey-kdf-v1\0" + bytes([purpose]) + key + more).digest(length)


def expanded(seed):
    return shake_256(seed).digest(96)


def halves(seed):
    lattice, curve = expanded(seed)[:64], expanded(seed)[64:]
    return MLKEM768PrivateKey.from_seed_bytes(lattice), X25519PrivateKey.from_private_bytes(curve)


def public_key(seed):
    lattice, curve = halves(seed)
    return lattice.public_key().public_bytes_raw() + curve.public_key().public_bytes_raw()


def fingerprint(public):
    return sha256(public).digest()[:16]


def seal_file_key(file_key, public):
    lattice = MLKEM768PublicKey.from_public_bytes(public[:1184])
    curve = X25519PublicKey.from_public_bytes(public[1184:])
    return SUITE.encrypt(file_key, hpke.MLKEM768X25519PublicKey(lattice, curve), INFO)


def open_file_key(sealed, seed):
    return SUITE.decrypt(sealed, hpke.MLKEM768X25519PrivateKey(*halves(seed)), INFO)


def nonce(number, count):
    return number.to_bytes(11) + bytes([number == count - 1])


def join(header, pieces):
    """A file with a right checksum, whatever its parts hold."""
    contents, digest = header, sha256(header).digest()
    for piece in pieces:
        framed = len(piece).to_bytes(2) + piece
        contents, digest = contents + framed, sha256(digest + framed).digest()
    return contents + digest


def split(contents):
    assert contents.startswith(START)
    stream = BytesIO(contents[:-32])
    header, pieces = stream.read(16 + 1184 * contents[15]), []
    while length := stream.read(2):
        pieces.append(stream.read(int.from_bytes(length)))
    assert join(header, pieces) == contents
    return header, pieces


def sealed_keys(header):
    entries = (header[at : at + 1184] for at in range(16, len(header), 1184))
    return {entry[:16]: entry[16:] for entry in entries}


def read(contents, seed):
    header, pieces = split(contents)
    file_key = open_file_key(sealed_keys(header)[fingerprint(public_key(seed))], seed)
    masters, *others = (
        AESGCM(file_key).decrypt(nonce(number, len(pieces)), piece, None)
        for number, piece in enumerate(pieces)
    )
    passkeys = []
    for plain in others:
        assert len(plain) <= 7000
        stream = BytesIO(plain)
        while record := stream.read(RECORD.size):
            *fixed, length = RECORD.unpack(record)
            passkeys.append(Passkey(*fixed, stream.read(length)))
        assert b"".join(map(bytes, passkeys)).endswith(plain)
    return Contents(
        file_key, [masters[at : at + 32] for at in range(0, len(masters), 32)], passkeys
    )


def write(publics, master_keys=(), passkeys=(), per_piece=3):
    file_key = os.urandom(32)
    header = START + bytes([len(publics)])
    for public in publics:
        header += fingerprint(public) + seal_file_key(file_key, public)
    groups = (passkeys[at : at + per_piece] for at in range(0, len(passkeys), per_piece))
    plain = [b"".join(master_keys), *(b"".join(map(bytes, group)) for group in groups)]
    pieces = [
        AESGCM(file_key).encrypt(nonce(number, len(plain)), piece, None)
        for number, piece in enumerate(plain)
    ]
    return join(header, pieces)
