"""What an owner sees and can still do when part of the store has been destroyed."""

import pytest
from fido2.ctap1 import Ctap1
from fido2.ctap2 import LargeBlobs

import frozen_stores
import store_layout
from nestkey.ceremonies.client import log_in, register
from nestkey.device import damage
from nestkey.device.virtual import VirtualKey
from nestkey.errors import Status
from rig import ERR, ES256, PIN, connect, refused, verified_login, verified_passkey


@pytest.fixture
def key(virtual_key_binary, state):
    (state / "key.store").write_bytes(frozen_stores.contents())
    with VirtualKey(virtual_key_binary, state) as key:
        yield key


def destroy(key, *records):
    key.stop()
    key.store.write_bytes(store_layout.without(key.store.read_bytes(), *records))
    key.start()
    return connect(key)


def test_a_sound_key_reports_nothing(key, nestkey):
    assert nestkey("info", "--json")["damaged"] == []
    assert "no damage" in nestkey("config", "dismiss-damage")


@pytest.mark.parametrize(
    ("records", "loss", "said"),
    [
        (store_layout.PASSKEYS[1:3], "passkeys", "2 passkeys were lost"),
        ([store_layout.MASTER], "master-key", "second factors"),
        ([store_layout.SETTINGS], "settings", "The settings were lost"),
        ([store_layout.ATTESTATION], "attestation", "nestkey config attestation"),
        (store_layout.ATTESTATION_CHUNKS, "attestation", "nestkey config attestation"),
        ([store_layout.ENTERPRISE], "enterprise-attestation", "enterprise install"),
        ([store_layout.BLOB], "large-blobs", "large blobs"),
        ([store_layout.ROOT], "unidentified", "passkeys list"),
    ],
)
def test_a_loss_is_told_until_dismissed_and_the_key_goes_on(key, nestkey, records, loss, said):
    passkey, _ = verified_passkey(connect(key), ES256, {"id": b"kept"})
    destroy(key, *records)
    key.restart()
    ctap = connect(key)
    assert nestkey("info", "--json")["damaged"] == [loss]
    for text in nestkey("info"), nestkey("doctor", status=Status.REFUSED):
        assert said in text and "dismiss-damage" in text and "nestkey reset" not in text
    verified_login(ctap, passkey)
    verified_login(ctap, verified_passkey(ctap, ES256)[0])
    LargeBlobs(ctap).read_blob_array()

    nestkey("config", "dismiss-damage", typed=["wrong pin"], status=Status.PIN)
    assert nestkey("info", "--json")["damaged"] == [loss]
    nestkey("config", "dismiss-damage", typed=[PIN])
    key.restart()
    ctap = connect(key)
    assert nestkey("info", "--json")["damaged"] == []
    verified_login(ctap, passkey)
    verified_login(ctap, verified_passkey(ctap, ES256)[0])


def test_a_lost_certificate_is_no_reason_to_refuse_or_to_attest_in_another_way(key, nestkey):
    ctap = destroy(key, *store_layout.ATTESTATION_CHUNKS)
    assert register(ctap, ES256)[1].fmt == "none"
    Ctap1(key.device()).register(bytes(32), bytes(32)).verify(bytes(32), bytes(32))
    nestkey("config", "dismiss-damage", typed=[PIN])
    assert register(ctap, ES256)[1].fmt == "none"
    nestkey("config", "attestation", "self", typed=[PIN])
    assert register(ctap, ES256)[1].fmt == "packed"


def test_lost_settings_never_drop_the_demand_for_the_pin(key, nestkey):
    credential, _ = register(connect(key), ES256)
    ctap = destroy(key, store_layout.SETTINGS)
    for _ in range(2):
        with refused(ERR.PUAT_REQUIRED):
            log_in(ctap, credential)
        verified_login(ctap, credential)
        nestkey("config", "dismiss-damage", typed=[PIN])
    nestkey("config", "always-uv", "off", typed=[PIN])
    log_in(ctap, credential)


def test_only_a_lost_pin_takes_a_reset(key, nestkey):
    destroy(key, store_layout.PIN_RECORD)
    assert nestkey("info", "--json")["damaged"] == ["pin"]
    assert "nestkey reset" in nestkey("info") and "dismiss" not in nestkey("info")
    for command in "pin set", "pin change", "passkeys list", "config always-uv on":
        assert "nestkey reset" in nestkey(*command.split(), status=Status.REFUSED)
    nestkey("reset", "--yes")
    assert nestkey("info", "--json")["damaged"] == []


def test_a_newer_store_is_not_shown_as_an_empty_one(key, nestkey):
    key.stop()
    key.store.write_bytes(key.store.read_bytes().replace(b"nk\x01\xfe", b"nk\x02\xfd"))
    key.start()
    for text in nestkey("info"), nestkey("passkeys", "list", status=Status.REFUSED):
        assert "Nothing is lost" in text and "not set" not in text and "room for" not in text


@pytest.mark.parametrize(("store", "damaged"), [("ok", []), ("damaged", ["pin"])])
@pytest.mark.parametrize("tier", ["evaluation", "locked"])
def test_the_first_releases_owner_is_sent_to_newer_firmware_first(store, damaged, tier):
    advice = damage.refusal({"version": "0.1.0", "tier": tier, "store": store, "damaged": damaged})
    assert "later firmware" in advice and ("nestkey reset" in advice) == (tier == "locked")
