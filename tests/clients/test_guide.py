"""The commands of docs/guide.md, typed at a terminal, and the old clients that it warns of."""

import os
import re
import select
import subprocess
import sys

import pytest
from fido2.ctap2.pin import ClientPin

import backups
import store_layout
from dev.checkout import ROOT
from nestkey.ceremonies.client import register
from rig import HYBRID_87, PIN, RK, connect

GUIDE = (ROOT / "docs" / "guide.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^#{2,3} ([^\n]+)\n(.*?)(?=^#|\Z)", GUIDE, re.MULTILINE | re.DOTALL))
PASSPHRASE = "the disk's passphrase"
ANSWERS = {
    r"PIN[^\n]*: ?$": PIN,
    r"passphrase for disk[^\n]*$": PASSPHRASE,
    r"passphrase[^\n]*: $": "",
    r"\[y/N\] $": "y",
}
# What would change this machine is pointed at the test's folder.
STAND_INS = f"""
set -e
nestkey() {{ {sys.executable} -m nestkey "$@"; }}
sudo() {{ "$@"; }}
ssh() {{ command ssh -F ssh_config "$@"; }}
ssh-copy-id() {{ cat "$2.pub" > authorised; }}
"""
# sudo is setuid, so it would ignore the preloaded library. This asks PAM as sudo does.
AUTHENTICATE = """
import getpass
from ctypes import CDLL, byref, c_void_p, cast
pam, handle = CDLL("libpam.so.0"), c_void_p()
conversation = (c_void_p * 2)(cast(CDLL("libpam_misc.so.0").misc_conv, c_void_p), None)
pam.pam_start_confdir(b"sudo", getpass.getuser().encode(), conversation, b".", byref(handle))
raise SystemExit(pam.pam_authenticate(handle, 0))
"""


def blocks(section, language="sh"):
    text = "".join(re.findall(rf"```{language}\n(.*?)```", SECTIONS[section], re.DOTALL))
    return text.replace("/dev/sdX3", "./disk").replace("/etc/u2f_mappings", "$PWD/mappings")


@pytest.fixture
def shell(key, attached, folder):
    """Runs a script at a terminal, answers its prompts, and gives all that it showed."""
    variables = {name: value for name, value in attached.items() if "SSH" not in name}
    variables |= {"HOME": str(folder), "XDG_STATE_HOME": str(folder)}
    variables["PATH"] += ":/usr/sbin"

    def run(script, succeeds=True):
        keyboard, terminal = os.openpty()
        command = ["setsid", "--ctty", "--wait", "bash", "-c", STAND_INS + script]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
        shown, answered = "", 0
        with (
            subprocess.Popen(command, env=variables, cwd=folder, **streams) as process,
            open(keyboard, "r+b", buffering=0) as screen,
        ):
            silences = 0
            while process.poll() is None or select.select([screen], [], [], 0)[0]:
                if select.select([screen], [], [], 0.1)[0]:
                    shown, silences = shown + screen.read(4096).decode(errors="replace"), 0
                    continue
                silences += 1
                assert silences < 900, shown
                line = re.sub(r"\x1b\[[\d;]*m|\(press TAB for no echo\) ?", "", shown[answered:])
                for prompt, answer in ANSWERS.items():
                    if re.search(prompt, line.rsplit("\n", 1)[-1]):
                        screen.write(f"{answer}\n".encode())
                        answered = len(shown)
                        break
        os.close(terminal)
        assert (process.returncode == 0) == succeeds, shown
        return shown

    return run


@pytest.fixture
def pin(key):
    ClientPin(connect(key)).set_pin(PIN)


@pytest.fixture
def disk(need, folder):
    need("systemd-cryptenroll")
    with (folder / "disk").open("wb") as file:
        file.truncate(20 << 20)
    quick = ["--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000"]
    command = [need("cryptsetup"), "luksFormat", "-q", *quick, folder / "disk", "-"]
    subprocess.run(command, input=PASSPHRASE.encode(), check=True)


def test_every_section_with_commands_is_run_but_for_flashing():
    source = (ROOT / "tests/clients/test_guide.py").read_text("utf-8")
    unrun = [name for name in SECTIONS if blocks(name) and f'blocks("{name}")' not in source]
    assert unrun == ["Flash the board"]


