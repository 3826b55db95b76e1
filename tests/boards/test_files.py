"""The files that users flash and sign."""

import hashlib
import stat
import subprocess
import sys

import pytest
from fido2.ctap2.pin import ClientPin
from typer.testing import CliRunner
from uf2utils.file import UF2File

from dev import build, release
from dev.checkout import HARD_FLOAT, ROOT, copy_to, target_flags
from nestkey import boards
from nestkey.ceremonies.client import log_in, register
from nestkey.cli import app
from nestkey.emulator import EmulatedKey, Reset
from nestkey.errors import Failure, Status
from nestkey.flashing import images
from nestkey.update.package import Package
from rig import ERR, HYBRID_87, PERMISSION, PIN, RK, connect, refused, replug, token


def test_an_outside_parser_reads_the_uf2_back():
    elf = build.build("nrf52840-mdk")
    blocks, ours = UF2File.readBlocks(str(elf.with_suffix(".uf2"))), images.read(elf)
    assert {block.header.family.id for block in blocks} == {0xADA52840}
    assert [block.header.address for block in blocks] == [*range(0x1000, ours.maxaddr() + 1, 256)]
    assert b"".join(block.payload for block in blocks).startswith(ours.tobinstr())


def test_flashing_again_keeps_the_credentials_and_the_factory_bootloader():
    board = "nrf52840-dongle"
    first = EmulatedKey(build.build(board), board=board)
    credential, _ = register(connect(first), HYBRID_87, options=RK)
    second = EmulatedKey(build.build(board).with_suffix(".hex"), board=board, flash=first.flash)
    log_in(connect(second), credential, discover=True)


def test_a_dongle_keeps_its_count_of_wrong_pins_out_of_the_factory_bootloaders_way():
    board, gpregret, gpregret2, nordics_bits = "nrf52840-dongle", 0x51C, 0x520, 0xA9
    key = EmulatedKey(build.build(board), board=board)
    ClientPin(connect(key)).set_pin(PIN)
    retained = key.chip.power.readers
    for status in ERR.PIN_INVALID, ERR.PIN_INVALID, ERR.PIN_AUTH_BLOCKED, ERR.PIN_AUTH_BLOCKED:
        with refused(status):
            token(connect(key), PERMISSION.CREDENTIAL_MGMT, pin="wrong")
        assert retained[gpregret]() == retained[gpregret2]() & nordics_bits == 0
        key.chip.request_reset(Reset.SOFTWARE)
        key.wait(1)
    token(replug(key), PERMISSION.CREDENTIAL_MGMT)


def test_an_image_that_would_touch_a_bootloader_is_refused(image):
    with pytest.raises(Failure, match="starts at 0x1000"):
        images.check_fits(images.read(image), boards.load("nrf52840-dongle"), image)


def test_a_release_is_whole(tmp_path):
    folder = tmp_path / "release"
    names = {path.name for path in release.write(folder)}
    subprocess.check_call(["sha256sum", "--quiet", "--check", "SHA256SUMS"], cwd=folder)
    assert {"nestkey-nrf52840-mdk.uf2", "nestkey-nrf52840dk-tock.tab", "LICENSE-MIT"} <= names
    assert "embassy-usb" in (folder / "THIRD-PARTY-LICENSES.txt").read_text()


@pytest.mark.release
def test_another_folder_builds_the_same_bytes(image, tmp_path, monkeypatch):
    if "--sysroot" in target_flags(HARD_FLOAT):  # CI builds its own, on each new machine.
        subprocess.check_call([ROOT / ".ci" / "sysroot", tmp_path / "sysroot", HARD_FLOAT])
        flags = f"--sysroot {tmp_path / 'sysroot'}"
        monkeypatch.setenv("CARGO_TARGET_THUMBV7EM_NONE_EABIHF_RUSTFLAGS", flags)
    copy = tmp_path / "another" / "folder"
    copy_to(copy)
    command = [sys.executable, "-m", "dev", "build", "--board=nrf52840dk"]
    subprocess.check_call(command, cwd=copy / "tools")
    for name in "nestkey-nrf52840dk.elf", "nestkey-nrf52840dk.hex":
        digests = {
            hashlib.sha256((it / name).read_bytes()).hexdigest()
            for it in (image.parent, copy / "dist")
        }
        assert len(digests) == 1, name


def nestkey(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_private_key_is_private_and_never_overwritten(update_key):
    secret = update_key.read_bytes()
    assert stat.S_IMODE(update_key.stat().st_mode) == 0o600
    assert nestkey("update", "keygen", update_key).exit_code == Status.BAD_FILE
    signing = ["update", "sign", build.update("nrf52840dk"), "--update-key", update_key]
    assert nestkey(*signing, "-o", update_key).exit_code == Status.BAD_FILE
    assert update_key.read_bytes() == secret


def test_only_a_locked_tier_application_is_signed(update_key, image, tmp_path):
    saved_by_notepad = tmp_path / "key"
    saved_by_notepad.write_bytes(b"\xef\xbb\xbf" + update_key.read_bytes().replace(b"\n", b"\r\n"))
    options = ["--update-key", saved_by_notepad, "-o", tmp_path / "signed"]
    assert "-update.elf" in nestkey("update", "sign", image, *options).output
    assert nestkey("update", "sign", build.update("nrf52840dk"), *options).exit_code == 0
    assert Package.read(tmp_path / "signed").describe()["board"] == "nrf52840dk"
