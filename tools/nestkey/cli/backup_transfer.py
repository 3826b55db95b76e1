"""The commands of `nestkey backup` that write a backup and restore one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from cryptography.exceptions import InvalidTag
from fido2.ctap import CtapError
from rich.console import Console
from rich.progress import Progress

from nestkey import files
from nestkey.backup import earlier, recovery, report
from nestkey.backup import file as backup_file
from nestkey.backup.file import BackupFile
from nestkey.backup.report import counted
from nestkey.cli.backup_key import ON_TRIAL, Refusal, explaining, require_backup, session
from nestkey.cli.key import ERR, Key, KeyOption, open_key
from nestkey.cli.terminal import JsonOption, YesOption, confirm, show, table, tell
from nestkey.device.backup import Backup, OnProgress, State, Tally
from nestkey.errors import Failure, Status

_INTERRUPTED = dict.fromkeys(
    [ERR.INVALID_SEQ, ERR.PIN_AUTH_INVALID],
    ("another program interrupted the transfer, or it stalled. Run this again.", Status.REFUSED),
)
_ALTERED = "it has been altered, or was not written by the format's rules"
_REASONS = {
    "conflict": "this key has another passkey for that account, or with that ID",
    "algorithm": "this firmware lacks its algorithm",
}


def create(
    file: Annotated[Path, typer.Argument(help="A new file, or an earlier backup to replace.")],
    yes: YesOption = False,
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a backup, sealed to the recovery keys. It takes the PIN and a press.

    An earlier file is replaced only once the new one is whole, and has been read back. If it may
    hold credentials that the new one lacks, it is kept as FILE.1.
    """
    replaces = files.replaceable(file, backup_file.MAGIC, "a backup")
    with open_key(path) as key, files.Draft(file) as draft:
        _require_ready(before := require_backup(key))
        key.pin()
        if replaces:
            confirm(f"Replace the backup {file}?", yes)
        backup = session(key)
        with explaining(_INTERRUPTED), _bar("Backing up") as on_progress:
            contents = backup_file.assemble(*backup.create(on_progress))
        new = backup_file.parse(contents, "what the key sent")
        # The key counts on the file from `confirm` on, so it must have its name by then.
        kept = earlier.replace(file, draft, contents)
        with explaining(_INTERRUPTED):
            _confirm(backup, new.checksum, file, kept)
        kept = kept and _keep_if_needed(kept, file, new, key, before)
        state = require_backup(key)
    holds = counted(state.passkeys_covered, "passkey")
    lines = [f"{file} holds {holds}, and covers the other credentials made with backup on."]
    lines += [report.NOT_U2F]
    show(
        as_json,
        {"file": str(file), "earlier_kept_as": kept and str(kept), **state.as_json()},
        lines,
    )
    if bound := state.passkeys_device_bound:
        tell(f"It lacks {counted(bound, 'passkey')} made with backup off: `nestkey passkeys list`.")
    tell(*report.crowding(state.as_json()))


