"""Encrypts a private key under a passphrase, in the PKCS #8 form that OpenSSL reads (RFC 8018).

`cryptography` reads this form with any cost, but writes it only with 2,048 rounds of PBKDF2. That
would let whoever copies the file try millions of passphrases a second.
"""

import hashlib
import secrets
from base64 import b64encode
from textwrap import fill

from cryptography.hazmat import asn1
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7
from cryptography.x509 import ObjectIdentifier

_ROUNDS = 600_000
_PBES2 = ObjectIdentifier("1.2.840.113549.1.5.13")
_PBKDF2 = ObjectIdentifier("1.2.840.113549.1.5.12")
_HMAC_WITH_SHA256 = ObjectIdentifier("1.2.840.113549.2.9")
_AES_256_CBC = ObjectIdentifier("2.16.840.1.101.3.4.1.42")


@asn1.sequence
class _Prf:
    algorithm: ObjectIdentifier
    parameters: asn1.Null


@asn1.sequence
class _Pbkdf2Parameters:
    salt: bytes
    iteration_count: int
    prf: _Prf


@asn1.sequence
class _KeyDerivation:
    algorithm: ObjectIdentifier
    parameters: _Pbkdf2Parameters


@asn1.sequence
class _EncryptionScheme:
    algorithm: ObjectIdentifier
    iv: bytes


@asn1.sequence
class _Pbes2Parameters:
    key_derivation: _KeyDerivation
    encryption_scheme: _EncryptionScheme


@asn1.sequence
class _Pbes2:
    algorithm: ObjectIdentifier
    parameters: _Pbes2Parameters


@asn1.sequence
class _EncryptedPrivateKeyInfo:
    encryption: _Pbes2
    data: bytes


def encrypt(private_key_info: bytes, passphrase: bytes) -> bytes:
    """The PEM block that holds a key, which is given as unencrypted PKCS #8 in DER."""
    salt, iv = secrets.token_bytes(16), secrets.token_bytes(16)
    aes = algorithms.AES256(hashlib.pbkdf2_hmac("sha256", passphrase, salt, _ROUNDS))
    padder, encryptor = PKCS7(aes.block_size).padder(), Cipher(aes, modes.CBC(iv)).encryptor()
    padded = padder.update(private_key_info) + padder.finalize()

    prf = _Prf(algorithm=_HMAC_WITH_SHA256, parameters=asn1.Null())
    pbkdf2 = _Pbkdf2Parameters(salt=salt, iteration_count=_ROUNDS, prf=prf)
    parameters = _Pbes2Parameters(
        key_derivation=_KeyDerivation(algorithm=_PBKDF2, parameters=pbkdf2),
        encryption_scheme=_EncryptionScheme(algorithm=_AES_256_CBC, iv=iv),
    )
    info = _EncryptedPrivateKeyInfo(
        encryption=_Pbes2(algorithm=_PBES2, parameters=parameters),
        data=encryptor.update(padded) + encryptor.finalize(),
    )
    body, label = fill(b64encode(asn1.encode_der(info)).decode(), 64), "ENCRYPTED PRIVATE KEY"
    return f"-----BEGIN {label}-----\n{body}\n-----END {label}-----\n".encode()
