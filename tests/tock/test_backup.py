"""Backup in the Tock app."""

import backup_format
import backups
from backups import PUBLIC, SEED
from nestkey.emulator.tock import TockKey
from rig import ERR, ES256, HYBRID_87, refused, replug
from silences import check_silences


def test_a_long_press_turns_backup_on_and_a_spare_restores_it(tab, key):
    spare = TockKey(tab, seed=1)
    public = backups.session(backups.pinned(spare)).recovery_key(as_spare=True)
    with refused(ERR.USER_ACTION_TIMEOUT):
        backups.session(backups.pinned(key)).enable([PUBLIC])
    ctap = backups.turn_on(key, [PUBLIC, public])
    described = backups.populate(ctap, [ES256, HYBRID_87])
    file = backups.create(ctap)
    assert len(backup_format.read(file, SEED).passkeys) == 2
    backups.restore(replug(spare), file)
    backups.check(replug(spare), described)
    for it in key, spare:
        check_silences(it)
        assert it.kernel.peak_ram + 512 <= len(it.kernel.bundle.ram) - 1024
