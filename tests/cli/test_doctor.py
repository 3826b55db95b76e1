"""`nestkey doctor`, on a computer whose rules and clients each test makes up."""

from dataclasses import replace

import pytest

from nestkey.device import discovery, vendor
from nestkey.doctor import udev
from nestkey.errors import Status


@pytest.fixture(autouse=True)
def computer(tmp_path, monkeypatch, virtual_key_binary):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(udev, "RULE_FOLDERS", [tmp_path])
    return tmp_path


@pytest.fixture
def install(computer):
    def install(program, says):
        (computer / program).write_text(f"#!/bin/sh\necho '{says}' >&2\n")
        (computer / program).chmod(0o700)

    return install


@pytest.fixture
def finding(nestkey):
    def finding(check, status=0):
        [found] = [it for it in nestkey("doctor", "--json", status=status) if it["check"] == check]
        return found

    return finding


def test_the_udev_rule_is_missing_outdated_or_there(key, nestkey, finding, computer):
    assert "nestkey udev-rule" in finding("udev")["advice"]
    (rule := computer / "70-nestkey.rules").write_text(nestkey("udev-rule").replace("1209", "FFFF"))
    assert "is not for 1209:0001" in finding("udev")["message"]
    rule.write_text(nestkey("udev-rule"))
    assert finding("udev")["level"] == "ok"
    rule.rename(computer / "60-fido-id.rules")
    assert finding("udev")["level"] == "ok"


def test_with_no_key_it_still_warns_of_systemd(finding, install):
    install("systemd-cryptenroll", "systemd 252 (252.39-1~deb12u2)")
    assert finding("key", Status.NO_KEY)["level"] == "problem"
    assert "before you enrol a disk" in finding("systemd-cryptenroll", Status.NO_KEY)["advice"]


def test_a_key_that_may_not_be_opened_is_a_problem(finding, monkeypatch):
    def deny(path):
        raise PermissionError(13, "Permission denied", path)

    monkeypatch.setattr(discovery, "_forbidden_nodes", lambda: ["/dev/hidraw9"])
    monkeypatch.setattr(discovery.hid, "get_descriptor", deny)
    assert "udev rule" in finding("key", Status.NO_KEY)["message"]


def test_the_pin_is_followed_until_it_is_blocked(key, nestkey, finding):
    assert finding("PIN")["advice"] == "Run `nestkey pin set`."
    nestkey("pin", "set", typed=["4711"] * 2)
    for level in ["ok"] * 5 + ["warning"] * 3:
        assert finding("PIN")["level"] == level
        key.restart()
        nestkey("passkeys", "list", typed=["0000"], status=Status.PIN)
    assert "nestkey reset" in finding("PIN", Status.REFUSED)["advice"]


def test_a_ruined_store_is_a_problem(key, finding, pin):
    assert finding("store")["level"] == "ok"
    key.stop()
    # Only the pages' headers are left, by which the virtual key knows its file.
    sound = key.store.read_bytes()
    pages = (sound[at : at + 32].ljust(4096, b"\x55") for at in range(0, len(sound), 4096))
    key.store.write_bytes(b"".join(pages))
    key.start()
    assert "nestkey reset" in finding("store", Status.REFUSED)["advice"]


def test_a_remedy_that_the_firmware_lacks_comes_after_an_update(key, finding, install, monkeypatch):
    install("systemd-cryptenroll", "systemd 252")
    assert "update the key" not in finding("systemd-cryptenroll")["advice"]
    real = vendor.describe
    monkeypatch.setattr(vendor, "describe", lambda it: replace(real(it), compatibility=None))
    assert "update the key first" in finding("systemd-cryptenroll")["advice"]


def test_a_client_with_two_names_is_reported_once(key, finding, install):
    for name in "firefox", "firefox-esr":
        install(name, "Mozilla Firefox 140.3.0esr")
    assert finding("Firefox")["level"] == "warning"


CURED_BY = {
    "systemd-cryptenroll": ("systemd-cryptenroll", "compatibility on"),
    "firefox": ("Firefox", "compatibility on"),
    "ssh": ("OpenSSH", "attestation generated"),
    "pamu2fcfg": ("pam-u2f", "attestation generated"),
    "fido2-token": ("libfido2", "algorithms classical"),
}


@pytest.mark.parametrize(
    ("program", "says", "level"),
    [
        ("systemd-cryptenroll", "systemd 248 (248.3)", "ok"),
        ("systemd-cryptenroll", "systemd 249 (249.11-0ubuntu3)", "warning"),
        ("systemd-cryptenroll", "systemd 255 (255.4-1ubuntu8)", "warning"),
        ("systemd-cryptenroll", "systemd 256 (256.1)", "ok"),
        ("firefox", "Mozilla Firefox 139.0.4", "warning"),
        ("firefox", "Mozilla Firefox 140.3.0esr", "warning"),
        ("firefox", "Mozilla Firefox 140.0.2", "ok"),
        ("ssh", "OpenSSH_9.9p2 Debian-2, OpenSSL 3.0.17 1 Jul 2025", "warning"),
        ("ssh", "OpenSSH_10.0p2, OpenSSL 3.5.1", "ok"),
        ("pamu2fcfg", "pamu2fcfg 1.1.0", "warning"),
        ("pamu2fcfg", "pamu2fcfg 1.1.1", "ok"),
        ("fido2-token", "1.12.0", "warning"),
    ],
)
def test_a_client_is_warned_of_until_its_remedy_is_applied(
    key, nestkey, finding, install, program, says, level
):
    name, remedy = CURED_BY[program]
    install(program, says)
    nestkey("config", "attestation", "none")
    assert finding(name)["level"] == level
    nestkey("config", *remedy.split())
    assert finding(name)["level"] == "ok"
