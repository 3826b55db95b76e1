"""Lists other people's code that the project uses, with its licences."""

import json
import subprocess
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dev import build
from dev.checkout import FIRMWARE, HARD_FLOAT, JS, ROOT, WASM
from nestkey.flashing import programs

INVENTORY = ROOT / "third_party" / "inventory.md"

_LICENCE_FILES = ("LICENSE", "LICENCE", "COPYING", "NOTICE", "UNLICENSE")
_HOST = "x86_64-unknown-linux-gnu"


@dataclass(frozen=True, order=True)
class Dependency:
    name: str
    version: str
    licence: str


def inventory() -> str:
    """The text of third_party/inventory.md."""
    sections = {
        "In the firmware": _in_firmware(),
        "In the virtual key, on Linux": _in_virtual_key(),
        "In the npm package's WebAssembly": _in_webassembly(),
        "Installed with the npm package": _npm_packages(),
        "Installed with the `nestkey` tool and its emulator, on Linux": _distributions(),
    }
    lines = ["# Licence inventory", "", "`./deploy.py licences` writes this file."]
    for title, dependencies in sections.items():
        lines += ["", f"## {title}", "", "| Package | Version | Licence |", "|---|---|---|"]
        lines += [f"| {d.name} | {d.version} | {d.licence} |" for d in sorted(dependencies)]
    return "\n".join(lines) + "\n"


def notices() -> str:
    """The licence texts that must go with a firmware image."""
    return _notices("The images hold Rust's core library", _in_firmware())


def virtual_key_notices() -> str:
    """The licence texts that must go with the virtual key."""
    return _notices("nestkey-virtual holds Rust's standard library", _in_virtual_key())


def webassembly_notices() -> str:
    """The licence texts that must go with the npm package."""
    return _notices("core.wasm holds Rust's core library", _in_webassembly())


def _notices(opening: str, crates: dict[Dependency, Path]) -> str:
    parts = [f"{opening} (MIT OR Apache-2.0) and these crates.\n"]
    for crate, folder in sorted(crates.items()):
        parts.append(f"{'=' * 80}\n{crate.name} {crate.version}: {crate.licence}\n")
        files = (path for path in folder.iterdir() if path.name.upper().startswith(_LICENCE_FILES))
        parts += (path.read_text("utf-8", "replace") for path in sorted(files) if path.is_file())
    return "\n".join(parts)


def _in_firmware() -> dict[Dependency, Path]:
    return _crates(FIRMWARE, HARD_FLOAT, *build.PACKAGES)


def _in_virtual_key() -> dict[Dependency, Path]:
    return _crates(ROOT, _HOST, "nestkey-virtual")


def _in_webassembly() -> dict[Dependency, Path]:
    return _crates(ROOT, WASM, "nestkey-wasm")


def _npm_packages() -> set[Dependency]:
    locked = json.loads((JS / "package-lock.json").read_text("utf-8"))["packages"]
    return {
        Dependency(path.rpartition("node_modules/")[2], fields["version"], fields["license"])
        for path, fields in locked.items()
        if path and not fields.get("dev")
    }


def _crates(workspace: Path, target: str, *packages: str) -> dict[Dependency, Path]:
    """The registry's crates that `packages` link, and the folder of each one's source."""

    def cargo(*arguments: str) -> str:
        command = [programs.find("cargo"), *arguments, "--locked"]
        return subprocess.check_output(command, cwd=workspace, text=True)

    tree = cargo(
        *("tree", "--target", target, "--edges=normal,no-proc-macro", "--prefix=none"),
        *(f"--package={package}" for package in packages),
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    known = json.loads(cargo("metadata", "--format-version=1", "--filter-platform", target))
    return {
        Dependency(crate["name"], crate["version"], crate["license"]): manifest.parent
        for crate in known["packages"]
        for manifest in [Path(crate["manifest_path"])]
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked
    }


def _distributions() -> set[Dependency]:
    found: set[Dependency] = set()
    pending = [("nestkey", "emulator")]
    while pending:
        name, extra = pending.pop()
        for requirement in map(Requirement, metadata.requires(name) or ()):
            where = {"extra": extra, "sys_platform": "linux", "platform_system": "Linux"}
            if requirement.marker is None or requirement.marker.evaluate(where):
                found.add(_describe(metadata.metadata(requirement.name)))
                pending.append((requirement.name, ""))
    return found


def _describe(fields: metadata.PackageMetadata) -> Dependency:
    classifiers = [c for c in fields.get_all("Classifier", []) if c.startswith("License ::")]
    licence = (
        fields.get_all("License-Expression")
        or [classifier.rpartition(":: ")[2] for classifier in classifiers]
        or fields["License"].splitlines()[:1]
    )
    return Dependency(canonicalize_name(fields["Name"]), fields["Version"], ", ".join(licence))
