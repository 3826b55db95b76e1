"""Makes WebAuthn ceremonies, sound and faulty. As a program, it rewrites the published vectors.

It signs with `cryptography` and not with the key, since the key refuses to make the faulty ones.
Each has one fault, and is otherwise correctly signed, so that only one check can catch it.
"""

import json
import os
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa
from cryptography.hazmat.primitives.asymmetric.utils import (
    decode_dss_signature,
    encode_dss_signature,
)
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from fido2 import cbor
from fido2.cose import ES256, EdDSA
from fido2.utils import websafe_encode

from nestkey.algorithms import ALGORITHMS, Family

PATH = Path(__file__).parents[1] / "data" / "ceremony-vectors.json"
RP_ID, ORIGIN = "example.org", "https://example.org"
UP, UV, AT, ED = 0x01, 0x04, 0x40, 0x80
AAGUID = b"nestkey vectors."
STORED_COUNT = 10
ECDSA = ec.ECDSA(hashes.SHA256())
NOTE = (
    "Binary values are base64url. Each response is what PublicKeyCredential.toJSON() gives. Judge "
    "it as a relying party with this rpId and origin that issued the case's challenge, allows the "
    "group's alg, and demands user presence but not verification. It accepts self attestation "
    "and none, and a certificate only under attestationRoot. A valid registration yields the "
    "group's credentialId and publicKey (COSE). Judge a login against those and storedSignCount."
)


class Credential:
    def __init__(self, algorithm):
        self.algorithm, self.id = algorithm, os.urandom(32)
        self.ecdsa = ec.generate_private_key(ec.SECP256R1())
        self.ed25519 = ed25519.Ed25519PrivateKey.generate()
        level = algorithm.name[-2:]
        self.label = f"nestkey-hybrid-v1-P256-ML-DSA-{level}".encode()
        if algorithm.family is Family.CLASSICAL:
            cose, key = (ES256, self.ecdsa) if algorithm.cose == -7 else (EdDSA, self.ed25519)
            self.fields = dict(cose.from_cryptography_key(key.public_key()))
            return
        self.ml_dsa = getattr(mldsa, f"MLDSA{level}PrivateKey").generate()
        public = self.ml_dsa.public_key().public_bytes_raw()
        if algorithm.family is Family.HYBRID:
            point = Encoding.X962, PublicFormat.UncompressedPoint
            public = self.ecdsa.public_key().public_bytes(*point) + public
        self.fields = {1: 7, 3: algorithm.cose, -1: public}

    def sign(self, message):
        if self.algorithm.family is Family.HYBRID:
            return self.nest(message, self.inner(message))
        if self.algorithm.family is Family.POST_QUANTUM:
            return self.ml_dsa.sign(message)
        if self.algorithm.cose == -7:
            return self.ecdsa.sign(message, ECDSA)
        return self.ed25519.sign(message)

    def inner(self, message):
        return self.ecdsa.sign(self.label + message, ECDSA)

    def nest(self, message, inner):
        return inner + self.ml_dsa.sign(self.label + message + inner)

    def with_s(self, message, high):
        r, s = decode_dss_signature(self.inner(message))
        return encode_dss_signature(r, (max if high else min)(s, ec.SECP256R1.group_order - s))

    def faulty_signers(self):
        """A way to sign for each invalid case of the hybrid's own vectors."""

        def negated(message):
            r, s = decode_dss_signature(inner := self.inner(message))
            other = encode_dss_signature(r, ec.SECP256R1.group_order - s)
            return other + self.nest(message, inner)[len(inner) :]

        def unlabelled(message):
            inner = self.ecdsa.sign(message, ECDSA)
            return inner + self.ml_dsa.sign(message + inner)

        def padded(message):
            der = self.inner(message)
            return self.nest(message, bytes([0x30, der[1] + 1, 2, der[3] + 1, 0]) + der[4:])

        def wrong_outer(message):
            inner = self.inner(message)
            return inner + self.ml_dsa.sign(self.label + b"another" + inner)

        return {
            "ECDSA half alone": self.inner,
            "ML-DSA half alone": lambda m: self.ml_dsa.sign(self.label + m + self.inner(m)),
            "plain ES256 by the ECDSA half's key": lambda m: self.ecdsa.sign(m, ECDSA),
            "ECDSA half changed to (r, n - s)": negated,
            "halves side by side, not nested": lambda m: (
                self.inner(m) + self.ml_dsa.sign(self.label + m)
            ),
            "wrong ECDSA half under a correct ML-DSA half": lambda m: self.nest(m, self.inner(b"")),
            "wrong ML-DSA half over a correct ECDSA half": wrong_outer,
            "no label": unlabelled,
            "DER with a needless zero, correctly nested": padded,
            "trailing byte": lambda m: self.sign(m) + b"\0",
        }


