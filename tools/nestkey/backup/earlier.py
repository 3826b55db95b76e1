"""The file that a new backup replaces, which may be the only copy of some credentials."""

import os
from itertools import count
from pathlib import Path

from nestkey import files
from nestkey.backup import file as backup_file
from nestkey.backup.file import BackupFile
from nestkey.device.backup import State
from nestkey.errors import Failure


def why_keep(contents: bytes, new: BackupFile, state: State, is_damaged: bool) -> str | None:
    """Why it may hold what `new` lacks. `state` is from before the key made that."""
    try:
        earlier = backup_file.parse(contents, "")
    except Failure:
        return "it is damaged, or is from a later nestkey"
    if not state.is_last_backup(earlier.checksum):
        return "it is not the last backup that this key made"
    if is_damaged:
        return "the key has lost something to damage, as `nestkey info` says"
    if earlier.plaintext_len > new.plaintext_len:
        return "it holds more than the key does now"
    return None


def keep(file: Path, contents: bytes) -> Path:
    """Write them beside `file`, under a new name."""
    names = (file.with_name(f"{file.name}.{number}") for number in count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    files.create_private(kept, contents)
    return kept
