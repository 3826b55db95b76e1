"""The test key, with py_webauthn as the relying party."""

import json
import subprocess
import sys
from uuid import UUID

import pytest
from fido2.utils import websafe_decode, websafe_encode

from nestkey.algorithms import ALGORITHMS
from nestkey.testing import TestKey, WebAuthnError
from nestkey.verifier import webauthn

pytestmark = pytest.mark.usefixtures("on_path")
ORIGIN, CHALLENGE = "https://login.example.org:8443", b"c" * 32
EXPECTED = {
    "expected_challenge": CHALLENGE,
    "expected_rp_id": "example.org",
    "expected_origin": ORIGIN,
}
REQUEST = {"challenge": websafe_encode(CHALLENGE), "rpId": "example.org"}
PASSKEY = {"authenticatorSelection": {"residentKey": "required"}}


@pytest.fixture
def key(on_path):
    with TestKey() as key:
        yield key


def creation(alg=-65687, user="dXNlcg", **more):
    return {
        "rp": {"id": "example.org", "name": "Example"},
        "user": {"id": user, "name": "ada", "displayName": "Ada"},
        "challenge": websafe_encode(CHALLENGE),
        "pubKeyCredParams": [{"type": "public-key", "alg": alg}],
        **more,
    }


def named(made):
    return [{"type": "public-key", "id": made["id"]}]


def refusal(call, *arguments, **more):
    with pytest.raises(WebAuthnError) as raised:
        call(*arguments, **more)
    return raised.value.name


def test_every_algorithm_registers_and_logs_in_through_json(key):
    for algorithm in ALGORITHMS:
        made = key.create(json.dumps(creation(algorithm.cose, attestation="direct")), ORIGIN)
        stored = webauthn.verify_registration_response(
            credential=json.dumps(made), supported_pub_key_algs=[algorithm.cose], **EXPECTED
        )
        assert stored.fmt == "packed" and stored.user_verified
        assert made["response"]["publicKeyAlgorithm"] == algorithm.cose
        login = key.get({"publicKey": REQUEST | {"allowCredentials": named(made)}}, ORIGIN)
        assert webauthn.verify_authentication_response(
            credential=json.dumps(login),
            credential_public_key=stored.credential_public_key,
            credential_current_sign_count=stored.sign_count,
            **EXPECTED,
        ).user_verified


def test_what_is_left_out_gets_a_browsers_default(key):
    options = creation(rp={"name": "Example"}, pubKeyCredParams=[])
    made = key.create(options, "http://localhost:8000")
    here = {"expected_rp_id": "localhost", "expected_origin": "http://localhost:8000"}
    assert webauthn.verify_registration_response(credential=made, **EXPECTED | here).fmt == "none"
    assert made["response"]["publicKeyAlgorithm"] == -7


def test_the_newest_passkey_is_used_unless_another_is_named(key):
    first, second = (key.create(creation(user=it, **PASSKEY), ORIGIN) for it in ("MQ", "Mg"))
    assert key.get(REQUEST, ORIGIN)["id"] == second["id"]
    login = key.get(REQUEST, ORIGIN, user_handle="MQ")
    assert (login["id"], login["response"]["userHandle"]) == (first["id"], "MQ")
    assert refusal(key.get, REQUEST, ORIGIN, user_handle="Mw") == "NotAllowedError"


def test_prf_cred_props_and_large_blobs(key):
    prf = {"prf": {"eval": {"first": "c2FsdA"}}}
    wanted = prf | {"credProps": True, "largeBlob": {"support": "required"}}
    made = key.create(creation(extensions=wanted, **PASSKEY), ORIGIN)
    outputs = made["clientExtensionResults"]
    assert outputs["credProps"] == {"rk": True} and outputs["largeBlob"] == {"supported": True}

    def log_in(extensions):
        options = REQUEST | {"allowCredentials": named(made), "extensions": extensions}
        return key.get(options, ORIGIN)["clientExtensionResults"]

    secret = log_in(prf)["prf"]["results"]["first"]
    assert secret == outputs["prf"]["results"]["first"] and len(websafe_decode(secret)) == 32
    assert log_in({"largeBlob": {"write": "YmxvYg"}}) == {"largeBlob": {"written": True}}
    assert log_in({"largeBlob": {"read": True}}) == {"largeBlob": {"blob": "YmxvYg"}}


def test_refusals_have_a_browsers_names_and_the_key_goes_on(key):
    made = key.create(creation(), ORIGIN)
    for options, origin, name in (
        (creation(excludeCredentials=named(made)), ORIGIN, "InvalidStateError"),
        (creation(), "https://example.com", "SecurityError"),
        (creation(), "http://example.org", "SecurityError"),
        (creation(rp={"id": "org", "name": ""}), ORIGIN, "SecurityError"),
        (creation(), "https://example.org/login", "TypeError"),
        (creation(), "https://[", "TypeError"),
        (creation(-257), ORIGIN, "NotAllowedError"),
        (
            creation(authenticatorSelection={"authenticatorAttachment": "platform"}),
            ORIGIN,
            "NotAllowedError",
        ),
        (creation(user=websafe_encode(bytes(65))), ORIGIN, "TypeError"),
        (creation(challenge=None), ORIGIN, "TypeError"),
        (creation(extensions={"prf": "text"}), ORIGIN, "TypeError"),
        (creation(rp={"name": ""}), "https://127.0.0.1", "SecurityError"),
        (creation(extensions={"largeBlob": {"support": "required"}}), ORIGIN, "NotAllowedError"),
        (creation(extensions={"largeBlob": {"read": True}}), ORIGIN, "NotSupportedError"),
        (creation(extensions="text"), ORIGIN, "TypeError"),
        ("[]", ORIGIN, "TypeError"),
        ("{", ORIGIN, "TypeError"),
        ({"publicKey": None}, ORIGIN, "TypeError"),
    ):
        assert refusal(key.create, options, origin) == name, (options, origin)
    assert refusal(key.get, REQUEST, ORIGIN) == "NotAllowedError"
    assert key.get(REQUEST | {"allowCredentials": named(made)}, ORIGIN)["id"] == made["id"]


