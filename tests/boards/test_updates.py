"""A locked key on the emulated chip, with the real bootloader."""

import random
import struct
from dataclasses import replace

import pytest
from fido2.ctap2.pin import ClientPin

from dev import build
from nestkey import boards
from nestkey.ceremonies.client import log_in, register
from nestkey.device.vendor import describe
from nestkey.emulator import EmulatedKey, PowerCut, Reset
from nestkey.errors import Failure
from nestkey.flashing import images
from nestkey.update import keys, transfer
from nestkey.update.locking import provision
from nestkey.update.package import Package
from rig import (
    ERR,
    ES256,
    HYBRID_87,
    PERMISSION,
    PIN,
    STORE,
    connect,
    flipped,
    longest_silence_ms,
    refused,
    replug,
    token,
    verified_login,
    verified_passkey,
)
from tapping import message, set_nfc, tap

BOARD = "nrf52840dk"
NEWER, NEWER_TEXT = 0x630000, "99.0.0"
VERSION_AT, RESET_VECTOR_AT, UICR = 0x10C, 4, 0x1000_1000


class Bench:
    """A locked key with a PIN and passkeys, of which tests take copies."""

    def __init__(self, update_key, folder):
        self.signer = keys.read_private(update_key)
        self.image = images.read(build.update(BOARD)).tobinstr()
        memory = provision(
            boards.load(BOARD), images.read(build.locked(BOARD)), update_key.with_suffix(".pub")
        )
        self.uicr = folder / "uicr.hex"
        memory[UICR:].write_hex_file(self.uicr)
        memory.write_hex_file(folder / "locked.hex")
        key = EmulatedKey(folder / "locked.hex")
        ClientPin(connect(key)).set_pin(PIN)
        ctap = connect(key)
        self.made = [
            verified_passkey(ctap, it, {"id": it.name.encode()}) for it in (ES256, HYBRID_87)
        ]
        self.made.append(register(ctap, ES256))
        self.flash, self.version = bytes(key.flash), describe(ctap).version

    def key(self, flash=None):
        return EmulatedKey(self.uicr, flash=flash or self.flash, hard_faults=True)

    def package(self, board=BOARD, version=NEWER, first_instruction=None):
        image = bytearray(self.image)
        struct.pack_into("<I", image, VERSION_AT, version)
        if first_instruction:
            entry = struct.unpack_from("<I", image, RESET_VECTOR_AT)[0] - 1
            at = entry - boards.load(BOARD).data["locked"]["active"][0]
            image[at : at + len(first_instruction)] = first_instruction
        return Package.sign(self.signer, board, version, bytes(image))

    def install(self, key, package):
        ctap = connect(key)
        transfer.install(ctap.device, package, token(ctap, PERMISSION.AUTHENTICATOR_CFG))

    def check(self, key):
        """The version that the key runs, once it has shown that it has lost nothing."""
        ctap = connect(key)
        for credential, made in self.made:
            assert verified_login(ctap, credential).auth_data.counter > made.auth_data.counter
        assert describe(ctap).tier == "locked" and not key.chip.debug_port_is_open
        update_key = slice(*boards.load(BOARD).data["locked"]["update_key"])
        assert key.flash[: update_key.stop] == self.flash[: update_key.stop]
        return describe(ctap).version


@pytest.fixture(scope="module")
def bench(update_key, tmp_path_factory):
    return Bench(update_key, tmp_path_factory.mktemp("locked"))


def erases_outside_the_store(key):
    return [it for it in key.chip.flash.operations if it.erases and it.address < STORE.start]


def test_a_locked_key_logs_in_by_nfc_and_takes_no_update_that_way(bench):
    key = bench.key()
    set_nfc(connect(key), True)
    key.wait(100)
    verified_login(tap(key), bench.made[1][0])
    ctap = tap(key)
    granted = token(ctap, PERMISSION.AUTHENTICATOR_CFG)
    with refused(ERR.NOT_ALLOWED):
        transfer.install(ctap.device, bench.package(), granted)
    assert not erases_outside_the_store(key)
    key.reader.leave()
    assert bench.check(key) == bench.version


def restart(key):
    """Runs until the key has reset itself."""
    resets = len(key.chip.resets)
    assert key.wait_until(lambda: len(key.chip.resets) > resets, 1000)


def test_a_reader_that_comes_during_an_update_is_answered_and_does_not_stop_it(bench):
    key, (credential, _) = bench.key(), bench.made[2]
    ctap = connect(key)
    set_nfc(ctap, True)
    key.wait(100)
    air, counters = key.reader.air, []

    def ask_in_an_erase(_):
        if key.chip.flash.operations[-1].erases and air.has_field and not air.frames:
            key.reader.send(message(b"\x04"))

    def between_pages(_):
        if counters:
            assert key.reader.receive() == bytes([ERR.CHANNEL_BUSY, 0x90, 0x00])
        counters.append(log_in(tap(key), credential).auth_data.counter)
        key.tap()
        air.frames.clear()

    key.chip.flash.watchers.append(ask_in_an_erase)
    package = Package.sign(bench.signer, BOARD, NEWER, bench.image[: 3 * transfer.PAGE])
    granted = token(ctap, PERMISSION.AUTHENTICATOR_CFG)
    transfer.install(ctap.device, package, granted, on_progress=between_pages)
    assert len(set(counters)) == 3 and transfer.standing(ctap.device) is transfer.Standing.UNDECIDED
    restart(key)
    assert not key.chip.nfct.is_enabled and key.chip.faults == []


def cut_and_recover(bench, flash, operations, seed):
    key = bench.key(flash)
    key.chip.flash.cut_after(operations, seed)
    with pytest.raises(PowerCut):
        key.enumerate()
        key.wait(200)
    key.power_cycle()
    return bench.check(key)


