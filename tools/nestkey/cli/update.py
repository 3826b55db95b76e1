"""`nestkey update`: signed firmware for a locked key."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from fido2.ctap import CtapError
from fido2.ctap2.pin import ClientPin, PinProtocol
from rich.console import Console
from rich.progress import Progress

from nestkey.cli.key import Key, KeyOption, open_key
from nestkey.cli.replug import run_in_time
from nestkey.cli.terminal import JsonOption, ask_secret, fields, has_terminal, show, tell
from nestkey.device.discovery import find_keys
from nestkey.errors import Failure, Status
from nestkey.update import keys, transfer
from nestkey.update.package import Package
from nestkey.update.transfer import Standing

#: Enough for a swap, an image that hangs until the watchdog fires, and the swap back.
WAIT_SECONDS = 120
POLL_SECONDS = 1
TOO_LATE = (
    "a key whose store or random number generator is out of service takes an update only within "
    "10 seconds of being plugged in"
)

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
    if not has_terminal():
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
    wait: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0, help="How long to wait for the key to come back. 0: do not."
        ),
    ] = WAIT_SECONDS,
    as_json: JsonOption = False,
) -> None:
    """Install a signed update, and wait to see whether the key keeps it.

    It takes the PIN, if one is set, and a touch. A key whose store or random number generator is
    out of service cannot check a PIN, and takes the touch alone within 10 seconds of being plugged
    in.
    """
    package = Package.read(file)
    facts = package.describe()
    key = run_in_time(path, _check_kind, partial(_send, package), TOO_LATE)
    tell("Accepted. Leave the key plugged in: it is back in about half a minute.")
    if wait:
        version, standing = _await_return(key.path, wait)
        if version != facts["version"] or standing is Standing.ROLLED_BACK:
            raise Failure(
                f"the update was rolled back: the key runs its earlier firmware, {version}, and "
                "has lost nothing. The new firmware did not start, could not open the key's store "
                "or failed its self-test, or the key lost power before it had confirmed itself."
            )
        tell(f"The key now runs {version}.")
    show(as_json, facts, fields(facts))


def _check_kind(key: Key) -> None:
    if key.description is None or key.description.tier == "virtual":
        raise Failure("only a nestkey on a board takes these updates.")


def _send(package: Package, key: Key) -> None:
    # Only the key knows whether it can check its PIN. It also refuses a bad update sooner so.
    try:
        _transfer(package, key, None)
    except CtapError as error:
        if error.code != CtapError.ERR.PUAT_REQUIRED:
            raise
        _transfer(package, key, key.token(ClientPin.PERMISSION.AUTHENTICATOR_CFG))


def _transfer(package: Package, key: Key, token: tuple[PinProtocol, bytes] | None) -> None:
    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Sending", total=len(package.image))
        transfer.install(
            key.device, package, token, key.on_keepalive, lambda n: progress.advance(task, n)
        )


def _await_return(path: str, seconds: float) -> tuple[str, Standing | None]:
    """The version that the key settles on, and what it says of the update."""
    deadline, others = time.monotonic() + seconds, set(find_keys()) - {path}
    while time.monotonic() < deadline:
        # The pause comes first, since the old firmware goes on answering for a moment.
        time.sleep(POLL_SECONDS)
        # A USB key may come back under another name, and may vanish again to roll back.
        for candidate in {path, *find_keys()} - others:
            with suppress(Failure), open_key(candidate) as key:
                if key.description:
                    standing = transfer.standing(key.device)
                    if standing is not Standing.UNDECIDED:
                        return key.description.version, standing
    raise Failure(
        "the key took the update, but has not come back. Plug it in again and give it a minute. "
        "`nestkey info` then shows which version it runs.",
        Status.NO_KEY,
    )
