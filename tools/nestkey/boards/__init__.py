"""The boards, as the files in boards/ describe them. The firmware's build reads the same files."""

import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nestkey import files
from nestkey.boards import schema
from nestkey.boards.schema import Method as Method
from nestkey.errors import Failure, Status

# A link to boards/ in a checkout, and a copy of it in a wheel.
FOLDER = Path(__file__).parents[1] / "board_data"
MAX_FILE_BYTES = 64 * files.KIB


@dataclass(frozen=True)
class Board:
    name: str
    title: str
    method: Method
    #: The flash addresses that an evaluation image may take.
    image: range
    #: The whole of board.toml, over common.toml.
    data: dict[str, Any]

    @property
    def flashing(self) -> dict[str, Any]:
        return dict(self.data["flashing"])

    @property
    def has_factory_bootloader(self) -> bool:
        return "factory_bootloader" in self.data

    @property
    def has_antenna(self) -> bool:
        return bool(self.data.get("nfc", {}).get("antenna"))


def names() -> list[str]:
    return sorted(path.parent.name for path in FOLDER.glob("*/board.toml"))


def common() -> dict[str, Any]:
    """What every board shares: the USB identity and the flash map."""
    return _read(FOLDER / "common.toml", lambda data: schema.mistakes(data, schema.COMMON))


def load(name: str) -> Board:
    if name not in names():
        raise Failure(f"no board is called {name}. Choose from {', '.join(names())}.", Status.USAGE)
    data = common() | _read(FOLDER / name / "board.toml", schema.board_mistakes)
    image = range(data["image"]["start"], data["image"]["limit"])
    return Board(name, data["title"], Method(data["flashing"]["method"]), image, data)


def for_file(file: Path, chosen: str | None) -> Board:
    """The board that a firmware file's name tells, or else the chosen one."""
    named = max((name for name in names() if name in file.name), key=len, default=None)
    if (name := chosen or named) is None:
        raise Failure(f"say which board {file} is for, with --board.", Status.USAGE)
    board = load(name)
    if named not in (None, name):
        raise Failure(f"{file} is for {named}, not for {name}.", Status.BAD_FILE)
    return board


def _read(path: Path, mistakes: Callable[[dict[str, Any]], Iterable[str]]) -> dict[str, Any]:
    path = path.resolve()
    try:
        data = tomllib.loads(files.read(path, MAX_FILE_BYTES, "a board file").decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Failure(f"{path} is not UTF-8 text. Save it as that.", Status.BAD_FILE) from None
    except tomllib.TOMLDecodeError as error:
        raise Failure(f"{path} is not valid TOML: {error}.", Status.BAD_FILE) from None
    if found := list(mistakes(data)):
        failure = Failure(f"{path} needs correcting:", Status.BAD_FILE)
        for mistake in found:
            failure.add_note(f"  {mistake}.")
        raise failure
    return data