def test_an_update_is_swapped_in_and_stays_and_a_cut_in_the_swap_loses_nothing(bench):
    key = bench.key()
    bench.install(key, bench.package())
    assert key.presses[0] < erases_outside_the_store(key)[0].cycle
    assert longest_silence_ms(key.reports) < 100 and key.chip.faults == []
    staged, before = bytes(key.flash), len(key.chip.flash.operations)
    restart(key)
    key.enumerate()
    swap = len(key.chip.flash.operations) - before
    assert bench.check(key) == NEWER_TEXT
    assert Reset.WATCHDOG not in dict(key.chip.resets).values()
    key.power_cycle()
    assert bench.check(key) == NEWER_TEXT

    chance = random.Random(1)
    for operations in chance.randrange(swap // 2), chance.randrange(swap // 2, swap), swap - 1:
        assert cut_and_recover(bench, staged, operations, operations) in (bench.version, NEWER_TEXT)


@pytest.mark.parametrize(
    ("instruction", "cause"),
    [(b"\x00\xde", Reset.SOFTWARE), (b"\x30\xbf\xfd\xe7", Reset.WATCHDOG)],
    ids=["fault", "hang"],
)
def test_an_image_that_does_not_boot_is_rolled_back_also_through_a_cut(bench, instruction, cause):
    key = bench.key()
    bench.install(key, bench.package(first_instruction=instruction))
    restart(key)
    resets = len(key.chip.resets)
    assert key.wait_until(lambda: len(key.chip.resets) > resets, 120_000)
    assert key.chip.resets[-1][1] == cause
    failed, before = bytes(key.flash), len(key.chip.flash.operations)
    key.enumerate()
    rollback = len(key.chip.flash.operations) - before
    key.power_cycle()  # after the watchdog, the PIN waits for a replug
    assert bench.check(key) == bench.version
    operations = random.Random(cause.name).randrange(rollback)
    assert cut_and_recover(bench, failed, operations, operations) == bench.version


@pytest.mark.parametrize("operations", [0, 140, 3_001, 40_000])
def test_a_cut_in_the_transfer_leaves_the_old_version(bench, operations):
    key = bench.key()
    key.enumerate()
    key.chip.flash.cut_after(operations, operations)
    with pytest.raises(PowerCut):
        bench.install(key, bench.package())
    key.power_cycle()
    assert bench.check(key) == bench.version


def test_each_bad_update_gets_its_own_message_and_changes_nothing(bench, tmp_path):
    keys.generate(tmp_path / "other")
    image = bench.image[:8192]
    good = Package.sign(bench.signer, BOARD, NEWER, image)
    # The outer half is valid here, so only a check of the inner one can refuse it.
    inner = flipped(good.signature[:-4627], 10)
    bad_inner = inner + bench.signer.ml_dsa.sign(
        b"nestkey-hybrid-v1-P256-ML-DSA-87" + good.manifest + inner
    )
    login = flipped(good.manifest, 0)
    before_any_erase = {
        "older": Package.sign(bench.signer, BOARD, 0, image),
        "another board": Package.sign(bench.signer, "nrf52840-mdk", NEWER, image),
        "another key": Package.sign(keys.read_private(tmp_path / "other"), BOARD, NEWER, image),
        "ECDSA half": replace(good, signature=bad_inner),
        "ML-DSA half": replace(good, signature=flipped(good.signature, -2000)),
        "malformed": Package(login, bench.signer.sign(login), image),
        "too large": Package.sign(bench.signer, BOARD, NEWER, bytes(300_000)),
    }
    later = {
        "has changed": replace(good, image=flipped(image, 5000)),
        "shorter": replace(good, image=image[:4096]),
        "longer": replace(good, image=image + bytes(4)),
    }
    key = bench.key()
    for cause, package in (before_any_erase | later).items():
        with pytest.raises(Failure, match=cause):
            bench.install(key, package)
        assert bool(key.presses) == bool(erases_outside_the_store(key)) == (cause in later)
    key.power_cycle()
    assert bench.check(key) == bench.version and key.chip.faults == []


def test_an_update_takes_the_pin_and_a_press_and_a_reset_keeps_the_update_key(bench):
    key, package = bench.key(), Package.sign(bench.signer, BOARD, NEWER, bytes(4))
    with refused(ERR.PUAT_REQUIRED):
        transfer.install(key.device(), package)
    key.auto_touch = False
    with refused(ERR.USER_ACTION_TIMEOUT):
        bench.install(key, package)
    assert not erases_outside_the_store(key)
    key.auto_touch = True
    replug(key).reset()
    transfer.install(key.device(), package)


def test_the_tier_is_the_chips_state(bench, image):
    open_port = EmulatedKey(build.locked(BOARD))
    with_factory_code = bench.key(bench.flash[:-4] + bytes(4))
    for key in open_port, with_factory_code, EmulatedKey(image):
        assert describe(connect(key)).tier == "evaluation"
    with pytest.raises(Failure, match="key is not locked"):
        transfer.install(key.device(), bench.package())


@pytest.mark.parametrize("name", ["nrf52840-dongle", "nrf52840-mdk"])
def test_a_dongle_is_locked_with_its_regulator_set(update_key, tmp_path, name):
    memory = provision(
        boards.load(name), images.read(build.locked(name)), update_key.with_suffix(".pub")
    )
    memory.write_hex_file(tmp_path / "locked.hex")
    key = EmulatedKey(tmp_path / "locked.hex", board=name)
    ctap = connect(key)
    log_in(ctap, register(ctap, HYBRID_87)[0])
    assert describe(ctap).tier == "locked" and key.chip.information.uicr[0x304] & 7 == 4
