"""A key's backup in words, going by the facts that `nestkey backup status --json` prints."""

from collections.abc import Mapping
from typing import Any

Facts = Mapping[str, Any]

OTHERS = "second factors, ssh keys that are not resident, and most disk keys"
NOT_U2F = (
    "No backup holds what is registered by U2F, as Firefox up to ESR 140 does unless compatibility "
    "is on."
)
EARLIER_KEYS = "Earlier backups can still be restored, so keep their words or their spare."
STAYS_OFF = (
    "The key has no room for another master key, so once off, backup stays off until a reset."
)
RECOVERY_KEY_DAMAGED = (
    "The key's copy of a recovery key is damaged, so it can make no backup.",
    "Run `nestkey backup enable` again with the same files.",
)
_RESTORED_ON_A_SPARE = (
    "This spare holds credentials, and backup is off on it. A backup that only this spare opens "
    "would be lost along with it.",
    "If it is now your only key, run `nestkey backup enable` on it with another recovery key, and "
    "then `nestkey backup create FILE`.",
)
_CHANGED = "since the last, there has been a restore, or a change of recovery keys, names or blobs"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def summary(facts: Facts) -> str:
    if not facts["enabled"]:
        state = "off"
    elif facts["recovery_key_damaged"]:
        state = "on, but a recovery key is damaged"
    else:
        state = "on, but out of date" if facts["out_of_date"] else "on, and up to date"
    return f"{state}; this key is a spare" if facts["spare"] else state


def what_to_do(facts: Facts) -> tuple[str, str] | None:
    """What is amiss with a key's backup, and the remedy."""
    if facts["recovery_key_damaged"]:
        return RECOVERY_KEY_DAMAGED
    holds_some = facts["passkeys_covered"] or facts["master_keys"]
    if facts["spare"] and holds_some and not facts["enabled"]:
        return _RESTORED_ON_A_SPARE
    if not facts["out_of_date"]:
        return None
    lacking = [counted(facts["passkeys_pending"], "passkey")] * bool(facts["passkeys_pending"])
    if masters := facts["master_keys_pending"]:
        which = "the" if masters == facts["master_keys"] else "the newest"
        lacking += [f"{which} credentials that are not passkeys"]
    cause = f"no backup covers {', or '.join(lacking)}" if lacking else _CHANGED
    return f"The backup is out of date: {cause}.", "Run `nestkey backup create FILE`."


def crowding(facts: Facts) -> list[str]:
    """A warning once half the room for master keys is gone.

    Neither a key nor its spare sees the other's. But by the time that the two have too many between
    them, one has passed the half.
    """
    used, capacity = facts["master_keys"], facts["master_key_capacity"]
    if 2 * used <= capacity:
        return []
    return [
        f"This key has {used} master keys. A spare can restore a backup only if it and the main "
        f"key have at most {capacity} different ones between them, which `nestkey backup status` "
        "counts on each. Words have no such limit, since they restore on a new key."
    ]


def rows(facts: Facts) -> list[tuple[str, str]]:
    """What is covered and what is not, as labels and values."""

    def holding(passkeys: int, master_keys: int) -> str:
        parts = [counted(passkeys, "passkey")] * bool(passkeys)
        parts += [counted(master_keys, "master key")] * bool(master_keys)
        return " and ".join(parts) or "nothing"

    masters_covered = facts["master_keys"] - facts["master_keys_pending"]
    bound = counted(facts["passkeys_device_bound"], "passkey")
    return [
        ("Backup", summary(facts)),
        *(("Recovery key", fingerprint) for fingerprint in facts["recovery_keys"]),
        ("Covered", holding(facts["passkeys_covered"], masters_covered)),
        ("Not covered yet", holding(facts["passkeys_pending"], facts["master_keys_pending"])),
        ("Only on this key", f"{bound}, all else made with backup off, and U2F registrations"),
    ]