def restore(
    file: Annotated[Path, typer.Argument(help="A file from `nestkey backup create`.")],
    words: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The 24 words. Without them, the key must be a spare."),
    ] = None,
    _yes: YesOption = False,
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add what a backup holds to this key. It takes the PIN and a press.

    It never replaces or deletes anything. If it is interrupted, run it again.
    """
    contents = backup_file.read(file)
    file_key = words and _open(contents, file, words)
    altered = str(backup_file.damaged(file, _ALTERED)), Status.BAD_FILE
    refusals = _INTERRUPTED | {ERR.NOT_ALLOWED: ON_TRIAL, ERR.INTEGRITY_FAILURE: altered}
    with open_key(path) as key:
        state = require_backup(key)
        backup = session(key)
        own = recovery.PublicKey(backup.recovery_key())
        sealed = own.seal(file_key) if file_key else _for_spare(contents, file, own)
        with explaining(refusals):
            with _bar("Checking") as on_progress:
                wanted = backup.check(sealed, contents.pieces, on_progress)
            room = key.info.remaining_disc_creds or 0
            with explaining(_no_room(wanted, state, room, is_spare=not file_key)):
                backup.approve()
            with _bar("Restoring") as on_progress, _unfinished_if_stopped():
                done = backup.write(contents.pieces, on_progress)
        state = require_backup(key)
    show(as_json, asdict(done), _outcome(done))
    if list(contents.sealed_keys) == [own.fingerprint]:
        tell(
            f"Only this key opens {file}, so that file is no help if this key is lost too. It "
            "needs a backup of its own, for another recovery key."
        )
    if not (state.enabled or state.has_room_for_a_master_key):
        tell(f"Backup is off on this key. {report.STAYS_OFF}")
    elif not state.enabled:
        tell("Backup is off on this key. Turn it on before you register it anywhere new.")
    elif advice := report.what_to_do(state.as_json()):
        tell(" ".join(advice))
    tell(*report.crowding(state.as_json()))


def _require_ready(state: State) -> None:
    if not state.enabled:
        raise Failure("backup is off on this key. Turn it on with `nestkey backup enable`.")
    if state.recovery_key_damaged:
        raise Failure(f"no backup was made. {' '.join(report.RECOVERY_KEY_DAMAGED)}")


def _keep_if_needed(kept: Path, file: Path, new: BackupFile, key: Key, state: State) -> Path | None:
    is_damaged = bool(key.description and key.description.damaged)
    if not (cause := earlier.why_keep(kept, new, state, is_damaged)):
        kept.unlink()
        return None
    tell(
        f"The earlier {file} is kept as {kept}, since {cause}. If you still need what it holds, "
        "restore it and make a new backup. Otherwise delete it."
    )
    return kept


def _confirm(backup: Backup, checksum: bytes, file: Path, kept: Path | None) -> None:
    # The key may count on the file even if its answer is lost, so only a refusal discards it.
    try:
        backup.confirm(checksum)
    except BaseException as error:
        if isinstance(error, CtapError) and error.code == ERR.INTEGRITY_FAILURE:
            earlier.put_back(file, kept)
            raise Failure("the backup was damaged on its way here. Run this again.") from None
        tell(f"{file} is written, but the key has not confirmed it. Run this again.")
        if kept:
            tell(f"The earlier file is kept as {kept}.")
        raise


def _open(contents: BackupFile, file: Path, words: Path) -> bytes:
    private = recovery.read_private(words)
    if (fingerprint := private.public.fingerprint) not in contents.sealed_keys:
        raise _for_another(contents, file, f"The words in {words} are {fingerprint}.")
    try:
        return private.open(contents.sealed_keys[fingerprint])
    except InvalidTag:
        raise backup_file.damaged(file, _ALTERED) from None


def _for_spare(contents: BackupFile, file: Path, own: recovery.PublicKey) -> bytes:
    if own.fingerprint not in contents.sealed_keys:
        advice = "Plug in its spare, or give its words with --words."
        raise _for_another(contents, file, f"This key's own is {own.fingerprint}. {advice}")
    return contents.sealed_keys[own.fingerprint]


def _for_another(contents: BackupFile, file: Path, advice: str) -> Failure:
    sealed_to = " or ".join(contents.sealed_keys)
    return Failure(f"{file} is for another recovery key: {sealed_to}. {advice}", Status.BAD_FILE)


def _no_room(
    wanted: Tally, state: State, room: int, is_spare: bool
) -> dict[CtapError.ERR, Refusal]:
    causes = {
        ERR.KEY_STORE_FULL: f"the backup adds {counted(wanted.passkeys_added, 'passkey')}, and the "
        f"key has room for {room}. Delete some, or restore",
        ERR.LIMIT_EXCEEDED: f"the backup adds {counted(wanted.master_keys_added, 'master key')}, "
        f"and the key has {state.master_keys} of its {state.master_key_capacity}. Restore",
        ERR.LARGE_BLOB_STORAGE_FULL: "the backup's large blobs do not fit beside the key's own. "
        "Have programs delete some, or restore",
    }
    elsewhere = "on another key"
    if is_spare:
        elsewhere += (
            ", with another of the backup's recovery keys. Do not reset this spare to make room: "
            "it could then never open the backup"
        )
    return {
        code: (f"too little room, so nothing was restored: {cause} {elsewhere}.", Status.REFUSED)
        for code, cause in causes.items()
    }


def _outcome(done: Tally) -> Iterator[str]:
    added = {
        "passkey": done.passkeys_added,
        "master key": done.master_keys_added,
        "large blob": done.large_blobs_added,
    }
    parts = [counted(number, noun) for noun, number in added.items() if number]
    yield f"Restored {', '.join(parts)}." if parts else "There was nothing to add."
    if done.master_keys_added:
        yield f"A master key brings back the credentials that are not passkeys: {report.OTHERS}."
    if done.passkeys_present:
        yield f"The key already had {counted(done.passkeys_present, 'passkey')} of the backup."
    if done.large_blobs_skipped:
        skipped = counted(done.large_blobs_skipped, "large blob")
        yield f"Skipped {skipped}, since a program has left this key's own in an unknown form."
    if done.skipped:
        yield f"Skipped {counted(len(done.skipped), 'passkey')}:"
        rows = [(it.site, it.user, _REASONS.get(it.reason, it.reason)) for it in done.skipped]
        yield from table([("SITE", "USER", "WHY"), *rows])
    if any(it.reason == "conflict" for it in done.skipped):
        yield (
            "If a site no longer takes this key's passkey, delete that with `nestkey passkeys "
            "delete`, and restore again for the backup's."
        )


@contextmanager
def _bar(title: str) -> Iterator[OnProgress]:
    """It shows from the first step on, and so not while the key waits for its press."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(title, visible=False)
        yield lambda done, total: progress.update(task, completed=done, total=total, visible=True)


@contextmanager
def _unfinished_if_stopped() -> Iterator[None]:
    try:
        yield
    except BaseException:
        tell("The restore is unfinished. Nothing is lost, and running it again finishes it.")
        raise
