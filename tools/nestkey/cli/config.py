"""`nestkey config`: the owner's settings."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from fido2 import cbor
from fido2.ctap import CtapError
from fido2.ctap2.base import Ctap2, args
from fido2.ctap2.config import Config
from fido2.ctap2.pin import ClientPin

from nestkey.algorithms import ALGORITHMS, Algorithm
from nestkey.cli.certificates import read_pair
from nestkey.cli.info import labelled_settings, settings
from nestkey.cli.key import Key, KeyOption, open_key
from nestkey.cli.terminal import JsonOption, YesOption, confirm, fields, show, tell
from nestkey.device.vendor import Attestation, Description, Parameter, Setting
from nestkey.errors import Failure, Status

MAX_ENTERPRISE_RP_IDS = 8

_ALWAYS_UV_BREAKS = (
    "These will stop working:",
    "  sites and browsers that speak only U2F, such as Firefox up to 139 without compatibility",
    "  sudo and logins through pam-u2f, unless they are set up with pinverification=1",
    "  disks that systemd-cryptenroll enrolled without the PIN",
    "  ssh keys, wherever nothing can ask for the PIN, such as in an agent with no askpass",
)
_NO_ATTESTATION_BREAKS = (
    "These will stop making new credentials:",
    '  ssh-keygen of OpenSSH before 10.0, which says "invalid format"',
    "  pamu2fcfg, of pam-u2f up to 1.1.0",
    "  sites that demand an attestation",
    "`nestkey config attestation generated` also keeps sites from linking your accounts.",
)
_NFC_RISKS = (
    "A tap counts as your presence. While the key has power, a reader that comes near it can:",
    "  log in to an account that does not ask for the PIN, unless `nestkey config always-uv on`",
    "  use up tries at the PIN, though not the last three, which work only over USB",
    "The key takes no power from a phone: it needs USB or a battery.",
)

app = typer.Typer(
    help="Show and change the key's settings. A change takes the PIN, if one is set.",
    no_args_is_help=True,
)

CertificateOption = Annotated[Path | None, typer.Option(help="A P-256 certificate, in PEM.")]
PrivateKeyOption = Annotated[Path | None, typer.Option(help="Its private key, in PEM.")]


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


class EnterpriseAction(StrEnum):
    INSTALL = "install"
    ENABLE = "enable"
    REMOVE = "remove"


@app.command("show")
def show_settings(path: KeyOption = None, as_json: JsonOption = False) -> None:
    """Show the settings."""
    with open_key(path) as key:
        _show(key, as_json)


@app.command()
def algorithms(
    names: Annotated[
        list[str],
        typer.Argument(help="Names such as ES256, or classical, post-quantum, hybrid or all."),
    ],
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Choose which algorithms the key lists and creates. Existing credentials keep working."""
    chosen = [algorithm.cose for algorithm in choose_algorithms(names)]
    with open_key(path) as key:
        _require_nestkey(key)
        _set(key, Setting.ALGORITHMS, {Parameter.VALUE: chosen})
        _show(key, as_json)
        if key.description and key.description.compatibility:
            tell("The choice is kept, and applies after `nestkey config compatibility off`.")


