"""`nestkey backup`."""

import typer

from nestkey.backup import report
from nestkey.cli import backup_setup, backup_transfer
from nestkey.cli.backup_key import require_backup
from nestkey.cli.key import KeyOption, open_key
from nestkey.cli.terminal import JsonOption, YesOption, show, table

app = typer.Typer(
    help="Back a key up, sealed to 24 words or to a spare key, and restore it on another.",
    no_args_is_help=True,
)
app.command()(backup_setup.words)
app.command()(backup_setup.spare)
app.command()(backup_setup.enable)
app.command()(backup_transfer.create)
app.command()(backup_transfer.restore)
app.command()(backup_setup.disable)


@app.command()
def status(_yes: YesOption = False, path: KeyOption = None, as_json: JsonOption = False) -> None:
    """Say what is covered, what is not, and what is newer than the last backup."""
    with open_key(path) as key:
        state = require_backup(key)
    facts = state.as_json()
    notes = ["`nestkey passkeys list` says which passkeys are which."]
    if facts["master_keys"]:
        notes += [f"A master key stands for credentials that are not passkeys: {report.OTHERS}."]
        notes += [f"The key has {state.master_keys} of the {state.master_key_capacity} that fit."]
    notes += report.crowding(facts)
    if state.enabled:
        notes += [report.NOT_U2F]
    elif state.passkeys_covered or state.master_keys > state.master_keys_pending:
        notes += [report.EARLIER_KEYS]
    if not (state.enabled or state.has_room_for_a_master_key):
        notes += [f"Backup is off. {report.STAYS_OFF}"]
    elif not state.enabled:
        notes += ["`nestkey backup enable` turns backup on, for the credentials made after that."]
        if state.passkeys_pending or state.master_keys_pending:
            notes += ["A backup that you make then also holds what is not covered yet."]
    if advice := report.what_to_do(facts):
        notes += [" ".join(advice)]
    show(as_json, facts, [*table(report.rows(facts)), "", *notes])
