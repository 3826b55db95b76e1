"""`nestkey list` and `nestkey info`."""

from dataclasses import asdict
from typing import Any

from nestkey.algorithms import name_of
from nestkey.backup import report
from nestkey.cli.key import GLANCE_SECONDS, Key, KeyOption, open_key
from nestkey.cli.terminal import JsonOption, fields, show, table
from nestkey.device import damage
from nestkey.device.discovery import find_keys
from nestkey.errors import Failure, Status


def list_keys(as_json: JsonOption = False) -> None:
    """List the keys that are plugged in, and those that `site` and `emulate` run."""
    keys = [_summary(path) for path in find_keys()]
    rows = [(key["path"], key.get("problem") or _title(key)) for key in keys]
    if keys or as_json:
        show(as_json, keys, table(rows))
    if not keys:
        raise Failure("no security key found.", Status.NO_KEY)


def info(path: KeyOption = None, as_json: JsonOption = False) -> None:
    """Show what a key is, what it can do, and how it is set up."""
    with open_key(path) as key:
        facts = facts_of(key)
    pin = f"set, tries left: {facts['pin_retries']}" if facts["pin_set"] else "not set"
    room, capacity = facts["passkeys_remaining"], facts.get("passkey_capacity")
    if room is not None:
        room = f"{capacity - room} stored, room for {room}" if capacity else f"room for {room}"
    lines = {
        "Key": facts["name"],
        "Path": facts["path"],
        "Version": facts["version"],
        "Board": facts.get("board"),
        "Kind": facts.get("tier"),
        "Store": "damaged" if facts.get("damaged") else facts.get("store"),
        "AAGUID": facts["aaguid"],
        "Protocols": ", ".join(facts["versions"]),
        "Extensions": ", ".join(facts["extensions"]),
        "PIN": pin,
        "Passkeys": room,
        "Backup": facts["backup"] and report.summary(facts["backup"]),
    }
    if key.has_store:
        lines |= labelled_settings(facts)
    else:
        del lines["PIN"], lines["Passkeys"]
    show(as_json, facts, [*fields(lines), *_backup_report(facts), *_damage_report(facts)])


def facts_of(key: Key) -> dict[str, Any]:
    """All that a key says of itself without its PIN."""
    backup = key.backup_state()
    return {
        **identity(key),
        **settings(key),
        "versions": key.info.versions,
        "extensions": key.info.extensions,
        "options": key.info.options,
        "pin_set": key.has_pin,
        "pin_retries": key.pin_retries()[0] if key.has_pin else None,
        "passkeys_remaining": key.info.remaining_disc_creds,
        "backup": backup and backup.as_json(),
    }


def identity(key: Key) -> dict[str, Any]:
    description = key.description
    return {
        "path": key.path,
        "name": "nestkey" if description else key.device.product_name or "security key",
        "aaguid": str(key.info.aaguid),
        "version": ".".join(map(str, key.device.device_version)),
    } | (asdict(description) if description else {})


def settings(key: Key) -> dict[str, Any]:
    """What `nestkey config` can change."""
    options = key.info.options
    return {
        "algorithms": [name_of(cose) for cose in key.algorithms()],
        "compatibility": key.description and key.description.compatibility,
        "nfc": key.description and key.description.nfc,
        "always_uv": options.get("alwaysUv"),
        "min_pin_length": key.info.min_pin_length,
        "force_pin_change": key.info.force_pin_change,
        "attestation": key.description and key.description.attestation,
        "enterprise_attestation": options.get("ep"),
    }


def labelled_settings(facts: dict[str, Any]) -> dict[str, Any]:
    switch = {True: "on", False: "off", None: None}
    return {
        "Algorithms": ", ".join(facts["algorithms"]),
        "Compatibility": switch[facts["compatibility"]],
        "NFC": switch[facts["nfc"]],
        "Always ask for the PIN": switch[facts["always_uv"]],
        "Minimum PIN length": facts["min_pin_length"],
        "PIN change": "required" if facts["force_pin_change"] else None,
        "Attestation": facts["attestation"],
        "Enterprise attestation": switch[facts["enterprise_attestation"]],
    }


def _backup_report(facts: dict[str, Any]) -> list[str]:
    advice = facts["backup"] and report.what_to_do(facts["backup"])
    return ["", *advice] if advice else []


def _damage_report(facts: dict[str, Any]) -> list[str]:
    lines = [line for loss, advice in damage.explain(facts) for line in ("", loss, advice)]
    return [*lines, "", damage.DISMISS] if lines and facts["store"] == "ok" else lines


def _summary(path: str) -> dict[str, Any]:
    try:
        with open_key(path, GLANCE_SECONDS) as key:
            return identity(key)
    except Failure as failure:
        return {"path": path, "problem": str(failure)}


def _title(key: dict[str, Any]) -> str:
    title = f"{key['name']} {key['version']}"
    return f"{title} ({key['tier']} key, board {key['board']})" if "tier" in key else title