@app.command()
def compatibility(
    switch: Annotated[Switch, typer.Argument(case_sensitive=False)],
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Present the key as older clients need it: systemd 249 to 255, and Firefox up to ESR 140.

    While this is on, new credentials are ES256 or Ed25519, and making one takes the PIN if one is
    set. Existing credentials keep working, and `off` restores your choice of algorithms.
    """
    with open_key(path) as key:
        wanted = switch == Switch.ON
        description = (_require_recent if wanted else _require_nestkey)(key)
        key.require_store()
        if bool(description.compatibility) != wanted:
            _set(key, Setting.COMPATIBILITY, {Parameter.VALUE: wanted})
        _show(key, as_json)


@app.command()
def nfc(
    switch: Annotated[Switch, typer.Argument(case_sensitive=False)],
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let a phone or a reader use the key with a tap. It needs an antenna, and a PIN to be set."""
    with open_key(path) as key:
        wanted = switch == Switch.ON
        description = (_require_recent if wanted else _require_nestkey)(key)
        key.require_store()
        if wanted and description.nfc is None:
            raise Failure(f"this key ({description.board}) has no NFC antenna.")
        if wanted and not description.nfc:
            if not key.has_pin:
                message = "set a PIN first, or whoever taps the key could: `nestkey pin set`."
                raise Failure(message, Status.PIN)
            tell(*_NFC_RISKS)
        if bool(description.nfc) != wanted:
            _set_nfc(key, wanted)
        _show(key, as_json)


@app.command()
def always_uv(
    switch: Annotated[Switch, typer.Argument(case_sensitive=False)],
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Demand the PIN for every registration and login. While this is on, U2F is off."""
    with open_key(path) as key:
        if "alwaysUv" not in key.info.options:
            raise Failure("this key does not have that setting.")
        key.require_store()
        if switch == Switch.ON and not key.has_pin:
            raise Failure("set a PIN first, or no login would work: `nestkey pin set`.", Status.PIN)
        if key.info.options["alwaysUv"] != (switch == Switch.ON):
            if switch == Switch.ON:
                tell(*_ALWAYS_UV_BREAKS)
            _configure(key, Config.CMD.TOGGLE_ALWAYS_UV)
        _show(key, as_json)


@app.command()
def min_pin_length(
    length: Annotated[int, typer.Argument(min=4, max=63, help="In characters.")],
    rp_id: Annotated[
        list[str] | None,
        typer.Option(
            "--site", help="A relying party's ID, to let it learn the length. Repeatable."
        ),
    ] = None,
    force_change: Annotated[
        bool, typer.Option("--force-change", help="Demand a new PIN even if it is long enough.")
    ] = False,
    yes: YesOption = False,
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Raise the minimum length of the PIN. Only a reset lowers it again."""
    with open_key(path) as key:
        current = key.info.min_pin_length
        if length < current:
            raise Failure(f"the minimum is {current} already, and only a reset lowers it.")
        parameters = args(length, _rp_ids(rp_id, key.info.max_rpids_for_min_pin), force_change)
        if length > current:
            confirm(f"Raise the minimum from {current} to {length}? Only a reset undoes it.", yes)
        _configure(key, Config.CMD.SET_MIN_PIN_LENGTH, parameters)
        _show(key, as_json)
        if key.info.force_pin_change:
            tell("The key now demands a new PIN: run `nestkey pin change`.")


@app.command()
def attestation(
    mode: Annotated[Attestation, typer.Argument(case_sensitive=False)],
    certificate: CertificateOption = None,
    private_key: PrivateKeyOption = None,
    yes: YesOption = False,
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Choose what signs a new credential's attestation.

    `self` is the credential's own key, and `none` is nothing. `generated` is a new certificate each
    time, for clients that insist on one. `certificate` is one that you install.
    """
    files = _files(mode == Attestation.CERTIFICATE, "certificate", certificate, private_key)
    with open_key(path) as key:
        description = (_require_recent if mode == Attestation.GENERATED else _require_nestkey)(key)
        if mode == Attestation.NONE:
            tell(*_NO_ATTESTATION_BREAKS)
        pair = read_pair(*files, key.info.aaguid) if files else {}
        if description.attestation == Attestation.CERTIFICATE:
            confirm("Erase the attestation key that is installed?", yes)
        _set(key, Setting.ATTESTATION, {Parameter.VALUE: str(mode), **pair})
        _show(key, as_json)


@app.command()
def enterprise(
    action: Annotated[EnterpriseAction, typer.Argument(case_sensitive=False)],
    certificate: CertificateOption = None,
    private_key: PrivateKeyOption = None,
    rp_id: Annotated[
        list[str] | None,
        typer.Option(
            "--site", help="With install: a relying party that needs no browser policy. Repeatable."
        ),
    ] = None,
    yes: YesOption = False,
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Install, enable or remove the certificate for enterprise attestation."""
    files = _files(action == EnterpriseAction.INSTALL, "install", certificate, private_key)
    if rp_id and not files:
        raise Failure("--site goes with `install`.", Status.USAGE)
    rp_ids = _rp_ids(rp_id, MAX_ENTERPRISE_RP_IDS)
    with open_key(path) as key:
        installed = "ep" in key.info.options
        if not installed and not files:
            raise Failure("no enterprise certificate is installed.")
        if action == EnterpriseAction.ENABLE:
            _configure(key, Config.CMD.ENABLE_ENTERPRISE_ATT)
        else:
            _require_nestkey(key)
            pair = read_pair(*files, key.info.aaguid) if files else {}
            if installed:
                confirm("Erase the enterprise attestation key that is installed?", yes)
            _set(
                key, Setting.ENTERPRISE, {**pair, **({Parameter.RP_IDS: rp_ids} if rp_ids else {})}
            )
        _show(key, as_json)


@app.command()
def dismiss_damage(path: KeyOption = None, as_json: JsonOption = False) -> None:
    """Clear the report of what damaged flash has cost, which `nestkey info` shows.

    It erases nothing that still works, and the key goes on as it has since the damage.
    """
    with open_key(path) as key:
        dismissed = _require_nestkey(key).damaged
        if dismissed:
            _set(key, Setting.DISMISS_DAMAGE, {})
    said = "The report of damage is cleared." if dismissed else "The key reports no damage."
    show(as_json, {"dismissed": dismissed}, [said])


def choose_algorithms(names: list[str]) -> list[Algorithm]:
    """Those of the eight that `names` means, by name, family or COSE identifier, in any case."""
    chosen: set[Algorithm] = set()
    for word in " ".join(names).replace(",", " ").split() or [""]:
        meant = {
            algorithm
            for algorithm in ALGORITHMS
            if word.lower()
            in (algorithm.name.lower(), algorithm.family, str(algorithm.cose), "all")
        }
        if not meant:
            known = ", ".join(algorithm.name for algorithm in ALGORITHMS)
            message = f"'{word}' is not one of {known}, classical, post-quantum, hybrid or all."
            raise Failure(message, Status.USAGE)
        chosen |= meant
    return [algorithm for algorithm in ALGORITHMS if algorithm in chosen]


def _files(
    wanted: bool, word: str, certificate: Path | None, private_key: Path | None
) -> tuple[Path, Path] | None:
    if wanted and certificate and private_key:
        return certificate, private_key
    if wanted or certificate or private_key:
        raise Failure(f"`{word}`, --certificate and --private-key go together.", Status.USAGE)
    return None


def _rp_ids(given: list[str] | None, most: int) -> list[str] | None:
    if len(given or ()) > most:
        raise Failure(f"the key takes at most {most} RP IDs.", Status.USAGE)
    for rp_id in given or ():
        if not rp_id or not rp_id.isascii() or set(rp_id) & set("/:, "):
            raise Failure(f"'{rp_id}' is not an RP ID, such as example.com.", Status.USAGE)
    return [rp_id.lower() for rp_id in given] if given else None


def _require_nestkey(key: Key) -> Description:
    if key.description is None:
        raise Failure("only a nestkey has that setting.")
    return key.description


def _require_recent(key: Key) -> Description:
    """For the settings that the first release lacks."""
    description = _require_nestkey(key)
    if description.store == "ok" and description.compatibility is None:
        raise Failure(f"firmware {description.version} lacks that setting. Update the key first.")
    return description


def _set(key: Key, setting: Setting, parameters: Mapping[Any, Any]) -> None:
    try:
        _configure(key, Config.CMD.VENDOR_PROTOTYPE, {Parameter.SETTING: setting, **parameters})
    except CtapError as error:
        if error.code != CtapError.ERR.NOT_ALLOWED:
            raise
        raise Failure(
            "the key cannot store that while an update is still on trial. Try again in a minute."
        ) from None


def _set_nfc(key: Key, on: bool) -> None:
    try:
        _set(key, Setting.NFC, {Parameter.VALUE: on})
    except CtapError as error:
        if error.code != CtapError.ERR.UNSUPPORTED_OPTION:
            raise
        raise Failure("this key keeps NFC on, as a virtual key does with --vpcd.") from None


def _configure(key: Key, subcommand: int, parameters: Mapping[int, Any] | None = None) -> None:
    # python-fido2's Config has no vendor subcommands, and cannot say when to touch.
    if not Config.is_supported(key.info):
        raise Failure("this key has no settings.")
    version = pin_uv_auth_param = None
    if key.has_pin:
        protocol, token = key.token(ClientPin.PERMISSION.AUTHENTICATOR_CFG)
        message = b"\xff" * 32 + bytes([Ctap2.CMD.CONFIG, subcommand])
        message += cbor.encode(parameters) if parameters else b""
        version, pin_uv_auth_param = protocol.VERSION, protocol.authenticate(token, message)
    request = args(subcommand, parameters, version, pin_uv_auth_param)
    key.ctap.send_cbor(Ctap2.CMD.CONFIG, request, on_keepalive=key.on_keepalive)
    key.refresh()


def _show(key: Key, as_json: bool) -> None:
    current = settings(key)
    show(as_json, current, fields(labelled_settings(current)))
