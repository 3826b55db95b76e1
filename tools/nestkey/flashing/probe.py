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


def download(
    board: Board, probe: str, memory: IntelHex, *, erase_chip: bool = False, restart: bool = True
) -> None:
    """Write `memory`. Unless the chip is erased first, only the pages that it takes change."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "image.hex")
        memory.write_hex_file(path)
        arguments = command(board, probe, path, erase_chip=erase_chip, restart=restart)
        outcome = _probe_rs(*arguments, echo=True)
    if _LOCKED in outcome.output:
        raise Failure(
            "the chip is locked, and nothing was changed. A new kit can arrive that way, and needs "
            "--erase once. If this is a key that you locked, --erase destroys its credentials, and "
            "`nestkey update install` keeps them."
        )
    if not outcome.succeeded:
        advice = board.flashing.get("erase_warning", "") if erase_chip else ""
        raise Failure(f"`probe-rs download` failed: see its message above. {advice}".strip())


def command(
    board: Board, probe: str, hex_file: Path, *, erase_chip: bool, restart: bool
) -> list[str]:
    """The arguments of probe-rs.

    One run both erases and writes. A second would begin with a reset, and a dongle whose UICR is
    blank comes out of that at 1.8 V, where most probes cannot reach it.
    """
    return [
        *("download", "--verify", "--binary-format", "hex", str(hex_file)),
        *("--chip", board.flashing["chip"], "--probe", probe, "--non-interactive"),
        *(("--chip-erase", "--allow-erase-all") if erase_chip else ()),
        *(("--reset",) if restart else ()),
    ]


def _probe_rs(*arguments: str, echo: bool = False) -> programs.Outcome:
    # probe-rs also takes its options from the environment, where one could erase without asking.
    env = {
        name: value for name, value in os.environ.items() if not re.match("PROBE_RS.*ERASE", name)
    }
    return programs.run("probe-rs", *arguments, echo=echo, env=env)
