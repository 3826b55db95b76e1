"""One registration and one login over bare CTAP, each checked as a relying party would."""

import os
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from fido2.attestation.base import Attestation
from fido2.ctap2.base import AssertionResponse, AttestationResponse, Ctap2
from fido2.ctap2.pin import PinProtocol
from fido2.webauthn import AttestedCredentialData, AuthenticatorData

from nestkey.algorithms import COSE_ALG, Algorithm
from nestkey.verifier import VerificationError, register_hybrids

RP_ID = "example.com"

Token = tuple[PinProtocol, bytes]

register_hybrids()


def register(
    ctap: Ctap2,
    algorithm: Algorithm,
    rp_id: str = RP_ID,
    user: dict[str, Any] | None = None,
    token: Token | None = None,
    **more: Any,
) -> tuple[AttestedCredentialData, AttestationResponse]:
    """`more` goes to python-fido2's `make_credential`."""
    challenge = more.pop("challenge", None) or os.urandom(32)
    wanted: list[Mapping[str, Any]] = [{"type": "public-key", "alg": algorithm.cose}]
    response = ctap.make_credential(
        challenge,
        {"id": rp_id},
        user or {"id": b"user"},
        wanted,
        **_pin_uv_auth(token, challenge),
        **more,
    )
    _check_rp_id(response.auth_data, rp_id)
    credential = response.auth_data.credential_data
    if credential is None or credential.public_key[COSE_ALG] != algorithm.cose:
        raise VerificationError("the credential is of another algorithm")
    Attestation.for_type(response.fmt)().verify(response.att_stmt, response.auth_data, challenge)
    return credential, response


def log_in(
    ctap: Ctap2,
    credential: AttestedCredentialData,
    rp_id: str = RP_ID,
    token: Token | None = None,
    discover: bool = False,
    **more: Any,
) -> AssertionResponse:
    """With `discover`, the key has to find the credential itself."""
    challenge = more.pop("challenge", None) or os.urandom(32)
    allowed = None if discover else [descriptor(credential)]
    response = ctap.get_assertion(
        rp_id, challenge, allowed, **_pin_uv_auth(token, challenge), **more
    )
    _check_rp_id(response.auth_data, rp_id)
    response.verify(challenge, credential.public_key)
    return response


def descriptor(credential: AttestedCredentialData) -> Mapping[str, Any]:
    return {"type": "public-key", "id": credential.credential_id}


def _pin_uv_auth(token: Token | None, challenge: bytes) -> dict[str, Any]:
    if token is None:
        return {}
    protocol, secret = token
    param = protocol.authenticate(secret, challenge)
    return {"pin_uv_param": param, "pin_uv_protocol": protocol.VERSION}


def _check_rp_id(auth_data: AuthenticatorData, rp_id: str) -> None:
    if auth_data.rp_id_hash != sha256(rp_id.encode()).digest():
        raise VerificationError("the answer is for another relying party")
