"""A key that the first release locked takes today's image from today's tool, and loses nothing."""

from types import SimpleNamespace

import pytest

import first_release
import frozen_stores
from dev import build
from first_release import ACTIVE, BOOTLOADER_AND_KEY, UPDATE_KEY
from locked_key import board, confirmation, flash_of, is_kept, nestkey, watch_the_swap, with_store
from nestkey.ceremonies.client import log_in, register
from nestkey.device.vendor import describe
from nestkey.emulator import CYCLES_PER_MS, PowerCut
from nestkey.update import keys
from nestkey.update.package import Package
from rig import ES256, HYBRID_87, PERMISSION, PIN, RK, STORE, connect, replug, token

ALL_RETRIES = 8


@pytest.fixture(scope="module")
def update(tmp_path_factory):
    """The key before the update, at the end of the swap, and when the tool has finished."""
    folder = tmp_path_factory.mktemp("first")
    before = flash_of(first_release.locked(), frozen_stores.contents())
    key = board(folder, before)
    assert describe(connect(key)).version == first_release.VERSION
    swapping, signed = watch_the_swap(key), folder / "next.signed"
    nestkey(
        key, "update", "sign", build.update("nrf52840dk"), "--update-key", UPDATE_KEY, "-o", signed
    )
    result = nestkey(key, "update", "install", signed, typed=PIN)
    assert result.exit_code == 0, result.output
    connect(key)
    return SimpleNamespace(
        folder=folder, before=before, trial=swapping[0], after=bytes(key.flash), said=result.output
    )


def test_todays_tool_manages_it_and_says_that_backup_takes_an_update(folder):
    key = board(folder, flash_of(first_release.locked(), frozen_stores.contents()))
    assert "0.1.0 has no backup. Update" in nestkey(key, "backup", "status").output
    for command, shown in (["info"], "Passkeys"), (["passkeys", "list"], "hybrid-87"):
        result = nestkey(key, *command, typed=PIN)
        assert result.exit_code == 0 and shown in result.output
        assert "backup" not in result.output.lower()


def test_it_takes_todays_image_and_loses_nothing(update):
    key = board(update.folder, update.after)
    ctap = connect(key)
    description = describe(ctap)
    assert description.version != first_release.VERSION and description.tier == "locked"
    assert f"now runs {description.version}" in update.said
    frozen_stores.check(ctap, retries=ALL_RETRIES)
    assert key.chip.faults == []


def test_the_application_write_protects_what_the_first_bootloader_does_not(update):
    key = board(update.folder, update.after)
    connect(key)
    assert key.flash[: BOOTLOADER_AND_KEY.stop] == update.before[: BOOTLOADER_AND_KEY.stop]
    assert key.chip.nvmc.acl.write_protected == [BOOTLOADER_AND_KEY]


def test_it_then_refuses_the_first_release(update):
    key, old = board(update.folder, update.after), update.folder / "old.hex"
    first_release.locked()[ACTIVE.start : ACTIVE.stop].write_hex_file(old)
    nestkey(key, "update", "sign", old, "--update-key", UPDATE_KEY)
    result = nestkey(key, "update", "install", old.with_suffix(".signed"), typed=PIN)
    assert result.exit_code == 1 and "older than the running firmware" in result.output


def test_with_a_closed_store_its_owner_is_told_the_only_way_that_works(update):
    key = board(update.folder, with_store(update.before, frozen_stores.closed()))
    signed = update.folder / "short.signed"
    package = Package.sign(keys.read_private(UPDATE_KEY), "nrf52840dk", 0x200, bytes(4))
    signed.write_bytes(bytes(package))
    refusal = nestkey(key, "update", "install", signed)
    assert refusal.exit_code == 1
    for said in refusal.output, nestkey(key, "info").output:
        assert "only `nestkey reset` is left" in said and "--erase" not in said
    replug(key).reset()
    assert nestkey(key, "update", "install", signed, "--wait=0").exit_code == 0


def test_the_store_is_migrated_as_soon_as_the_image_is_confirmed(update):
    key = board(update.folder, update.trial)
    assert is_kept(key)
    frozen_stores.check(connect(key), retries=ALL_RETRIES)
    first = board(update.folder, with_store(update.before, key.flash[STORE]))
    assert describe(connect(first)).store == "newer"


@pytest.mark.parametrize("name", ["v1-stuck", "v1-stuck-full"])
def test_a_store_that_the_first_release_left_stuck_does_not_fail_the_trial(update, name):
    key = board(update.folder, with_store(update.trial, frozen_stores.contents(name)))
    assert is_kept(key)
    credential, _ = register(connect(key), ES256)
    log_in(replug(key), credential)


def cut_before_the_confirmation(folder, flash):
    """A key whose power failed a moment before an identical one confirmed its image."""
    identical, key = board(folder, flash), board(folder, flash)
    assert is_kept(identical)
    key.wait(confirmation(identical).cycle / CYCLES_PER_MS - 0.1)
    assert confirmation(key) is None
    assert any(STORE.start <= it.address < STORE.stop for it in key.chip.flash.operations)
    key.power_cycle()
    return key


def test_it_goes_back_whole_if_power_fails_after_the_image_on_trial_has_written(update):
    # The first release was cut off in a write just before the swap, so mounting has work to do.
    first = board(update.folder, with_store(update.before, update.trial[STORE]))
    ctap = connect(first)
    first.chip.flash.cut_after(10)
    with pytest.raises(PowerCut):
        token(ctap, PERMISSION.CREDENTIAL_MGMT)

    key = cut_before_the_confirmation(update.folder, with_store(update.trial, first.flash[STORE]))
    ctap = connect(key)
    assert describe(ctap).version == first_release.VERSION
    assert key.flash[ACTIVE.start : ACTIVE.stop] == update.before[ACTIVE.start : ACTIVE.stop]
    frozen_stores.check(ctap, retries=ALL_RETRIES)


def test_a_store_that_the_image_on_trial_began_opens_in_the_first_release(update):
    key = cut_before_the_confirmation(update.folder, with_store(update.trial, b""))
    first = board(update.folder, with_store(update.before, key.flash[STORE]))
    credential, _ = register(connect(first), HYBRID_87, options=RK)
    log_in(replug(first), credential, discover=True)
