"""What damaged flash has cost a key, and the least that its owner has to do about it."""

from collections.abc import Mapping
from typing import Any

#: What the tool calls the loss that closes the store. The key names the others.
PIN = "pin"

DISMISS = "`nestkey config dismiss-damage` clears this report."

#: Its store can stick after a power cut, and it reports no losses.
FIRST_RELEASE = "0.1.0"

_ELSEWHERE = "Log in there another way, and register the key again."
_RESET = (
    "Only `nestkey reset` helps. It erases every credential, so first make sure of another way "
    "into each account."
)
_OUT_OF_SERVICE = {
    "newer": (
        "Newer firmware wrote the key's store, and this firmware cannot read it. Nothing is lost.",
        "Install that firmware again, and do not erase the key.",
    ),
    "failed": ("The key's flash memory failed.", "Unplug the key and plug it in again."),
}
_LOSSES = {
    "master-key": (
        "The master key was lost, and with it the credentials that are not passkeys: second "
        "factors, ssh keys that are not resident, and most disk keys.",
        _ELSEWHERE,
    ),
    "backup-keys": (
        "The backup's master keys were lost, and with them the credentials that were made with "
        "backup on and are not passkeys. Backup is now off.",
        "Bring them back with `nestkey backup restore`, and then run `nestkey backup enable`.",
    ),
    "recovery-keys": (
        "The key's copy of a public recovery key was lost. Logins and earlier backups are not "
        "affected.",
        "Run `nestkey backup enable` again with the same files, so that it can make new ones.",
    ),
    "settings": (
        "The settings were lost. The key now always asks for its PIN, if it has one.",
        "Choose them again with `nestkey config`.",
    ),
    "attestation": (
        "The attestation certificate was lost. Logins work as before, and new credentials come "
        "with no attestation.",
        "Install it again or choose another kind, with `nestkey config attestation`.",
    ),
    "enterprise-attestation": (
        "The enterprise attestation certificate was lost. Logins work as before.",
        "Install it again with `nestkey config enterprise install`.",
    ),
    "large-blobs": (
        "The large blobs were lost: data that programs kept beside their passkeys. Logins work as "
        "before.",
        "Restore a backup, or have those programs store it again.",
    ),
}
_UNIDENTIFIED = (
    "Part of the store was destroyed, and the key cannot tell what it held.",
    "Check with `nestkey passkeys list` that none of your passkeys is missing.",
)


def explain(facts: Mapping[str, Any]) -> list[tuple[str, str]]:
    """What is wrong, going by the facts that `nestkey info --json` prints, and what to do."""
    if facts.get("store") in _OUT_OF_SERVICE:
        return [_OUT_OF_SERVICE[facts["store"]]]
    return [_explain(loss, facts) for loss in facts.get("damaged", ())]


def refusal(facts: Mapping[str, Any]) -> str:
    """Why a key's store is out of service, or has refused a request as damaged."""
    if facts["store"] != "ok":
        return f"the key cannot use its store. {' '.join(explain(facts)[0])}"
    if facts["version"] == FIRST_RELEASE:
        return f"the key's store is damaged. {_newer_firmware(facts)}"
    return "the key found damage in its store. `nestkey info` says what was lost and what to do."


def _newer_firmware(facts: Mapping[str, Any]) -> str:
    advice = f"Firmware {FIRST_RELEASE} cannot repair its store, and later firmware usually can."
    if facts["tier"] != "locked":
        return f"{advice} Install that without --erase, and do not reset the key before."
    return (
        f"{advice} Plug the key in again, and try `nestkey update install`. If the key refuses "
        "that too, only `nestkey reset` is left, which erases every credential."
    )


def _explain(loss: str, facts: Mapping[str, Any]) -> tuple[str, str]:
    if loss == PIN and facts["version"] == FIRST_RELEASE:
        return "The key has closed its store because of damage.", _newer_firmware(facts)
    if loss == PIN:
        return "The PIN was lost, so the key cannot tell its owner from a thief.", _RESET
    if loss == "passkeys":
        count = facts["passkeys_lost"]
        return (
            "1 passkey was lost." if count == 1 else f"{count} passkeys were lost.",
            "`nestkey passkeys list` shows those that are left. Where one is missing, restore "
            "a backup, or log in another way and register the key again.",
        )
    if loss == "master-key" and (facts.get("backup") or {}).get("spare"):
        lost, advice = _LOSSES[loss]
        return (
            f"{lost} So was this spare's recovery key: it no longer opens earlier backups.",
            f"{advice} Give the main key a new file from `nestkey backup spare`, and back it up.",
        )
    return _LOSSES.get(loss, _UNIDENTIFIED)
