"""Gathers the files that an owner flashes with no checkout."""

import hashlib
from pathlib import Path

from dev import build, licences
from dev.checkout import ROOT
from nestkey import boards


def write(folder: Path) -> list[Path]:
    """Write every board's images, the licences and their checksums, and return the paths."""
    files = {path.name: path.read_bytes() for path in [*_images(), *ROOT.glob("LICENSE-*")]}
    files["THIRD-PARTY-LICENSES.txt"] = licences.notices().encode()
    files["SHA256SUMS"] = "".join(
        f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files)
    ).encode()
    for name, contents in files.items():
        build.publish(folder / name, contents)
    return [folder / name for name in sorted(files)]


def _images() -> list[Path]:
    paths: list[Path] = []
    for name in boards.names():
        elf = build.build(name)
        paths += elf.parent.glob(f"{elf.stem}.*")
        if boards.load(name).method is not boards.Method.TOCK:
            paths += [build.locked(name), build.update(name)]
    return paths
