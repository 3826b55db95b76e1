"""OpenSSH's client against its real server."""

import getpass
import subprocess

from fido2.ctap2.pin import ClientPin

import backups
from rig import PIN, connect

KEY_TYPES = {"ES256": "ecdsa-sk", "Ed25519": "ed25519-sk"}


def askpass(folder):
    """The variables under which OpenSSH gets the PIN from a script."""
    script = folder / "askpass"
    script.write_text(f"#!/bin/sh\necho '{PIN}'\n")
    script.chmod(0o700)
    return {"SSH_ASKPASS": str(script), "SSH_ASKPASS_REQUIRE": "force"}


def test_resident_keys_are_made_brought_back_and_log_in(need, key, attached, folder, sshd, interop):
    ClientPin(connect(key)).set_pin(PIN)
    variables = attached | askpass(folder)

    def run(*command):
        return subprocess.check_output(
            command, env=variables, cwd=folder, stdin=subprocess.DEVNULL, text=True, timeout=60
        )

    def logs_in(algorithm):
        if not (kind := KEY_TYPES.get(algorithm.name)):
            return any(it.startswith("sk-") and "mldsa" in it for it in run("ssh", "-Qkey").split())
        options = ["-Oresident", "-Overify-required", f"-Oapplication=ssh:{kind}"]
        run("ssh-keygen", "-t", kind, *options, "-N", "", "-f", "made-" + kind)
        (folder / "authorised").write_text(
            "verify-required " + (folder / f"made-{kind}.pub").read_text()
        )
        for earlier in folder.glob("id_*"):
            earlier.unlink()
        run("ssh-keygen", "-K", "-N", "")
        [restored] = folder.glob(f"id_*{kind}")
        options = [
            "-Fnone",
            "-oUserKnownHostsFile=known",
            "-oStrictHostKeyChecking=no",
            "-oIdentitiesOnly=yes",
        ]
        login = [need("ssh"), *options, f"-p{sshd}", f"-l{getpass.getuser()}", "127.0.0.1"]
        return all(
            run(*login[:-1], "-i", it, login[-1], "echo in") == "in\n"
            for it in (restored, f"made-{kind}")
        )

    version = subprocess.run([need("ssh"), "-V"], capture_output=True, text=True).stderr
    interop("OpenSSH: make, restore and log in", version, logs_in)


def test_a_key_made_after_the_backup_signs_on_the_restored_key(need, key, attached, folder):
    def keygen(*arguments):
        variables = attached | askpass(folder)
        command = [need("ssh-keygen"), *arguments]
        return subprocess.run(command, env=variables, cwd=folder, input=b"message", timeout=60)

    backups.pinned(key)
    file = backups.create(backups.turn_on(key))
    keygen("-t", "ed25519-sk", "-N", "", "-f", "made").check_returncode()
    (folder / "signers").write_text("owner " + (folder / "made.pub").read_text())
    (folder / "message").write_text("message")
    sign = "-Ysign", "-fmade", "-ntest", "message"

    key.stop()
    key.store.unlink()
    key.start()
    ctap = backups.pinned(key)
    assert keygen(*sign).returncode != 0
    backups.restore(ctap, file, backups.SEED)
    keygen(*sign).check_returncode()
    keygen("-Yverify", "-fsigners", "-Iowner", "-ntest", "-smessage.sig").check_returncode()
