"""What tests of a whole key share, whether it is emulated or virtual."""

import json
import struct
from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from fido2 import cbor
from fido2.ctap import CtapError
from fido2.ctap2 import Config, CredentialManagement
from fido2.ctap2.base import Ctap2
from fido2.ctap2.pin import ClientPin
from fido2.hid import CTAPHID, TYPE_INIT

from nestkey.algorithms import ALGORITHMS, BY_NAME
from nestkey.ceremonies.client import RP_ID, descriptor, log_in, register
from nestkey.device.vendor import Parameter
from nestkey.device.virtual import VirtualKey
from nestkey.emulator import CYCLES_PER_MS

ERR = CtapError.ERR
PERMISSION = ClientPin.PERMISSION
PIN = "correct horse"
ES256, HYBRID_87 = BY_NAME["ES256"], BY_NAME["hybrid-87"]
#: Where the counter and the records lie in flash.
STORE = slice(0x9E000, 0xE0000)
CAPTURED = json.loads(
    (Path(__file__).parents[1] / "data" / "client-requests.json").read_text("utf-8")
)
RK = {"rk": True}
SILENT = {"up": False}

each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda it: it.name)


@contextmanager
def refused(status):
    with pytest.raises(CtapError) as raised:
        yield
    assert raised.value.code == status


def connect(key):
    return Ctap2(key.device())


def replug(key):
    key.restart() if isinstance(key, VirtualKey) else key.power_cycle()
    return connect(key)


def token(ctap, permissions, rp_id=None, pin=PIN, protocol=None):
    client = ClientPin(ctap, protocol)
    return client.protocol, client.get_pin_token(pin, permissions, rp_id)


def packets(channel, command, data):
    """A CTAPHID message as reports."""
    first = struct.pack(">IBH", channel, TYPE_INIT | command, len(data)) + data[:57]
    rest = (
        struct.pack(">IB", channel, number) + data[start : start + 59]
        for number, start in enumerate(range(57, len(data), 59))
    )
    return [report.ljust(64, b"\0") for report in (first, *rest)]


class Raw:
    """A channel on which a test decides each report."""

    def __init__(self, device):
        self.connection, self.channel = device._connection, device._channel_id

    def send(self, command, data=b""):
        for report in packets(self.channel, command, data):
            self.connection.write_packet(report)

    def receive(self):
        """The next message that is not a keepalive, as its command and its data."""
        while (first := self.connection.read_packet())[4] == TYPE_INIT | CTAPHID.KEEPALIVE:
            pass
        length, data = int.from_bytes(first[5:7]), first[7:]
        while len(data) < length:
            data += self.connection.read_packet()[5:]
        return first[4] & ~TYPE_INIT, data[:length]


def longest_silence_ms(reports):
    """The longest that a host waited, from the end of a request to the start of its response."""
    gaps = (b.cycle - a.cycle for a, b in pairwise(reports) if b.from_key)
    return max(gaps) / CYCLES_PER_MS


def manager(ctap, **options):
    return CredentialManagement(ctap, *token(ctap, PERMISSION.CREDENTIAL_MGMT, **options))


def verified_passkey(ctap, algorithm, user=None, rp_id=RP_ID, **more):
    pin_uv = token(ctap, PERMISSION.MAKE_CREDENTIAL, rp_id)
    return register(ctap, algorithm, rp_id, user, pin_uv, options=RK, **more)


def verified_login(ctap, credential, rp_id=RP_ID, **more):
    return log_in(ctap, credential, rp_id, token(ctap, PERMISSION.GET_ASSERTION, rp_id), **more)


class Salts:
    """An input to hmac-secret, and the way to read its output."""

    def __init__(self, ctap, salts=bytes(64), protocol=None):
        client = ClientPin(ctap, protocol)
        self.protocol = client.protocol
        public, self.secret = client._get_shared_secret()
        sealed = self.protocol.encrypt(self.secret, salts)
        param = self.protocol.authenticate(self.secret, sealed)
        self.input = {1: public, 2: sealed, 3: param, 4: self.protocol.VERSION}

    def read(self, response, name="hmac-secret"):
        return self.protocol.decrypt(self.secret, response.auth_data.extensions[name])


def every_extension(salts):
    return {
        **{"credBlob": b"b" * 32, "credProtect": 2, "hmac-secret-mc": salts.input},
        **dict.fromkeys(["hmac-secret", "largeBlobKey", "minPinLength", "thirdPartyPayment"], True),
    }


def owner_sets(ctap, setting, pin_uv=(), **parameters):
    named = {Parameter[name.upper()]: value for name, value in parameters.items()}
    Config(ctap, *pin_uv)._call(0xFF, {Parameter.SETTING: setting, **named})


def attestation_pair():
    """A certificate that meets WebAuthn's rules for the packed format, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=Test,OU=Authenticator Attestation,O=Test,C=US")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1)
    builder = builder.not_valid_before(datetime(2020, 1, 1)).not_valid_after(datetime(2099, 1, 1))
    builder = builder.add_extension(x509.BasicConstraints(False, None), True)
    return builder.sign(key, hashes.SHA256()), key


def attestation_parameters():
    certificate, key = attestation_pair()
    scalar = key.private_numbers().private_value.to_bytes(32)
    return {"certificate": certificate.public_bytes(Encoding.DER), "private_key": scalar}


def creation(*algorithms):
    wanted = [{"alg": it, "type": "public-key"} for it in algorithms]
    return {1: bytes(32), 2: {"id": RP_ID}, 3: {"id": b"1"}, 4: wanted}


def login_request(credential):
    return b"\x02" + cbor.encode({1: RP_ID, 2: bytes(32), 3: [descriptor(credential)]})


def flipped(data, index):
    changed = bytearray(data)
    changed[index] ^= 1
    return bytes(changed)


def cancel_a_signature(key, ctap, after_ms):
    """How many modelled ms the answer takes. The key must then log in as usual."""
    credential, _ = register(ctap, HYBRID_87)
    key.auto_touch = False
    raw = Raw(ctap.device)
    raw.send(CTAPHID.CBOR, login_request(credential))
    key.wait(after_ms)
    key.take_profile()
    key.wait(2)
    assert any("mldsa" in name or "keccak" in name for name in key.take_profile())
    began = key.milliseconds
    raw.send(CTAPHID.CANCEL)
    assert raw.receive() == (CTAPHID.CBOR, bytes([ERR.KEEPALIVE_CANCEL]))
    taken = key.milliseconds - began
    key.auto_touch = True
    log_in(ctap, credential)
    return taken