def test_a_login_fails_where_a_browsers_would(key):
    [listed] = named(key.create(creation(), ORIGIN))

    def over(*transports):
        return REQUEST | {"allowCredentials": [listed | {"transports": list(transports)}]}

    assert refusal(key.get, over("internal", "nfc"), ORIGIN) == "NotAllowedError"
    for options in over(), over("nfc", "usb"), over("unheard-of"):
        assert key.get(options, ORIGIN)["id"] == listed["id"]
    options = over() | {"extensions": {"credProps": True}}
    assert refusal(key.get, options, ORIGIN) == "NotSupportedError"


def test_unknown_types_and_transports_are_ignored(key):
    offered = [{"type": "other", "alg": -7}, {"type": "public-key", "alg": -8}]
    made = key.create(creation(pubKeyCredParams=offered), ORIGIN)
    assert made["response"]["publicKeyAlgorithm"] == -8
    listed = [{"type": "other", "id": "AQ"}, named(made)[0] | {"transports": ["cable", "usb"]}]
    assert key.get(REQUEST | {"allowCredentials": listed}, ORIGIN)["id"] == made["id"]
    assert refusal(key.create, creation(excludeCredentials=listed), ORIGIN) == "InvalidStateError"
    only_other = creation(pubKeyCredParams=offered[:1])
    assert refusal(key.create, only_other, ORIGIN) == "NotSupportedError"


def test_a_large_blob_that_is_only_preferred_does_not_take_a_passkey(key):
    made = key.create(creation(extensions={"largeBlob": {"support": "preferred"}}), ORIGIN)
    assert made["clientExtensionResults"] == {"largeBlob": {"supported": False}}


def test_a_site_sees_neither_a_default_port_nor_a_model_that_it_did_not_ask_for(key):
    def model(**more):
        made = key.create(creation(**more), "https://example.org:443")
        site = EXPECTED | {"expected_origin": "https://example.org"}
        return UUID(webauthn.verify_registration_response(credential=made, **site).aaguid).int

    assert model() == 0 != model(attestation="direct")


def test_a_key_that_is_not_plugged_in_says_so():
    with pytest.raises(RuntimeError, match="with TestKey"):
        TestKey().create(creation(), ORIGIN)


def test_a_key_with_no_pin_does_without_verification_unless_it_is_required():
    with TestKey(pin=None) as key:
        made = key.create(creation(**PASSKEY), ORIGIN)
        assert not webauthn.verify_registration_response(credential=made, **EXPECTED).user_verified
        assert key.get(REQUEST | {"userVerification": "preferred"}, ORIGIN)["id"] == made["id"]
        required = REQUEST | {"userVerification": "required"}
        assert refusal(key.get, required, ORIGIN) == "NotAllowedError"


def test_a_store_keeps_the_credentials_and_the_pin(folder):
    with TestKey(pin="first PIN", store=folder / "kept") as key:
        made = key.create(creation(**PASSKEY), ORIGIN)
    for pin in "another PIN", None:
        with TestKey(pin=pin, store=folder / "kept") as key:
            assert refusal(key.get, REQUEST, ORIGIN) == "NotAllowedError"
    with TestKey(pin="first PIN", store=folder / "kept") as key:
        assert key.get(REQUEST, ORIGIN)["id"] == made["id"]


def test_the_program_answers_each_line_whatever_came_before():
    requests = [{"create": creation(**PASSKEY), "origin": ORIGIN}, {"get": REQUEST}]
    requests.append({"get": REQUEST, "origin": ORIGIN})
    lines = b"\xff{\n\n" + b"\r\n".join(json.dumps(it).encode() for it in requests)
    output = subprocess.check_output([sys.executable, "-m", "nestkey", "test-key"], input=lines)
    unreadable, made, incomplete, login = map(json.loads, output.splitlines())
    assert unreadable["error"]["name"] == incomplete["error"]["name"] == "TypeError"
    assert login["result"]["id"] == made["result"]["id"]


def test_a_forked_child_that_exits_leaves_its_parents_key_alone(virtual_key_binary):
    program = """
import os, sys
from pathlib import Path
from nestkey.device.virtual import VirtualKey, scratch_folder
with scratch_folder() as folder, VirtualKey(Path(sys.argv[1]), folder) as key:
    if not os.fork():
        sys.exit()
    os.wait()
    assert key.device().ping(b"alive") == b"alive"
assert not folder.exists()
"""
    subprocess.run([sys.executable, "-c", program, virtual_key_binary], check=True, timeout=60)
