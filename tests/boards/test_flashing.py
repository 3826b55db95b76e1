"""`nestkey flash` with no board: the real programs where they will do, and else stand-ins."""

import os
import shutil
import subprocess

import pytest
from fido2.hid.base import HidDescriptor
from typer.testing import CliRunner

from dev import build
from dev.checkout import ROOT
from nestkey import boards
from nestkey.cli import app
from nestkey.cli import flash as command
from nestkey.errors import Status
from nestkey.flashing import images, probe, programs

PROBE = "[0]: J-Link -- 1366:1051:0001 (J-Link)"
LOCKED = "An operation could not be performed because it lacked the permission to do so: erase_all"


def flash(*arguments, typed=""):
    return CliRunner().invoke(
        app, ["flash", "--wait=0", *map(str, arguments)], typed, catch_exceptions=False
    )


def real(name):
    """Never with a board attached, which a test has no business flashing."""
    if not shutil.which(name) or not shutil.which("probe-rs"):
        pytest.skip(f"{name} or probe-rs is not installed")
    if " -- " in programs.run("probe-rs", "list").output or any(
        n.startswith("ttyACM") for n in os.listdir("/dev")
    ):
        pytest.skip("a board may be attached")
    return name


@pytest.fixture
def scripted(monkeypatch):
    """Has programs print the given answers in turn, and keeps the calls. A key then appears."""

    def script(*answers):
        calls, pending = [], list(answers)

        def run(name, *arguments, **_):
            written = [images.read(build.ROOT / it) for it in arguments if str(it).endswith(".hex")]
            calls.append((*arguments, *written))
            answer = pending.pop(0) if pending else ""
            return programs.Outcome(answer != LOCKED, answer)

        keys = iter([[], [HidDescriptor("new", 0x1209, 1, 64, 64, None, None)]])
        monkeypatch.setattr(programs, "run", run)
        monkeypatch.setattr(command.hid, "list_descriptors", lambda: next(keys))
        return calls

    return script


@pytest.fixture(scope="module")
def files():
    return {name: build.build(name) for name in boards.names()} | {
        "locked": build.locked("nrf52840-dongle")
    }


def test_the_arguments_are_still_those_that_the_real_programs_took(files, scripted):
    """Change these only when `./deploy.py test release` passes with the new ones."""
    commands = probe.commands(boards.load("nrf52840dk"), "P", "a.hex", erase_chip=True)
    target = "--chip nRF52840_xxAA --probe P --non-interactive --allow-erase-all"
    assert [" ".join(it) for it in commands] == [
        f"erase {target}",
        f"download --verify --reset --binary-format hex a.hex {target}",
    ]
    calls, elf = scripted(), files["nrf52840-dongle"]
    flash(elf, "--device", "ABC")
    assert calls == [("--serial", "ABC", "--get-images"), ("--serial", "ABC", elf.resolve())]


@pytest.mark.release
def test_the_real_probe_rs_takes_our_arguments_and_only_misses_the_probe(image):
    real("probe-rs")
    result = flash(image)
    assert result.exit_code == Status.NO_KEY and "J2 USB port" in result.output
    for arguments in probe.commands(
        boards.load("nrf52840dk"), "1366:1051:0001", image.with_suffix(".hex"), erase_chip=True
    ):
        output = programs.run("probe-rs", *arguments).output
        assert "probe" in output.lower() and "found" in output and "Usage:" not in output, output
    assert (
        "NVM"
        in programs.run(
            "probe-rs", "chip", "info", boards.load("nrf52840dk").flashing["chip"]
        ).output
    )


@pytest.mark.release
def test_the_real_cargo_embed_reads_the_boards_file(image):
    config = ROOT / "boards" / "nrf52840dk" / "Embed.toml"
    embed = [real("cargo-embed"), "embed", "--path", image, "--config-file", config]
    result = subprocess.run(embed, cwd=config.parent, capture_output=True, text=True)
    assert "No connected probes" in result.stdout + result.stderr, result


@pytest.mark.release
def test_the_real_nrfdfu_takes_our_arguments_and_only_misses_the_dongle(files):
    real("nrfdfu")
    result = flash(files["nrf52840-dongle"], "--device", "ABC")
    assert result.exit_code == Status.NO_KEY and "RESET button" in result.output
    output = programs.run("nrfdfu", "--serial", "ABC", files["nrf52840-dongle"]).output
    assert "no matching USB serial device" in output


@pytest.mark.parametrize(
    ("board", "program"),
    [("nrf52840dk", "probe-rs"), ("nrf52840-dongle", "nrfdfu"), ("nrf52840dk-tock", "tockloader")],
)
def test_a_missing_program_is_named(files, monkeypatch, board, program):
    monkeypatch.setenv("PATH", "")
    result = flash(files[board])
    assert (
        result.exit_code == Status.MISSING_TOOL
        and f"{program} is not installed. Install" in result.output
    )


def test_the_program_that_tockloader_needs_is_named_too(files, monkeypatch, tmp_path):
    (tmp_path / "tockloader").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    result = flash(files["nrf52840dk-tock"])
    assert result.exit_code == Status.MISSING_TOOL and "JLinkExe is not" in result.output


@pytest.mark.parametrize(
    ("board", "answers", "advice"),
    [
        (
            "nrf52840dk",
            [f"{PROBE}\n[1]: J-Link -- 1366:1051:0002 (J-Link)"],
            "Choose one with --device",
        ),
        ("nrf52840dk", [f"{PROBE} (inaccessible)"], "udev rules"),
        ("nrf52840dk", [PROBE, LOCKED], "the chip is locked"),
        ("nrf52840-dongle", ["multiple matching USB serial devices found"], "Unplug the others"),
        ("nrf52840-dongle", ["Permission denied"], "dialout"),
    ],
)
def test_each_obstacle_gets_advice(files, scripted, board, answers, advice):
    scripted(*answers)
    result = flash(files[board])
    assert result.exit_code and advice in result.output


def test_a_plain_flash_never_erases_the_chip(files, scripted):
    calls = scripted(PROBE)
    assert "The key is ready" in flash(files["nrf52840dk"]).output
    [_, download] = calls
    assert "--allow-erase-all" not in download and download[-1].maxaddr() < 0x9E000


def test_locking_says_what_it_destroys_and_asks_first(files, scripted, update_key):
    arguments = files["locked"], "--locked", "--update-key", update_key.with_suffix(".pub")
    calls = scripted(PROBE)
    declined = flash(*arguments, typed="\n")
    assert "Every credential" in declined.output and "factory bootloader" in declined.output
    assert (declined.exit_code, calls) == (Status.NOT_CONFIRMED, [("list",)])
    calls = scripted(PROBE)
    assert flash(*arguments, typed="y\n").exit_code == 0
    assert [call[0] for call in calls] == ["list", "erase", "download"]
    assert calls[-1][-1][0x1000_1208] == 0


def test_a_uf2_goes_to_the_bootloaders_drive(files, scripted, tmp_path):
    uf2 = files["nrf52840-mdk"].with_suffix(".uf2")
    scripted()
    assert "Hold the dongle's button" in flash(uf2, "--device", tmp_path).output
    (tmp_path / "INFO_UF2.TXT").touch()
    scripted()
    assert flash(uf2, "--device", tmp_path).exit_code == 0
    assert (tmp_path / "nestkey.uf2").read_bytes() == uf2.read_bytes()
