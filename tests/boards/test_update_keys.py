"""The update key's passphrase, as an owner at a terminal meets it."""

import os
import subprocess
import sys
import unicodedata
from hashlib import sha256

import pytest
from typer.testing import CliRunner

import first_release
from nestkey.cli import app
from nestkey.errors import Status
from nestkey.update import keys
from nestkey.update.package import Package
from processes import in_background

PASSPHRASE = "crème brûlée"


def keygen(path, *answers):
    """The exit status, once each answer has been typed at its prompt. None may be echoed."""
    keyboard, terminal = os.openpty()
    command = [sys.executable, "-m", "nestkey", "update", "keygen", path]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "bufsize": 0}
    with in_background(command, stdin=terminal, start_new_session=True, **pipes) as running:
        for answer in answers:
            prompt = b""
            while not prompt.endswith(b": ") and (byte := running.stderr.read(1)):
                prompt += byte
            assert b"passphrase" in prompt.lower()
            os.write(keyboard, f"{answer}\n".encode())
        running.communicate(timeout=120)
    os.set_blocking(keyboard, False)
    with pytest.raises(BlockingIOError):
        os.read(keyboard, 100)
    os.close(keyboard)
    os.close(terminal)
    return running.returncode


@pytest.fixture
def sign(tmp_path):
    application = tmp_path / "update.hex"
    first_release.locked()[first_release.ACTIVE.start : first_release.ACTIVE.stop].write_hex_file(
        application
    )

    def run(key, typed=None):
        arguments = ["update", "sign", str(application), "--update-key", str(key)]
        result = CliRunner().invoke(app, arguments, typed, catch_exceptions=False)
        signed = application.with_suffix(".signed")
        assert signed.exists() == (result.exit_code == 0)
        if signed.exists():
            signer = sha256(keys.read_public(key.with_suffix(".pub"))).digest()
            assert signer in Package.read(signed).manifest
        return result

    return run


def test_keygen_offers_a_passphrase_and_sign_asks_for_it(tmp_path, sign):
    key = tmp_path / "key"
    assert keygen(key, PASSPHRASE, PASSPHRASE) == 0
    wrong = sign(key, "another\n")
    assert wrong.exit_code == Status.BAD_FILE and "not the passphrase" in wrong.output
    assert sign(key).exit_code == Status.NOT_CONFIRMED
    assert sign(key, unicodedata.normalize("NFD", PASSPHRASE) + "\r\n").exit_code == 0

    for block in key.read_bytes().replace(b"-\n-", b"-\n\0-").split(b"\0"):
        parsed = subprocess.check_output(["openssl", "asn1parse"], input=block).decode()
        assert "PBKDF2" in parsed and f":{600_000:06X}" in parsed
    # Only the P-256 half: OpenSSL before 3.5 does not know ML-DSA.
    opening = ["openssl", "pkcs8", "-passin", f"pass:{PASSPHRASE}", "-topk8", "-nocrypt"]
    assert b"BEGIN PRIVATE KEY" in subprocess.check_output([*opening, "-in", key])


def test_a_mistyped_passphrase_makes_no_key_and_an_empty_one_is_none(tmp_path, sign):
    key = tmp_path / "key"
    assert keygen(key, PASSPHRASE, "creme brulee") == Status.NOT_CONFIRMED
    assert not key.exists() and not key.with_suffix(".pub").exists()
    assert keygen(key, "") == 0
    assert sign(key).exit_code == 0


def test_a_script_that_has_closed_standard_input_is_asked_nothing(tmp_path):
    def run(*arguments):
        command = ["sh", "-c", '"$@" <&-', "sh", sys.executable, "-m", "nestkey", "update"]
        return subprocess.run([*command, *arguments], capture_output=True, check=False).returncode

    assert run("keygen", tmp_path / "plain") == 0
    keys.read_private(tmp_path / "plain")
    keys.generate(tmp_path / "encrypted", lambda: PASSPHRASE)
    assert run("sign", "any.elf", "--update-key", tmp_path / "encrypted") == Status.NOT_CONFIRMED


def test_a_key_file_of_the_first_release_signs_with_no_question(sign):
    result = sign(first_release.UPDATE_KEY)
    assert result.exit_code == 0 and "assphrase" not in result.output
