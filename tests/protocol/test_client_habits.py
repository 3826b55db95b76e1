"""What real clients send, and expect. Each of these has been a fault in some shipped key."""

import pytest
from fido2 import cbor
from fido2.ctap2.pin import PinProtocolV1
from fido2.hid import CTAPHID

from nestkey.ceremonies.client import log_in, register
from rig import (
    CAPTURED,
    ERR,
    ES256,
    HYBRID_87,
    PERMISSION,
    RK,
    SILENT,
    Raw,
    Salts,
    creation,
    each_algorithm,
    refused,
    token,
    verified_login,
)

UNPARSED = {
    *(ERR.INVALID_CBOR, ERR.CBOR_UNEXPECTED_TYPE, ERR.MISSING_PARAMETER, ERR.INVALID_LENGTH),
    *(ERR.INVALID_PARAMETER, ERR.INVALID_COMMAND, ERR.INVALID_SUBCOMMAND, ERR.OTHER),
}


def test_every_captured_request_parses(ctap):
    answers = {
        (it["summary"], ctap.device.call(CTAPHID.CBOR, bytes.fromhex(it["hex"]))[0])
        for it in CAPTURED
        if it["ctaphid_cmd"] == CTAPHID.CBOR
    }
    assert len(answers) > 50
    # Clients also ask for fingerprints, which the key does not advertise.
    assert {it[0] for it in answers if it[1] in UNPARSED} == {
        "clientPIN(sub=7 proto=1)",
        "bioEnrollPreview()",
    }


def test_what_is_unknown_is_skipped_and_nothing_unasked_is_sent(ctap):
    request = creation(-257, HYBRID_87.cose, ES256.cose) | {
        6: {"new": [1], "hmac-secret": False},
        99: {},
    }
    request[4].insert(0, {"alg": ES256.cose, "type": "new"})
    request[2]["icon"] = request[3]["new"] = "x"
    raw = ctap.device.call(CTAPHID.CBOR, b"\x01" + cbor.encode(request))
    answer = cbor.decode(raw[1:])
    assert raw == b"\0" + cbor.encode(answer) and list(answer) == [1, 2, 3]
    assert (answer[3]["alg"], answer[2][32]) == (HYBRID_87.cose, 0x41)
    with refused(ERR.UNSUPPORTED_ALGORITHM):
        ctap.send_cbor(0x01, creation(-257))


def test_a_silent_probe_is_subject_to_cred_protect(ctap):
    by_id, _ = register(ctap, ES256, options=RK, extensions={"credProtect": 2})
    hidden, _ = register(ctap, ES256, extensions={"credProtect": 3})
    assert not log_in(ctap, by_id, options=SILENT).auth_data.is_user_present()
    for credential, discover in (by_id, True), (hidden, False):
        with refused(ERR.NO_CREDENTIALS):
            log_in(ctap, credential, discover=discover, options=SILENT)


def test_retries_need_neither_a_protocol_nor_a_pin(ctap):
    assert ctap.send_cbor(0x06, {2: 1})[3] == 8


def test_a_key_agreement_key_may_be_labelled_es256_but_must_be_on_the_curve(pinned):
    credential, _ = register(pinned, ES256)
    salts = Salts(pinned)
    salts.input[1] = {**salts.input[1], 3: ES256.cose}
    assert (
        len(salts.read(log_in(pinned, credential, extensions={"hmac-secret": salts.input}))) == 64
    )
    salts.input[1][-3] = bytes(32)
    with refused(ERR.INVALID_PARAMETER):
        log_in(pinned, credential, extensions={"hmac-secret": salts.input})


def test_the_preview_command_manages_credentials(pinned):
    protocol, secret = token(pinned, PERMISSION.CREDENTIAL_MGMT)
    request = {1: 1, 3: protocol.VERSION, 4: protocol.authenticate(secret, b"\x01")}
    assert pinned.send_cbor(0x41, request) == pinned.send_cbor(0x0A, request) == {1: 0, 2: 500}


@each_algorithm
def test_hmac_secret_takes_either_protocol_and_depends_on_verification(pinned, algorithm):
    two, one = Salts(pinned), Salts(pinned, protocol=PinProtocolV1())
    del one.input[4]
    asked = {"hmac-secret": True, "hmac-secret-mc": two.input}
    credential, made = register(pinned, algorithm, extensions=asked)
    secret = two.read(made, "hmac-secret-mc")
    assert one.read(log_in(pinned, credential, extensions={"hmac-secret": one.input})) == secret
    assert (
        two.read(verified_login(pinned, credential, extensions={"hmac-secret": two.input}))
        != secret
    )


@pytest.mark.parametrize(
    ("request_", "status"),
    [(b"\x06" + cbor.encode({1: 2, 2: 7}), ERR.INVALID_SUBCOMMAND), (b"\x40", ERR.INVALID_COMMAND)],
)
def test_what_is_not_advertised_gets_a_ctap_status_and_no_hid_error(ctap, request_, status):
    raw = Raw(ctap.device)
    raw.send(CTAPHID.CANCEL)
    raw.send(CTAPHID.CBOR, request_)
    assert raw.receive() == (CTAPHID.CBOR, bytes([status]))
