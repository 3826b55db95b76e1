"""A locked key keeps only an image that works, and can be updated when its store does not."""

import struct
from types import SimpleNamespace

import pytest
from fido2.ctap import CtapError
from fido2.ctap2.pin import ClientPin

import frozen_stores
from dev import build
from first_release import ACTIVE, BOOTLOADER_AND_KEY, UPDATE_KEY
from locked_key import (
    PAGE,
    board,
    confirmation,
    flash_of,
    is_kept,
    nestkey,
    watch_the_swap,
    with_store,
)
from nestkey import boards
from nestkey.device.vendor import describe
from nestkey.emulator import EmulatedKey, PowerCut
from nestkey.emulator.cpu import RAM_START
from nestkey.flashing import images
from nestkey.update import keys, transfer
from nestkey.update.locking import provision
from nestkey.update.package import Package, header_of
from nestkey.update.transfer import Standing
from rig import (
    ERR,
    HYBRID_87,
    PERMISSION,
    PIN,
    STORE,
    connect,
    flipped,
    login_request,
    refused,
    replug,
    token,
    verified_login,
    verified_passkey,
)
from tapping import message, tap, with_nfc
from thumb import SPIN, setting

BOARD = "nrf52840dk"
NOTE = slice(0x9A000, 0x9A000 + PAGE)
NVMC_CONFIG, ERASE_ENABLED, UPDATE_KEY_PAGE = 0x4001_E504, 2, 0x7000
ERASE = b"\x01\x60\x42\x60"  # r1 goes to CONFIG, and r2 to ERASEPAGE behind it.
#: Bytes of the image on which one thing alone depends.
CONSTANTS = {
    "hybrid-44": b"nestkey-hybrid-v1-P256-ML-DSA-44",
    "Ed25519": struct.pack("<Q", 0x6C44198C4A475817),  # SHA-512's last round constant
    "verifier": b"nestkey-firmware-manifest-v1",
}
OUT_OF_SERVICE = {
    "damaged": frozen_stores.closed(),
    "newer": frozen_stores.newer(),
}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """A key that today's release locked, with a PIN and passkeys, and a way to sign for it."""
    folder = tmp_path_factory.mktemp("trial")
    memory = provision(
        boards.load(BOARD), images.read(build.locked(BOARD)), UPDATE_KEY.with_suffix(".pub")
    )
    version, signer = header_of(memory, ACTIVE.start).version, keys.read_private(UPDATE_KEY)

    def sign(image):
        (folder / "next.signed").write_bytes(bytes(Package.sign(signer, BOARD, version, image)))
        return folder / "next.signed"

    key = board(folder, flash_of(memory, frozen_stores.contents()))
    connect(key)
    image = images.read(build.update(BOARD)).tobinstr()
    return SimpleNamespace(folder=folder, flash=bytes(key.flash), image=image, sign=sign)


@pytest.fixture(scope="module")
def rollback(locked):
    """The tool installs the running version again, but with a signer that signs wrongly."""
    key = board(locked.folder, locked.flash)
    swapping = watch_the_swap(key)
    bad = flipped(locked.image, locked.image.index(CONSTANTS["hybrid-44"]))
    result = nestkey(key, "update", "install", locked.sign(bad), typed=PIN)
    connect(key)
    trial = bytearray(swapping[0])
    trial[ACTIVE.start + PAGE : ACTIVE.start + len(bad)] = locked.image[PAGE:]
    return SimpleNamespace(key=key, result=result, sound_trial=bytes(trial))


def test_a_bad_image_is_rolled_back_and_the_tool_says_so(locked, rollback):
    assert rollback.result.exit_code == 1 and "rolled back" in rollback.result.output
    key = rollback.key
    assert key.flash[ACTIVE.start :].startswith(locked.image)
    ctap = replug(key)
    assert transfer.standing(ctap.device) is Standing.ROLLED_BACK
    frozen_stores.check(ctap, retries=8)
    result = nestkey(key, "update", "install", locked.sign(bytes(4)), "--wait=0", typed=PIN)
    assert result.exit_code == 0


