"""Reads the files that a user names, each kind up to a stated size, and writes them safely."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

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


def create_private(path: Path, contents: bytes) -> None:
    """Write a new file that only its owner can read, or leave none."""
    try:
        _create_empty(path)
    except FileExistsError:
        raise Failure(f"{path} exists, and is never overwritten.", Status.BAD_FILE) from None
    try:
        _write_checked(path, contents, path)
    except BaseException:
        path.unlink()
        raise
    _sync_folder(path.parent)


def replaceable(path: Path, start: bytes, kind: str) -> bool:
    """Whether `path` holds a file that begins with `start`. One of another kind is refused."""
    if not path.exists():
        return False
    if path.is_file():
        with path.open("rb") as file:
            if (found := file.read(len(start))) in (start, b""):
                return bool(found)
    raise Failure(f"{path} exists and is not {kind}, so it was left alone.", Status.BAD_FILE)


class Draft:
    """A private file beside `path`, which takes that name once it has been written.

    It is made at the start, so that a folder that cannot be written to costs the user no effort.
    """

    def __init__(self, path: Path) -> None:
        self._name = path
        self._target = Path(os.path.realpath(path))
        self._draft = self._target.with_name(f"nestkey-{secrets.token_hex(4)}.partial")

    def __enter__(self) -> Self:
        try:
            _create_empty(self._draft)
        except OSError as error:
            raise _cannot_write(self._name, error.strerror) from None
        return self

    def write(self, contents: bytes) -> None:
        """An earlier file stays until the contents are on the disk, and have been read back."""
        _write_checked(self._draft, contents, self._name)
        try:
            self._draft.replace(self._target)
        except OSError as error:
            raise _cannot_write(self._name, error.strerror) from None
        _sync_folder(self._target.parent)

    def __exit__(self, *_: object) -> None:
        self._draft.unlink(missing_ok=True)


def _create_empty(path: Path) -> None:
    path.touch(0o600, exist_ok=False)


def _write_checked(path: Path, contents: bytes, name: Path) -> None:
    try:
        with path.open("r+b") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        written = path.read_bytes()
    except OSError as error:
        raise _cannot_write(name, error.strerror) from None
    if written != contents:
        raise _cannot_write(name, "the disk gave back other bytes than it took")


def _sync_folder(folder: Path) -> None:
    # Windows and some file systems cannot do this, and the file itself is on the disk already.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _cannot_write(name: Path, cause: str | None) -> Failure:
    return Failure(f"cannot write {name}: {cause}.", Status.BAD_FILE)
