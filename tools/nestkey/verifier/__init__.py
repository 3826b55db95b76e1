"""The relying party's verifier for the hybrid signatures of docs/hybrid-format.md.

Both halves are checked by `cryptography`, so nothing here is shared with the signer.

This package is installed under two names: as `nestkey.verifier` with the tool, and alone as
`nestkey_verifier`. So it imports nothing else of ours, and its own modules only by relative names.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from struct import error as StructError
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, mldsa
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from fido2 import cbor
from fido2.cose import CoseKey

__all__ = ["VerificationError", "register_hybrids", "verify"]

_KTY, _ALG, _PUB = 1, 3, -1
_KTY_AKP = 7
_POINT_LEN = 65
_DER_SEQUENCE = 0x30
_DER_HEADER_LEN = 2

_MlDsaKey = mldsa.MLDSA44PublicKey | mldsa.MLDSA65PublicKey | mldsa.MLDSA87PublicKey


class VerificationError(InvalidSignature, ValueError):
    """The key or the signature is refused. The message says why."""


@dataclass(frozen=True)
class _Level:
    number: int
    public_key_len: int
    signature_len: int
    load: Callable[[bytes], _MlDsaKey]

    @property
    def name(self) -> str:
        return f"hybrid-{self.number}"

    @property
    def label(self) -> bytes:
        return b"nestkey-hybrid-v1-P256-ML-DSA-%d" % self.number


_LEVELS = {
    -65687: _Level(87, 2592, 4627, mldsa.MLDSA87PublicKey.from_public_bytes),
    -65665: _Level(65, 1952, 3309, mldsa.MLDSA65PublicKey.from_public_bytes),
    -65644: _Level(44, 1312, 2420, mldsa.MLDSA44PublicKey.from_public_bytes),
}
_NOT_HYBRIDS = {-7: "ES256", -8: "Ed25519", -48: "ML-DSA-44", -49: "ML-DSA-65", -50: "ML-DSA-87"}


class Half(NamedTuple):
    """The verdict on one half of a signature, for the site and the tool to show."""

    name: str
    size: int
    valid: bool


def verify(cose_key: bytes | Mapping[int, Any], message: bytes, signature: bytes) -> None:
    """Return if both halves of a hybrid signature verify, or else raise `VerificationError`.

    `cose_key` is the credential's public key, as CBOR or as a decoded map. In WebAuthn,
    `message` is `authenticatorData || clientDataHash`.
    """
    failed = [half.name for half in judge_halves(cose_key, message, signature) if not half.valid]
    if len(failed) == 1:
        raise VerificationError(f"the {failed[0]} half of the signature does not verify")
    if failed:
        raise VerificationError("neither half of the signature verifies")


def register_hybrids() -> list[int]:
    """Teach python-fido2 the three hybrids, for attestation and assertion alike.

    Returns their COSE identifiers, strongest first, for `Fido2Server(allowed_algorithms=...)`.
    Its `register_complete` then raises `VerificationError` for a hybrid key that is malformed.
    """
    return [key_type.ALGORITHM for key_type in _cose_key_types()]


@cache
def _cose_key_types() -> list[type[CoseKey]]:
    # python-fido2 finds a key type among the live subclasses of CoseKey: the cache keeps them so.
    methods = {"verify": verify, "__getitem__": _member}
    return [
        type(f"Hybrid{level.number}", (CoseKey,), {"ALGORITHM": alg, **methods})
        for alg, level in _LEVELS.items()
    ]


def _member(key: CoseKey, label: int) -> Any:
    """`key[label]`, except that a malformed key does not give its algorithm.

    That is all that python-fido2 reads of a key with no self attestation, so it would store one
    that can never log in. To refuse in the constructor would also keep a site from loading such a
    key that it holds already, and with it the account's other credentials.
    """
    if label == _ALG:
        _load_key(key)
    return dict.__getitem__(key, label)


def judge_halves(
    cose_key: bytes | Mapping[int, Any], message: bytes, signature: bytes
) -> tuple[Half, Half]:
    """Check each half on its own. A malformed key or signature raises `VerificationError`."""
    level, ecdsa_key, ml_dsa_key = _load_key(cose_key)
    inner, outer = _split(level, signature)
    labelled = level.label + message
    return (
        _judge(
            "ECDSA", inner, lambda: ecdsa_key.verify(inner, labelled, ec.ECDSA(hashes.SHA256()))
        ),
        _judge(f"ML-DSA-{level.number}", outer, lambda: ml_dsa_key.verify(outer, labelled + inner)),
    )


def _judge(name: str, signature: bytes, check: Callable[[], None]) -> Half:
    try:
        check()
    except InvalidSignature:
        return Half(name, len(signature), False)
    return Half(name, len(signature), True)


def _load_key(
    cose_key: bytes | Mapping[int, Any],
) -> tuple[_Level, ec.EllipticCurvePublicKey, _MlDsaKey]:
    fields = cose_key if isinstance(cose_key, Mapping) else _decode_map(cose_key)
    alg = fields.get(_ALG)
    if not isinstance(alg, int):
        raise VerificationError("the COSE key names no algorithm")
    if alg not in _LEVELS:
        name = _NOT_HYBRIDS.get(alg, alg)
        raise VerificationError(f"the key's algorithm, {name}, is not a hybrid")
    level = _LEVELS[alg]
    public = fields.get(_PUB)
    if fields.get(_KTY) != _KTY_AKP or not isinstance(public, bytes):
        raise VerificationError("a hybrid key has key type AKP (7) and its bytes under label -1")
    if len(public) != _POINT_LEN + level.public_key_len:
        raise VerificationError(
            f"a {level.name} public key is {_POINT_LEN + level.public_key_len} bytes long, "
            f"and this one is {len(public)}"
        )
    point = public[:_POINT_LEN]
    try:
        ecdsa_key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
    except ValueError:
        raise VerificationError("the key does not start with an uncompressed P-256 point") from None
    return level, ecdsa_key, level.load(public[_POINT_LEN:])


def _decode_map(encoded: bytes) -> Mapping[Any, Any]:
    try:
        fields = cbor.decode(bytes(encoded))
        # Encoding it again exposes repeated labels, which two parsers could read differently.
        canonical = cbor.encode(fields) == encoded
    except (ValueError, LookupError, TypeError, StructError, RecursionError):
        raise VerificationError("the COSE key is not valid CBOR") from None
    if not canonical or not isinstance(fields, Mapping):
        raise VerificationError("the COSE key is not a canonical CBOR map")
    return fields


def _split(level: _Level, signature: bytes) -> tuple[bytes, bytes]:
    if len(signature) < _DER_HEADER_LEN or signature[0] != _DER_SEQUENCE:
        raise VerificationError("the signature does not start with an ECDSA half in DER")
    boundary = _DER_HEADER_LEN + signature[1]
    inner, outer = bytes(signature[:boundary]), bytes(signature[boundary:])
    try:
        decode_dss_signature(inner)
    except ValueError:
        raise VerificationError("the ECDSA half of the signature is not strict DER") from None
    if len(outer) != level.signature_len:
        raise VerificationError(
            f"the ML-DSA half of a {level.name} signature is {level.signature_len} bytes long, "
            f"and this one is {len(outer)}"
        )
    return inner, outer