def test_a_sound_image_confirms_itself_only_once_a_host_has_configured_it(locked, rollback):
    key = board(locked.folder, rollback.sound_trial)
    key.unplug()
    key.wait(20_000)
    assert confirmation(key) is None and len(key.chip.resets) == 1
    key.plug()
    assert is_kept(key)
    assert key.chip.stack_top - RAM_START - key.worst_stack >= 1024
    assert transfer.standing(replug(key).device) is Standing.CONFIRMED


def test_an_image_on_trial_serves_a_reader_and_no_tap_confirms_it(locked, rollback, image):
    store = with_nfc(EmulatedKey(image)).flash[STORE]
    key = board(locked.folder, with_store(rollback.sound_trial, store))
    key.unplug()
    assert key.wait_until(lambda: key.chip.nfct.is_enabled, 20_000)
    credential, _ = verified_passkey(tap(key), HYBRID_87)
    key.tap()
    assert confirmation(key) is None
    key.reader.send(message(login_request(credential)))
    key.plug()
    assert key.reader.receive()[0] == ERR.SUCCESS
    assert is_kept(key)
    verified_login(tap(key), credential, discover=True)


@pytest.mark.parametrize("part", CONSTANTS)
def test_an_image_that_fails_a_known_answer_test_gives_up(locked, rollback, part):
    offset = rollback.sound_trial.index(CONSTANTS[part], ACTIVE.start + PAGE, ACTIVE.stop)
    assert not is_kept(board(locked.folder, flipped(rollback.sound_trial, offset)))


@pytest.mark.parametrize("state", OUT_OF_SERVICE)
def test_an_image_whose_store_does_not_mount_gives_up(locked, rollback, state):
    key = board(locked.folder, with_store(rollback.sound_trial, OUT_OF_SERVICE[state]))
    assert not is_kept(key) and key.flash[STORE] == OUT_OF_SERVICE[state]


def test_an_image_that_gets_no_noise_gives_up_unless_the_last_one_got_none(locked, rollback):
    key = board(locked.folder, rollback.sound_trial)
    key.chip.rng.stick(0xA5)
    assert not is_kept(key)

    without_pin = board(locked.folder, with_store(locked.flash, b""))
    without_pin.chip.rng.stick(0xA5)
    transfer.install(without_pin.device(), Package.read(locked.sign(bytes(4))))
    key = board(locked.folder, with_note(rollback.sound_trial, without_pin))
    key.chip.rng.stick(0xA5)
    assert is_kept(key)


def with_note(flash, installer):
    changed = bytearray(flash)
    changed[NOTE] = installer.flash[NOTE]
    return bytes(changed)


def test_a_key_whose_store_is_closed_is_updated_with_a_press_alone(locked):
    store = OUT_OF_SERVICE["damaged"]
    key = board(locked.folder, with_store(locked.flash, store))
    result = nestkey(key, "update", "install", locked.sign(locked.image))
    assert result.exit_code == 0 and "now runs" in result.output, result.output
    assert describe(replug(key)).store == "damaged" and key.flash[STORE] == store

    # The excuse does not outlast the fault.
    ctap = connect(key)
    ctap.reset()
    assert set(key.flash[NOTE]) != {0xFF}
    transfer.install(ctap.device, Package.read(locked.sign(bytes(4))))
    assert set(key.flash[NOTE]) == {0xFF}


@pytest.mark.parametrize("state", OUT_OF_SERVICE)
def test_that_takes_a_press_and_a_key_that_has_just_been_plugged_in(locked, rollback, state):
    store, signed = OUT_OF_SERVICE[state], locked.sign(bytes(4))
    key = board(locked.folder, with_store(locked.flash, store))
    assert describe(connect(key)).store == state
    key.wait(10_000)
    late = nestkey(key, "update", "install", signed)
    assert late.exit_code == 1 and "within 10 seconds" in late.output
    key.auto_touch = False
    with refused(ERR.USER_ACTION_TIMEOUT):
        transfer.install(replug(key).device, Package.read(signed))
    assert key.chip.flash.operations == []

    key.auto_touch = True
    transfer.install(replug(key).device, Package.read(signed))
    assert key.flash[STORE] == store
    trial = board(locked.folder, with_note(with_store(rollback.sound_trial, store), key))
    assert is_kept(trial)
    assert describe(connect(trial)).store == state and trial.flash[STORE] == store


