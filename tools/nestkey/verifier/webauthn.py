"""py_webauthn's functions, with the hybrids added. Import them from here in place of `webauthn`.

A hybrid signature is verified here. py_webauthn is then handed the same ceremony with a throw-away
ES256 key and signature in the hybrid's place, and makes every other check. Results hold the real
key. Other algorithms pass through.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from functools import wraps
from hashlib import sha256
from typing import Any, ParamSpec, TypeVar, cast

import webauthn
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from webauthn import base64url_to_bytes, generate_authentication_options, helpers, options_to_json
from webauthn.authentication.verify_authentication_response import VerifiedAuthentication
from webauthn.helpers import (
    encode_cbor,
    parse_attestation_object,
    parse_authentication_credential_json,
    parse_cbor,
    parse_registration_credential_json,
)
from webauthn.helpers.cose import COSECRV, COSEKTY, COSEAlgorithmIdentifier, COSEKey
from webauthn.helpers.exceptions import (
    InvalidAuthenticationResponse,
    InvalidCBORData,
    InvalidRegistrationResponse,
)
from webauthn.helpers.structs import (
    AttestationFormat,
    AttestationObject,
    PublicKeyCredentialCreationOptions,
    RegistrationCredential,
)
from webauthn.registration.generate_registration_options import default_supported_pub_key_algs
from webauthn.registration.verify_registration_response import VerifiedRegistration

from . import VerificationError, _load_key, verify

__all__ = [
    "HYBRIDS",
    "base64url_to_bytes",
    "generate_authentication_options",
    "generate_registration_options",
    "helpers",
    "options_to_json",
    "parse_registration_options_json",
    "verify_authentication_response",
    "verify_registration_response",
]


class _Hybrid(IntEnum):
    """Like py_webauthn's own identifiers, these have a `name` and a `value`.

    Options that a site has pickled hold the name of this class, so it must stay.
    """

    HYBRID_87 = -65687
    HYBRID_65 = -65665
    HYBRID_44 = -65644

    def __repr__(self) -> str:
        return repr(self.value)


#: The hybrids' COSE identifiers, strongest first, for `supported_pub_key_algs`.
HYBRIDS = cast(tuple[COSEAlgorithmIdentifier, ...], tuple(_Hybrid))

_DEFAULT_ALGORITHMS = [*HYBRIDS, *default_supported_pub_key_algs]
_ES256 = COSEAlgorithmIdentifier.ECDSA_SHA_256
#: Where the credential ID starts in a registration's authenticator data.
_CREDENTIAL_ID_OFFSET = 55

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _in_place_of(original: Callable[_P, _R]) -> Callable[[Callable[..., _R]], Callable[_P, _R]]:
    """Gives a function the signature and the documentation of py_webauthn's own."""
    return lambda function: wraps(original, assigned=["__doc__"])(function)


@_in_place_of(webauthn.generate_registration_options)
def generate_registration_options(
    *, supported_pub_key_algs: Any = None, **others: Any
) -> PublicKeyCredentialCreationOptions:
    offered = supported_pub_key_algs or _DEFAULT_ALGORITHMS
    return webauthn.generate_registration_options(supported_pub_key_algs=offered, **others)


@_in_place_of(helpers.parse_registration_options_json)
def parse_registration_options_json(json_val: Any) -> PublicKeyCredentialCreationOptions:
    try:
        fields = json.loads(json_val) if isinstance(json_val, str) else json_val
        offered = [it["alg"] for it in fields["pubKeyCredParams"]]
    except (ValueError, LookupError, TypeError):  # py_webauthn meets the same fault, and names it.
        offered = []
    if not any(alg in HYBRIDS for alg in offered):
        return helpers.parse_registration_options_json(json_val)
    shown = [{"alg": _ES256 if alg in HYBRIDS else alg} for alg in offered]
    options = helpers.parse_registration_options_json({**fields, "pubKeyCredParams": shown})
    for parameter, alg in zip(options.pub_key_cred_params, offered, strict=True):
        if alg in HYBRIDS:
            parameter.alg = HYBRIDS[HYBRIDS.index(alg)]
    return options


