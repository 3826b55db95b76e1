"""OpenSSH's client against its real server."""

import getpass
import subprocess

from fido2.ctap2.pin import ClientPin

from rig import PIN, connect

KEY_TYPES = {"ES256": "ecdsa-sk", "Ed25519": "ed25519-sk"}


def test_resident_keys_are_made_brought_back_and_log_in(need, key, attached, folder, sshd, interop):
    ClientPin(connect(key)).set_pin(PIN)
    askpass = folder / "askpass"
    askpass.write_text(f"#!/bin/sh\necho '{PIN}'\n")
    askpass.chmod(0o700)
    variables = attached | {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force"}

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
