"""The owner's commands, against the virtual key."""

import os
import subprocess
import sys
import time

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from nestkey.algorithms import ALGORITHMS
from nestkey.ceremonies.client import register
from nestkey.device import discovery
from nestkey.device.virtual import VirtualKey
from nestkey.errors import Status
from rig import ES256, HYBRID_87, RK, attestation_pair, connect

HOSTILE = "\x1b[2J\u202eevil\n"


@pytest.fixture
def passkeys(key):
    ctap = connect(key)
    for algorithm, site, name in (
        (HYBRID_87, "a.example", "first"),
        (ES256, "a.example", HOSTILE),
        (ES256, "b.example", "first"),
    ):
        register(ctap, algorithm, site, {"id": name.encode(), "name": name}, options=RK)


def test_list_and_info_describe_the_key(key, nestkey):
    assert [it["path"] for it in nestkey("list", "--json")] == [str(key.socket)]
    info = nestkey("info", "--json")
    assert (info["tier"], info["pin_set"], info["passkeys_remaining"]) == ("virtual", False, 500)
    assert "hybrid-87" in nestkey("info")


def test_no_key_two_keys_and_no_permission_get_plain_messages(
    nestkey, state, virtual_key_binary, monkeypatch
):
    assert "no security key found" in nestkey("info", status=Status.NO_KEY)
    (state / "other").mkdir()
    with (
        VirtualKey(virtual_key_binary, state) as key,
        VirtualKey(virtual_key_binary, state / "other") as other,
    ):
        (state / "other.sock").symlink_to(other.socket)
        assert "found 2 keys" in nestkey("info", status=Status.NO_KEY)
        nestkey("info", "--key", key.socket)

    def deny(path):
        raise PermissionError(13, "Permission denied", path)

    monkeypatch.setattr(discovery.hid, "get_descriptor", deny)
    assert "udev rule" in nestkey("info", "--key", state / "hidraw", status=Status.NO_KEY)


def test_a_wrong_pin_says_how_many_tries_are_left(pin, nestkey):
    assert "wrong PIN: 7 tries left" in nestkey(
        "passkeys", "list", typed=["0000"], status=Status.PIN
    )
    assert "differ" in nestkey("pin", "change", typed=[pin, "abcd", "abce"], status=Status.PIN)
    nestkey("pin", "change", typed=[f"{pin}\r", "cafe\u0301", "caf\xe9"])
    assert nestkey("passkeys", "list", "--json", typed=["caf\xe9"]) == []
    nestkey("pin", "set", "1234", status=Status.USAGE)


def test_passkeys_are_listed_as_text_renamed_and_deleted_only_when_confirmed(
    passkeys, pin, nestkey
):
    shown = nestkey("passkeys", "list", typed=[pin])
    assert "hybrid-87" in shown and r"\x1b[2J\u202eevil\n" in shown and "\x1b" not in shown
    assert "2 passkeys match" in nestkey(
        "passkeys", "delete", "first", typed=[pin], status=Status.USAGE
    )
    nestkey("passkeys", "rename", "a.example", "second", "--user", "first", typed=[pin])
    nestkey("passkeys", "delete", "second", typed=[pin, "n"], status=Status.NOT_CONFIRMED)
    nestkey("passkeys", "delete", "B.example", typed=[pin, "y"])
    assert [it["user"] for it in nestkey("passkeys", "list", "--json", typed=[pin])] == [
        HOSTILE,
        "second",
    ]


def test_settings_change(pin, nestkey):
    chosen = nestkey("config", "algorithms", "classical,HYBRID-87", "--json", typed=[pin])
    assert set(chosen["algorithms"]) == {"ES256", "Ed25519", "hybrid-87"}
    assert nestkey("config", "always-uv", "on", "--json", typed=[pin])["always_uv"]
    assert nestkey("config", "attestation", "none", "--json", typed=[pin])["attestation"] == "none"
    assert "demands a new PIN" in nestkey("config", "min-pin-length", 6, typed=["y", pin])


@pytest.mark.parametrize(
    "saved",
    [lambda it: it, lambda it: b"\xef\xbb\xbf" + it.replace(b"\n", b"\r\n")],
    ids=["plain", "notepad"],
)
def test_a_certificate_is_installed_from_pem_files(key, nestkey, state, saved):
    certificate, private = attestation_pair()
    files = ["--certificate", state / "c.pem", "--private-key", state / "k.pem"]
    files[1].write_bytes(saved(certificate.public_bytes(Encoding.PEM)))
    assert "k.pem" in nestkey(
        "config", "attestation", "certificate", *files, status=Status.BAD_FILE
    )
    files[3].write_bytes(
        saved(private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    )
    nestkey("config", "attestation", "certificate", *files)
    assert register(connect(key), HYBRID_87)[1].att_stmt["x5c"] == [
        certificate.public_bytes(Encoding.DER)
    ]
    nestkey("config", "enterprise", "install", *files, "--site", "a.example")
    assert nestkey("config", "enterprise", "enable", "--json")["enterprise_attestation"]


def test_a_reset_asks_first(passkeys, key, nestkey):
    key.restart()
    nestkey("reset", typed=[""], status=Status.NOT_CONFIRMED)
    assert nestkey("info", "--json")["passkeys_remaining"] == 497
    nestkey("reset", typed=["yes"])
    assert nestkey("info", "--json")["passkeys_remaining"] == 500


def test_at_a_terminal_a_late_reset_waits_for_the_key_to_be_plugged_in_again(
    passkeys, key, nestkey
):
    time.sleep(10.1)  # The key's window for a reset.
    assert "10 seconds" in nestkey("reset", "--yes", status=Status.REFUSED)
    command = [sys.executable, "-m", "nestkey", "reset", "--yes", "--key", key.socket]
    keyboard, terminal = os.openpty()
    with subprocess.Popen(command, stdin=terminal, stderr=subprocess.PIPE, text=True) as reset:
        assert "Unplug the key" in reset.stderr.readline()
        assert nestkey("info", "--json")["passkeys_remaining"] == 497
        key.restart()
        reset.communicate()
    os.close(keyboard)
    os.close(terminal)
    assert reset.returncode == 0 and nestkey("info", "--json")["passkeys_remaining"] == 500


def test_the_selftest_verifies_every_algorithm_and_leaves_no_passkey(key, nestkey):
    results = nestkey("selftest", "--rounds", 1, "--json")["results"]
    assert [(it["algorithm"], it["result"]) for it in results] == [
        (it.name, "verified") for it in ALGORITHMS
    ]
    assert all(it["modelled_silent_login_ms"] > 0 for it in results)
    assert nestkey("info", "--json")["passkeys_remaining"] == 500
