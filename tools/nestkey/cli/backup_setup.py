"""The commands of `nestkey backup` that make recovery keys, and turn backup on and off."""

from pathlib import Path
from typing import Annotated

import typer
from fido2.ctap import STATUS

from nestkey import files
from nestkey.backup import recovery, report
from nestkey.backup.file import MAX_RECOVERY_KEYS
from nestkey.backup.report import STAYS_OFF, counted
from nestkey.cli.backup_key import ON_TRIAL, explaining, require_backup, session
from nestkey.cli.key import ERR, Key, KeyOption, open_key
from nestkey.cli.replug import run_in_time
from nestkey.cli.terminal import JsonOption, YesOption, confirm, fields, show, tell
from nestkey.device.backup import State
from nestkey.errors import Failure, Status

TOO_LATE = "a key takes recovery keys only within 10 seconds of being plugged in"

_ENABLE_REFUSALS = {
    ERR.INVALID_PARAMETER: ("the key refuses one of these as a recovery key.", Status.BAD_FILE),
    ERR.LIMIT_EXCEEDED: (
        "this change takes a new master key, and the key has no room for another. While backup is "
        "on, it can still take more recovery keys, but it cannot drop one.",
        Status.REFUSED,
    ),
    ERR.USER_ACTION_TIMEOUT: (
        "the button was not held for 3 seconds, so nothing was changed.",
        Status.NOT_CONFIRMED,
    ),
}


def words(
    file: Annotated[Path, typer.Argument(help="A new file, for the words.")],
    _yes: YesOption = False,
    _path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a recovery key, and write its 24 words to a new private file. It takes no key."""
    private = recovery.PrivateKey.generate()
    files.create_private(file, private.as_file())
    _show_file(file, private.public, as_json)
    tell(
        "Whoever has these words and a backup has every credential in it. Copy them to paper, "
        "empty the file, and type them into it from the paper. `nestkey backup enable` thus checks "
        "your copy, and must show the same recovery key. Then delete the file."
    )


def spare(
    file: Annotated[Path, typer.Argument(help="For the public recovery key.")],
    yes: YesOption = False,
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """On a second nestkey: write its public recovery key. The secret half never leaves it.

    It takes the PIN. The key stays the same until the spare is reset.
    """
    earlier = files.replaceable(file, recovery.LABEL.encode(), "a spare's recovery key")
    with files.Draft(file) as draft, open_key(path) as key:
        state = require_backup(key)
        with explaining({ERR.NOT_ALLOWED: ON_TRIAL}):
            public = recovery.PublicKey(session(key).recovery_key(as_spare=True))
        if earlier and file.read_bytes() != public.as_file():
            confirm(f"Replace {file}, which holds another recovery key?", yes)
        draft.write(public.as_file())
    _show_file(file, public, as_json)
    tell(
        "Give this file to `nestkey backup enable` on your main key. Keep the spare's PIN safe: "
        "resetting the spare destroys its recovery key."
    )
    if key.description and key.description.tier == "evaluation":
        tell(
            "So does locking it, which erases it. If you mean to, lock it first and run this again."
        )
    tell(*report.crowding(state.as_json()))


def enable(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Up to three files, of words or from spares."),
    ],
    yes: YesOption = False,
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn backup on for these recovery keys, in place of any that the key had.

    It takes the PIN and a press of 3 seconds, within 10 seconds of plugging the key in. At a
    terminal, the command waits while you unplug it and plug it in again.
    """
    keys = _read_distinct(sources)
    states: list[State] = []

    def prepare(key: Key) -> None:
        states.append(require_backup(key))
        key.pin()
        _warn(key, states[0], keys, yes)

    def request(key: Key) -> None:
        if require_backup(key) != states[0]:
            raise Failure("that is another key than before, so nothing was changed.")
        with explaining(_ENABLE_REFUSALS):
            session(key, _ask_for_long_press).enable([it.encoded for it in keys])
        states.append(require_backup(key))

    run_in_time(path, prepare, request, TOO_LATE)
    now = states[-1]
    show(as_json, now.as_json(), [f"Backup is on, for {counted(len(keys), 'recovery key')}."])
    tell(*report.crowding(now.as_json()))
    if states[0].master_keys and now.out_of_date:
        tell(
            "Run `nestkey backup create FILE` now. An earlier backup opens only with the "
            "recovery keys that it was made for, so keep one of those until you have."
        )
    if states[0].enabled:
        return
    if bound := now.passkeys_device_bound:
        tell(f"No backup can hold the {counted(bound, 'passkey')} made while backup was off.")
    tell(
        "Only credentials that are made with backup on can be backed up. So wherever you "
        "registered this key while it was off, keep another way in, remove the key and register it "
        "again. Then run `nestkey backup create FILE`.",
        report.NOT_U2F,
    )


def disable(yes: YesOption = False, path: KeyOption = None, as_json: JsonOption = False) -> None:
    """Forget the recovery keys. New credentials are then bound to this key again.

    It takes the PIN and a press. Every credential goes on working, and so does every backup.
    """
    with open_key(path) as key:
        state = require_backup(key)
        if state.enabled:
            key.pin()
            if state.out_of_date:
                tell("The backup is out of date. You may want to make a last one first.")
            if not state.has_room_for_a_master_key:
                tell(STAYS_OFF)
            confirm(
                "Turn backup off? No backup will ever hold the credentials made meanwhile.", yes
            )
            session(key).disable()
            state = require_backup(key)
    show(as_json, state.as_json(), [f"Backup is off. {report.EARLIER_KEYS}"])


def _read_distinct(sources: list[Path]) -> dict[recovery.PublicKey, Path]:
    if len(sources) > MAX_RECOVERY_KEYS:
        raise Failure(f"a key takes at most {MAX_RECOVERY_KEYS} recovery keys.", Status.USAGE)
    keys: dict[recovery.PublicKey, Path] = {}
    for source in sources:
        if (public := recovery.read_public(source)) in keys:
            raise Failure(f"{keys[public]} and {source} are the same recovery key.", Status.USAGE)
        keys[public] = source
    return keys


def _warn(key: Key, state: State, keys: dict[recovery.PublicKey, Path], yes: bool) -> None:
    """Say what is about to happen, and ask before anything that the owner may not intend."""
    tell(
        *(f"Recovery key {public.fingerprint} from {source}" for public, source in keys.items()),
        "The key has no display, so a hostile computer could swap these for its own now. Use one "
        "that you trust, and afterwards compare them with `nestkey backup status` on another.",
    )
    if state.spare and (own := keys.get(recovery.PublicKey(session(key).recovery_key()))):
        tell(f"{own} is this very key's own recovery key, and would be lost along with it.")
        confirm("Use it all the same?", yes)
    kept = {public.fingerprint for public in keys}
    if dropped := [it for it in state.recovery_keys if it not in kept]:
        tell("These files replace the key's list. To add to it, give the earlier files too.")
        confirm(f"Drop {' and '.join(dropped)}, which will then open no new backup?", yes)
    if (dropped or not state.enabled) and state.master_keys + 1 == state.master_key_capacity:
        tell(
            "This takes the key's last place for a master key. Its backups will then fit only a "
            "key that has no other, and on which backup can then not be turned on."
        )
        confirm("Go on?", yes)


def _ask_for_long_press(status: int) -> None:
    if status == STATUS.UPNEEDED:
        tell("Press the key's button, and hold it for 3 seconds.")


def _show_file(file: Path, public: recovery.PublicKey, as_json: bool) -> None:
    facts = {"file": str(file), "fingerprint": public.fingerprint}
    show(as_json, facts, fields({"File": file, "Recovery key": public.fingerprint}))
