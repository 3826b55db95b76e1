"""A frozen store of format 1, and what websites hold for it. Every version must open it."""

import gzip
import json
from pathlib import Path

from fido2.ctap2 import LargeBlobs
from fido2.ctap2.pin import ClientPin
from fido2.webauthn import AttestedCredentialData

from nestkey.algorithms import BY_NAME
from nestkey.ceremonies.client import register
from rig import Salts, verified_login

DATA = Path(__file__).parents[1] / "data"


def contents():
    return gzip.decompress((DATA / "store-v1.bin.gz").read_bytes())


def check(ctap):
    known = json.loads((DATA / "store-v1.json").read_text("utf-8"))
    assert ClientPin(ctap).get_pin_retries()[0] == known["retries"]
    info = ctap.info
    assert [info.min_pin_length, info.remaining_disc_creds, len(info.algorithms)] == [6, 492, 7]
    assert LargeBlobs(ctap).read_blob_array() == [{1: bytes(range(250)) * 4}]
    for held in known["credentials"]:
        credential, salts = AttestedCredentialData(bytes.fromhex(held["credential"])), Salts(ctap)
        asked = {"hmac-secret": salts.input, "credBlob": True, "largeBlobKey": True}
        login = verified_login(ctap, credential, extensions=asked)
        assert login.auth_data.counter > known["counter"]
        assert salts.read(login).hex() == held["hmac-secret"]
        assert (login.large_blob_key or b"").hex() == held["largeBlobKey"]
        assert login.auth_data.extensions["credBlob"].hex() == held["credBlob"]
        assert (login.user or {}).get("name") == held["name"]
    for kind, name in (None, "certificate"), (1, "enterprise certificate"):
        _, made = register(ctap, BY_NAME["ES256"], enterprise_attestation=kind)
        assert made.att_stmt["x5c"][0].hex() == known[name]
