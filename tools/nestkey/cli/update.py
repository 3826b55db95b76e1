"""`nestkey update`: signed firmware for a key in the locked tier."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from fido2.ctap2.pin import ClientPin
from rich.console import Console
from rich.progress import Progress

from nestkey.cli.key import KeyOption, open_key
from nestkey.cli.terminal import JsonOption, ask_secret, fields, show, tell
from nestkey.errors import Failure, Status
from nestkey.update import keys, transfer
from nestkey.update.package import Package

app = typer.Typer(help="Make, sign and install updates for a locked key.", no_args_is_help=True)


@app.command()
def keygen(
    file: Annotated[
        Path, typer.Argument(help="For the private key. FILE.pub gets the public one.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Make an update key. Whoever holds its private half controls the keys locked with it.

    At a terminal, this offers to encrypt the private key with a passphrase.
    """
    paths = {"private": str(file), "public": str(keys.generate(file, _offer_passphrase))}
    show(as_json, paths, fields(paths))
    tell("Keep the private key offline. Without it, a locked key can never be updated.")


def _offer_passphrase() -> str:
    if not sys.stdin.isatty():
        return ""
    passphrase = ask_secret("Passphrase for the private key (Enter for none)", optional=True)
    if passphrase and ask_secret("The same passphrase again", optional=True) != passphrase:
        raise Failure("the passphrases differ, so no key was made.", Status.NOT_CONFIRMED)
    return passphrase


@app.command()
def sign(
    image: Annotated[Path, typer.Argument(help="A release's nestkey-BOARD-update.elf.")],
    update_key: Annotated[Path, typer.Option(metavar="FILE", help="The private update key.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default, IMAGE with .signed.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Sign an image for the board and the version that it was built with.

    If the update key has a passphrase, this asks for it.
    """
    signer = keys.read_private(update_key, lambda: ask_secret(f"Passphrase for {update_key}"))
    package = Package.sign_file(signer, image)
    output = output or image.with_suffix(".signed")
    if output.exists():
        # Only an earlier update may be replaced: never the key or the image, by a slip.
        Package.read(output)
    output.write_bytes(bytes(package))
    facts = {"file": str(output), **package.describe()}
    show(as_json, facts, fields(facts))


@app.command()
def install(
    file: Annotated[Path, typer.Argument(help="A file from `nestkey update sign`.")],
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Install a signed update. It takes the PIN, if one is set, and a touch."""
    package = Package.read(file)
    with open_key(path) as key:
        if key.description is None or key.description.tier == "virtual":
            raise Failure("only a nestkey on a board takes these updates.")
        token = key.token(ClientPin.PERMISSION.AUTHENTICATOR_CFG) if key.has_pin else None
        with Progress(console=Console(stderr=True), transient=True) as progress:
            task = progress.add_task("Sending", total=len(package.image))
            transfer.install(
                key.device, package, token, key.on_keepalive, lambda n: progress.advance(task, n)
            )
    show(as_json, package.describe(), fields(package.describe()))
    tell("Accepted. Leave the key plugged in: it is back in about half a minute.")
