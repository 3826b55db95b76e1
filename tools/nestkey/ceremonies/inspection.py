"""Decodes and checks a WebAuthn registration or login, as `PublicKeyCredential.toJSON` gives it."""

import json
from base64 import b64decode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, TypeVar
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from fido2 import cbor
from fido2.utils import websafe_encode
from fido2.webauthn import (
    AttestationObject,
    AttestedCredentialData,
    AuthenticatorData,
    CollectedClientData,
)

from nestkey.algorithms import COSE_ALG, Family
from nestkey.ceremonies.verdicts import (
    MALFORMED,
    Verdict,
    algorithm_of,
    judge_attestation,
    judge_signature,
)

MAX_FILE_BYTES = 1 << 20
#: Decoding CBOR takes quadratic time, and the largest real attestations have about 10 kB.
MAX_CBOR_BYTES = 64 << 10
#: The test site adds this member to a login: the attested credential data, with the public key.
CREDENTIAL_MEMBER = "attestedCredentialData"

_MAX_DNS_LABELS = 127
_ML_DSA_LEVELS = {2420: 44, 3309: 65, 4627: 87}  # by signature length
_CLASSICAL_SHAPES = {64: "Ed25519", 114: "Ed448", 256: "RSA", 384: "RSA", 512: "RSA"}
_FLAGS = ("UP", "UV", "BE", "BS", "AT", "ED")

T = TypeVar("T")


class Unreadable(Exception):
    """The file is not a WebAuthn response. The message says what is wrong with it."""


@dataclass(frozen=True)
class Ceremony:
    credential_id: bytes
    client_data: CollectedClientData
    auth_data: AuthenticatorData
    #: Only in a registration.
    attestation: AttestationObject | None = None
    #: In a registration, and in a login that the test site saved.
    credential: AttestedCredentialData | None = None
    #: Only in a login.
    signature: bytes = b""
    user_handle: bytes = b""


def parse(content: bytes) -> Ceremony:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"it is not JSON: {error}") from None
    if isinstance(document, str):
        raise Unreadable("it is one quoted string, as a console shows it. Save the text within")
    response = document.get("response") if isinstance(document, dict) else None
    if not isinstance(response, dict):
        raise Unreadable('it has no "response" object. Save JSON.stringify(credential)')
    credential_id = _member(document, "rawId" if "rawId" in document else "id", bytes)
    client_data = _member(response, "clientDataJSON", CollectedClientData)
    if not isinstance(client_data.origin, str) or not isinstance(client_data.type, str):
        raise Unreadable('"clientDataJSON" is damaged')
    if response.get("attestationObject"):
        attestation = _member(response, "attestationObject", AttestationObject)
        credential = attestation.auth_data.credential_data
        if credential is None or not isinstance(attestation.fmt, str):
            raise Unreadable('"attestationObject" lacks its credential or its format')
        return Ceremony(credential_id, client_data, attestation.auth_data, attestation, credential)
    has_key = CREDENTIAL_MEMBER in document
    return Ceremony(
        credential_id,
        client_data,
        _member(response, "authenticatorData", AuthenticatorData),
        credential=_member(document, CREDENTIAL_MEMBER, AttestedCredentialData)
        if has_key
        else None,
        signature=_member(response, "signature", bytes),
        user_handle=_member(response, "userHandle", bytes) if response.get("userHandle") else b"",
    )


def report(ceremony: Ceremony, registration: Ceremony | None) -> dict[str, Any]:
    """What a ceremony holds, and a verdict on each thing that can be checked."""
    client_data, auth_data = ceremony.client_data, ceremony.auth_data
    expected_type = "webauthn.create" if ceremony.attestation else "webauthn.get"
    checks = {
        "type": Verdict(client_data.type == expected_type, f"client data says {client_data.type}"),
        "site": _judge_rp_id(client_data.origin, auth_data.rp_id_hash),
        "presence": Verdict(
            auth_data.is_user_present() or None,
            "the user was present" if auth_data.is_user_present() else "made without a touch",
        ),
    }
    if ceremony.attestation and ceremony.credential:
        details = _registration_details(ceremony.attestation, ceremony.credential)
        checks["credential"] = _judge_same("ID", ceremony.credential, ceremony.credential_id)
        checks["attestation"] = judge_attestation(ceremony.attestation, client_data.hash)
    else:
        credential = (registration or ceremony).credential
        details = _key_details(credential) if credential else _guess(ceremony.signature)
        source = "registration" if registration else "login"
        details["public_key_from"] = source if credential else None
        details["signature_bytes"] = len(ceremony.signature)
        details["user_handle"] = websafe_encode(ceremony.user_handle) or None
        checks |= _judge_login(ceremony, registration)
    signature = checks["attestation" if ceremony.attestation else "signature"]
    return {
        "ceremony": "registration" if ceremony.attestation else "login",
        **details,
        "credential_id": websafe_encode(ceremony.credential_id),
        "origin": client_data.origin,
        "cross_origin": bool(client_data.cross_origin),
        "challenge": websafe_encode(client_data.challenge),
        "flags": [name for name in _FLAGS if auth_data.flags & AuthenticatorData.FLAG[name]],
        "counter": auth_data.counter,
        "extensions": _extension_names(auth_data.extensions),
        "checks": {name: verdict.as_json() for name, verdict in checks.items()},
        "verified": signature.valid,
        "failed": [name for name, verdict in checks.items() if verdict.valid is False],
    }


