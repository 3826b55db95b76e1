"""Backups of any kind of key, and credentials that use all that a backup has to keep."""

from hashlib import sha256
from pathlib import Path

from fido2.ctap2 import CredentialManagement, LargeBlobs
from fido2.ctap2.pin import ClientPin
from fido2.webauthn import AttestedCredentialData

import backup_format
from nestkey.algorithms import ALGORITHMS
from nestkey.ceremonies.client import log_in, register
from nestkey.device.backup import Backup
from rig import (
    ERR,
    PERMISSION,
    PIN,
    Salts,
    connect,
    every_extension,
    manager,
    refused,
    replug,
    token,
    verified_login,
    verified_passkey,
)

SEED = sha256(b"a recovery key for tests").digest()
PUBLIC = backup_format.public_key(SEED)
SALT = b"s" * 32
#: For tests of the tool, which run in a folder of their own.
FILE, WORDS = Path("key.backup"), Path("words.txt")


def pinned(key):
    ClientPin(connect(key)).set_pin(PIN)
    return connect(key)


def session(ctap):
    return Backup(ctap, *token(ctap, PERMISSION.AUTHENTICATOR_CFG))


def turn_on(key, publics=(PUBLIC,)):
    ctap = replug(key)
    key.long_presses = True
    session(ctap).enable(publics)
    key.long_presses = False
    return ctap


def create(ctap):
    backup = session(ctap)
    header, framed = backup.create()
    contents = backup_format.join(header, [piece[2:] for piece in framed])
    backup.confirm(contents[-32:])
    return contents


def seal(master_keys=(), passkeys=()):
    FILE.write_bytes(backup_format.write([PUBLIC], master_keys, passkeys, per_piece=18))


def checked(ctap, contents, seed=None):
    """A restore that only lacks its press, and the pieces. With no seed, the key is a spare."""
    backup, (header, pieces) = session(ctap), backup_format.split(contents)
    own = backup.recovery_key()
    if seed:
        sealed = backup_format.seal_file_key(backup_format.read(contents, seed).file_key, own)
    else:
        sealed = backup_format.sealed_keys(header)[backup_format.fingerprint(own)]
    backup.check(sealed, pieces)
    return backup, pieces


def restore(ctap, contents, seed=None):
    backup, pieces = checked(ctap, contents, seed)
    backup.approve()
    return backup.write(pieces)


def flags(response):
    """BE, BS and the counter."""
    data = response.auth_data
    return data.is_backup_eligible(), data.is_backed_up(), data.counter


def populate(ctap, algorithms=ALGORITHMS):
    """Makes both kinds of credential, and describes them in JSON's types for `check`."""
    salts, described = Salts(ctap, SALT), []
    for number, algorithm in enumerate(algorithms):
        rp_id, level = f"{algorithm.name.lower()}.example", 1 + number % 3
        user = {"id": rp_id.encode(), "name": f"üser {number}", "displayName": "d" * 64}
        asked = every_extension(salts) | {"credProtect": level, "credBlob": rp_id.encode()}
        passkey, made = verified_passkey(ctap, algorithm, user, rp_id, extensions=asked)
        blobs = LargeBlobs(ctap, *token(ctap, PERMISSION.LARGE_BLOB_WRITE))
        blobs.put_blob(made.large_blob_key, f"the blob of {rp_id}".encode())
        asked = {"hmac-secret": True, "hmac-secret-mc": salts.input, "credProtect": level}
        pin_uv = token(ctap, PERMISSION.MAKE_CREDENTIAL, rp_id)
        plain, also_made = register(ctap, algorithm, rp_id, token=pin_uv, extensions=asked)
        described.append(
            {
                "rp_id": rp_id,
                "name": user["name"],
                "cred_protect": level,
                "large_blob_key": made.large_blob_key.hex(),
                "passkey": passkey.hex(),
                "passkey_secret": salts.read(made, "hmac-secret-mc").hex(),
                "plain": plain.hex(),
                "plain_secret": salts.read(also_made, "hmac-secret-mc").hex(),
            }
        )
    return described


def credential(described, kind):
    return AttestedCredentialData(bytes.fromhex(described[kind]))


def check(ctap, described):
    """Each credential logs in as one that is backed up, and has all that it was made with."""
    salts, result = Salts(ctap, SALT), CredentialManagement.RESULT
    asked = {"hmac-secret": salts.input}
    more = dict.fromkeys(["credBlob", "largeBlobKey", "thirdPartyPayment"], True)
    for it in described:
        rp_id, passkey, plain = it["rp_id"], credential(it, "passkey"), credential(it, "plain")
        login = verified_login(ctap, passkey, rp_id, discover=True, extensions=asked | more)
        assert (flags(login), salts.read(login).hex()) == ((True, True, 0), it["passkey_secret"])
        outputs = login.auth_data.extensions
        assert (outputs["credBlob"], outputs["thirdPartyPayment"]) == (rp_id.encode(), True)
        assert login.large_blob_key.hex() == it["large_blob_key"]
        assert LargeBlobs(ctap).get_blob(login.large_blob_key) == f"the blob of {rp_id}".encode()

        [listed] = manager(ctap).enumerate_creds(sha256(rp_id.encode()).digest())
        user = {"id": rp_id.encode(), "name": it["name"], "displayName": "d" * 64}
        assert (listed[result.USER], listed[result.CRED_PROTECT]) == (user, it["cred_protect"])
        assert listed[result.CREDENTIAL_ID]["id"] == passkey.credential_id

        login = verified_login(ctap, plain, rp_id, extensions=asked)
        assert (flags(login), salts.read(login).hex()) == ((True, True, 0), it["plain_secret"])
        for kind in passkey, plain:
            if it["cred_protect"] < 3:
                log_in(ctap, kind, rp_id)
            else:
                with refused(ERR.NO_CREDENTIALS):
                    log_in(ctap, kind, rp_id)
    listed = {it[result.RP]["id"] for it in manager(ctap).enumerate_rps()}
    assert listed >= {it["rp_id"] for it in described}
