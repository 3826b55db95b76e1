"""The fields that the files in boards/ may have, and the check that names a wrong one."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

FLASH_SIZE = 1 << 20


class Method(StrEnum):
    """How an evaluation image gets onto a board."""

    PROBE = "probe-rs"
    NORDIC_DFU = "nrfdfu"
    UF2 = "uf2"
    TOCK = "tockloader"


@dataclass(frozen=True)
class Field:
    #: Ends the sentence "It must be ...".
    wanted: str
    accepts: Callable[[Any], object]


#: A name that ends in a question mark may be left out.
Table = Mapping[str, "Field | Table"]


def _number(least: int, most: int) -> Field:
    wanted = f"a whole number from {least:#x} to {most:#x}"
    return Field(wanted, lambda it: type(it) is int and least <= it <= most)


def _one_of(*choices: str | int) -> Field:
    wanted = f"one of {', '.join(map(str, choices))}"
    return Field(wanted, lambda it: type(it) in (str, int) and it in choices)


def _list_of(item: Field) -> Field:
    wanted = f"a list in which each item is {item.wanted}"
    return Field(wanted, lambda it: isinstance(it, list) and all(map(item.accepts, it)))


_TEXT = Field("text in quotes", lambda it: isinstance(it, str))
_SWITCH = Field("true or false", lambda it: isinstance(it, bool))
_WORD = _number(0, 0xFFFF_FFFF)
_ADDRESS = _number(0, FLASH_SIZE)
_RANGE = Field(
    "[start, end]: two flash addresses, the lower one first",
    lambda it: _list_of(_ADDRESS).accepts(it) and len(it) == 2 and it[0] < it[1],
)
_WARNING = Field(
    '["label", "warning"]: two texts in quotes',
    lambda it: _list_of(_TEXT).accepts(it) and len(it) == 2,
)
_PIN = Field(
    'a pin in quotes, from "P0.00" to "P0.31" or from "P1.00" to "P1.15"',
    lambda it: isinstance(it, str) and re.fullmatch(r"P0\.([0-2]?\d|3[01])|P1\.(0?\d|1[0-5])", it),
)

_USB_IDS: dict[str, Field] = {"vendor_id": _number(0, 0xFFFF), "product_id": _number(0, 0xFFFF)}
_IMAGE = {"start": _ADDRESS, "limit": _ADDRESS}
_FLASHING = {
    "method": _one_of(*Method),
    "prepare": _TEXT,
    "connect?": _TEXT,
    "erase_warning?": _TEXT,
}

COMMON: Table = {
    "usb": {**_USB_IDS, "manufacturer": _TEXT, "product": _TEXT},
    "data": dict.fromkeys(("counter", "store"), _RANGE),
    "locked": dict.fromkeys(("bootloader", "update_key", "state", "active", "update"), _RANGE),
}
_BARE_METAL: Table = {
    "title": _TEXT,
    "flashing": _FLASHING | {"chip": _TEXT},
    "pins": {"button": _PIN, "led": _PIN, "reset": _SWITCH},
    "nfc?": {"antenna": _SWITCH},
    "regulator?": {"millivolts": _one_of(1800, 2100, 2400, 2700, 3000, 3300)},
    "image": _IMAGE,
    "factory_bootloader?": _USB_IDS | {"ranges": _list_of(_RANGE)},
}
_UF2: Table = {
    **_BARE_METAL,
    "flashing": _FLASHING
    | {
        "chip": _TEXT,
        "uf2_family": _WORD,
        "volume_labels": _list_of(_TEXT),
        "volume_warnings?": _list_of(_WARNING),
    },
}
_TOCK: Table = {
    "title": _TEXT,
    "flashing": _FLASHING | {"board": _TEXT, "connect": _TEXT},
    "panel": {"button": _WORD, "led": _WORD},
    "image": _IMAGE | {"header": _WORD},
    "ram": {"start": _WORD, "length": _WORD, "grants": _WORD},
}


def board_mistakes(board: Mapping[str, Any]) -> list[str]:
    """What is wrong with a board.toml. Its flashing method decides which fields it needs."""
    flashing = board.get("flashing")
    method = flashing.get("method") if isinstance(flashing, dict) else None
    schema = _TOCK if method == Method.TOCK else _UF2 if method == Method.UF2 else _BARE_METAL
    found = list(mistakes(board, schema))
    if not found and board["image"]["start"] >= board["image"]["limit"]:
        return ["image.limit must be above image.start"]
    return found


def mistakes(table: Mapping[str, Any], schema: Table, prefix: str = "") -> Iterator[str]:
    """A clause for each field that is missing, wrong or unknown."""
    for entry, field in schema.items():
        name = entry.removesuffix("?")
        wanted = field.wanted if isinstance(field, Field) else f"a table, [{prefix}{name}]"
        if name not in table:
            if name == entry:
                yield f"{prefix}{name} is missing, and must be {wanted}"
        elif not isinstance(field, Field) and isinstance(table[name], dict):
            yield from mistakes(table[name], field, f"{prefix}{name}.")
        elif not (isinstance(field, Field) and field.accepts(table[name])):
            yield f"{prefix}{name} must be {wanted}"
    known = list(dict.fromkeys(entry.removesuffix("?") for entry in schema))
    for name in table:
        if name not in known:
            yield f"{prefix}{name} is not a field. Those here are {', '.join(known)}"
