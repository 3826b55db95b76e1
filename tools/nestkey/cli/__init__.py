"""The `nestkey` command. Each command, or group of them, is a module."""

import io
import logging
import sys
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from nestkey.cli import (
    backup,
    config,
    demo,
    doctor,
    emulate,
    flash,
    info,
    inspect,
    passkeys,
    pin,
    reset,
    run,
    selftest,
    site,
    software,
    testkey,
    update,
)
from nestkey.cli.terminal import tell
from nestkey.errors import Failure, Status


class PlainErrors(TyperGroup):
    """Turns what a user can mend into a message and an exit status."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Failure as failure:
            # Notes are the further lines of a message: a line break within one is escaped.
            tell(f"nestkey: {failure}", *getattr(failure, "__notes__", ()))
            raise typer.Exit(failure.status) from None
        except OSError as error:
            if error.filename is None:
                raise
            tell(f"nestkey: {error.filename}: {error.strerror}.")
            raise typer.Exit(Status.BAD_FILE) from None


app = typer.Typer(
    name="nestkey",
    cls=PlainErrors,
    help="Manage and test a nestkey security key: on USB, virtual or emulated.",
    epilog="Exit status: 0 done, 1 refused or not verified, 2 usage, 3 no usable key, 4 PIN, "
    "5 bad file, 6 not confirmed or not touched, 7 a program is missing.",
    no_args_is_help=True,
    rich_markup_mode="markdown",
    # A traceback with local variables could show a PIN.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"nestkey {version('nestkey')}")
        raise typer.Exit


@app.callback()
def _set_up(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the tool's version."
        ),
    ] = False,
) -> None:
    # python-fido2 would print a warning ten times a second while a key is busy.
    logging.getLogger("fido2").setLevel(logging.ERROR)
    # A pipe on Windows has a legacy encoding, which lacks most of the characters of users' names.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


app.command("list")(info.list_keys)
app.command("info")(info.info)
app.command("doctor")(doctor.doctor)
app.add_typer(pin.app, name="pin")
app.add_typer(passkeys.app, name="passkeys")
app.add_typer(backup.app, name="backup")
app.add_typer(config.app, name="config")
app.command("reset")(reset.reset)
app.command("selftest")(selftest.selftest)
app.command("inspect")(inspect.inspect)
app.command("demo")(demo.demo)
app.command("site")(site.site)
app.command("run", context_settings={"allow_interspersed_args": False})(run.run)
app.command("test-key")(testkey.test_key)
app.command("emulate")(emulate.emulate)
app.command("flash")(flash.flash)
app.add_typer(update.app, name="update")
app.command("udev-rule")(software.udev_rule)