@pytest.mark.parametrize("before_the_end", [2, 6, 11, 13])
def test_an_update_that_loses_power_as_it_orders_the_swap_can_be_sent_again(locked, before_the_end):
    whole, key = (board(locked.folder, with_store(locked.flash, b"")) for _ in range(2))
    package = Package.read(locked.sign(bytes(4)))
    transfer.install(whole.device(), package)
    key.chip.flash.cut_after(len(whole.chip.flash.operations) - before_the_end)
    with pytest.raises(PowerCut):
        transfer.install(key.device(), package)
    transfer.install(replug(key).device, package)
    assert key.flash[: ACTIVE.stop] == whole.flash[: ACTIVE.stop]


def wear_out_the_store(key):
    """One bit of each word no longer takes a write."""

    def spoil(changed):
        if len(changed) == 4 and STORE.start <= changed.start < STORE.stop:
            key.flash[changed.start] |= 1

    key.chip.flash.watchers.append(spoil)


@pytest.mark.parametrize(
    "spoil",
    [wear_out_the_store, lambda key: key.chip.rng.stick(0xA5)],
    ids=["worn store", "no noise"],
)
def test_a_key_that_cannot_check_its_pin_for_another_reason_is_updated_too(locked, rollback, spoil):
    key, signed = board(locked.folder, locked.flash), locked.sign(bytes(4))
    spoil(key)
    assert "failed" in nestkey(key, "passkeys", "list", typed=PIN).output
    replug(key)
    key.wait(10_000)
    late = nestkey(key, "update", "install", signed)
    assert late.exit_code == 1 and "within 10 seconds" in late.output
    replug(key)
    result = nestkey(key, "update", "install", signed, "--wait=0")
    assert result.exit_code == 0 and "Touch the key" in result.output, result.output

    trial = board(locked.folder, with_note(with_store(rollback.sound_trial, key.flash[STORE]), key))
    spoil(trial)
    assert is_kept(trial)


def test_wrong_pins_never_make_a_press_enough_and_a_blocked_pin_takes_a_reset(locked):
    key, package = board(locked.folder, locked.flash), Package.read(locked.sign(bytes(4)))
    while ClientPin(ctap := replug(key)).get_pin_retries()[0]:
        for _ in range(3):
            with refused(ERR.PUAT_REQUIRED):
                transfer.install(ctap.device, package)
            with pytest.raises(CtapError):
                token(ctap, PERMISSION.AUTHENTICATOR_CFG, pin="wrong")
    with refused(ERR.PUAT_REQUIRED):
        transfer.install(ctap.device, package)
    assert not key.presses
    ctap.reset()
    transfer.install(ctap.device, package)


def test_the_bootloader_write_protects_itself_and_the_update_key(locked):
    # An application that tries to erase the update key, before it does anything else.
    flash = bytearray(locked.flash)
    entry = struct.unpack_from("<I", flash, ACTIVE.start + 4)[0] - 1
    code = setting(NVMC_CONFIG, ERASE_ENABLED, UPDATE_KEY_PAGE) + ERASE + SPIN
    flash[entry : entry + len(code)] = code
    key = board(locked.folder, bytes(flash))
    key.wait(200)
    assert key.chip.nvmc.acl.write_protected == [BOOTLOADER_AND_KEY]
    assert "ACL" in str(key.chip.faults[0])
    assert key.flash[: BOOTLOADER_AND_KEY.stop] == locked.flash[: BOOTLOADER_AND_KEY.stop]
