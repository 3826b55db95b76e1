"""Keeps each measurement under build/, beside a digest of all that it depends on.

The emulator is deterministic, so the same binaries on the same model give the same figures.
"""

import functools
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from dev.bench import primitives
from dev.bench.figures import Figures
from dev.build import publish
from dev.checkout import BUILD, ROOT
from nestkey.emulator.image import Image, readable

FOLDER = BUILD / "measurements"

#: The sources that a routine's figures depend on. A whole image's also depend on the chip and host.
_CORE = (
    "tools/dev/bench/calls.py",
    "tools/dev/bench/figures.py",
    "tools/dev/bench/primitives.py",
    "tools/nestkey/emulator/cpu.py",
    "tools/nestkey/emulator/cycles.py",
    "tools/nestkey/emulator/meter.*",
    "tools/nestkey/emulator/routine.py",
)
_WHOLE_KEY = (
    *_CORE,
    "boards/**/*.toml",
    "requirements.lock",
    "tools/dev/bench/backup.py",
    "tools/dev/bench/commands.py",
    "tools/dev/bench/nfc.py",
    "tools/nestkey/algorithms.py",
    "tools/nestkey/backup/*.py",
    "tools/nestkey/boards/*.py",
    "tools/nestkey/ceremonies/client.py",
    "tools/nestkey/device/backup.py",
    "tools/nestkey/emulator/**/*.py",
)


@dataclass(frozen=True)
class Measurement:
    """A call that gives the figures at `place`. A `Path` among its arguments is a binary."""

    place: tuple[str, ...]
    function: Callable[..., Figures]
    arguments: tuple[object, ...]

    def kept(self) -> Figures | None:
        """The figures of an earlier run, if nothing that they depend on has changed."""
        if not self._file.exists():
            return None
        entry = json.loads(self._file.read_bytes())
        return entry["figures"] if entry["digest"] == self._digest() else None

    def take(self) -> Figures:
        """Measure now, and keep the figures."""
        entry = {"digest": self._digest(), "figures": (figures := self.function(*self.arguments))}
        publish(self._file, json.dumps(entry).encode())
        return figures

    @property
    def _file(self) -> Path:
        return FOLDER / f"{'-'.join(self.place).replace(' ', '-')}.json"

    def _digest(self) -> str:
        sources = _CORE if self.function.__module__ == primitives.__name__ else _WHOLE_KEY
        arguments = [_binary(it) if isinstance(it, Path) else it for it in self.arguments]
        return _hash([_model(sources), self.function.__name__, arguments])


@functools.cache
def _model(patterns: tuple[str, ...]) -> str:
    files = sorted(file for pattern in patterns for file in ROOT.glob(pattern))
    return _hash([version("unicorn"), *(file.read_bytes() for file in files)])


def _binary(path: Path) -> str:
    contents = path.read_bytes()
    return _loaded(path, _hash(contents)) if contents.startswith(b"\x7fELF") else _hash(contents)


@functools.cache
def _loaded(path: Path, _contents_digest: str) -> str:
    """What the emulator sees of an ELF. Its symbols' hashes change even with code that it drops."""
    image = Image(path)
    names = sorted(
        (span.start, len(span), readable(name))
        for name, span in image.symbols.items()
        if not name.startswith(".L")
    )
    return _hash([image.segments, image.statics, image.hard_float, names])


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