def _member(parent: Mapping[str, Any], name: str, decode: Callable[[bytes], T]) -> T:
    text = parent.get(name)
    if not isinstance(text, str):
        raise Unreadable(f'"{name}" is missing, or is not a base64url string')
    try:
        data = b64decode(text + "=" * (-len(text) % 4), altchars="-_", validate=True)
        if name != "clientDataJSON" and len(data) > MAX_CBOR_BYTES:
            raise Unreadable(f'"{name}" is over {MAX_CBOR_BYTES >> 10} KiB, the limit for it')
        return decode(data)
    except MALFORMED as error:
        raise Unreadable(f'"{name}" is damaged: {str(error).rstrip(".")}') from None


def _key_details(credential: AttestedCredentialData) -> dict[str, Any]:
    algorithm = algorithm_of(credential.public_key)
    cose = credential.public_key.get(COSE_ALG)
    return {
        "algorithm": algorithm.name if algorithm else f"COSE {cose}",
        "family": algorithm.family if algorithm else "unknown",
        "guessed": False,
        "public_key_bytes": len(cbor.encode(credential.public_key)),
    }


def _registration_details(
    attestation: AttestationObject, credential: AttestedCredentialData
) -> dict[str, Any]:
    signature = attestation.att_stmt.get("sig")
    return _key_details(credential) | {
        "signature_bytes": len(signature) if isinstance(signature, bytes) else None,
        "aaguid": str(credential.aaguid),
        "attestation_format": attestation.fmt,
    }


def _guess(signature: bytes) -> dict[str, Any]:
    """A login does not name its algorithm, but the signature's shape nearly does."""
    der_length = 2 + int.from_bytes(signature[1:2])
    name, family = "unknown", "unknown"
    if level := _ML_DSA_LEVELS.get(len(signature)):
        name, family = f"ML-DSA-{level}", Family.POST_QUANTUM
    elif _is_ecdsa(signature):
        name, family = "ECDSA", Family.CLASSICAL
    elif len(signature) in _CLASSICAL_SHAPES:
        name, family = _CLASSICAL_SHAPES[len(signature)], Family.CLASSICAL
    elif _is_ecdsa(signature[:der_length]) and (
        level := _ML_DSA_LEVELS.get(len(signature) - der_length)
    ):
        name, family = f"hybrid-{level}", Family.HYBRID
    return {"algorithm": name, "family": family, "guessed": True}


def _is_ecdsa(signature: bytes) -> bool:
    try:
        decode_dss_signature(signature)
    except ValueError:
        return False
    return True


def _judge_rp_id(origin: str, rp_id_hash: bytes) -> Verdict:
    try:
        labels = (urlsplit(origin).hostname or "").encode("ascii").split(b".")
    except ValueError:
        return Verdict(False, "the origin is not one that a browser writes")
    for start in range(len(labels))[-_MAX_DNS_LABELS:]:
        if sha256(rp_id := b".".join(labels[start:])).digest() == rp_id_hash:
            return Verdict(True, f"the RP ID is {rp_id.decode()}")
    # Apps, related origins and the appid extension all do this rightly.
    return Verdict(None, "the RP ID is neither the origin's host nor a domain above it")


def _judge_same(what: str, credential: AttestedCredentialData, credential_id: bytes) -> Verdict:
    same = credential.credential_id == credential_id
    return Verdict(same, f"the {what} is {'that of this' if same else 'of another'} credential")


def _judge_login(login: Ceremony, registration: Ceremony | None) -> dict[str, Verdict]:
    credential = (registration or login).credential
    if credential is None:
        note = "a login holds no public key: give its registration with --registration"
        return {"signature": Verdict(None, note)}
    message = login.auth_data + login.client_data.hash
    signature = judge_signature(credential.public_key, message, login.signature)
    if registration is None:
        # Whoever wrote the file chose this key, so nothing ties it to a registered credential.
        owner = Verdict(None, "the public key is the file's own claim: --registration checks it")
        if credential.credential_id != login.credential_id:
            owner = _judge_same("file's public key", credential, login.credential_id)
        if signature.valid:
            signature = replace(signature, note="signed by the key that the file names")
        return {"credential": owner, "signature": signature}
    before, now = registration.auth_data, login.auth_data
    checks = {
        "credential": _judge_same("registration", credential, login.credential_id),
        "counter": Verdict(
            now.counter > before.counter if before.counter and now.is_user_present() else None,
            f"{before.counter} at registration and {now.counter} now",
        ),
        "signature": signature,
    }
    if now.rp_id_hash != before.rp_id_hash:
        checks["site"] = Verdict(False, "the registration is for another RP ID")
    return checks


def _extension_names(extensions: object) -> list[str]:
    return [str(name) for name in extensions] if isinstance(extensions, Mapping) else []
