"""What `./deploy.py test` runs."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from dev import checkout, fuzz, licences, npm
from dev.checkout import FIRMWARE, GO, HARD_FLOAT, JS, ROOT, SOFT_FLOAT
from nestkey.errors import Failure

Command = tuple[Path, list[str]]

_PEERS = FIRMWARE / "bench" / "peers"
_WORKSPACES = (ROOT, FIRMWARE, _PEERS, fuzz.FOLDER)
_PYTHON = [sys.executable, "-m"]
#: With nobody watching, a command that hangs must still show what it has printed.
_CI_LIMIT_SECONDS = 75 * 60
#: What was left out for want of a program, to say at the end.
_skipped: list[str] = []


class Stage(StrEnum):
    """The longest comes first."""

    PYTHON = "python"
    LINT = "lint"
    RUST = "rust"
    FUZZ = "fuzz"
    BENCH = "bench"
    RELEASE = "release"


#: The other one takes long, since it needs probe-rs and builds an image from nothing.
USUAL_STAGES: list[Stage] = [stage for stage in Stage if stage is not Stage.RELEASE]


def run(stages: list[Stage]) -> None:
    """Run every command of `stages`, and name those that failed.

    Two stages run at a time, since each has long steps that use one core.
    """
    for target in HARD_FLOAT, SOFT_FLOAT:
        checkout.ensure_target(target)
    print(f"Running {', '.join(stages)}.", flush=True)
    with ThreadPoolExecutor(2) as pool:
        outcomes = pool.map(partial(_run_stage, alone=len(stages) == 1), stages)
    failed = [title for titles in outcomes for title in titles]
    if Stage.LINT in stages and licences.INVENTORY.read_text("utf-8") != licences.inventory():
        failed.append("the licence inventory is out of date: run `./deploy.py licences`")
    for line in _skipped:
        print(line)
    if failed:
        failure = Failure("these failed:")
        for title in failed:
            failure.add_note(f"  {title}")
        raise failure


def _run_stage(stage: Stage, alone: bool) -> list[str]:
    """Beside another stage, a command's output is held back so that the two do not mix."""
    failed = []
    for folder, command in _commands(stage):
        title = " ".join(command).replace(sys.executable, "python")
        began = time.monotonic()
        # A pipe would keep us waiting for any process that the command has left behind.
        with TemporaryFile("w+", errors="replace") as held:
            problem = _call(command, folder, None if alone else held)
            held.seek(0)
            shown = held.read()
        verdict = f"{problem or 'passed'} in {time.monotonic() - began:.0f} s"
        print(f"{shown}== {verdict}: {folder.relative_to(ROOT)}$ {title}", flush=True)
        if problem:
            failed.append(title)
    return failed


def _call(command: list[str], folder: Path, output: IO[str] | None) -> str | None:
    """What went wrong, if anything did."""
    limit = _CI_LIMIT_SECONDS if _in_ci() else None
    try:
        status = subprocess.call(
            command, cwd=folder, stdout=output, stderr=subprocess.STDOUT, timeout=limit
        )
    except subprocess.TimeoutExpired:
        return "FAILED to end"
    return "FAILED" if status else None


def _in_ci() -> bool:
    return os.environ.get("CI") == "true"


def _has(program: str, needed_for: str) -> bool:
    """Whether to run what needs `program`. CI skips nothing, so there it must be present."""
    if shutil.which(program):
        return True
    if _in_ci():
        raise Failure(f"{program} is not installed, and CI needs it for {needed_for}.")
    _skipped.append(f"Skipped {needed_for}: {program} is not installed.")
    return False


def _commands(stage: Stage) -> Iterator[Command]:
    match stage:
        case Stage.PYTHON:
            # In the folders' order, the slowest files start first.
            workers = ["--numprocesses=auto", "--dist=loadfile", "--no-loadscope-reorder"]
            # A new worker would be given the test that hung the last one.
            workers.append("--max-worker-restart=0")
            yield ROOT, [*_PYTHON, "pytest", "-q", "-rsfE", "--durations=15", *workers]
            # pytest runs them, and lists its skips. This repeats the fact at the very end.
            _has("go", "the tests of the Go module")
            _has("npm", "the tests of the npm package")
        case Stage.LINT:
            yield from _lints()
        case Stage.RUST:
            yield ROOT, ["cargo", "test", "--quiet", "--locked", "--workspace", "--all-features"]
        case Stage.FUZZ:
            yield ROOT, [*_PYTHON, "dev", "fuzz"]
        case Stage.BENCH:
            yield ROOT, [*_PYTHON, "dev", "bench", "--quick"]
        case Stage.RELEASE:
            yield ROOT, [*_PYTHON, "pytest", "-q", "-rsfE", "-m", "release"]


def _lints() -> Iterator[Command]:
    for folder in _WORKSPACES:
        yield folder, ["cargo", "fmt", "--all", "--check"]
    # Clippy works where the builds do, so that macros and build scripts are compiled once.
    host = [f"--target-dir={checkout.HOST_OUTPUT}"]
    hard, soft = (
        [f"--target-dir={checkout.CHIP_OUTPUT}", "--release", f"--target={target}"]
        for target in (HARD_FLOAT, SOFT_FLOAT)
    )
    for folder, options in (
        (ROOT, [*host, "--workspace", "--all-features", "--all-targets"]),
        (fuzz.FOLDER, [*host, "--no-default-features"]),
        (FIRMWARE, [*hard, "--workspace", "--exclude=nestkey-tock"]),
        (FIRMWARE, [*soft, "--package=nestkey-bench", "--package=nestkey-tock"]),
        (_PEERS, hard),
    ):
        yield folder, ["cargo", "clippy", "--quiet", "--locked", *options, "--", "-Dwarnings"]
    yield ROOT, [*_PYTHON, "ruff", "format", "--check"]
    yield ROOT, [*_PYTHON, "ruff", "check"]
    yield ROOT, [*_PYTHON, "mypy"]
    if _has("go", "gofmt and go vet"):
        yield GO, ["gofmt", "-d", "."]
        yield GO, ["go", "vet", "./..."]
    if _has("npm", "Biome and tsc"):
        npm.install()
        yield JS, ["npm", "run", "--silent", "lint"]
        yield JS, ["npm", "run", "--silent", "types"]
    if not _has("cargo-deny", "the check of licences and sources"):
        return
    for folder in _WORKSPACES:
        yield (
            folder,
            ["cargo", "deny", "check", f"--config={ROOT / 'deny.toml'}", "licenses", "sources"],
        )
