"""Reads the files that a user names, each kind up to a stated size."""

from pathlib import Path
from typing import BinaryIO

from nestkey.errors import Failure, Status

KIB = 1 << 10
MIB = 1 << 20


def read(path: Path, limit: int, kind: str) -> bytes:
    """The whole file. `kind` says what it should be, as in "a firmware file"."""
    with path.open("rb") as file:
        return read_stream(file, path, limit, kind)


def read_stream(stream: BinaryIO, name: Path | str, limit: int, kind: str) -> bytes:
    # A pipe or a device has no size to ask for, so the limit is found by reading one byte past it.
    contents = stream.read(limit + 1)
    if len(contents) > limit:
        size = f"{limit // MIB} MiB" if limit >= MIB else f"{limit // KIB} KiB"
        raise Failure(f"{name} is over {size}, the limit for {kind}.", Status.BAD_FILE)
    return contents