def test_a_new_key_is_checked_used_for_a_passkey_and_reset(key, shell):
    register(connect(key), HYBRID_87, options=RK)
    shown = shell(blocks("Check it, and set a PIN"))
    assert shown.count("verified") >= 8 and "A PIN is set" in shown
    assert "docs/backup.md says how to turn it on" in shown
    assert "Deleted the hybrid-87 passkey" in shell(blocks("Websites"))
    key.restart()
    assert "The key is reset" in shell(blocks("The PIN is blocked or forgotten"))


def test_ssh(pin, shell, sshd, folder):
    (folder / ".ssh").mkdir()
    (folder / "ssh_config").write_text(
        f"HostName 127.0.0.1\nPort {sshd}\nUserKnownHostsFile {folder}/known\n"
        "StrictHostKeyChecking no\nIdentitiesOnly yes\n"
    )
    assert "it works" in shell(blocks("ssh"))
    assert (folder / "id_ed25519_sk_rk").exists()


def set_up_pam(folder):
    line = blocks("sudo", "text").replace("$PWD", str(folder))
    (folder / "sudo").write_text(f"{line}auth required pam_deny.so\n")
    (folder / "authenticate.py").write_text(AUTHENTICATE)


def test_pam_admits_the_key_and_nothing_else(need, pin, key, shell, folder):
    need("pamu2fcfg")
    if " 1.1.0" in shell("pamu2fcfg --version"):
        shell("pamu2fcfg", succeeds=False)
    shell(blocks("sudo"))
    set_up_pam(folder)
    assert "PIN" in shell(f"{sys.executable} authenticate.py")
    assert "pinverification=1" in shell("nestkey config always-uv on")
    shell(f"{sys.executable} authenticate.py")
    key.stop()
    shell(f"{sys.executable} authenticate.py", succeeds=False)


UNLOCK = "cryptsetup open --test-passphrase --token-only disk"


def test_a_disk_enrolled_with_a_pin_unlocks_until_its_slot_is_wiped(pin, disk, key, shell):
    shell(blocks("An encrypted disk"))
    key.restart()
    assert "PIN" in shell(UNLOCK)
    shell(blocks("The key is lost"))
    shell(UNLOCK, succeeds=False)


def test_an_earlier_backup_covers_sudo_and_the_disk_but_not_a_resident_ssh_key(
    need, pin, disk, key, shell, folder
):
    need("pamu2fcfg")
    earlier = backups.create(backups.turn_on(key))
    (folder / ".ssh").mkdir()
    make_ssh_key, *_, fetch_ssh_key = blocks("ssh").splitlines()
    shell(blocks("sudo") + blocks("An encrypted disk") + make_ssh_key)
    set_up_pam(folder)
    assert "backup is out of date" in shell("nestkey doctor")
    later = backups.create(connect(key))

    key.stop()
    key.store.unlink()
    key.start()
    ctap = backups.pinned(key)
    shell(UNLOCK, succeeds=False)
    assert backups.restore(ctap, earlier, backups.SEED).passkeys_added == 0
    shell(f"{UNLOCK}; {sys.executable} authenticate.py")
    backups.restore(ctap, later, backups.SEED)
    shell(fetch_ssh_key)
    fetched, made = folder / "id_ed25519_sk_rk.pub", folder / ".ssh" / "id_ed25519_sk.pub"
    assert fetched.read_text().split()[1] == made.read_text().split()[1]


def test_doctor_warns_exactly_if_this_systemd_needs_compatibility(pin, disk, shell):
    warned = "will never unlock" in shell("nestkey doctor")
    shell("systemd-cryptenroll --fido2-device=auto ./disk")
    shell(UNLOCK, succeeds=not warned)


def test_the_settings_warn_of_what_then_fails(need, disk, key, shell):
    shell("systemd-cryptenroll --fido2-device=auto ./disk; " + UNLOCK)
    assert "invalid format" in shell("nestkey config attestation none")
    if re.search(r"OpenSSH_\d\.", shell("command ssh -V")):
        assert "invalid format" in shell("ssh-keygen -t ecdsa-sk -f made", succeeds=False)
    ClientPin(connect(key)).set_pin(PIN)
    shown = shell("nestkey config always-uv on")
    assert shown.index("enrolled without the PIN") < shown.index("tries left")
    shell(UNLOCK, succeeds=False)


def test_a_lost_passkey_is_reported_and_the_report_cleared(key, shell):
    register(connect(key), HYBRID_87, options=RK)
    key.stop()
    key.store.write_bytes(store_layout.without(key.store.read_bytes(), *store_layout.PASSKEYS))
    key.start()
    assert "1 passkey was lost" in shell(blocks("The key is damaged"))
    assert "store is sound" in shell("nestkey doctor")
