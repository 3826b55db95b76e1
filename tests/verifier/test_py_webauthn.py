"""The adapter, over the unmodified py_webauthn."""

import inspect
import json
from copy import deepcopy

import pytest
import webauthn
from fido2 import cbor
from fido2.utils import websafe_decode, websafe_encode
from webauthn.helpers import (
    parse_authentication_credential_json,
    parse_registration_credential_json,
)
from webauthn.helpers.exceptions import (
    InvalidAuthenticationResponse,
    InvalidJSONStructure,
    InvalidRegistrationResponse,
    WebAuthnException,
)

import ceremony_vectors as make
from nestkey.algorithms import BY_NAME
from nestkey.verifier import webauthn as adapter

VECTORS = json.loads(make.PATH.read_text("utf-8"))
GROUPS = {group["name"]: group for group in VECTORS["groups"]}
HYBRID, ES256 = GROUPS["hybrid-87"], GROUPS["ES256"]
FORMATS = {"self": "packed", "no": "none", "certificate": "packed"}


def cases(kind, hybrid):
    return pytest.mark.parametrize(
        ("group", "case"),
        [
            pytest.param(group, case, id=f"{name}: {case['comment']}")
            for name, group in GROUPS.items()
            for case in group[kind]
            if name.startswith("hybrid") == hybrid
        ],
    )


def expected(case):
    return {
        "credential": case["response"],
        "expected_challenge": websafe_decode(case["challenge"]),
        "expected_rp_id": VECTORS["rpId"],
        "expected_origin": VECTORS["origin"],
    }


def register(group, case, library=adapter, **changes):
    policy = {
        "supported_pub_key_algs": [group["alg"]],
        "pem_root_certs_bytes_by_fmt": {"packed": [VECTORS["attestationRoot"].encode()]},
    }
    return library.verify_registration_response(**expected(case) | policy | changes)


def log_in(group, case, library=adapter, **changes):
    stored = {
        "credential_public_key": websafe_decode(group["publicKey"]),
        "credential_current_sign_count": group["storedSignCount"],
    }
    return library.verify_authentication_response(**expected(case) | stored | changes)


def outcome(step, *arguments):
    try:
        return step(*arguments)
    except WebAuthnException as error:
        return repr(error)


@cases("registrations", hybrid=True)
def test_a_hybrid_registration_gets_its_verdict_and_keeps_the_real_key(group, case):
    if not case["valid"]:
        with pytest.raises(InvalidRegistrationResponse):
            register(group, case)
        return
    made = register(group, case)
    assert websafe_encode(made.credential_public_key) == group["publicKey"]
    assert websafe_encode(made.credential_id) == group["credentialId"]
    sent = case["response"]["response"]["attestationObject"]
    assert websafe_encode(made.attestation_object) == sent
    assert made.fmt == FORMATS[case["comment"].split()[0]]
    assert made.sign_count == group["storedSignCount"]


@cases("logins", hybrid=True)
def test_a_hybrid_login_gets_its_verdict(group, case):
    if case["valid"]:
        assert log_in(group, case).new_sign_count == group["storedSignCount"] + 1
    else:
        with pytest.raises(InvalidAuthenticationResponse):
            log_in(group, case)


@pytest.mark.parametrize("name", [name for name in GROUPS if not name.startswith("hybrid")])
def test_other_algorithms_get_the_librarys_own_answers(name):
    for step, kind in (register, "registrations"), (log_in, "logins"):
        for case in GROUPS[name][kind]:
            ours = outcome(step, GROUPS[name], case)
            assert ours == outcome(step, GROUPS[name], case, webauthn)
            assert isinstance(ours, str) != case["valid"], case["comment"]


@pytest.mark.parametrize(
    ("group", "allowed"),
    [(HYBRID, [-65644, -65665, -7]), (HYBRID, []), (ES256, adapter.HYBRIDS)],
    ids=["another hybrid and ES256", "nothing", "ES256 among hybrids"],
)
def test_only_an_allowed_algorithm_registers(group, allowed):
    for case in group["registrations"][:3]:
        with pytest.raises(InvalidRegistrationResponse, match="Unsupported credential") as refusal:
            register(group, case, supported_pub_key_algs=allowed)
        assert str(refusal.value).endswith(f"expected one of: {allowed}")


