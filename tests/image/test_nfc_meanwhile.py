"""A reader that comes while the owner is at work over USB."""

import os
import random
from contextlib import suppress

import pytest
from fido2.ctap2 import LargeBlobs

import backup_format
import backups
from nestkey.ceremonies.client import log_in, register
from nestkey.device.backup import BACKUP
from nestkey.emulator import EmulatedKey
from rig import (
    ERR,
    ES256,
    PERMISSION,
    connect,
    login_request,
    token,
    verified_login,
    verified_passkey,
)
from tapping import message, tap, with_nfc


@pytest.fixture
def key(image):
    key = with_nfc(EmulatedKey(image))
    key.auto_touch = True
    return key


def test_a_strangers_tap_before_every_step_stops_neither_a_backup_nor_a_restore(key, image):
    def pestered(key):
        ctap, taps = connect(key), []
        call = ctap.device.call

        def call_after_a_tap(command, data=b"", *args, **options):
            if data[0] == BACKUP:
                taps.append(register(tap(key), ES256))
                key.reader.leave()
                key.wait(1)
            return call(command, data, *args, **options)

        ctap.device.call = call_after_a_tap
        return ctap, taps

    credential, _ = verified_passkey(backups.turn_on(key), ES256)
    ctap, taps = pestered(key)
    file = backups.create(ctap)
    assert len(taps) >= 3 and len(backup_format.read(file, backups.SEED).passkeys) == 1

    other = with_nfc(EmulatedKey(image, seed=1))
    other.auto_touch = True
    ctap, taps = pestered(other)
    assert backups.restore(ctap, file, backups.SEED).passkeys_added == 1 and len(taps) >= 4
    verified_login(tap(other), credential, discover=True)


def test_a_reader_gets_nothing_during_a_reset_and_no_answer_after_it(key):
    credential, _ = register(tap(key), ES256)
    key.power_cycle()
    ctap = connect(key)
    key.tap()
    key.reader.air.frames.clear()

    def answers():
        return [it.data[1:] for it in key.reader.air.frames if it.from_key]

    def ask(_):
        if not key.reader.air.frames and not key.reader.air.is_busy:
            key.reader.send(message(login_request(credential)))

    key.chip.flash.watchers.append(ask)
    ctap.reset()
    assert answers() == [bytes([ERR.CHANNEL_BUSY, 0x90, 0x00])]
    key.wait(10)
    assert not key.reader.send_frame(b"\xb2") and not key.reader.tap()
    register(connect(key), ES256)


def test_a_field_that_comes_and_goes_while_flash_is_written_harms_neither_side(key):
    credential, _ = register(tap(key), ES256)
    key.reader.leave()
    key.wait(1)
    luck, air, operations = random.Random(1), key.reader.air, key.chip.flash.operations

    def flicker(_):
        if operations[-1].erases or luck.random() < 0.01:
            for _ in range(luck.randint(1, 3)):
                air.set_field(not air.has_field)

    while sum(it.erases for it in operations) < 60:
        ctap, blobs = connect(key), [{1: os.urandom(3000)}]
        store = LargeBlobs(ctap, *token(ctap, PERMISSION.LARGE_BLOB_WRITE))
        key.chip.flash.watchers.append(flicker)
        store.write_blob_array(blobs)
        key.chip.flash.watchers.remove(flicker)
        assert store.read_blob_array() == blobs
        air.set_field(True)
        key.wait(5)
        assert key.reader.activate()
        log_in(tap(key), credential)
        key.reader.leave()
        key.wait(1)


@pytest.mark.parametrize("after_ms", [2, 15, 40])
def test_the_next_tap_works_after_the_cable_is_pulled_in_a_login(key, after_ms):
    credential, _ = register(tap(key), ES256)
    key.tap()
    key.reader.send(message(login_request(credential)))
    key.wait(after_ms)
    key.unplug()
    key.reader.leave(after_ms=10)
    with suppress(ConnectionResetError):
        key.reader.receive()
    key.wait(1000)
    log_in(tap(key), credential)
