"""Flashes through a debug probe, with probe-rs."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from intelhex import IntelHex

from nestkey.boards import Board
from nestkey.errors import Failure, Status
from nestkey.flashing import programs

# As in "[0]: J-Link -- 1366:1051:001050234567 (J-Link) (inaccessible)".
_LISTED = re.compile(r"^\[\d+\]: .* -- (\S+) \(.*?\)( \(inaccessible\))?$", re.MULTILINE)
_LOCKED = "lacked the permission to do so: erase_all"


def choose(board: Board, wanted: str | None) -> str:
    """The selector of the one probe that is attached, or of the one that ends with `wanted`."""
    listed = dict(_LISTED.findall(_probe_rs("list").output))
    probes = [selector for selector in listed if selector.endswith(wanted or "")]
    if not probes:
        advice = (
            "Wire a probe to the board's SWDIO, SWDCLK and GND pads, and power the board."
            if board.has_factory_bootloader
            else board.flashing["prepare"]
        )
        if listed:
            advice = f"--device must be one of {', '.join(listed)}."
        raise Failure(f"no debug probe found. {advice}", Status.NO_KEY)
    if len(probes) > 1:
        raise Failure(
            f"found {len(probes)} probes: {', '.join(probes)}. Choose one with --device.",
            Status.NO_KEY,
        )
    if listed[probes[0]]:
        raise Failure(
            f"no permission to open the probe {probes[0]}. Install the udev rules from "
            "https://probe.rs/docs/getting-started/probe-setup, then plug it in again.",
            Status.NO_KEY,
        )
    return str(probes[0])


def download(board: Board, probe: str, memory: IntelHex, *, erase_chip: bool = False) -> None:
    """Write `memory`. Unless the chip is erased first, only the pages that it takes change."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "image.hex")
        memory.write_hex_file(path)
        for command in commands(board, probe, path, erase_chip=erase_chip):
            outcome = _probe_rs(*command, echo=True)
            if _LOCKED in outcome.output:
                raise Failure(
                    "the chip is locked, and nothing was changed. To keep its credentials, use "
                    "`nestkey update install`. To erase the chip and all of them, add --erase."
                )
            if not outcome.succeeded:
                raise Failure(f"`probe-rs {command[0]}` failed: see its message above.")


def commands(board: Board, probe: str, hex_file: Path, *, erase_chip: bool) -> list[list[str]]:
    """The arguments of each run of probe-rs."""
    target = ["--chip", board.flashing["chip"], "--probe", probe, "--non-interactive"]
    write = ["download", "--verify", "--reset", "--binary-format", "hex", str(hex_file), *target]
    if not erase_chip:
        return [write]
    # Recent chips close their debug port whenever they are blank, so both runs may have to open it.
    return [["erase", *target, "--allow-erase-all"], [*write, "--allow-erase-all"]]


def _probe_rs(*arguments: str, echo: bool = False) -> programs.Outcome:
    # probe-rs also takes its options from the environment, where one could erase without asking.
    env = {
        name: value for name, value in os.environ.items() if not re.match("PROBE_RS.*ERASE", name)
    }
    return programs.run("probe-rs", *arguments, echo=echo, env=env)
