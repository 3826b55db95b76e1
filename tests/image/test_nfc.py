"""The kit over NFC. The reader fails any test in which a frame is too long, late or out of turn."""

import os
import re
from itertools import pairwise

import pytest
from fido2.ctap1 import APDU, ApduError, Ctap1
from fido2.ctap2 import Config, LargeBlobs
from fido2.ctap2.base import Ctap2
from fido2.ctap2.pin import ClientPin, PinProtocolV1
from fido2.hid import CTAPHID

from dev import build
from dev.checkout import ROOT
from nestkey.ceremonies.client import RP_ID, log_in, register
from nestkey.emulator import CYCLES_PER_MS, EmulatedKey, Reset
from nestkey.emulator.chip.nfct import REQA
from nestkey.emulator.nfc import NfcDevice
from rig import (
    ERR,
    ES256,
    HYBRID_87,
    PERMISSION,
    PIN,
    SILENT,
    Raw,
    Salts,
    connect,
    each_algorithm,
    every_extension,
    login_request,
    manager,
    packets,
    refused,
    token,
    verified_login,
    verified_passkey,
)
from tapping import extensions_of_time, message, set_nfc, tap, with_nfc

each_form = pytest.mark.parametrize("extended", [False, True], ids=["short", "extended"])


@pytest.fixture
def key(image):
    return with_nfc(EmulatedKey(image))


# On and off.


def test_the_radio_is_off_until_the_owner_turns_it_on_and_a_reset_turns_it_off(image):
    key = EmulatedKey(image)
    ctap = connect(key)
    ClientPin(ctap).set_pin(PIN)

    def answers():
        is_listed = "nfc" in connect(key).info.transports
        assert key.chip.nfct.is_enabled == is_listed
        return key.reader.tap()

    assert not answers() and not any(it.from_key for it in key.reader.air.frames)
    for on in True, False, True:
        set_nfc(ctap, on)
        assert answers() == on
    key.power_cycle()
    assert answers()
    connect(key).reset()
    assert not answers()


def test_select_stops_offering_u2f_as_soon_as_always_uv_is_on(key):
    ctap = tap(key)
    Config(ctap, *token(ctap, PERMISSION.AUTHENTICATOR_CFG)).toggle_always_uv()
    assert key.tap().applet_version == b"FIDO_2_0"


def test_a_board_with_no_antenna_has_no_driver_and_refuses_the_setting():
    key = EmulatedKey(build.build("nrf52840-dongle"), board="nrf52840-dongle")
    assert not [it for it in key.images[0].symbols if "nestkey_nfc" in it or "5radio" in it]
    with refused(ERR.UNSUPPORTED_OPTION):
        with_nfc(key)


def test_each_tap_shows_a_new_uid_that_says_it_is_random(key):
    uids = set()
    for _ in range(20):
        assert key.reader.tap()
        uids.add(key.reader.uid)
    assert len(uids) == 20 and {(len(it), it[0]) for it in uids} == {(4, 0x08)}


def test_a_dead_noise_source_does_not_stop_a_login(key):
    credential, _ = register(tap(key), ES256)
    key.chip.rng.stick(0)
    for _ in range(2):
        log_in(tap(key), credential)


# Ceremonies.


@each_form
@each_algorithm
def test_a_passkey_is_made_and_used_with_the_pin_and_no_press(key, algorithm, extended):
    credential, _ = verified_passkey(tap(key, extended=extended), algorithm)
    response = verified_login(tap(key, extended=extended), credential, discover=True)
    assert response.auth_data.is_user_present() and response.auth_data.is_user_verified()


@each_form
def test_every_extension_gives_what_it_gives_over_usb(key, extended):
    ctap = tap(key, extended=extended)
    extensions = every_extension(Salts(ctap))
    credential, made = verified_passkey(ctap, HYBRID_87, extensions=extensions)
    assert made.auth_data.extensions["credProtect"] == 2

    def outputs(ctap, protocol=None):
        salts = Salts(ctap, protocol=protocol)
        asked = dict.fromkeys(["credBlob", "largeBlobKey", "thirdPartyPayment"], True)
        got = verified_login(ctap, credential, extensions={"hmac-secret": salts.input, **asked})
        others = [got.auth_data.extensions[it] for it in ("credBlob", "thirdPartyPayment")]
        return salts.read(got), got.large_blob_key, *others

    by_tap = outputs(tap(key, extended=extended), PinProtocolV1())
    assert by_tap[1:] == (made.large_blob_key, b"b" * 32, True)
    ctap, blobs = tap(key, extended=extended), [{1: os.urandom(3000)}]
    LargeBlobs(ctap, *token(ctap, PERMISSION.LARGE_BLOB_WRITE)).write_blob_array(blobs)
    assert LargeBlobs(ctap).read_blob_array() == blobs
    assert manager(ctap).get_metadata()[1] == 1
    key.reader.leave()
    key.auto_touch = True
    assert outputs(connect(key)) == by_tap


