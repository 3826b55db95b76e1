"""`nestkey backup spare`, `enable` and `disable`."""

import os

from fido2.ctap1 import Ctap1

import backups
from backups import FILE, WORDS, seal
from nestkey.ceremonies.client import log_in, register
from nestkey.errors import Status
from rig import ERR, ES256, PIN, connect, refused


def test_the_owner_is_warned_before_the_master_keys_run_out(other, backup):
    seal(master_keys=[os.urandom(32) for _ in range(9)])
    backup("restore", FILE, "--words", WORDS)
    backup("spare", "spare", on=other)
    assert "last place" in backup("enable", "spare", status=Status.NOT_CONFIRMED)
    backup("enable", "spare", WORDS, "--yes")
    backup("create", "full")
    assert "stays off" in backup("disable", status=Status.NOT_CONFIRMED)
    backup("enable", WORDS, on=other)
    assert "Do not reset" in backup("restore", "full", on=other, status=Status.REFUSED)
    backup("disable", "--yes")
    assert "stays off" in backup("status")


def test_dropping_a_recovery_key_and_disabling_ask_first(nestkey, key, other, backup, passkey):
    early, _ = register(connect(key), ES256)
    backup("spare", "spare", on=other)
    assert "Drop" in backup("enable", "spare", status=Status.NOT_CONFIRMED)
    assert len(backup("enable", "spare", WORDS, "--json")["recovery_keys"]) == 2
    assert backup("enable", "spare", "--yes", "--json")["master_keys"] == 2
    late, _ = register(connect(key), ES256)
    backup("restore", FILE, "--words", WORDS, on=other)
    log_in(connect(other), early)
    with refused(ERR.NO_CREDENTIALS):
        log_in(connect(other), late)

    assert "last one first" in backup("disable", status=Status.NOT_CONFIRMED)
    assert not backup("disable", "--yes", "--json")["enabled"]
    assert "is off" in backup("disable", typed=())
    assert not register(connect(key), ES256)[1].auth_data.is_backup_eligible()
    for credential in passkey, early, late:
        log_in(connect(key), credential)


def test_a_key_is_not_its_own_spare_by_a_slip(backup):
    backup("spare", "spare")
    assert "lost along with it" in backup("enable", "spare", status=Status.NOT_CONFIRMED)


def test_resetting_a_spare_is_warned_of_and_ends_its_recovery_key(nestkey, key, backup):
    assert "spare" not in nestkey("reset", status=Status.NOT_CONFIRMED)
    before = backup("spare", "spare", "--json")["fingerprint"]
    assert "this key is a spare" in nestkey("info")
    key.restart()
    shown = nestkey("reset", typed=["y"])
    assert shown.index("destroys its recovery key") < shown.index("Erase the key")
    assert "has no PIN" in backup("spare", "new", status=Status.PIN)
    backups.pinned(key)
    assert backup("spare", "new", "--json")["fingerprint"] != before


def test_with_compatibility_and_backup_u2f_is_not_advertised_but_still_works(nestkey, key, backup):
    def is_advertised():
        return "U2F_V2" in connect(key).info.versions

    old = Ctap1(connect(key).device).register(bytes(32), bytes(32))
    backup("enable", WORDS)
    assert is_advertised()
    nestkey("config", "compatibility", "on", typed=[PIN])
    assert not is_advertised()
    login = Ctap1(connect(key).device).authenticate(bytes(32), bytes(32), old.key_handle)
    login.verify(bytes(32), bytes(32), old.public_key)
    backup("disable", "--yes")
    assert is_advertised()


def test_both_keys_warn_before_they_have_too_many_master_keys_between_them(backup):
    warning = "at most 10 different ones between them"
    backup("enable", WORDS)
    seal(master_keys=[os.urandom(32) for _ in range(4)])
    assert warning not in backup("restore", FILE, "--words", WORDS) + backup("status")
    seal(master_keys=[os.urandom(32)])
    commands = ["restore", FILE, "--words", WORDS], ["enable", WORDS], ["create", "new"]
    for command in *commands, ["status"], ["spare", "spare"]:
        assert warning in backup(*command)
