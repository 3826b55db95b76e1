"""Runs the targets in tests/fuzz with cargo-fuzz."""

import shutil
import subprocess

from dev import checkout
from dev.checkout import BUILD, ROOT
from nestkey.errors import Failure, Status

FOLDER = ROOT / "tests" / "fuzz"

#: The inputs that each target gets in a short pass.
_SHORT = {
    "apdu": 50_000,
    "commands": 2000,
    "framing": 50_000,
    "iso_dep": 50_000,
    "manifest": 300,
    "restore": 1000,
    "signatures": 500,
    "store": 2000,
}
_OPTIONS = (
    # The code under test has no `unsafe` on hosts, and with no sanitizer stable Rust will do.
    *("--sanitizer=none", "--debug-assertions", "--release", "--codegen-units=16"),
    *(f"--fuzz-dir={FOLDER}", f"--target-dir={checkout.HOST_OUTPUT}"),
)
_LIBFUZZER = (
    *("-timeout=60", "-len_control=0", "-max_len=512"),
    *("-verbosity=0", "-print_funcs=0", "-print_final_stats=1"),
)


def run(targets: list[str], seconds: int | None) -> None:
    """Without `seconds`, a short pass from a fixed seed and no corpus."""
    if not _SHORT.keys() >= set(targets):
        raise Failure(f"the targets are {', '.join(_SHORT)}.", Status.USAGE)
    fuzzer = [checkout.tool("cargo-fuzz", "0.13.2"), "fuzz", "run", *_OPTIONS]
    for target in targets or _SHORT:
        if seconds:
            corpus, limits = BUILD / "corpus" / target, [f"-max_total_time={seconds}"]
        else:
            corpus, limits = BUILD / "corpus" / "short", ["-seed=1", f"-runs={_SHORT[target]}"]
            shutil.rmtree(corpus, ignore_errors=True)
        corpus.mkdir(parents=True, exist_ok=True)
        if subprocess.call([*fuzzer, target, corpus, "--", *limits, *_LIBFUZZER], cwd=ROOT):
            raise Failure(f"the target {target} failed: see above.")
