"""The kit over NFC, when frames are lost or damaged and the reader is taken away."""

import random
from itertools import count

import pytest
from fido2.ctap2.base import Ctap2
from fido2.ctap2.pin import PinProtocolV2

from nestkey.algorithms import BY_NAME
from nestkey.ceremonies.client import RP_ID, log_in, register
from nestkey.emulator import EmulatedKey
from nestkey.emulator.chip.nfct import HLTA, REQA, WUPA
from nestkey.emulator.nfc import Fate, NfcDevice
from residue import (
    FIRST_PASSKEY,
    MASTER,
    PIN_RECORD,
    check_clean,
    found,
    record,
    signing_secrets,
    watched,
)
from rig import (
    ES256,
    HYBRID_87,
    PERMISSION,
    Salts,
    connect,
    login_request,
    manager,
    token,
    verified_login,
    verified_passkey,
)
from tapping import befall, tap, with_nfc

HYBRID_44 = BY_NAME["hybrid-44"]


@pytest.fixture
def key(image):
    return with_nfc(EmulatedKey(image))


def stored_secrets(key, algorithm):
    seed = record(key, FIRST_PASSKEY)[-32:]
    return [*signing_secrets(algorithm, seed), record(key, MASTER), record(key, PIN_RECORD)[:16]]


def until_it_gets_through(key, ceremony):
    """Takes the reader away in each frame of a ceremony in turn, and yields after each loss."""
    for frame in count():
        key.reader.leave()
        key.wait(5)
        befall(key, {frame: Fate.FIELD_LOST})
        try:
            ceremony()
        except ConnectionResetError:
            befall(key, {})
            yield frame
        else:
            befall(key, {})
            assert frame > 30
            return


@pytest.mark.parametrize("fate", [Fate.DROPPED, Fate.DAMAGED], ids=lambda it: it.name)
def test_a_login_survives_the_loss_of_any_one_frame(key, fate):
    """One that ran twice would find its tap spent."""
    key.reader.frame_size = 64
    credential, _ = register(tap(key), ES256)
    for frame in count():
        befall(key, {frame: fate})
        log_in(tap(key), credential)
        if len(key.reader.air.frames) <= frame:
            break
    assert frame > 20


@pytest.mark.parametrize("extended", [False, True], ids=["short", "extended"])
def test_the_longest_messages_get_through_when_one_frame_in_ten_does_not(key, extended):
    luck, fates = random.Random(1), [Fate.DROPPED, Fate.DAMAGED, *[Fate.ARRIVES] * 18]
    key.reader.frame_size, key.reader.air.fate = 96, lambda _: luck.choice(fates)
    credential, _ = verified_passkey(tap(key, extended=extended), HYBRID_87)
    verified_login(tap(key, extended=extended), credential)


def test_frames_that_are_no_blocks_are_ignored(key):
    ctap = tap(key)
    for frame in REQA, b"", HLTA, b"\xe0\x80", b"\x0a\0", b"\2" * 255, b"\2" * 400:
        assert not key.reader.send_frame(frame)
    register(ctap, ES256)


@pytest.mark.parametrize(
    ("frame", "request_"), [(REQA, REQA), (b"\x30\x00", REQA), (HLTA, WUPA)], ids=bytes.hex
)
def test_a_reader_that_selects_the_key_for_something_else_can_find_it_again(key, frame, request_):
    befall(key, {6: Fate.DROPPED})  # RATS
    key.reader.air.set_field(True)
    key.wait(5)
    assert not key.reader.activate()
    assert not key.reader.send_frame(frame)
    key.wait(1)
    assert key.reader.activate(REQA) == (request_ == REQA)
    assert request_ == REQA or key.reader.activate(WUPA)
    register(Ctap2(NfcDevice(key.reader)), ES256)


def test_a_field_that_flickers_leaves_the_key_ready(key):
    for tenths in range(1, 30):
        key.reader.air.set_field(True)
        key.wait(tenths / 10)
        key.reader.leave()
        key.wait(tenths % 4)
        key.reader.air.set_field(True)
        key.wait(5)
        assert key.reader.activate()
        key.reader.leave()
        key.wait(1)


def test_losing_the_field_in_any_frame_of_a_login_leaves_no_secret(key):
    ctap = tap(key)
    credential, _ = verified_passkey(ctap, HYBRID_44, extensions={"hmac-secret": True})
    plain, _ = register(tap(key), ES256)
    stored, agreed = stored_secrets(key, HYBRID_44), []

    def login():
        agreed.clear()
        ctap, protocol = tap(key, extended=True), watched(PinProtocolV2, agreed)
        granted = token(ctap, PERMISSION.GET_ASSERTION, RP_ID, protocol=protocol)
        agreed.append(granted[1])
        salts = Salts(ctap, bytes(range(100, 164)), protocol)
        asked = {"hmac-secret": salts.input}
        agreed.append(salts.read(log_in(ctap, credential, token=granted, extensions=asked)))

    for _ in until_it_gets_through(key, login):
        key.wait(60)
        check_clean(key, stored + agreed)
        log_in(tap(key), plain)


def test_losing_the_field_while_the_key_signs_stops_it_and_leaves_no_secret(key):
    credential, _ = verified_passkey(tap(key), HYBRID_87)
    secrets = stored_secrets(key, HYBRID_87)
    for after_ms in 20, 45, 70:
        key.tap()
        request = login_request(credential)
        key.reader.send(b"\x80\x10\0\0%c%b" % (len(request), request))
        key.wait(after_ms)
        assert found(secrets, key.ram)  # The search can find them.
        key.reader.leave()
        key.wait(60)
        check_clean(key, secrets)
    log_in(tap(key), credential)


def test_a_phone_left_lying_on_the_key_leaves_no_response_in_ram(key):
    credential, _ = verified_passkey(tap(key), ES256, extensions={"largeBlobKey": True})
    response = log_in(tap(key), credential, extensions={"largeBlobKey": True})
    key.wait(500)
    check_clean(key, [response.large_blob_key, *stored_secrets(key, ES256)])


def test_losing_the_field_in_any_frame_of_a_registration_loses_nothing_stored(key):
    kept, _ = verified_passkey(tap(key), ES256, rp_id="kept.example")
    secrets, users = stored_secrets(key, ES256), count()

    def registration():
        verified_passkey(tap(key), ES256, {"id": b"%d" % next(users)})

    counter = 0
    for _ in until_it_gets_through(key, registration):
        key.wait(200)
        check_clean(key, secrets)
        response = verified_login(tap(key), kept, "kept.example", discover=True)
        assert response.auth_data.counter > counter
        counter = response.auth_data.counter
    key.power_cycle()
    key.auto_touch = True
    ctap = connect(key)
    listing = manager(ctap)
    listed = [it for rp in listing.enumerate_rps() for it in listing.enumerate_creds(rp[4])]
    assert 2 <= len(listed) == listing.get_metadata()[1]
    verified_login(ctap, kept, "kept.example", discover=True)
