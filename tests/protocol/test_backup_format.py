"""The key's files against a reader and a writer that are built on `cryptography`'s HPKE."""

import hmac
from dataclasses import replace
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from fido2 import cbor
from fido2.ctap2 import LargeBlobs

import backup_format
import backups
from backup_format import kdf
from backups import PUBLIC, SALT, SEED, credential
from nestkey.algorithms import ALGORITHMS
from nestkey.ceremonies.client import RP_ID, register
from nestkey.device.virtual import VirtualKey
from residue import found
from rig import ES256, verified_passkey


@pytest.fixture
def other(virtual_key_binary, folder):
    with VirtualKey(virtual_key_binary, folder) as key:
        yield backups.pinned(key)


def test_the_reader_finds_every_secret_and_field_in_the_keys_file(key, pinned):
    seeds = [SEED, bytes(32), b"\xff" * 32]
    ctap = backups.turn_on(key, list(map(backup_format.public_key, seeds)))
    described = backups.populate(ctap)
    file = backups.create(ctap)
    contents, *others = (backup_format.read(file, seed) for seed in seeds)
    assert others == [contents] * 2

    [master] = contents.master_keys
    entries = map(cbor.encode, LargeBlobs(ctap).read_blob_array())
    for it, algorithm, passkey, entry in zip(
        described, ALGORITHMS, contents.passkeys, entries, strict=True
    ):
        rp_id = it["rp_id"].encode()
        assert passkey == backup_format.Passkey(
            *(algorithm.cose, it["cred_protect"] + 4 + 8, passkey.nonce, sha256(rp_id).digest()),
            *(passkey.seed, rp_id, it["name"].encode(), b"d" * 64, rp_id, rp_id, entry),
        )
        assert passkey.id == credential(it, "passkey").credential_id
        assert kdf(passkey.seed, 4).hex() == it["large_blob_key"]
        assert hmac.digest(kdf(passkey.seed, 3), SALT, "sha256").hex() == it["passkey_secret"]

        plain = credential(it, "plain").credential_id
        derived = kdf(master, 1, passkey.rp_id_hash + plain[:19], 48)
        assert plain[18] & 0x10 and plain[19:] == derived[:16]
        assert hmac.digest(kdf(derived[16:], 3), SALT, "sha256").hex() == it["plain_secret"]

        shown = [passkey.seed, master, contents.file_key, rp_id, passkey.rp_id_hash, passkey.nonce]
        assert not found(shown, file)


def test_a_file_that_the_writer_seals_restores_every_credential_whole(key, pinned, other):
    ctap = backups.turn_on(key)
    described = backups.populate(ctap)
    contents = backup_format.read(backups.create(ctap), SEED)
    publics = [PUBLIC, backups.session(other).recovery_key()]
    file = backup_format.write(publics, contents.master_keys, contents.passkeys)
    tally = backups.restore(other, file)
    assert (tally.passkeys_added, tally.master_keys_added, tally.large_blobs_added) == (8, 1, 8)
    backups.check(other, described)
    backups.check(ctap, described)


def test_a_passkey_that_no_key_made_signs_with_its_seed_and_is_exported_unchanged(key, pinned):
    passkey = replace(backup_format.made_up_passkey(b"user"), cred_blob=b"blob", name=b"name")
    backups.restore(pinned, backup_format.write([PUBLIC], passkeys=[passkey]), SEED)
    login = pinned.get_assertion(RP_ID, bytes(32))
    public = Ed25519PrivateKey.from_private_bytes(passkey.seed).public_key()
    public.verify(login.signature, login.auth_data + bytes(32))
    assert backup_format.read(backups.create(backups.turn_on(key)), SEED).passkeys == [passkey]


def test_what_was_made_while_backup_was_off_stays_on_the_key(key, pinned):
    _, passkey = verified_passkey(pinned, ES256)
    before, plain = register(pinned, ES256)
    assert [backups.flags(it)[:2] for it in (passkey, plain)] == [(False, False)] * 2
    contents = backup_format.read(backups.create(backups.turn_on(key)), SEED)
    [master], made_from = contents.master_keys, sha256(RP_ID.encode()).digest()
    assert kdf(master, 1, made_from + before.credential_id[:19], 16) != before.credential_id[19:]
    assert contents.passkeys == []
