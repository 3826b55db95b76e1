"""The file that a new backup replaces, which may be the only copy of some credentials."""

import filecmp
import os
from itertools import count
from pathlib import Path

from nestkey import files
from nestkey.backup import file as backup_file
from nestkey.backup.file import PASSKEY_LEN, BackupFile
from nestkey.device.backup import State
from nestkey.errors import Failure


def replace(file: Path, draft: files.Draft, contents: bytes) -> Path | None:
    """Write `file` through its draft. What it held, if anything, is first copied to a new name."""
    if not files.replaceable(file, backup_file.MAGIC, "a backup"):
        draft.write(contents)
        return None
    real = file.resolve() if file.is_symlink() else file
    names = (real.with_name(f"{real.name}.{number}") for number in count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    files.create_private(kept, _read(file))
    try:
        draft.write(contents)
    finally:
        if filecmp.cmp(file, kept, shallow=False):  # The write has failed, or was interrupted.
            kept.unlink()
    return kept


def put_back(file: Path, kept: Path | None) -> None:
    """Undo `replace`."""
    if kept:
        with files.Draft(file) as draft:
            draft.write(_read(kept))
    (kept or file.resolve()).unlink()


def why_keep(kept: Path, new: BackupFile, state: State, is_damaged: bool) -> str | None:
    """Why it may hold what `new` lacks. `state` is from before the key made that."""
    try:
        earlier = backup_file.read(kept)
    except Failure:
        return "it is damaged, or is from a later nestkey"
    if not state.is_last_backup(earlier.checksum):
        return "it is not the last backup that this key made"
    if is_damaged:
        return "the key has lost something to damage, as `nestkey info` says"
    if not _is_all_in(earlier, new, state):
        return "it may hold a passkey or a large blob that the key no longer has"
    return None


def _is_all_in(last: BackupFile, new: BackupFile, state: State) -> bool:
    """The files are sealed, so this goes by their sizes and by the key's counts."""
    if last.passkeys_len == PASSKEY_LEN * state.last_passkeys:
        return True  # It has no large blobs, and none of its passkeys has gone.
    added = state.passkeys_covered + state.passkeys_pending - state.last_passkeys
    return not state.last_is_edited and last.passkeys_len + PASSKEY_LEN * added == new.passkeys_len


def _read(file: Path) -> bytes:
    return files.read(file, backup_file.MAX_FILE_BYTES, "a backup")
