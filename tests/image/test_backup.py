"""Backup on the image that users flash, with a finger that really holds the button."""

from itertools import pairwise

import backup_format
import backups
from backups import PUBLIC, SEED
from nestkey.device.backup import state
from nestkey.emulator import CYCLES_PER_MS, EmulatedKey
from rig import ERR, connect, longest_silence_ms, refused, replug


def test_a_key_is_restored_on_its_spare_with_one_press_each(image, key):
    spare = EmulatedKey(image, seed=1)
    public = backups.session(backups.pinned(spare)).recovery_key(as_spare=True)
    backups.pinned(key)
    ctap = backups.turn_on(key, [PUBLIC, public])
    described = backups.populate(ctap)
    presses = len(key.presses)
    file = backups.create(ctap)
    assert len(key.presses) == presses + 1 and len(backup_format.read(file, SEED).passkeys) == 8

    backups.restore(replug(spare), file)
    assert len(spare.presses) == 1
    backups.check(replug(spare), described)
    assert max(longest_silence_ms(it.reports) for it in (key, spare)) <= 100


def test_the_image_and_another_hpke_open_what_each_other_seal(key):
    """Only the images' ML-KEM uses the hashes in firmware/ml-kem-hashes."""
    backups.pinned(key)
    passkeys = [backup_format.made_up_passkey(b"user")]
    ctap = backups.turn_on(key)
    backups.restore(ctap, backup_format.write([PUBLIC], [], passkeys), SEED)
    assert backup_format.read(backups.create(ctap), SEED).passkeys == passkeys


def test_only_a_press_of_three_seconds_soon_after_plugging_in_turns_backup_on(key):
    backup = backups.session(ctap := backups.pinned(key))
    with refused(ERR.USER_ACTION_TIMEOUT):
        backup.enable([PUBLIC])
    assert len(key.presses) > 50
    key.long_presses = True
    with refused(ERR.NOT_ALLOWED):
        backups.session(ctap).enable([PUBLIC])

    key.auto_touch = key.long_presses = False
    backup = backups.session(ctap := replug(key))
    key.press(after_ms=1000, hold_ms=2800)
    with refused(ERR.USER_ACTION_TIMEOUT):
        backup.enable([PUBLIC])
    assert not state(ctap).enabled

    backup = backups.session(replug(key))
    key.press(after_ms=1000, hold_ms=3100)
    backup.enable([PUBLIC])
    assert state(connect(key)).enabled


def test_the_long_press_has_a_blink_of_its_own(key):
    def dark_spells(request):
        key.take_reports()
        key.release()
        key.press(after_ms=3000, hold_ms=3100)
        request()
        changes = [it for it in key.led_changes if it[0] < key.presses[-1]]
        return [(b[0] - a[0]) / CYCLES_PER_MS for a, b in pairwise(changes) if not a[1]]

    key.auto_touch = False
    backup = backups.session(ctap := backups.pinned(key))
    long, usual = dark_spells(lambda: backup.enable([PUBLIC])), dark_spells(ctap.selection)
    assert max(long) > 2 * min(long) and max(usual) < 1.2 * min(usual)
