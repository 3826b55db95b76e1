"""Discoverable credentials, their extensions and their management, with python-fido2 as client."""

from hashlib import sha256

import pytest
from fido2.ctap2 import Config, CredentialManagement, LargeBlobs
from fido2.ctap2.pin import ClientPin, PinProtocolV1, PinProtocolV2

from nestkey.ceremonies.client import RP_ID, descriptor, log_in, register
from rig import (
    ERR,
    ES256,
    PERMISSION,
    PIN,
    RK,
    Salts,
    each_algorithm,
    every_extension,
    manager,
    refused,
    replug,
    token,
    verified_login,
    verified_passkey,
)

RESULT = CredentialManagement.RESULT
SITE = sha256(RP_ID.encode()).digest()
USER = {"id": b"1", "name": "first", "displayName": "First User"}


@each_algorithm
def test_a_passkey_has_every_extension_and_is_listed_renamed_and_deleted(key, pinned, algorithm):
    Config(pinned, *token(pinned, PERMISSION.AUTHENTICATOR_CFG)).set_min_pin_length(6, [RP_ID])
    salts = Salts(pinned)
    credential, made = verified_passkey(pinned, algorithm, USER, extensions=every_extension(salts))
    secret = salts.read(made, "hmac-secret-mc")
    outputs = {"credBlob": True, "credProtect": 2, "hmac-secret": True, "minPinLength": 6}
    assert outputs.items() <= made.auth_data.extensions.items()

    ctap = replug(key)
    salts = Salts(ctap)
    asked = dict.fromkeys(["credBlob", "largeBlobKey", "thirdPartyPayment"], True)
    asked["hmac-secret"] = salts.input
    login = verified_login(ctap, credential, discover=True, extensions=asked)
    assert login.auth_data.is_user_verified()
    assert (login.user, salts.read(login)) == (USER, secret)
    assert login.auth_data.extensions["credBlob"] == b"b" * 32
    assert login.auth_data.extensions["thirdPartyPayment"] is True
    assert login.large_blob_key == made.large_blob_key is not None

    listing = manager(ctap)
    listing.update_user_info(descriptor(credential), {"id": b"1", "name": "renamed"})
    [entry] = listing.enumerate_creds(SITE)
    assert entry[RESULT.USER] == {"id": b"1", "name": "renamed"}
    assert entry[RESULT.PUBLIC_KEY] == credential.public_key
    assert (entry[RESULT.CRED_PROTECT], entry[RESULT.LARGE_BLOB_KEY]) == (2, made.large_blob_key)
    listing.delete_cred(descriptor(credential))
    with refused(ERR.NO_CREDENTIALS):
        log_in(ctap, credential)


@each_algorithm
def test_assertions_come_newest_first_and_a_user_has_one_passkey(ctap, algorithm):
    made = [register(ctap, algorithm, user={"id": it}, options=RK)[0] for it in (b"a", b"b", b"a")]
    assert ctap.get_info().remaining_disc_creds == 498
    assertions = ctap.get_assertions(RP_ID, bytes(32))
    for assertion, credential in zip(assertions, made[:0:-1], strict=True):
        assertion.verify(bytes(32), credential.public_key)
    assert assertions[0].auth_data.counter < assertions[1].auth_data.counter
    with refused(ERR.NOT_ALLOWED):
        ctap.get_next_assertion()
    with refused(ERR.NO_CREDENTIALS):
        log_in(ctap, made[0])


def test_names_are_shown_only_to_a_verified_user(pinned):
    credential, _ = verified_passkey(pinned, ES256, USER)
    assert log_in(pinned, credential, discover=True).user == {"id": b"1"}


def test_long_names_are_cut_between_characters(pinned):
    credential, _ = verified_passkey(pinned, ES256, {"id": b"1", "name": "€" * 100})
    assert verified_login(pinned, credential, discover=True).user["name"] == "€" * 21


def test_with_a_pin_only_a_passkey_needs_it(pinned):
    assert not register(pinned, ES256)[1].auth_data.is_user_verified()
    with refused(ERR.PUAT_REQUIRED):
        register(pinned, ES256, options=RK)


def test_each_site_is_listed_once(pinned):
    sites = [f"{number}.example" for number in range(5)]
    for number, site in enumerate(sites * 2):
        verified_passkey(pinned, ES256, {"id": bytes([number])}, site)
    listing = manager(pinned)
    assert sorted(it[RESULT.RP]["id"] for it in listing.enumerate_rps()) == sites
    assert listing.get_metadata() == {
        RESULT.EXISTING_CRED_COUNT: 10,
        RESULT.MAX_REMAINING_COUNT: 490,
    }


def test_the_persistent_token_only_reads_and_lasts_until_the_pin_changes(key, pinned):
    pin_uv = token(pinned, PERMISSION.PERSISTENT_CREDENTIAL_MGMT)

    def sealed(ctap):
        info = ctap.get_info()
        return info.get_identifier(pin_uv[1]), info.get_cred_store_state(pin_uv[1])

    identifier, empty = sealed(pinned)
    credential, _ = verified_passkey(pinned, ES256)
    ctap = replug(key)
    assert sealed(ctap) == sealed(ctap) and ctap.get_info() != ctap.get_info()
    assert sealed(ctap)[0] == identifier and sealed(ctap)[1] != empty
    listing = CredentialManagement(ctap, *pin_uv)
    assert len(listing.enumerate_creds(SITE)) == 1
    with refused(ERR.PIN_AUTH_INVALID):
        listing.delete_cred(descriptor(credential))
    ClientPin(ctap).change_pin(PIN, "another")
    with refused(ERR.PIN_AUTH_INVALID):
        listing.get_metadata()


@pytest.mark.parametrize("protocol", [PinProtocolV1(), PinProtocolV2()], ids=["one", "two"])
def test_a_4_kb_blob_outlasts_the_power(key, pinned, protocol):
    array = [{1: bytes(range(256)) * 16}]
    pin_uv = token(pinned, PERMISSION.LARGE_BLOB_WRITE, protocol=protocol)
    LargeBlobs(pinned, *pin_uv).write_blob_array(array)
    assert LargeBlobs(replug(key)).read_blob_array() == array
