"""libfido2's command-line tools."""

import subprocess
from base64 import b64decode, b64encode

import pytest

from nestkey.ceremonies.client import RP_ID, register
from nestkey.preload import NODE
from rig import ES256, HYBRID_87, PIN, RK, connect, verified_passkey

HASH, SALT = (b64encode(bytes([it]) * 32).decode() for it in (1, 2))


@pytest.fixture
def tool(need, key, attached, folder):
    """Runs fido2-NAME with `given` as its input file, and with no terminal to ask for PINs on."""

    def run(name, *arguments, given=None, typed=()):
        if given:
            (folder / "input").write_text("".join(f"{line}\n" for line in given))
            arguments = (arguments[0], "-i", folder / "input", *arguments[1:])
        command, lines = [need(f"fido2-{name}"), *arguments], "".join(f"{it}\n" for it in typed)
        return subprocess.check_output(
            command, input=lines, env=attached, text=True, start_new_session=True, timeout=60
        )

    return run


@pytest.mark.parametrize("kind", ["es256", "eddsa"])
def test_info_pin_credential_assertion_hmac_secret_and_management(tool, folder, kind):
    assert NODE in tool("token", "-L") and "FIDO_2_1" in tool("token", "-I", NODE)
    tool("token", "-S", NODE, typed=["first", "first"])
    tool("token", "-C", NODE, typed=["first", PIN, PIN])

    made = tool("cred", "-M", "-rh", NODE, kind, given=[HASH, RP_ID, "name", HASH], typed=[PIN])
    id, public_key = tool("cred", "-V", "-h", kind, given=made.splitlines()).split("\n", 1)
    (folder / "public.pem").write_text(public_key)
    logins = [
        tool("assert", "-G", "-hp", NODE, given=[HASH, RP_ID, id, SALT]).splitlines()
        for _ in range(2)
    ]
    tool("assert", "-V", "-hp", folder / "public.pem", kind, given=logins[0])
    assert logins[0][-1] == logins[1][-1] and len(b64decode(logins[0][-1])) == 32

    assert RP_ID in tool("token", "-L", "-r", NODE, typed=[PIN])
    assert id in tool("token", "-L", "-k", RP_ID, NODE, typed=[PIN])
    tool("token", "-D", "-i", id, NODE, typed=[PIN])
    assert "existing rk(s): 0" in tool("token", "-I", "-c", NODE, typed=[PIN])


def test_one_post_quantum_passkey_breaks_the_listing_of_its_relying_party(key, tool):
    register(connect(key), ES256, user={"id": b"1"}, options=RK)
    tool("token", "-S", NODE, typed=[PIN, PIN])
    assert "es256" in tool("token", "-L", "-k", RP_ID, NODE, typed=[PIN])
    verified_passkey(connect(key), HYBRID_87, {"id": b"2"})
    with pytest.raises(subprocess.CalledProcessError):
        tool("token", "-L", "-k", RP_ID, NODE, typed=[PIN])


def test_which_logins_fit(key, tool, interop):
    def logs_in(algorithm):
        credential, _ = register(connect(key), algorithm)
        given = [HASH, RP_ID, b64encode(credential.credential_id).decode()]
        try:
            _, _, auth_data, signature = tool("assert", "-G", "-p", NODE, given=given).split()
        except subprocess.CalledProcessError:
            return False
        credential.public_key.verify(
            b64decode(auth_data)[2:] + b64decode(HASH), b64decode(signature)
        )
        return True

    version = subprocess.run(["fido2-token", "-V"], capture_output=True, text=True)
    interop("libfido2: log in", version.stdout + version.stderr, logs_in)