def test_the_import_alone_offers_and_accepts_the_hybrids_and_the_librarys_defaults():
    def offered(library, **more):
        options = library.generate_registration_options(
            rp_id="example.org", rp_name="Example", user_name="a", **more
        )
        return [
            it["alg"] for it in json.loads(library.options_to_json(options))["pubKeyCredParams"]
        ]

    assert offered(adapter) == [-65687, -65665, -65644, *offered(webauthn)]
    assert offered(adapter, supported_pub_key_algs=[-7]) == [-7]
    for group in HYBRID, ES256:
        assert adapter.verify_registration_response(**expected(group["registrations"][0]))
    for name in webauthn.__all__:
        assert inspect.signature(getattr(adapter, name)) == inspect.signature(
            getattr(webauthn, name)
        )


def test_options_that_a_site_keeps_between_requests_come_back_whole():
    made = adapter.generate_registration_options(rp_id="example.org", rp_name="E", user_name="a")
    kept = webauthn.options_to_json(made)
    for form in kept, json.loads(kept):
        options = adapter.parse_registration_options_json(form)
        assert options == made
    offered = [it.alg for it in options.pub_key_cred_params]
    assert [(it.name, it.value) for it in offered[2:4]] == [("HYBRID_44", -65644), ("EDDSA", -8)]
    assert register(HYBRID, HYBRID["registrations"][0], supported_pub_key_algs=offered)
    made_empty = {**json.loads(kept), "pubKeyCredParams": {}}
    for faulty in "{", "[]", "{}", made_empty, kept.replace("-65644", "-65645"):
        with pytest.raises(InvalidJSONStructure):
            adapter.parse_registration_options_json(faulty)


def test_a_response_may_be_text_or_parsed_and_is_left_as_it_was():
    for step, case, parse in (
        (register, HYBRID["registrations"][0], parse_registration_credential_json),
        (log_in, HYBRID["logins"][0], parse_authentication_credential_json),
    ):
        parsed = parse(case["response"])
        before = deepcopy(parsed)
        for form in parsed, json.dumps(case["response"]):
            assert step(HYBRID, case, credential=form) == step(HYBRID, case)
        assert parsed == before


def test_a_stored_key_may_be_a_memoryview_as_from_postgresql():
    key = memoryview(websafe_decode(HYBRID["publicKey"]))
    assert log_in(HYBRID, HYBRID["logins"][0], credential_public_key=key)


def test_the_library_still_demands_user_verification():
    for step, case in (register, HYBRID["registrations"][0]), (log_in, HYBRID["logins"][0]):
        with pytest.raises(WebAuthnException, match="verification is required"):
            step(HYBRID, case, require_user_verification=True)


def test_self_attestation_keeps_the_flags_and_the_extensions_after_the_key():
    it = make.Credential(BY_NAME["hybrid-87"])
    attest = make.signed_by(it.sign, HYBRID["alg"])
    case = make.registration(it, attest, flags=make.UP | make.UV, extensions={"credProtect": 2})
    made = register(HYBRID, case, require_user_verification=True)
    assert made.credential_public_key == cbor.encode(it.fields)


@pytest.mark.parametrize(
    ("outside", "statement"),
    [
        *(({"fmt": fmt}, {}) for fmt in ("none", "fido-u2f", "apple", "tpm", 1, [])),
        *(({}, {name: value}) for name in ("alg", "sig") for value in ("text", [], b"")),
        ({"attStmt": {}}, {}),
        ({"authData": b""}, {}),
    ],
    ids=str,
)
def test_an_attestation_that_cannot_be_checked_is_refused(outside, statement):
    case = deepcopy(HYBRID["registrations"][0])
    response = case["response"]["response"]
    whole = cbor.decode(websafe_decode(response["attestationObject"]))
    whole["attStmt"] |= statement
    response["attestationObject"] = websafe_encode(cbor.encode(whole | outside))
    with pytest.raises(InvalidRegistrationResponse):
        register(HYBRID, case)


def test_an_es256_key_cannot_pass_by_naming_a_hybrid():
    it = make.Credential(BY_NAME["ES256"])
    as_float = b"\xfb\xc0\xf0\x09\x70\x00\x00\x00\x00"
    for alg in cbor.encode(HYBRID["alg"]), as_float:
        key = cbor.encode(it.fields).replace(b"\x03\x26", b"\x03" + alg, 1)
        with pytest.raises(InvalidRegistrationResponse, match="Could not verify the hybrid"):
            register(HYBRID, make.registration(it, make.unattested, key))


def test_what_a_site_reaches_through_the_module_is_there():
    assert set(webauthn.__all__) < set(adapter.__all__)
    assert adapter.helpers.exceptions.WebAuthnException is WebAuthnException
