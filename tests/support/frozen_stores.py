"""Stores as releases left them, and what relying parties hold for them. They never change.

| Name | Is |
|---|---|
| v1 | Format 1, with something of every kind |
| v1-stuck | That, after the first release lost its free page to a power cut |
| v1-stuck-full | That with 500 passkeys, after a flipped bit: no free page and no blank cell |
| v2 | v1 after its migration, with records of the new versions and a lost passkey |
"""

import gzip
import json
import re
from pathlib import Path

from fido2.ctap2 import LargeBlobs
from fido2.ctap2.pin import ClientPin
from fido2.webauthn import AttestedCredentialData

from nestkey.algorithms import BY_NAME
from nestkey.ceremonies.client import register
from nestkey.device.vendor import describe
from rig import Salts, verified_login

DATA = Path(__file__).parents[1] / "data"
#: How many more passkeys each has room for.
ROOM = {"v1": 492, "v1-stuck": 492, "v1-stuck-full": 0, "v2": 490}
#: More changes than the log has cells.
ROUND = 700


def contents(name="v1"):
    return gzip.decompress((DATA / f"store-{name}.bin.gz").read_bytes())


def closed():
    """The same store with the PIN's record destroyed."""
    store = bytearray(contents())
    # A live record's header ends with its key, 2, its length, its tag, 0, and its format, 1.
    header = rb"\x02\x00.\x00\x00\x00\x01\x00(?<=\xff{4}\x00{4}.{16})"
    [value] = (it.end() for it in re.finditer(header, store, re.DOTALL))
    store[value : value + 16] = bytes(16)
    return bytes(store)


def newer():
    """The same store with its pages marked as those of format 127."""
    return contents().replace(b"nk\x01\xfe", b"nk\x7f\x80")


def _known(name):
    return json.loads((DATA / f"store-{name}.json").read_text(encoding="utf-8"))


def check(ctap, name="v1", retries=None):
    """`retries` is for a key that has been given its PIN since."""
    known = _known("v1")
    assert ClientPin(ctap).get_pin_retries()[0] == (retries or known["retries"])
    info, description = ctap.info, describe(ctap)
    assert [info.min_pin_length, len(info.algorithms)] == [6, 7]
    assert info.remaining_disc_creds == ROOM[name]
    assert (description.damaged, description.passkeys_lost) == (
        (["passkeys"], 1) if name == "v2" else ([], 0)
    )
    assert LargeBlobs(ctap).read_blob_array() == [{1: bytes(range(250)) * 4}]
    for held in known["credentials"] + (_known(name)["credentials"] if name == "v2" else []):
        credential, salts = AttestedCredentialData(bytes.fromhex(held["credential"])), Salts(ctap)
        asked = {"hmac-secret": salts.input, "credBlob": True, "largeBlobKey": True}
        login = verified_login(ctap, credential, extensions=asked)
        assert login.auth_data.counter > known["counter"]
        assert salts.read(login).hex() == held["hmac-secret"]
        assert (login.large_blob_key or b"").hex() == held["largeBlobKey"]
        assert login.auth_data.extensions["credBlob"].hex() == held["credBlob"]
        assert (login.user or {}).get("name") == held["name"]
    for kind, certificate in (None, "certificate"), (1, "enterprise certificate"):
        _, made = register(ctap, BY_NAME["ES256"], enterprise_attestation=kind)
        assert made.att_stmt["x5c"][0].hex() == known[certificate]


def go_round(ctap, config):
    """Takes a key through a whole round of its log, and leaves it as it was."""
    # Each change of the settings writes two cells.
    for _ in range(ROUND // 2):
        config.toggle_always_uv()
    assert ctap.get_info().options == ctap.info.options