@each_form
def test_u2f_registers_and_logs_in_once_a_tap(key, extended):
    app, challenge = os.urandom(32), os.urandom(32)
    u2f = Ctap1(key.tap(extended=extended))
    assert u2f.device.applet_version == b"U2F_V2"
    made = u2f.register(challenge, app)
    made.verify(app, challenge)
    with pytest.raises(ApduError) as raised:
        u2f.authenticate(challenge, app, made.key_handle)
    assert raised.value.code == APDU.USE_NOT_SATISFIED
    signed = Ctap1(key.tap(extended=extended)).authenticate(challenge, app, made.key_handle)
    signed.verify(app, challenge, made.public_key)


@pytest.mark.parametrize("frame_size", [16, 40, 64, 128])
def test_a_fast_reader_with_small_frames_is_served(key, frame_size):
    key.reader.frame_size, key.reader.air.turnaround_us = frame_size, 87
    credential, _ = register(tap(key, extended=True), HYBRID_87)
    log_in(tap(key, polls=True), credential)
    assert max(len(it.data) for it in key.reader.air.frames if it.from_key) == frame_size - 2


def test_the_reader_is_asked_for_time_while_the_key_signs_and_while_it_erases(key):
    credential, _ = register(tap(key), HYBRID_87)
    assert extensions_of_time(key)
    ctap = tap(key, extended=True)
    blobs = LargeBlobs(ctap, *token(ctap, PERMISSION.LARGE_BLOB_WRITE))
    operations = key.chip.flash.operations
    operations.clear()
    while sum(it.erases for it in operations) < 30:
        key.wait(1000)
        blobs.write_blob_array([{1: os.urandom(3000)}])
    steps = [it.cycle for it in operations if it.erases]
    asked = [it.cycle for it in extensions_of_time(key)]
    erasing = [(a, b) for a, b in pairwise(steps) if b - a < 15 * CYCLES_PER_MS]
    assert any(a < it < b for it in asked for a, b in erasing)
    log_in(tap(key), credential)


# What a tap is worth.


def test_a_tap_is_good_for_one_ceremony_within_two_minutes(key):
    ctap = tap(key)
    credential, _ = register(ctap, ES256)
    key.press(after_ms=20)
    with refused(ERR.UP_REQUIRED):
        log_in(ctap, credential)
    key.reader.deselect()
    assert not key.reader.activate(REQA) and key.reader.activate()
    with refused(ERR.UP_REQUIRED):
        log_in(Ctap2(NfcDevice(key.reader)), credential)
    ctap = tap(key)
    key.wait(120_000)
    with refused(ERR.UP_REQUIRED):
        log_in(ctap, credential)
    log_in(tap(key), credential)


def test_a_tap_approves_nothing_for_usb(key):
    credential, _ = register(tap(key), ES256)
    ctap = tap(key)
    key.wait(500)
    raw = Raw(key.device())
    raw.send(CTAPHID.CBOR, login_request(credential))
    key.wait(1000)
    assert key.wants_touch
    raw.send(CTAPHID.CANCEL)
    assert raw.receive() == (CTAPHID.CBOR, bytes([ERR.KEEPALIVE_CANCEL]))
    log_in(ctap, credential)


# Power without a host.


@pytest.mark.parametrize("supply", ["battery", "charger", "sleeping computer"])
def test_the_kit_needs_power_and_no_host(key, supply):
    credential, _ = register(tap(key), HYBRID_87)
    if supply == "battery":
        key.unplug()
    elif supply == "charger":
        key.chip.usbd.on_connection = lambda connected: connected and key.usb.suspend()
    if supply == "sleeping computer":
        key.usb.suspend()
    else:
        key.power_cycle()
    key.wait(1000)
    verified_login(tap(key), credential)


def test_on_a_battery_neither_a_tap_nor_a_restart_gives_more_guesses(key):
    key.unplug()
    for status in ERR.PIN_INVALID, ERR.PIN_INVALID, ERR.PIN_AUTH_BLOCKED, ERR.PIN_AUTH_BLOCKED:
        key.wait(1000)
        with refused(status):
            token(tap(key), PERMISSION.GET_ASSERTION, RP_ID, pin="wrong")
        key.chip.request_reset(Reset.SOFTWARE)
    key.wait(1000)
    assert ClientPin(tap(key)).get_pin_retries() == (5, True)
    key.power_cycle()
    key.wait(1000)
    token(tap(key), PERMISSION.GET_ASSERTION, RP_ID)


