"""The published ceremonies, judged by python-fido2's server."""

import json

import pytest
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from fido2 import cbor
from fido2.attestation.base import Attestation, InvalidAttestation
from fido2.server import Fido2Server, reject_cross_origin
from fido2.utils import websafe_decode, websafe_encode
from fido2.webauthn import AttestedCredentialData, AuthenticatorData

import ceremony_vectors
from nestkey.algorithms import ALGORITHMS
from nestkey.verifier import register_hybrids

VECTORS = json.loads(ceremony_vectors.PATH.read_text("utf-8"))
ROOT = x509.load_pem_x509_certificate(VECTORS["attestationRoot"].encode())
each_group = pytest.mark.parametrize("group", VECTORS["groups"], ids=lambda group: group["name"])


def check_attestation(whole, client_hash):
    result = Attestation.for_type(whole.fmt)().verify(whole.att_stmt, whole.auth_data, client_hash)
    for certificate in result.trust_path:
        x509.load_der_x509_certificate(certificate).verify_directly_issued_by(ROOT)


def server(group):
    register_hybrids()
    return Fido2Server(
        {"id": VECTORS["rpId"], "name": "Example"},
        attestation="direct",
        verify_attestation=check_attestation,
        verify_top_origin=reject_cross_origin,
        allowed_algorithms=[group["alg"]],
    )


def verdicts(cases, judge):
    def accepted(case):
        state = {"challenge": case["challenge"], "user_verification": None}
        try:
            return judge(state, case["response"])
        except (ValueError, InvalidSignature, InvalidAttestation):
            return False

    return {case["comment"]: accepted(case) for case in cases}


@each_group
def test_registrations(group):
    def judge(state, response):
        key = server(group).register_complete(state, response).credential_data.public_key
        assert websafe_encode(cbor.encode(key)) == group["publicKey"]
        return True

    cases = group["registrations"]
    assert verdicts(cases, judge) == {case["comment"]: case["valid"] for case in cases}


@each_group
def test_logins(group):
    key = cbor.decode(websafe_decode(group["publicKey"]))
    stored = AttestedCredentialData.create(bytes(16), websafe_decode(group["credentialId"]), key)

    def judge(state, response):
        server(group).authenticate_complete(state, [stored], response)
        data = AuthenticatorData(websafe_decode(response["response"]["authenticatorData"]))
        return data.counter > group["storedSignCount"]

    cases = group["logins"]
    assert verdicts(cases, judge) == {case["comment"]: case["valid"] for case in cases}


def test_a_malformed_key_that_a_site_has_stored_still_loads_and_locks_no_other_out():
    group = VECTORS["groups"][-1]
    site, case = server(group), group["logins"][0]
    key = cbor.decode(websafe_decode(group["publicKey"]))
    good = AttestedCredentialData.create(bytes(16), websafe_decode(group["credentialId"]), key)
    bad = AttestedCredentialData.create(bytes(16), b"bad", key | {-1: key[-1][1:]})
    stored = [AttestedCredentialData(bytes(it)) for it in (bad, good)]
    _, state = site.authenticate_begin(stored, challenge=websafe_decode(case["challenge"]))
    assert site.authenticate_complete(state, stored, case["response"]) == good


def test_the_file_has_the_generators_cases_and_every_invalid_signature():
    def comments(vectors):
        return {
            group["name"]: [case["comment"] for case in group["registrations"] + group["logins"]]
            for group in vectors["groups"]
        }

    published = comments(VECTORS)
    assert published == comments(ceremony_vectors.generate())
    assert list(published) == [algorithm.name for algorithm in ALGORITHMS]
    signatures = json.loads(ceremony_vectors.PATH.with_name("hybrid-vectors.json").read_text())
    invalid = {it["comment"] for it in signatures["groups"][0]["tests"] if not it["valid"]}
    assert invalid <= set(published["hybrid-87"])
