"""`nestkey backup create`, and the file that it replaces."""

import errno
import os
from contextlib import suppress
from pathlib import Path

import pytest
from fido2.ctap2.blob import LargeBlobs

import backup_format
import backups
import store_layout
from backup_format import made_up_passkey
from backups import FILE, SEED, WORDS, seal
from nestkey.device.backup import Backup
from nestkey.errors import Status
from rig import ES256, PERMISSION, PIN, connect, flipped, token, verified_passkey


@pytest.mark.parametrize("mishap", ["full disk", "bad disk", "in use", "bad cable", "unplugged"])
def test_a_failed_backup_spares_the_good_file_and_covers_nothing(
    key, backup, passkey, monkeypatch, mishap
):
    good, create = FILE.read_bytes(), Backup.create
    verified_passkey(connect(key), ES256, {"id": b"2"})

    def busy(*_):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def garbled(self, _):
        header, pieces = create(self)
        return flipped(header, 99), pieces

    def unplugged(self, _):
        return create(self, lambda *_: key.restart())

    *change, cause, status = {
        "full disk": (os, "fsync", full, "No space left", Status.BAD_FILE),
        "bad disk": (os, "fsync", lambda it: os.ftruncate(it, 9), "other bytes", Status.BAD_FILE),
        "in use": (os, "replace", busy, "busy", Status.BAD_FILE),
        "bad cable": (Backup, "create", garbled, "damaged on its way", Status.REFUSED),
        "unplugged": (Backup, "create", unplugged, "unplugged", Status.NO_KEY),
    }[mishap]
    with monkeypatch.context() as patch:
        patch.setattr(*change)
        for file in FILE, "new":
            assert cause in backup("create", file, "--yes", status=status)
    assert FILE.read_bytes() == good and sorted(os.listdir()) == [FILE.name, WORDS.name]
    assert backup("status", "--json")["passkeys_pending"] == 1
    assert backup("create", FILE, "--yes", "--json")["passkeys_covered"] == 2


def test_a_file_that_the_key_counts_on_has_its_name_whatever_happens_next(
    key, backup, passkey, monkeypatch
):
    def unheard(self, checksum):
        # The tool could be killed here.
        assert FILE.read_bytes().endswith(checksum)
        confirm(self, checksum)
        raise ConnectionResetError

    good, confirm = FILE.read_bytes(), Backup.confirm
    verified_passkey(connect(key), ES256, {"id": b"2"})
    monkeypatch.setattr(Backup, "confirm", unheard)
    assert f"kept as {FILE}.1" in backup("create", FILE, "--yes", status=Status.NO_KEY)
    assert Path(f"{FILE}.1").read_bytes() == good
    assert len(backup_format.read(FILE.read_bytes(), SEED).passkeys) == 2


def test_only_a_backup_is_replaced_and_only_when_confirmed(other, backup, passkey):
    good = FILE.read_bytes()
    for command in "create", "spare":
        for taken in WORDS, ".":
            assert "left alone" in backup(command, taken, "--yes", status=Status.BAD_FILE)
        assert "cannot write" in backup(command, "no/folder", typed=(), status=Status.BAD_FILE)
    backup("create", FILE, status=Status.NOT_CONFIRMED)
    assert FILE.read_bytes() == good
    Path("link").symlink_to(FILE)
    backup("create", "link", typed=[PIN, "y"])
    assert Path("link").is_symlink() and FILE.read_bytes() != good

    backup("spare", "spare")
    backup("spare", "spare")
    assert "another recovery key" in backup("spare", "spare", on=other, status=Status.NOT_CONFIRMED)


@pytest.mark.parametrize(
    "history", ["another key's", "unfinished restore", "damage", "deletion", "later version"]
)
def test_a_backup_that_may_hold_more_than_the_key_is_kept(
    nestkey, key, other, backup, passkey, history
):
    if history == "another key's":
        key = other
        backup("enable", WORDS, on=key)
        backup("create", "its own", on=key)
    elif history == "unfinished restore":
        seal([bytes(32)], [made_up_passkey(b"%d" % it) for it in range(19)])
        session, pieces = backups.checked(connect(key), FILE.read_bytes(), SEED)
        session.approve()
        with suppress(ConnectionError):
            session.write(pieces, lambda done, _: done == 2 and key.restart())
    elif history == "damage":
        key.stop()
        key.store.write_bytes(
            store_layout.without(key.store.read_bytes(), store_layout.PASSKEYS[0])
        )
        key.start()
    elif history == "deletion":
        nestkey("passkeys", "delete", "covered", "--yes", typed=[PIN])
    else:
        FILE.write_bytes(b"nestkey-backup\x02 and what a later release writes" * 2)
    # The owner goes on using the key, so that sizes alone tell nothing.
    for user in b"a", b"b", b"c":
        verified_passkey(connect(key), ES256, {"id": user})
    earlier = FILE.read_bytes()
    Path(f"{FILE}.1").write_text("taken")
    assert f"is kept as {FILE}.2" in backup("create", FILE, "--yes", on=key)
    assert Path(f"{FILE}.2").read_bytes() == earlier != FILE.read_bytes()
    assert Path(f"{FILE}.1").read_text() == "taken"
    if history == "damage":
        nestkey("config", "dismiss-damage", typed=[PIN])
    assert backup("create", FILE, "--yes", "--json", on=key)["earlier_kept_as"] is None


def with_large_blob(key, user):
    """Makes a passkey, and gives what writes its large blob."""
    _, made = verified_passkey(connect(key), ES256, {"id": user}, extensions={"largeBlobKey": True})

    def write(length):
        ctap = connect(key)
        blobs = LargeBlobs(ctap, *token(ctap, PERMISSION.LARGE_BLOB_WRITE))
        blobs.put_blob(made.large_blob_key, os.urandom(length))

    return write


def kept_by_create(backup):
    return backup("create", FILE, "--yes", "--json")["earlier_kept_as"]


@pytest.mark.parametrize("has_blob", [False, True])
@pytest.mark.parametrize("growth", ["a restore", "a large blob"])
def test_nothing_new_hides_that_a_passkey_has_gone(nestkey, key, backup, passkey, growth, has_blob):
    if has_blob:
        with_large_blob(key, b"2")(100)
        assert not kept_by_create(backup)
    earlier = FILE.read_bytes()
    nestkey("passkeys", "delete", "covered", "--yes", typed=[PIN])
    if growth == "a restore":
        Path("old").write_bytes(backup_format.write([backups.PUBLIC], [], [made_up_passkey(b"q")]))
        backup("restore", "old", "--words", WORDS)
    else:
        with_large_blob(key, b"3")(400)
    assert Path(kept_by_create(backup)).read_bytes() == earlier


def test_an_earlier_file_goes_unless_something_in_it_has(key, backup, passkey):
    backup("words", "new")
    backup("enable", "new", "--yes")
    assert not kept_by_create(backup)
    write = with_large_blob(key, b"2")
    write(100)
    assert not kept_by_create(backup)
    verified_passkey(connect(key), ES256, {"id": b"3"})
    assert not kept_by_create(backup)
    write(100)
    assert kept_by_create(backup)


def test_an_earlier_file_is_kept_where_its_link_leads(nestkey, backup, passkey):
    Path("drive").mkdir()
    FILE.symlink_to(FILE.rename("drive/real"))
    nestkey("passkeys", "delete", "covered", "--yes", typed=[PIN])
    assert kept_by_create(backup) and FILE.is_symlink()
    assert sorted(os.listdir("drive")) == ["real", "real.1"]