# Sharing the key with USB.


def test_nfc_is_told_to_wait_while_usb_receives_or_runs_a_command(key):
    credential, _ = register(tap(key), ES256)
    ctap = tap(key)
    key.wait(500)
    raw, data = Raw(key.device()), os.urandom(100)
    first, second = packets(raw.channel, CTAPHID.PING, data)
    raw.connection.write_packet(first)
    with refused(ERR.CHANNEL_BUSY):
        log_in(ctap, credential)
    raw.connection.write_packet(second)
    assert raw.receive() == (CTAPHID.PING, data)

    raw.send(CTAPHID.CBOR, login_request(credential))
    key.wait(100)
    device = key.tap()
    assert device.call(CTAPHID.CBOR, login_request(credential)) == bytes([ERR.CHANNEL_BUSY])
    key.press()
    assert raw.receive()[1][0] == ERR.SUCCESS
    log_in(Ctap2(device), credential)


def test_usb_is_told_to_wait_and_nothing_on_the_bus_disturbs_a_login_by_tap(key):
    credential, _ = register(tap(key), HYBRID_87)
    raw = Raw(key.device())
    key.tap()
    key.reader.send(message(login_request(credential)))
    key.wait(20)
    raw.send(CTAPHID.CANCEL)
    raw.send(CTAPHID.PING, b"ping")
    assert raw.receive() == (CTAPHID.ERROR, bytes([ERR.CHANNEL_BUSY]))
    key.usb.suspend()
    key.wait(10)
    key.usb.resume()
    key.wait(40)
    key.bus_reset()
    response = key.reader.receive()
    assert response[0] == ERR.SUCCESS and len(response) > 4627
    key.wait(500)
    log_in(connect(key), credential, options=SILENT)


def test_a_reader_that_stops_halfway_gives_usb_the_key_back(key):
    credential, _ = register(tap(key), HYBRID_87)
    request, device = login_request(credential), key.device()
    key.tap()
    for apdu in b"\x90\x10\0\0\x08" + request[:8], b"\x80\x10\0\0%c%b" % (len(request), request):
        assert key.reader.transmit(apdu)[-2] in (0x90, 0x61)
        key.wait(2100)
        assert device.ping(b"ping") == b"ping"
        NfcDevice(key.reader)


def test_a_reader_that_asks_without_end_gives_usb_its_turn(key):
    raw = Raw(key.device())
    key.tap()
    began = key.milliseconds

    def usb_is_served():
        key.reader.transmit(message(b"\x04"))
        key.wait(200)
        raw.send(CTAPHID.PING, b"ping")
        return raw.receive() == (CTAPHID.PING, b"ping")

    while not usb_is_served():
        assert key.milliseconds - began < 6000
    assert all(usb_is_served() for _ in range(10))
    key.wait(1000)
    register(tap(key), ES256)


def test_a_tap_that_picks_the_key_is_still_good_for_the_ceremony(key):
    ctap = tap(key)
    ctap.selection()
    register(ctap, ES256)
    with refused(ERR.UP_REQUIRED):
        ctap.selection()


def test_a_reader_is_answered_in_time_while_usb_has_flash_erased(key):
    ctap = connect(key)
    blobs = LargeBlobs(ctap, *token(ctap, PERMISSION.LARGE_BLOB_WRITE))
    key.tap()
    key.reader.air.frames.clear()
    operations = key.chip.flash.operations

    def ask_in_an_erase(_):
        if operations[-1].erases and not key.reader.air.is_busy:
            key.reader.send(message(b"\x04"))

    key.chip.flash.watchers.append(ask_in_an_erase)
    while len(answers := [it.data[1:] for it in key.reader.air.frames if it.from_key]) < 5:
        key.wait(1000)
        blobs.write_blob_array([{1: os.urandom(3000)}])
    assert set(answers) == {bytes([ERR.CHANNEL_BUSY, 0x90, 0x00])}


def test_the_manuals_example_taps_the_kit(image, monkeypatch):
    page = (ROOT / "docs" / "nfc.md").read_text("utf-8")
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(ROOT)
    names = {"with_nfc": with_nfc}
    exec(example.replace("...  #", "with_nfc(key)  #"), names)
    assert "nfc" in names["ctap"].info.transports
