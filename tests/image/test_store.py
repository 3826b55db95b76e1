"""The store on the chip's flash: full, cut short, and as the first release wrote it."""

import random
from contextlib import suppress
from hashlib import sha256

import pytest
from fido2.ctap import CtapError
from fido2.ctap2 import Config, CredentialManagement, LargeBlobs
from fido2.ctap2.pin import ClientPin

import first_store
from dev.bench.commands import passkey_times
from nestkey.ceremonies.client import RP_ID, descriptor, log_in, register
from nestkey.device.virtual import VirtualKey
from nestkey.emulator import EmulatedKey, PowerCut
from nestkey.emulator.chip import RAM_SIZE
from rig import (
    ERR,
    ES256,
    HYBRID_87,
    PERMISSION,
    PIN,
    RK,
    SILENT,
    STORE,
    Salts,
    connect,
    every_extension,
    longest_silence_ms,
    manager,
    refused,
    replug,
    token,
    verified_login,
    verified_passkey,
)

SITE = sha256(RP_ID.encode()).digest()


def user(number):
    return {"id": number.to_bytes(64), "name": "n" * 64, "displayName": "d" * 64}


def holding(image, store):
    return EmulatedKey(image, flash=(b"\xff" * STORE.start + store).ljust(1 << 20, b"\xff"))


@pytest.fixture(scope="module")
def full(virtual_key_binary, tmp_path_factory):
    """A store with every slot taken. The virtual key fills one faster, in the same format."""
    with VirtualKey(virtual_key_binary, tmp_path_factory.mktemp("k")) as key:
        ctap = connect(key)
        made = [register(ctap, ES256, user=user(it), options=RK)[0] for it in range(500)]
    return key.store.read_bytes(), made


def test_with_500_passkeys_it_starts_and_searches_in_time(image, full):
    times = passkey_times(holding(image, full[0]), full[1][-1])
    assert times["getInfo after power-up"] <= 500 and times["search"] <= 10


def test_a_full_store_refuses_one_more_and_still_serves_its_owner(image, full):
    key, made = holding(image, full[0]), full[1]
    ctap = connect(key)
    assert ctap.info.remaining_disc_creds == 0
    with refused(ERR.KEY_STORE_FULL):
        register(ctap, ES256, user=user(500), options=RK)
    for number in range(150):
        made_again, _ = register(ctap, ES256, user=user(1 + number * 3), options=RK)
    assert len(key.chip.flash.erases) > 2 and longest_silence_ms(key.reports) < 100
    ClientPin(ctap).set_pin("first")
    ClientPin(ctap).change_pin("first", PIN)
    manager(ctap).delete_cred(descriptor(made[0]))
    verified_passkey(ctap, HYBRID_87, user(500))
    ctap = replug(key)
    for credential in made_again, *made[2::51]:
        log_in(ctap, credential, options=SILENT)
    ctap.reset()
    assert ctap.get_info().remaining_disc_creds == 500
    assert longest_silence_ms(key.reports) < 100


def test_the_largest_responses_fit(key, ctap):
    Config(ctap).set_min_pin_length(4, [RP_ID])
    ClientPin(ctap).set_pin(PIN)
    salts = Salts(ctap)
    credential, made = verified_passkey(ctap, HYBRID_87, user(0), extensions=every_extension(salts))
    assert made.fmt == "none" and len(made.auth_data.extensions) >= 5
    fewer = {it: value for it, value in every_extension(salts).items() if it != "hmac-secret-mc"}
    assert verified_passkey(ctap, HYBRID_87, rp_id="b.example", extensions=fewer)[1].fmt == "packed"
    asked = {"credBlob": True, "largeBlobKey": True, "hmac-secret": salts.input}
    assert verified_login(ctap, credential, discover=True, extensions=asked).user == user(0)
    [entry] = manager(ctap).enumerate_creds(SITE)
    assert entry[CredentialManagement.RESULT.PUBLIC_KEY] == credential.public_key
    assert key.peak_ram <= RAM_SIZE


CHANGES = {
    "create": lambda ctap, _: verified_passkey(ctap, ES256, user(9)),
    "replace": lambda ctap, _: verified_passkey(ctap, ES256, user(0)),
    "delete": lambda ctap, credential: manager(ctap).delete_cred(descriptor(credential)),
    "pin": lambda ctap, _: ClientPin(ctap).change_pin(PIN, "another"),
    "blob": lambda ctap, _: LargeBlobs(
        ctap, *token(ctap, PERMISSION.LARGE_BLOB_WRITE)
    ).write_blob_array([{1: bytes(500)}]),
    "reset": lambda ctap, _: ctap.reset(),
}


def state(ctap, credential):
    def works(call, *arguments, **options):
        try:
            return bool(call(ctap, *arguments, **options))
        except CtapError:
            return False

    return (
        ctap.info.remaining_disc_creds,
        works(log_in, credential, options=SILENT),
        works(token, PERMISSION.CREDENTIAL_MGMT),
        LargeBlobs(ctap).read_blob_array(),
    )


@pytest.mark.parametrize("name", CHANGES)
def test_a_power_cut_leaves_the_state_before_or_the_one_after(image, key, ctap, name):
    credential, made = register(ctap, ES256, user=user(0), options=RK)
    ClientPin(ctap).set_pin(PIN)
    before, store = state(connect(key), credential), bytes(key.flash[STORE])
    key = holding(image, store)
    CHANGES[name](connect(key), credential)
    operations = len(key.chip.flash.operations)
    after = state(connect(key), credential)
    assert before != after

    chance = random.Random(name)
    for cut in [0, *chance.sample(range(operations), 4), operations - 1]:
        key = holding(image, store)
        key.chip.flash.cut_after(cut, seed=cut)
        with pytest.raises(PowerCut):
            CHANGES[name](connect(key), credential)
        key.chip.flash.cut_after(chance.randrange(20), seed=cut)
        with suppress(PowerCut):
            replug(key)
        key.chip.flash.cut_after(None)
        ctap = replug(key)
        assert state(ctap, credential) in (before, after), cut
        assert register(ctap, ES256)[1].auth_data.counter > made.auth_data.counter


def test_a_power_cut_in_compaction_loses_no_passkey(image, full):
    key, made = holding(image, full[0]), full[1]
    ctap, log = connect(key), key.chip.flash.operations
    for replaced in range(0, 500, 3):
        store, first = bytes(key.flash[STORE]), len(log)
        register(ctap, ES256, user=user(replaced), options=RK)
        # Far more than one record's words: others are being moved.
        if (operations := len(log) - first) > 500:
            break
    assert operations > 500

    for cut in range(operations // 10, operations, operations // 5):
        key = holding(image, store)
        key.chip.flash.cut_after(cut, seed=cut)
        with pytest.raises(PowerCut):
            register(connect(key), ES256, user=user(replaced), options=RK)
        key.chip.flash.cut_after(None)
        ctap = replug(key)
        assert ctap.info.remaining_disc_creds == 0
        for credential in made[1:22:3]:
            log_in(ctap, credential, options=SILENT)


def test_the_first_formats_store_opens_whole(image):
    first_store.check(connect(holding(image, first_store.contents())))
