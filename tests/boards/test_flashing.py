"""`nestkey flash` with no board: the real programs where they will do, and else stand-ins."""

import os
import shutil
import subprocess
from itertools import chain, repeat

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
    """Has programs print the given answers in turn, and keeps the calls.

    `plugged_in(calls)` gives the paths of the keys on the bus. By default one appears at the second
    look, or at the first if a probe has restarted it.
    """

    def script(*answers, plugged_in=None):
        calls, pending = [], list(answers)

        def run(name, *arguments, **_):
            written = [images.read(build.ROOT / it) for it in arguments if str(it).endswith(".hex")]
            calls.append((*arguments, *written))
            answer = pending.pop(0) if pending else ""
            return programs.Outcome(answer != LOCKED, answer)

        def descriptors():
            appeared = next(looks) or any("--reset" in call for call in calls)
            paths = plugged_in(calls) if plugged_in else ["new"] * appeared
            return [HidDescriptor(path, 0x1209, 1, 64, 64, None, None) for path in paths]

        looks = chain([False], repeat(True))
        monkeypatch.setattr(programs, "run", run)
        monkeypatch.setattr(command.hid, "list_descriptors", descriptors)
        return calls

    return script


@pytest.fixture(scope="module")
def files():
    return {name: build.build(name) for name in boards.names()} | {
        "locked": build.locked("nrf52840-dongle")
    }


def test_the_arguments_are_still_those_that_the_real_programs_took(files, scripted):
    """Change these only when `./deploy.py test release` passes with the new ones."""
    arguments = probe.command(
        boards.load("nrf52840dk"), "P", "a.hex", erase_chip=True, restart=True
    )
    assert " ".join(arguments) == (
        "download --verify --binary-format hex a.hex --chip nRF52840_xxAA --probe P "
        "--non-interactive --chip-erase --allow-erase-all --reset"
    )
    calls, elf = scripted(), files["nrf52840-dongle"]
    flash(elf, "--device", "ABC")
    assert calls == [("--serial", "ABC", "--get-images"), ("--serial", "ABC", elf.resolve())]


@pytest.mark.release
def test_the_real_probe_rs_takes_our_arguments_and_only_misses_the_probe(image):
    real("probe-rs")
    result = flash(image)
    assert result.exit_code == Status.NO_KEY and "J2 USB port" in result.output
    target = boards.load("nrf52840dk"), "1366:1051:0001", image.with_suffix(".hex")
    output = programs.run("probe-rs", *probe.command(*target, erase_chip=True, restart=True)).output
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
        ("nrf52840dk", [PROBE, LOCKED], "A new kit can arrive that way, and needs --erase once"),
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


@pytest.fixture
def locking(files, update_key):
    return files["locked"], "--locked", "--update-key", update_key.with_suffix(".pub")


def test_locking_says_what_it_destroys_and_asks_first(locking, scripted):
    calls = scripted(PROBE)
    declined = flash(*locking, typed="\n")
    assert "Every credential" in declined.output and "factory bootloader" in declined.output
    assert (declined.exit_code, calls) == (Status.NOT_CONFIRMED, [("list",)])


def test_a_dongles_owner_hears_of_the_low_voltage_and_its_cure_before_the_erase(locking, scripted):
    scripted(PROBE)
    before_the_question = flash(*locking, typed="\n").output.partition("Erase the chip?")[0]
    assert "1.8 V" in before_the_question and "level shifters" in before_the_question


def test_no_reset_comes_between_a_dongles_erase_and_the_write_of_its_regulator(locking, scripted):
    calls = scripted(PROBE)
    assert flash(*locking, typed="y\n").exit_code == 0
    assert [call[0] for call in calls] == ["list", "download"]
    *arguments, memory = calls[-1]
    assert "--chip-erase" in arguments and (memory[0x1000_1208], memory[0x1000_1304] & 7) == (0, 4)


def test_locking_leaves_the_restart_to_the_owner_and_asks_for_it_before_waiting(locking, scripted):
    calls = scripted(PROBE, plugged_in=lambda _: [])
    output = flash(*locking, "--yes").output
    assert "--reset" not in calls[-1]
    assert "all power" in output.partition("Waiting for the key")[0]


@pytest.mark.parametrize("how", ["locking", "USB bootloader"])
def test_a_key_that_comes_back_under_its_old_path_is_found(files, locking, scripted, how):
    # It is a key at first, leaves the bus as the tool reaches it, and returns after that.
    absences = iter([[]])
    scripted(PROBE, plugged_in=lambda calls: next(absences, ["same"]) if calls else ["same"])
    arguments = (*locking, "--yes") if how == "locking" else [files["nrf52840-dongle"]]
    assert "The key is ready" in flash(*arguments, "--wait=1").output


def test_another_key_is_not_taken_for_the_one_that_was_flashed(locking, scripted):
    scripted(PROBE, plugged_in=lambda _: ["other"])
    assert flash(*locking, "--yes").exit_code == Status.NO_KEY


@pytest.mark.parametrize(("label", "warns"), [("UF2BOOT", False), ("MDK840DONGL", True)])
def test_a_bootloader_that_takes_the_button_is_named(files, scripted, tmp_path, label, warns):
    (tmp_path / label).mkdir()
    (tmp_path / label / "INFO_UF2.TXT").touch()
    scripted()
    result = flash(files["nrf52840-mdk"].with_suffix(".uf2"), "--device", tmp_path / label)
    assert ("reset pin" in result.output) == warns


def test_a_uf2_goes_to_the_bootloaders_drive(files, scripted, tmp_path):
    uf2 = files["nrf52840-mdk"].with_suffix(".uf2")
    scripted()
    assert "Hold the dongle's button" in flash(uf2, "--device", tmp_path).output
    (tmp_path / "INFO_UF2.TXT").touch()
    scripted()
    assert flash(uf2, "--device", tmp_path).exit_code == 0
    assert (tmp_path / "nestkey.uf2").read_bytes() == uf2.read_bytes()
