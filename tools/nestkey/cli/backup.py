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
        facts = require_backup(key).as_json()
    notes = ["`nestkey passkeys list` says which passkeys are which."]
    if facts["master_keys"]:
        notes += [f"A master key stands for credentials that are not passkeys: {report.OTHERS}."]
    if not facts["enabled"]:
        notes += ["`nestkey backup enable` turns backup on, for the credentials made after that."]
    elif advice := report.what_to_do(facts):
        notes += [" ".join(advice)]
    show(as_json, facts, [*table(report.rows(facts)), "", *notes])
