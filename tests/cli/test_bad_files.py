"""Every kind of file that the tool reads: too large, joined, or with a mistake in it."""

import ast
import shutil
import struct

import pytest

from dev import build
from dev.checkout import ROOT
from nestkey import boards
from nestkey.errors import Status
from nestkey.flashing import images
from nestkey.update import keys

HEX = ":0400000001020304F2\r\n:00000001FF\r\n"


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("flash nrf52840dk.elf", "32 MiB"),
        ("flash nrf52840dk.hex", "3 MiB"),
        ("flash nrf52840-mdk.uf2", "3 MiB"),
        ("flash nrf52840dk-tock.tab", "3 MiB"),
        ("emulate nrf52840dk.elf", "32 MiB"),
        ("emulate nrf52840dk.hex", "3 MiB"),
        ("update sign nrf52840dk.elf --update-key key", "32 MiB"),
        ("update sign small.hex --update-key huge", "64 KiB"),
        ("update install huge", "1 MiB"),
        ("config attestation certificate --certificate huge --private-key huge", "1 MiB"),
        ("inspect huge", "1 MiB"),
        ("inspect /dev/zero", "1 MiB"),
    ],
)
def test_a_file_of_3_gb_is_refused_with_its_limit(
    key, nestkey, tmp_path, monkeypatch, command, limit
):
    monkeypatch.chdir(tmp_path)
    keys.generate(tmp_path / "key")
    (tmp_path / "small.hex").write_text(HEX)
    for name in filter(lambda it: it.startswith(("nrf", "huge")), command.split()):
        with open(name, "wb") as sparse:
            sparse.truncate(3 << 30)
    assert f"over {limit}, the limit" in nestkey(*command.split(), status=Status.BAD_FILE)


def test_an_emulators_flash_file_of_3_gb_is_left_alone(nestkey, tmp_path):
    (image := tmp_path / "nrf52840dk.hex").write_text(HEX)
    with (flash := tmp_path / "flash").open("wb") as sparse:
        sparse.truncate(3 << 30)
    assert "left alone" in nestkey("emulate", image, "--flash", flash, status=Status.BAD_FILE)


@pytest.mark.parametrize("command", ["flash", "emulate"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [(HEX + HEX, "two joined files"), (HEX.strip() + HEX, "two joined"), (HEX[:21], "missing")],
)
def test_a_hex_file_must_end_at_its_one_end_record(nestkey, tmp_path, command, text, cause):
    (path := tmp_path / "nrf52840dk.hex").write_text(text)
    assert cause in nestkey(command, path, status=Status.BAD_FILE)


def test_a_hex_file_of_the_whole_chip_is_within_the_limit(tmp_path):
    records = len(":10000000") + 32 + len("FF\r\n")
    assert records * (1 << 20) // 16 + 1024 < images.MAX_FILE_BYTES
    (path := tmp_path / "a.hex").write_text(f"\ufeff{HEX.lower()}\n\n", "utf-8")
    assert images.read(path).tobinstr() == b"\1\2\3\4"


def test_a_small_elf_file_cannot_claim_more_than_the_flash(nestkey, tmp_path):
    segments = struct.pack("<8I", 1, 0, 0, 0, 1 << 16, 1 << 16, 5, 4) * 100
    header = struct.pack("<HHIIIIIHHHHHH", 2, 40, 1, 0, 52, 0, 0, 52, 32, 100, 40, 0, 0)
    contents = b"\x7fELF\1\1\1".ljust(16, b"\0") + header + segments + bytes(1 << 16)
    (path := tmp_path / "nrf52840dk.elf").write_bytes(contents)
    assert "1 MiB of flash" in nestkey("flash", path, status=Status.BAD_FILE)


@pytest.fixture
def board_files(tmp_path, monkeypatch):
    monkeypatch.setattr(boards, "FOLDER", shutil.copytree(boards.FOLDER, tmp_path / "boards"))
    return boards.FOLDER


@pytest.mark.parametrize(
    ("file", "right", "wrong", "named"),
    [
        ("nrf52840-mdk/board.toml", '"P0.23"', '"P0.32"', "pins.led must be a pin"),
        ("nrf52840-mdk/board.toml", "reset = false", 'reset = "no"', "pins.reset must be true"),
        ("nrf52840-mdk/board.toml", "[regulator]", "[regulater]", "regulater is not a field"),
        ("nrf52840-mdk/board.toml", "= 3000", "= 3100", "regulator.millivolts must be one of"),
        ("nrf52840-mdk/board.toml", "uf2_family", "# ", "flashing.uf2_family is missing"),
        ("nrf52840-mdk/board.toml", '"uf2"', '"dfu"', "flashing.method must be one of"),
        ("nrf52840-mdk/board.toml", "start = 0x1000", "start = 0x50000", "image.limit must be"),
        ("nrf52840-mdk/board.toml", "[0x0, 0x1000]", "[0x0]", "factory_bootloader.ranges must"),
        ("nrf52840-mdk/board.toml", "[pins]", "[pins", "not valid TOML"),
        ("common.toml", "= 0x1209", '= "1209"', "usb.vendor_id must be a whole number"),
    ],
)
def test_a_mistake_in_a_board_file_is_named(nestkey, board_files, file, right, wrong, named):
    text = (path := board_files / file).read_text("utf-8")
    assert right in text
    path.write_text(text.replace(right, wrong), "utf-8")
    output = nestkey("flash", "nrf52840-mdk.uf2", status=Status.BAD_FILE)
    assert str(path) in output and named in output


def test_a_board_file_is_utf_8_however_it_was_saved(nestkey, board_files):
    path, clean = board_files / "nrf52840dk/board.toml", boards.load("nrf52840dk")
    text = "# Zürich\n" + path.read_text("utf-8")
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert boards.load("nrf52840dk") == clean
    for encoding in "utf-16", "cp1252":
        path.write_text(text, encoding)
        assert "not UTF-8" in nestkey("flash", "nrf52840dk.hex", status=Status.BAD_FILE)


def test_no_text_file_is_read_or_written_in_the_systems_own_encoding():
    """Ruff's rule for this misses a path whose type it cannot see."""
    for path in [ROOT / "deploy.py", *(ROOT / "tools").glob("[dn]e*/**/*.py")]:
        for call in ast.walk(ast.parse(path.read_bytes())):
            if getattr(getattr(call, "func", None), "attr", "") in ("read_text", "write_text"):
                assert "'utf-8" in ast.unparse(call), f"{path}:{call.lineno}"


def test_a_changed_compiler_wrapper_makes_images_stale(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "ROOT", tmp_path)
    (tmp_path / "tools/dev").mkdir(parents=True)
    for name in build._SOURCES:
        (tmp_path / name).touch()
    before = build._digest_inputs("target")
    (tmp_path / "tools/dev/rustc_wrapper.py").write_text("changed")
    assert build._digest_inputs("target") != before
