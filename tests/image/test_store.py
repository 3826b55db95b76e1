"""The store on the chip's flash: full, cut short, and as the first release wrote it."""

import random
from contextlib import suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from fido2.ctap import CtapError
from fido2.ctap2 import Config, CredentialManagement, LargeBlobs
from fido2.ctap2.pin import ClientPin

import frozen_stores
import store_layout
from dev.bench.commands import passkey_times
from nestkey.ceremonies.client import RP_ID, descriptor, log_in, register
from nestkey.device.vendor import describe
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
def test_a_power_cut_leaves_the_state_before_or_the_one_after(image, key, ctap, goes_on, name):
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
        goes_on(key)


@pytest.fixture
def goes_on(virtual_key_binary):
    """Has the flash, as the image has recovered it, take a round of its log. That would take the
    emulator a minute each time, so it is left to the virtual key, which has the same code."""

    def go_on(key):
        store = bytes(key.flash[STORE])
        assert store_layout.free_pages(store)
        Path(folder, "key.store").write_bytes(store)
        with VirtualKey(virtual_key_binary, Path(folder)) as virtual:
            config = Config(ctap := connect(virtual))
            for pin in PIN, "another":
                with suppress(CtapError):
                    config = Config(ctap, *token(ctap, PERMISSION.AUTHENTICATOR_CFG, pin=pin))
            frozen_stores.go_round(ctap, config)
        assert passkeys_in(virtual.store.read_bytes()) == passkeys_in(store)

    # In RAM, since the virtual key waits for the disk at every page.
    with TemporaryDirectory(dir="/dev/shm") as folder:
        yield go_on


def passkeys_in(store):
    return store_layout.values(store, store_layout.PASSKEYS)


def around_each_erase(operations):
    """The last write before each erase, the two that retire its page, a step of the erase itself,
    and each of the two writes of the new header."""
    for number, operation in enumerate(operations):
        if operation.erases and not operations[number - 1].erases:
            after = next(it for it in count(number) if not operations[it].erases)
            yield from (max(number - 3, 0), number - 2, number - 1, number + 4, after, after + 1)


@pytest.fixture(scope="module")
def nearly_empty(virtual_key_binary, tmp_path_factory):
    with VirtualKey(virtual_key_binary, tmp_path_factory.mktemp("k")) as key:
        ctap = connect(key)
        made = [register(ctap, ES256, user=user(it), options=RK)[0] for it in range(3)]
        frozen_stores.go_round(ctap, Config(ctap))
    return key.store.read_bytes(), made


@pytest.mark.parametrize("name", ["nearly_empty", "full"])
def test_a_power_cut_around_each_erase_loses_nothing_and_leaves_room(image, goes_on, request, name):
    store, made = request.getfixturevalue(name)

    def change(key):
        register(connect(key), ES256, user=user(0), options=RK)

    key = holding(image, store)
    while not key.chip.flash.erases:
        store, first = bytes(key.flash[STORE]), len(key.chip.flash.operations)
        change(key)
    cuts = list(around_each_erase(key.chip.flash.operations[first:]))
    others = sorted(passkeys_in(store).items())[1:]
    assert cuts
    for cut in cuts:
        key = holding(image, store)
        key.chip.flash.cut_after(cut, seed=cut)
        with pytest.raises(PowerCut):
            change(key)
        key.chip.flash.cut_after(None)
        ctap = replug(key)
        assert sorted(passkeys_in(key.flash[STORE]).items())[1:] == others
        assert ctap.info.remaining_disc_creds == 500 - len(made) and not describe(ctap).damaged
        log_in(ctap, made[-1])
        goes_on(key)


@pytest.mark.parametrize("name", frozen_stores.ROOM)
def test_a_released_store_opens_whole(image, name):
    stored = passkeys_in(frozen_stores.contents(name))
    key = holding(image, frozen_stores.contents(name))
    frozen_stores.check(connect(key), name)
    assert passkeys_in(key.flash[STORE]) == stored


def test_a_store_that_the_first_release_left_stuck_goes_round_its_log_again(image):
    key = holding(image, frozen_stores.contents("v1-stuck"))
    ctap = connect(key)
    frozen_stores.go_round(ctap, Config(ctap, *token(ctap, PERMISSION.AUTHENTICATOR_CFG)))
    assert sum(key.chip.flash.erases.values()) > 64


def test_mending_a_full_stuck_store_can_be_cut_around_each_erase(image, goes_on):
    store = frozen_stores.contents("v1-stuck-full")
    connect(key := holding(image, store))
    cuts = list(around_each_erase(key.chip.flash.operations))
    assert len(cuts) >= 18
    for cut in cuts:
        key = holding(image, store)
        key.chip.flash.cut_after(cut, seed=cut)
        with pytest.raises(PowerCut):
            connect(key)
        key.chip.flash.cut_after(None)
        assert not describe(replug(key)).damaged
        assert passkeys_in(key.flash[STORE]) == passkeys_in(store)
        goes_on(key)


def test_a_flipped_bit_in_the_pin_or_a_passkey_is_corrected(image):
    store = bytearray(frozen_stores.contents())
    for number in store_layout.PIN_RECORD, store_layout.PASSKEYS[1]:
        store[store_layout.cells(store)[number] + store_layout.VALUE + 9] ^= 16
    key = holding(image, bytes(store))
    frozen_stores.check(connect(key))
    assert passkeys_in(key.flash[STORE]) == passkeys_in(frozen_stores.contents())