class Maker:
    """A maker of authenticators, with a root certificate and an attestation key under it."""

    def __init__(self):
        root_key, self.key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        root, leaf = (
            x509.Name.from_rfc4514_string(f"CN={name},OU=Authenticator Attestation,O=nestkey,C=US")
            for name in ("Test root", "Test key")
        )
        self.root, self.certificate = (
            x509.CertificateBuilder(root, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(datetime(2020, 1, 1))
            .not_valid_after(datetime(2120, 1, 1))
            .add_extension(x509.BasicConstraints(name is root, None), True)
            .sign(root_key, hashes.SHA256())
            for name, key in ((root, root_key), (leaf, self.key))
        )

    def attest(self, message):
        chain = [self.certificate.public_bytes(Encoding.DER)]
        return "packed", {"alg": -7, "sig": self.key.sign(message, ECDSA), "x5c": chain}


def signed_by(sign, alg):
    return lambda message: ("packed", {"alg": alg, "sig": sign(message)})


def unattested(_):
    return "none", {}


def _ceremony(credential, kind, members, body=b"", *, sent_challenge=None, **changes):
    usual = {"type": kind, "origin": ORIGIN, "rp_id": RP_ID, "flags": UP, "count": STORED_COUNT + 1}
    it, challenge = usual | changes, os.urandom(32)
    client_data = {
        "type": it["type"],
        "challenge": websafe_encode(sent_challenge or challenge),
        "origin": it["origin"],
        "crossOrigin": False,
    }
    client_json = json.dumps(client_data, separators=(",", ":")).encode()
    flags = it["flags"] | (AT if body else 0) | (ED if "extensions" in it else 0)
    data = sha256(it["rp_id"].encode()).digest() + bytes([flags]) + it["count"].to_bytes(4) + body
    if "extensions" in it:
        data += cbor.encode(it["extensions"])
    response = {"clientDataJSON": client_json, **members(data, sha256(client_json).digest())}
    return {
        "challenge": websafe_encode(challenge),
        "response": {
            **dict.fromkeys(["id", "rawId"], websafe_encode(credential.id)),
            "type": "public-key",
            "response": {name: websafe_encode(value) for name, value in response.items()},
            "clientExtensionResults": {},
        },
    }


def registration(credential, attest, key=None, **changes):
    """`key` takes the place of the credential's COSE key, after the attestation's signing."""

    def members(data, client_hash):
        fmt, statement = attest(data + client_hash)
        if key:
            data = data.replace(own_key, key)
        whole = {"fmt": fmt, "attStmt": statement, "authData": data}
        return {"attestationObject": cbor.encode(whole)}

    own_key = cbor.encode(credential.fields)
    body = AAGUID + len(credential.id).to_bytes(2) + credential.id + own_key
    return _ceremony(credential, "webauthn.create", members, body, count=STORED_COUNT, **changes)


def login(credential, sign=None, **changes):
    def members(data, client_hash):
        signature = (sign or credential.sign)(data + client_hash)
        return {"authenticatorData": data, "signature": signature}

    return _ceremony(credential, "webauthn.get", members, **changes)


WRONG_CONTEXTS = {
    "another challenge": {"sent_challenge": bytes(32)},
    "another origin": {"origin": "https://example.com"},
    "another RP ID": {"rp_id": "example.com"},
    "user not present": {"flags": 0},
}


def _registrations(it, maker):
    alg, other = it.algorithm.cose, Credential(it.algorithm)
    itself = signed_by(it.sign, alg)
    yield "self attestation", True, registration(it, itself)
    yield "no attestation", True, registration(it, unattested)
    yield "certificate attestation", True, registration(it, maker.attest)
    extended = registration(it, maker.attest, flags=UP | UV, extensions={"credProtect": 2})
    yield "certificate attestation, with an extension after the key", True, extended
    for comment, changes in WRONG_CONTEXTS.items():
        yield comment, False, registration(it, unattested, **changes)
    yield "self attestation by another key", False, registration(it, signed_by(other.sign, alg))
    yield "certificate under another root", False, registration(it, Maker().attest)
    swapped = registration(it, maker.attest, cbor.encode(other.fields))
    yield "certificate attestation of another key", False, swapped
    if it.algorithm.family is not Family.HYBRID:
        return
    for comment, sign in it.faulty_signers().items():
        if comment.startswith(("wrong", "ECDSA half alone")):
            yield f"self attestation: {comment}", False, registration(it, signed_by(sign, alg))
    as_es256 = signed_by(lambda message: it.ecdsa.sign(message, ECDSA), -7)
    yield "self attestation as ES256, by the ECDSA half's key", False, registration(it, as_es256)
    yield "self attestation that names ES256", False, registration(it, signed_by(it.sign, -7))
    public = it.fields[-1]
    for comment, changes in {
        "a point that is not on the curve": {-1: b"\4" + bytes(64) + public[65:]},
        "a key that is one byte short": {-1: public[:-1]},
        "key type EC2": {1: 2},
    }.items():
        yield comment, False, registration(it, unattested, cbor.encode(it.fields | changes))


def _logins(it):
    yield "valid", True, login(it)
    extended = login(it, flags=UP | UV, extensions={"credBlob": b"blob"})
    yield "valid, with user verification and an extension", True, extended
    for comment, changes in WRONG_CONTEXTS.items():
        yield comment, False, login(it, **changes)
    yield "the client data of a registration", False, login(it, type="webauthn.create")
    yield "the counter has gone back", False, login(it, count=STORED_COUNT - 1)
    yield "another message", False, login(it, lambda message: it.sign(message + b"!"))
    yield "another key", False, login(it, Credential(it.algorithm).sign)
    if it.algorithm.family is Family.HYBRID:
        yield "valid, with a low s", True, login(it, lambda m: it.nest(m, it.with_s(m, False)))
        yield "valid, with a high s", True, login(it, lambda m: it.nest(m, it.with_s(m, True)))
        for comment, sign in it.faulty_signers().items():
            yield comment, False, login(it, sign)


def generate():
    def listed(cases):
        return [{"comment": comment, "valid": valid, **case} for comment, valid, case in cases]

    maker = Maker()
    return {
        "note": NOTE,
        "rpId": RP_ID,
        "origin": ORIGIN,
        "attestationRoot": maker.root.public_bytes(Encoding.PEM).decode(),
        "groups": [
            {
                "name": it.algorithm.name,
                "alg": it.algorithm.cose,
                "credentialId": websafe_encode(it.id),
                "publicKey": websafe_encode(cbor.encode(it.fields)),
                "storedSignCount": STORED_COUNT,
                "registrations": listed(_registrations(it, maker)),
                "logins": listed(_logins(it)),
            }
            for it in map(Credential, ALGORITHMS)
        ],
    }


if __name__ == "__main__":
    PATH.write_text(json.dumps(generate(), indent=1) + "\n", "utf-8")
