from hashlib import sha256

import pytest
from fido2.ctap1 import ApduError, Ctap1
from fido2.ctap2 import Config, LargeBlobs
from fido2.ctap2.pin import ClientPin

import backups
from nestkey.algorithms import ALGORITHMS, BY_NAME
from nestkey.ceremonies.client import RP_ID, descriptor, register
from nestkey.device.vendor import Setting, describe
from nestkey.emulator import EmulatedKey
from nestkey.emulator.cpu import RAM_START
from rig import (
    ES256,
    HYBRID_87,
    PIN,
    Salts,
    attestation_parameters,
    connect,
    every_extension,
    manager,
    owner_sets,
    verified_login,
    verified_passkey,
)
from tapping import set_nfc, tap

MARGIN = 1024


def test_every_command_with_an_interrupt_on_top_leaves_the_margin(key, ctap):
    ctap.reset()
    describe(ctap)
    ctap.selection()
    with pytest.raises(ApduError):
        Ctap1(ctap.device).register(bytes(32), bytes(32))
    key.wait(700)
    made = Ctap1(ctap.device).register(bytes(32), bytes(32))
    with pytest.raises(ApduError):
        Ctap1(ctap.device).authenticate(bytes(32), bytes(32), made.key_handle)
    key.wait(700)
    Ctap1(ctap.device).authenticate(bytes(32), bytes(32), made.key_handle)
    LargeBlobs(ctap).write_blob_array([{1: bytes(3000)}])
    LargeBlobs(ctap).read_blob_array()
    Config(ctap).set_min_pin_length(4, [RP_ID])
    owner_sets(ctap, Setting.ATTESTATION, value="certificate", **attestation_parameters())
    register(ctap, HYBRID_87)
    owner_sets(ctap, Setting.ATTESTATION, value="self")
    ClientPin(ctap).set_pin("first")
    ClientPin(ctap).change_pin("first", PIN)
    salts = Salts(ctap)
    asked = {"hmac-secret": salts.input, "credBlob": True, "largeBlobKey": True}
    for algorithm in ALGORITHMS:
        register(ctap, algorithm, extensions={"hmac-secret": True})
        user = {"id": algorithm.name.encode()}
        credential, _ = verified_passkey(ctap, algorithm, user, extensions=every_extension(salts))
        verified_login(ctap, credential, extensions=asked)
    verified_login(ctap, verified_passkey(ctap, ES256)[0], discover=True, extensions=asked)
    for _ in ALGORITHMS:
        ctap.get_next_assertion()
    listing = manager(ctap)
    listing.enumerate_rps()
    listing.enumerate_creds(sha256(RP_ID.encode()).digest())
    listing.update_user_info(descriptor(credential), user)
    listing.delete_cred(descriptor(credential))

    set_nfc(ctap, True)
    for algorithm, extended in (HYBRID_87, False), (BY_NAME["Ed25519"], True):
        ctap = tap(key, extended=extended, polls=True)
        credential, _ = verified_passkey(ctap, algorithm, extensions=every_extension(Salts(ctap)))
        verified_login(tap(key, extended=extended), credential)
    Ctap1(key.tap()).authenticate(bytes(32), bytes(32), made.key_handle)
    key.reader.leave()
    key.wait(10)

    check_margin(key)


def test_backup_with_an_interrupt_on_top_leaves_the_margin(image, key):
    # While backup is on, a registration and a login take another path to their seed.
    spare = EmulatedKey(image, seed=1)
    public = backups.session(backups.pinned(spare)).recovery_key(as_spare=True)
    backups.pinned(key)
    ctap = backups.turn_on(key, [backups.PUBLIC, public])
    described = backups.populate(ctap, [HYBRID_87])
    backups.restore(restored := connect(spare), backups.create(ctap))
    backups.check(restored, described)
    backups.session(ctap).disable()
    check_margin(key)
    check_margin(spare)


def check_margin(key):
    """`worst_stack` adds the deepest interrupt, so one tap puts NFC's on top of any command."""
    set_nfc(connect(key), True)
    register(tap(key), HYBRID_87)
    key.reader.deselect()
    key.reader.leave()
    key.wait(10)
    room = key.chip.stack_top - RAM_START
    print(f"{key.worst_stack} of {room} bytes of stack")
    assert key.peak_stack <= key.worst_stack <= room - MARGIN
