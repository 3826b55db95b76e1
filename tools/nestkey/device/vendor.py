"""nestkey's own CTAP commands, as docs/protocol.md defines them."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum

from fido2.ctap import CtapError
from fido2.ctap2.base import Ctap2

from nestkey.algorithms import BY_COSE, Family, name_of
from nestkey.device import damage

DESCRIBE = 0x50
STORE_DAMAGED = 0xE0

_DEFAULT_AAGUID = bytes.fromhex("6e6573746b6549799c417d0be258a613")
#: getInfo's maxMsgSize, maxCredentialIdLength and maxSerializedLargeBlobArray.
_LIMITS = 7609, 35, 4224


class Setting(IntEnum):
    """The vendorCommandId of each owner's setting in authenticatorConfig."""

    ALGORITHMS = 0x3B7A91C4E25D6F08
    ATTESTATION = 0x5C19E8A7403BD2F6
    ENTERPRISE = 0x27D4F06B8E93A1C5
    COMPATIBILITY = 0x6E42B8D107F53A9C
    DISMISS_DAMAGE = 0x41F8C35A96D07E2B
    NFC = 0x1D865FB3C7E2490A


class Parameter(IntEnum):
    SETTING = 1
    VALUE = 2
    CERTIFICATE = 3
    PRIVATE_KEY = 4
    RP_IDS = 5


class Attestation(StrEnum):
    SELF = "self"
    NONE = "none"
    GENERATED = "generated"
    CERTIFICATE = "certificate"


class _Member(IntEnum):
    VERSION = 1
    BOARD = 2
    TIER = 3
    STORE = 4
    ATTESTATION = 5
    ENTERPRISE = 6
    CAPACITY = 7
    COMPATIBILITY = 8
    CHOSEN_ALGORITHMS = 9
    LOSSES = 10
    PASSKEYS_LOST = 11
    NFC = 12


FAULTS = {
    0xE1: "the key's store was written by newer firmware. Install that firmware again.",
    0xE2: "the key's flash memory failed. Unplug the key and try again.",
    0xE3: "the key's random number generator failed or stalled. Unplug it and try again.",
}


@dataclass(frozen=True)
class Description:
    """What only a nestkey says of itself. Its settings are `None` unless its store is sound."""

    version: str
    board: str
    tier: str
    store: str
    attestation: str | None
    enterprise_certificate: bool | None
    passkey_capacity: int | None
    #: The first release has neither of these.
    compatibility: bool | None
    #: The owner's choice, which compatibility overrides while it is on.
    chosen_algorithms: list[str] | None
    #: The kinds of thing that damage has destroyed, until the owner dismisses them.
    damaged: list[str]
    passkeys_lost: int
    #: Whether NFC is on. `None` if the key has no antenna, or its firmware no NFC.
    nfc: bool | None


def describe(ctap: Ctap2) -> Description | None:
    """`None` for another maker's key, on which a vendor command could mean anything."""
    if not _is_nestkey(ctap):
        return None
    try:
        answer = ctap.send_cbor(DESCRIBE)
    except CtapError as error:
        if error.code == CtapError.ERR.INVALID_COMMAND:
            return None
        raise
    chosen = answer.get(_Member.CHOSEN_ALGORITHMS)
    return Description(
        version_text(answer[_Member.VERSION]),
        answer[_Member.BOARD],
        answer[_Member.TIER],
        answer[_Member.STORE],
        answer.get(_Member.ATTESTATION),
        answer.get(_Member.ENTERPRISE),
        answer.get(_Member.CAPACITY),
        answer.get(_Member.COMPATIBILITY),
        chosen and [name_of(cose) for cose in chosen],
        [damage.PIN] if answer[_Member.STORE] == "damaged" else answer.get(_Member.LOSSES, []),
        answer.get(_Member.PASSKEYS_LOST, 0),
        answer.get(_Member.NFC),
    )


def version_text(version: int) -> str:
    return f"{version >> 16}.{version >> 8 & 0xFF}.{version & 0xFF}"


def _is_nestkey(ctap: Ctap2) -> bool:
    info = ctap.info
    listed = (BY_COSE.get(entry.get("alg", 0)) for entry in info.algorithms)
    # Compatibility hides the first two signs, and whoever builds the firmware may change the third.
    return (
        any(algorithm and algorithm.family == Family.HYBRID for algorithm in listed)
        or Setting.ALGORITHMS in info.vendor_prototype_config_commands
        or info.aaguid == _DEFAULT_AAGUID
        or (info.max_msg_size, info.max_cred_id_length, info.max_large_blob) == _LIMITS
    )
