"""Puts each fault of tests/evidence/faults.toml into a copy of the checkout, and runs its check."""

import os
import re
import shlex
import shutil
import subprocess
import tomllib
from dataclasses import dataclass

from dev import checkout
from dev.checkout import BUILD, ROOT
from nestkey.errors import Failure, Status

_LIST = ROOT / "tests" / "evidence" / "faults.toml"
_COPY = BUILD / "sabotage" / "copy"
#: How pytest, cargo and libFuzzer say that a test failed. A failed build says none of these.
_CAUGHT = re.compile(r"^FAILED tests/|^test result: FAILED|libFuzzer: deadly signal", re.MULTILINE)


@dataclass(frozen=True)
class Fault:
    file: str
    #: Text that is in the file once, and what takes its place.
    sound: str
    broken: str
    check: str


def faults() -> dict[str, Fault]:
    return {
        name: Fault(**fields) for name, fields in tomllib.loads(_LIST.read_text("utf-8")).items()
    }


def run(names: list[str]) -> None:
    known = faults()
    if not known.keys() >= set(names):
        raise Failure(f"the faults are {', '.join(known)}.", Status.USAGE)
    with checkout.exclusive("sabotage"):
        missed = [name for name in names or known if not _is_caught(name, known[name])]
    if missed:
        raise Failure(f"no test failed for {', '.join(missed)}. The logs are in {_COPY.parent}.")


def _is_caught(name: str, fault: Fault) -> bool:
    checkout.copy_to(_COPY)
    path = _COPY / fault.file
    path.write_text(path.read_text("utf-8").replace(fault.sound, fault.broken), "utf-8")
    try:
        output = subprocess.run(
            shlex.split(fault.check),
            cwd=_COPY,
            env={**os.environ, "PYTHONPATH": str(_COPY / "tools")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ).stdout
    finally:
        shutil.copy(ROOT / fault.file, path)
    (_COPY.parent / f"{name}.log").write_text(output, "utf-8")
    caught = _CAUGHT.search(output) is not None
    print(f"{'caught' if caught else 'MISSED'}  {name}", flush=True)
    return caught
