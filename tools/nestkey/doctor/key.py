"""What is wrong with a key, going by the facts that `nestkey info --json` prints."""

from collections.abc import Iterator, Mapping
from typing import Any

from nestkey.backup import report
from nestkey.device import damage
from nestkey.doctor.finding import Finding, Level

_FEW_PIN_RETRIES = 3
_ERASES = "It erases every credential, so first make sure of another way into each account."
_BEFORE_REGISTERING = (
    "No backup can ever hold what you register meanwhile. docs/backup.md says how to turn it on."
)


def check(facts: Mapping[str, Any]) -> Iterator[Finding]:
    yield Finding(
        "key", Level.OK, f"{facts['name']} {facts['version']} answers at {facts['path']}."
    )
    if "store" in facts:
        yield from _store(facts)
    if facts.get("store", "ok") != "ok":
        return
    yield _pin(facts)
    if facts["backup"]:
        yield _backup(facts["backup"])
    if facts["passkeys_remaining"] == 0:
        advice = "Make room with `nestkey passkeys delete`."
        yield Finding("passkeys", Level.WARNING, "The key has no room for another passkey.", advice)
    if facts["always_uv"]:
        message = "The key always demands its PIN, so clients that cannot ask for it fail."
        yield Finding(
            "always-uv", Level.WARNING, message, "`nestkey config always-uv off` ends it."
        )
    if facts.get("tier") == "evaluation":
        message = "The key is not locked, so anyone who holds it can read its secrets."
        yield Finding("lock", Level.WARNING, message, "docs/updates.md says how to lock it.")


def _store(facts: Mapping[str, Any]) -> Iterator[Finding]:
    state, losses = facts["store"], damage.explain(facts)
    for loss, advice in losses:
        then = f" {damage.DISMISS}" if state == "ok" else ""
        yield Finding("store", Level.PROBLEM, loss, advice + then)
    if not losses and facts["version"] == damage.FIRST_RELEASE:
        message = f"With firmware {facts['version']}, a power cut can stop the key for good."
        yield Finding("store", Level.WARNING, message, "Update it now: docs/updates.md says how.")
    elif not losses:
        yield Finding("store", Level.OK, "The key's store is sound.")


def _backup(facts: Mapping[str, Any]) -> Finding:
    if advice := report.what_to_do(facts):
        level = Level.PROBLEM if facts["recovery_key_damaged"] else Level.WARNING
        return Finding("backup", level, *advice)
    message = f"Backup is {report.summary(facts)}."
    if facts["enabled"] or facts["spare"]:
        return Finding("backup", Level.OK, message)
    return Finding("backup", Level.OK, message, _BEFORE_REGISTERING)


def _pin(facts: Mapping[str, Any]) -> Finding:
    retries = facts["pin_retries"]
    if not facts["pin_set"]:
        message = "No PIN is set, so whoever holds the key can log in with it."
        return Finding("PIN", Level.WARNING, message, "Run `nestkey pin set`.")
    if retries == 0:
        advice = f"Only `nestkey reset` helps. {_ERASES}"
        return Finding("PIN", Level.PROBLEM, "The PIN is blocked.", advice)
    if facts["force_pin_change"]:
        message = "The key demands a new PIN before it accepts one for anything else."
        return Finding("PIN", Level.PROBLEM, message, "Run `nestkey pin change`.")
    if retries <= _FEW_PIN_RETRIES:
        advice = "The right PIN restores them all. Give it to `nestkey passkeys list`, say."
        return Finding("PIN", Level.WARNING, f"Tries left before it is blocked: {retries}.", advice)
    return Finding("PIN", Level.OK, f"A PIN is set, with {retries} tries left.")
