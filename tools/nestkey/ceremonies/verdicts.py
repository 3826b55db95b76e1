"""Verdicts on signatures and attestations of any algorithm, for the site and the tool to show."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from struct import error as StructError
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from fido2.attestation import base as attestation
from fido2.attestation.packed import PackedAttestation
from fido2.cose import CoseKey, UnsupportedKey
from fido2.webauthn import AttestationObject

from nestkey.algorithms import BY_COSE, COSE_ALG, Algorithm, Family
from nestkey.verifier import Half, VerificationError, judge_halves, register_hybrids

# What python-fido2's decoders raise on input of the wrong shape.
MALFORMED = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    AssertionError,
    OverflowError,
    StructError,
    RecursionError,
)
# What `cryptography` raises on a certificate, beside `ValueError`.
BAD_CERTIFICATE = (x509.InvalidVersion, x509.DuplicateExtension, x509.UnsupportedGeneralNameType)

_KTY = 1
_CLASSICAL_KEY_TYPES = (1, 2, 3)  # OKP, EC2 and RSA

register_hybrids()


@dataclass(frozen=True)
class Verdict:
    """`valid` is `None` where there is nothing to check, or nothing to check it with."""

    valid: bool | None
    note: str
    halves: list[Half] = field(default_factory=list)
    #: A rule for attestation certificates that is broken, though the signature may be good.
    broken_rule: str | None = None

    def as_json(self) -> dict[str, Any]:
        halves = [half._asdict() for half in self.halves]
        return vars(self) | {"halves": halves}


def algorithm_of(cose_key: Mapping[int, Any]) -> Algorithm | None:
    """The algorithm of any authenticator's key, if it is one that we can name."""
    cose = cose_key.get(COSE_ALG)
    if not isinstance(cose, int):
        return None
    if cose in BY_COSE:
        return BY_COSE[cose]
    key_type = CoseKey.for_alg(cose)
    if key_type is UnsupportedKey or cose_key.get(_KTY) not in _CLASSICAL_KEY_TYPES:
        return None
    return Algorithm(key_type.__name__, cose, Family.CLASSICAL)


def judge_signature(cose_key: Mapping[int, Any], message: bytes, signature: bytes) -> Verdict:
    """Check a signature. A hybrid has two halves, and any other counts as one."""
    algorithm = algorithm_of(cose_key)
    if algorithm is None:
        return Verdict(None, "the algorithm is unknown")
    if algorithm.family == Family.HYBRID:
        try:
            halves = list(judge_halves(cose_key, message, signature))
        except VerificationError as error:
            return Verdict(False, str(error))
    else:
        try:
            CoseKey.parse(cose_key).verify(message, signature)
            halves = [Half(algorithm.name, len(signature), True)]
        except InvalidSignature:
            halves = [Half(algorithm.name, len(signature), False)]
        except MALFORMED:
            return Verdict(False, f"the public key is not a valid {algorithm.name} key")
    failed = " and ".join(half.name for half in halves if not half.valid)
    note = f"{failed} did not verify" if failed else "signed by the credential's key"
    return Verdict(not failed, note, halves)


def judge_attestation(registration: AttestationObject, client_data_hash: bytes) -> Verdict:
    """Check an attestation statement's signature. Whom a certificate comes from is not judged."""
    statement, auth_data = registration.att_stmt, registration.auth_data
    if auth_data.credential_data is None:
        return Verdict(False, "there is no credential in it")
    if registration.fmt == "none" and not statement:
        return Verdict(None, "the registration carries no attestation")
    if registration.fmt == "packed" and set(statement) == {"alg", "sig"}:
        public_key = auth_data.credential_data.public_key
        if statement["alg"] != public_key.get(COSE_ALG) or not isinstance(statement["sig"], bytes):
            return Verdict(False, "the self-attestation does not match the credential's algorithm")
        return judge_signature(public_key, auth_data + client_data_hash, statement["sig"])
    broken_rule = None
    try:
        if registration.fmt == "packed" and statement.get("x5c") and "ecdaaKeyId" not in statement:
            broken_rule = _verify_packed(registration, client_data_hash)
            chain = statement["x5c"]
        else:
            verifier = attestation.Attestation.for_type(registration.fmt)()
            chain = verifier.verify(statement, auth_data, client_data_hash).trust_path
        if len(chain) > 1:
            attestation.verify_x509_chain(chain)
    except (attestation.UnsupportedType, NotImplementedError, UnsupportedAlgorithm):
        return Verdict(None, "this kind of attestation is not one that we can check")
    except (attestation.InvalidSignature, InvalidSignature):
        return Verdict(False, "the attestation's signature did not verify")
    except (attestation.InvalidAttestation, *BAD_CERTIFICATE, *MALFORMED) as error:
        return Verdict(False, f"the attestation is malformed: {error}")
    note = "signed with an attestation certificate, whose issuer is not checked"
    return Verdict(True, note, broken_rule=broken_rule)


def _verify_packed(registration: AttestationObject, client_data_hash: bytes) -> str | None:
    """Verify the signature, and give the first rule that the certificate breaks, if any.

    python-fido2 stops at a broken rule before it looks at the signature, and many real keys'
    certificates break one.
    """
    statement, auth_data = registration.att_stmt, registration.auth_data
    certificate = x509.load_der_x509_certificate(statement["x5c"][0])
    public_key = CoseKey.for_alg(statement["alg"]).from_cryptography_key(certificate.public_key())
    public_key.verify(auth_data + client_data_hash, statement["sig"])
    try:
        PackedAttestation().verify(statement, auth_data, client_data_hash)
    except (attestation.InvalidData, *BAD_CERTIFICATE, *MALFORMED) as error:
        return str(error).rstrip("!.")
    return None
