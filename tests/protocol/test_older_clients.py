"""The settings that serve older clients, and what getInfo spares them."""

import pytest
from cryptography import x509
from fido2.attestation import AttestationType, PackedAttestation
from fido2.ctap import CtapError
from fido2.ctap2.pin import ClientPin

from nestkey.algorithms import BY_NAME
from nestkey.ceremonies.client import log_in, register
from nestkey.device.vendor import Setting, describe
from rig import (
    ERR,
    ES256,
    HYBRID_87,
    PERMISSION,
    PIN,
    Salts,
    connect,
    each_algorithm,
    owner_sets,
    refused,
    replug,
    token,
    verified_login,
    verified_passkey,
)

GET_INFO, VENDOR_COMMANDS = 0x04, 0x15


def offered(ctap):
    return {it["alg"] for it in ctap.get_info().algorithms}


def test_the_64_bit_numbers_are_listed_only_when_no_hybrid_is(key, ctap):
    assert ctap.send_cbor(GET_INFO)[VENDOR_COMMANDS] == []
    owner_sets(ctap, Setting.ALGORITHMS, value=[ES256.cose, BY_NAME["ML-DSA-44"].cose])
    assert sorted(ctap.send_cbor(GET_INFO)[VENDOR_COMMANDS]) == sorted(Setting)
    assert describe(connect(key))


@pytest.mark.parametrize("chosen", [[HYBRID_87.cose], [HYBRID_87.cose, ES256.cose]])
def test_compatibility_hides_what_is_new_and_then_restores_the_owners_choice(key, ctap, chosen):
    credential, _ = register(ctap, HYBRID_87)
    owner_sets(ctap, Setting.ALGORITHMS, value=chosen)
    owner_sets(ctap, Setting.COMPATIBILITY, value=True)
    ctap = replug(key)
    assert ctap.info.versions == ["FIDO_2_1", "FIDO_2_0", "U2F_V2"]
    assert offered(ctap) == {ES256.cose, BY_NAME["Ed25519"].cose}
    assert "makeCredUvNotRqd" not in ctap.info.options
    assert VENDOR_COMMANDS not in ctap.send_cbor(GET_INFO)
    assert describe(ctap).compatibility
    with refused(ERR.UNSUPPORTED_ALGORITHM):
        register(ctap, HYBRID_87)
    register(ctap, ES256)
    log_in(ctap, credential)

    owner_sets(ctap, Setting.COMPATIBILITY, value=False)
    assert offered(ctap) == set(chosen) and ctap.get_info().options["makeCredUvNotRqd"]


def test_under_compatibility_every_registration_takes_the_pin(key, ctap):
    credential, _ = register(ctap, ES256)
    owner_sets(ctap, Setting.COMPATIBILITY, value=True)
    ClientPin(ctap).set_pin(PIN)
    ctap = connect(key)
    with refused(ERR.PUAT_REQUIRED):
        register(ctap, ES256)
    verified_passkey(ctap, ES256)
    log_in(ctap, credential)


@pytest.mark.parametrize("compatible", [False, True])
def test_a_disk_that_older_systemd_enrols_unlocks_only_under_compatibility(key, ctap, compatible):
    """It enrols with the PIN only if the key demands it, and always unlocks with it."""
    owner_sets(ctap, Setting.COMPATIBILITY, value=compatible)
    ClientPin(ctap).set_pin(PIN)
    ctap, asked = connect(key), {"hmac-secret": True}
    try:
        (credential, _), enrol = register(ctap, ES256, extensions=asked), log_in
    except CtapError as error:
        assert error.code == ERR.PUAT_REQUIRED
        verified = token(ctap, PERMISSION.MAKE_CREDENTIAL)
        credential, _ = register(ctap, ES256, token=verified, extensions=asked)
        enrol = verified_login
    salts = Salts(ctap, bytes(32))
    enrolled, unlocking = (
        salts.read(it(ctap, credential, extensions={"hmac-secret": salts.input}))
        for it in (enrol, verified_login)
    )
    assert (enrolled == unlocking) == compatible


@each_algorithm
def test_a_generated_certificate_meets_the_packed_rules_and_is_used_once(ctap, algorithm):
    owner_sets(ctap, Setting.ATTESTATION, value="generated")
    keys, params = [], [{"type": "public-key", "alg": algorithm.cose}]
    for challenge in (bytes(32), bytes([1] * 32)):
        made = ctap.make_credential(challenge, {"id": "a.example"}, {"id": b"u"}, params)
        result = PackedAttestation().verify(made.att_stmt, made.auth_data, challenge)
        assert (made.fmt, result.attestation_type) == ("packed", AttestationType.BASIC)
        [certificate] = map(x509.load_der_x509_certificate, made.att_stmt["x5c"])
        certificate.verify_directly_issued_by(certificate)
        keys.append(certificate.public_key())
    assert keys[0] != keys[1]
    assert describe(ctap).attestation == "generated"

    owner_sets(ctap, Setting.ATTESTATION, value="self")
    assert "x5c" not in register(ctap, ES256)[1].att_stmt
