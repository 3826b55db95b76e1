"""getInfo, the PIN policy, and the owner's settings."""

import pytest
from fido2.ctap1 import ApduError, Ctap1
from fido2.ctap2 import Config
from fido2.ctap2.pin import ClientPin

from nestkey.algorithms import ALGORITHMS
from nestkey.ceremonies.client import RP_ID, log_in, register
from nestkey.device.vendor import Setting
from rig import (
    ERR,
    ES256,
    HYBRID_87,
    PERMISSION,
    PIN,
    attestation_parameters,
    connect,
    creation,
    each_algorithm,
    owner_sets,
    refused,
    replug,
    token,
    verified_login,
)


def test_a_new_key_says_what_it_is(ctap):
    info = ctap.info
    assert info.versions == ["FIDO_2_3", "FIDO_2_1", "FIDO_2_0", "U2F_V2"]
    assert {it["alg"] for it in info.algorithms} == {it.cose for it in ALGORITHMS}
    assert (info.max_msg_size, info.remaining_disc_creds) == (7609, 500)
    assert info.options["makeCredUvNotRqd"] and "ep" not in info.options


def test_always_uv_demands_the_pin_everywhere_and_turns_u2f_off(pinned):
    credential, _ = register(pinned, ES256)
    Config(pinned, *token(pinned, PERMISSION.AUTHENTICATOR_CFG)).toggle_always_uv()
    info = pinned.get_info()
    assert not info.options["makeCredUvNotRqd"] and "U2F_V2" not in info.versions
    with refused(ERR.PUAT_REQUIRED):
        register(pinned, ES256)
    with refused(ERR.PUAT_REQUIRED):
        log_in(pinned, credential)
    with pytest.raises(ApduError):
        Ctap1(pinned.device).register(bytes(32), bytes(32))
    verified_login(pinned, credential)


def test_the_minimum_length_counts_code_points_and_forces_a_change(pinned):
    Config(pinned, *token(pinned, PERMISSION.AUTHENTICATOR_CFG)).set_min_pin_length(14)
    assert pinned.get_info().force_pin_change
    with refused(ERR.PIN_POLICY_VIOLATION):
        token(pinned, PERMISSION.CREDENTIAL_MGMT)
    with refused(ERR.PIN_POLICY_VIOLATION):
        ClientPin(pinned).change_pin(PIN, "€" * 13)
    ClientPin(pinned).change_pin(PIN, "€" * 14)
    assert not pinned.get_info().force_pin_change


def test_there_are_three_guesses_to_a_power_cycle_and_eight_in_all(key, pinned):
    wrong, paused, blocked = ERR.PIN_INVALID, ERR.PIN_AUTH_BLOCKED, ERR.PIN_BLOCKED
    for statuses in [wrong, wrong, paused], [wrong, wrong, paused], [wrong, blocked], [blocked]:
        ctap = replug(key)
        for status, pin in zip(
            [*statuses, statuses[-1]], ["wrong"] * len(statuses) + [PIN], strict=True
        ):
            with refused(status):
                token(ctap, PERMISSION.CREDENTIAL_MGMT, pin=pin)
    ctap.reset()
    assert not ctap.get_info().options["clientPin"]


def test_an_algorithm_that_is_switched_off_still_logs_in(key, ctap):
    credential, _ = register(ctap, HYBRID_87)
    owner_sets(ctap, Setting.ALGORITHMS, value=[ES256.cose])
    ctap = replug(key)
    assert ctap.info.algorithms == [{"alg": ES256.cose, "type": "public-key"}]
    with refused(ERR.UNSUPPORTED_ALGORITHM):
        register(ctap, HYBRID_87)
    log_in(ctap, credential)


def test_a_setting_is_behind_the_pin(pinned):
    with refused(ERR.PUAT_REQUIRED):
        owner_sets(pinned, Setting.ATTESTATION, value="none")
    owner_sets(
        pinned, Setting.ATTESTATION, token(pinned, PERMISSION.AUTHENTICATOR_CFG), value="none"
    )
    assert register(pinned, ES256)[1].fmt == "none"


@each_algorithm
def test_the_owners_certificate_attests_until_it_is_removed(key, ctap, algorithm):
    owned = attestation_parameters()
    owner_sets(ctap, Setting.ATTESTATION, value="certificate", **owned)
    ctap = replug(key)
    assert register(ctap, algorithm)[1].att_stmt["x5c"] == [owned["certificate"]]
    assert ctap.send_cbor(0x01, creation(algorithm.cose) | {11: ["tpm", "none"]})[1] == "none"
    owner_sets(ctap, Setting.ATTESTATION, value="self")
    assert register(ctap, algorithm)[1].att_stmt.keys() == {"alg", "sig"}
    assert owned["private_key"] not in key.store.read_bytes()


def test_a_key_that_is_not_the_certificates_is_refused(ctap):
    mixed = attestation_parameters() | {"private_key": bytes(range(32))}
    with refused(ERR.INVALID_PARAMETER):
        owner_sets(ctap, Setting.ATTESTATION, value="certificate", **mixed)


def test_enterprise_attestation_needs_a_certificate_then_enabling_then_a_listed_site(key, ctap):
    owned = attestation_parameters()
    owner_sets(ctap, Setting.ENTERPRISE, rp_ids=[RP_ID], **owned)
    ctap = connect(key)
    assert ctap.info.options["ep"] is False
    with refused(ERR.INVALID_PARAMETER):
        register(ctap, ES256, enterprise_attestation=1)
    Config(ctap).enable_enterprise_attestation()
    for site, kind, given in (
        (RP_ID, 1, True),
        ("b.example", 1, None),
        ("b.example", 2, True),
        (RP_ID, None, None),
    ):
        _, made = register(ctap, HYBRID_87, site, enterprise_attestation=kind)
        assert (made.ep_att, made.att_stmt.get("x5c")) == (given, given and [owned["certificate"]])
    owner_sets(ctap, Setting.ENTERPRISE)
    assert "ep" not in ctap.get_info().options
