"""What the commands print and ask. Results go to standard output, and all else to standard error.

Everything passes through `printable`, since names come from keys, sites and files.
"""

import json
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from getpass import getpass
from typing import Annotated

import typer
from rich.cells import cell_len

from nestkey.errors import Failure, Status

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]


def printable(text: str) -> str:
    """`text` with control codes, line breaks and direction overrides spelled out as escapes."""
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in text
    )


def tell(*lines: str) -> None:
    """Progress or advice."""
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)


def show(as_json: bool, result: object, lines: Iterable[str]) -> None:
    """A command's result: `result` as JSON, or else `lines`."""
    print(json.dumps(result, indent=2) if as_json else "\n".join(map(printable, lines)), flush=True)


def table(rows: Iterable[Sequence[object]]) -> list[str]:
    """Rows in aligned columns. No cell is cut or wrapped, so each can be copied whole."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def fields(values: Mapping[str, object]) -> list[str]:
    """A line for each label that has a value."""
    return table((label, value) for label, value in values.items() if value not in (None, ""))


def has_terminal() -> bool:
    """Whether there is a person to ask. A service may have closed standard input altogether."""
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str, yes: bool = False) -> None:
    """Return only if the user agrees, now or beforehand with `--yes`."""
    if not yes and (_ask(f"{question} [y/N] ") or "").strip().lower() not in ("y", "yes"):
        raise Failure("not confirmed, so nothing was changed.", Status.NOT_CONFIRMED)


def ask_secret(prompt: str, optional: bool = False) -> str:
    """Ask without echo at a terminal, or else take one line of standard input."""
    answer = _ask(f"{prompt}: ", hidden=True)
    if answer is None or not (answer or optional):
        raise Failure(f"nothing was given for '{prompt}'.", Status.NOT_CONFIRMED)
    return answer


def _ask(prompt: str, hidden: bool = False) -> str | None:
    if sys.stdin is None:
        return None
    at_terminal = has_terminal()
    try:
        if hidden and at_terminal:
            return getpass(printable(prompt))
        print(printable(prompt), end="" if at_terminal else "\n", file=sys.stderr, flush=True)
        answer = input().removesuffix("\r")
        answer.encode()
    except EOFError:
        return None
    except UnicodeError:
        raise Failure("the answer is not UTF-8 text.", Status.USAGE) from None
    return answer