@_in_place_of(webauthn.verify_registration_response)
def verify_registration_response(
    *, credential: Any, supported_pub_key_algs: Any = _DEFAULT_ALGORITHMS, **others: Any
) -> VerifiedRegistration:
    def library(shown: RegistrationCredential, allowed: list[Any]) -> VerifiedRegistration:
        return webauthn.verify_registration_response(
            credential=shown, supported_pub_key_algs=allowed, **others
        )

    if isinstance(credential, str | dict):
        credential = parse_registration_credential_json(credential)
    attestation, key = _attested(credential)
    alg = _hybrid_algorithm(key)
    if attestation is None or alg is None:
        usual = [it for it in supported_pub_key_algs if it not in HYBRIDS]
        try:
            return library(credential, usual)
        except InvalidRegistrationResponse as error:
            whole = f"expected one of: {supported_pub_key_algs}"
            error.args = (str(error).replace(f"expected one of: {usual}", whole),)
            raise
    if alg not in supported_pub_key_algs:
        raise InvalidRegistrationResponse(
            f'Unsupported credential public key alg "{alg}", '
            f"expected one of: {supported_pub_key_algs}"
        )
    try:
        _load_key(key)
        if attestation.fmt not in (AttestationFormat.PACKED, AttestationFormat.NONE):
            raise VerificationError("its attestation is neither packed nor none")
        if attestation.fmt == AttestationFormat.NONE or attestation.att_stmt.x5c:
            # The credential has signed nothing, so py_webauthn can judge the original bytes: the
            # certificate's signature over the real key, and the roots that the caller trusts.
            return library(credential, [alg])
        shown = _exchange_self_attestation(credential, attestation, key, alg)
    except VerificationError as error:
        raise InvalidRegistrationResponse(f"Could not verify the hybrid: {error}") from error
    return replace(
        library(shown, [_ES256]),
        credential_public_key=key,
        attestation_object=bytes(credential.response.attestation_object),
    )


@_in_place_of(webauthn.verify_authentication_response)
def verify_authentication_response(
    *, credential: Any, credential_public_key: bytes, **others: Any
) -> VerifiedAuthentication:
    if _hybrid_algorithm(credential_public_key) is not None:
        if isinstance(credential, str | dict):
            credential = parse_authentication_credential_json(credential)
        response = credential.response
        message = bytes(response.authenticator_data) + sha256(response.client_data_json).digest()
        try:
            verify(bytes(credential_public_key), message, bytes(response.signature))
        except VerificationError as error:
            raise InvalidAuthenticationResponse(f"Could not verify the hybrid: {error}") from error
        stand_in = _StandIn()
        credential_public_key = stand_in.key
        signed = replace(response, signature=stand_in.sign(message))
        credential = replace(credential, response=signed)
    return webauthn.verify_authentication_response(
        credential=credential, credential_public_key=credential_public_key, **others
    )


class _StandIn:
    """An ES256 key for one ceremony."""

    def __init__(self) -> None:
        self._private = ec.generate_private_key(ec.SECP256R1())
        point = self._private.public_key().public_numbers()
        self.key = encode_cbor(
            {
                COSEKey.KTY: COSEKTY.EC2,
                COSEKey.ALG: _ES256,
                COSEKey.CRV: COSECRV.P256,
                COSEKey.X: point.x.to_bytes(32),
                COSEKey.Y: point.y.to_bytes(32),
            }
        )

    def sign(self, message: bytes) -> bytes:
        return self._private.sign(message, ec.ECDSA(hashes.SHA256()))


def _attested(credential: RegistrationCredential) -> tuple[AttestationObject | None, bytes]:
    """The attestation and its COSE key, as py_webauthn reads them, if it can."""
    try:
        attestation = parse_attestation_object(credential.response.attestation_object)
    except Exception:  # Its parser raises many kinds. It will meet the same one, and report it.
        return None, b""
    data = attestation.auth_data.attested_credential_data
    return attestation, data.credential_public_key if data else b""


def _hybrid_algorithm(key: bytes) -> int | None:
    """The hybrid that a COSE key names, if any. The key may still be malformed."""
    try:
        fields = parse_cbor(key)
    except InvalidCBORData:
        return None
    named = fields.get(COSEKey.ALG) if isinstance(fields, dict) else None
    return next((alg.value for alg in HYBRIDS if alg == named), None)


def _exchange_self_attestation(
    credential: RegistrationCredential, attestation: AttestationObject, key: bytes, alg: int
) -> RegistrationCredential:
    """The same registration by a stand-in, if the hybrid's own signature verifies."""
    statement, attested = attestation.att_stmt, attestation.auth_data.attested_credential_data
    if statement.alg != alg or not isinstance(statement.sig, bytes) or attested is None:
        raise VerificationError("its self attestation is not a signature of its own algorithm")
    whole = parse_cbor(credential.response.attestation_object)
    auth_data = whole["authData"]
    start = _CREDENTIAL_ID_OFFSET + len(attested.credential_id)
    # py_webauthn gives the key encoded anew.
    if not isinstance(auth_data, bytes) or not auth_data.startswith(key, start):
        raise VerificationError("the COSE key is not a canonical CBOR map")
    client_data_hash = sha256(credential.response.client_data_json).digest()
    verify(key, auth_data + client_data_hash, statement.sig)

    stand_in = _StandIn()
    whole["authData"] = auth_data[:start] + stand_in.key + auth_data[start + len(key) :]
    signature = stand_in.sign(whole["authData"] + client_data_hash)
    whole["attStmt"] |= {"alg": _ES256.value, "sig": signature}
    response = replace(credential.response, attestation_object=encode_cbor(whole))
    return replace(credential, response=response)
