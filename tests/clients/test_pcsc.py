"""Unmodified python-fido2 reaches the virtual key through the real pcscd and vpcd."""

import importlib
import os
import subprocess
import sys
import time
from hashlib import sha256

import pytest
from fido2.client import DefaultClientDataCollector, Fido2Client, UserInteraction
from fido2.ctap1 import APDU, ApduError, Ctap1
from fido2.ctap2 import Config, LargeBlobs
from fido2.ctap2.base import Ctap2
from fido2.ctap2.pin import ClientPin, PinProtocolV1, PinProtocolV2
from fido2.server import Fido2Server, reject_cross_origin

from dev.checkout import BUILD, exclusive
from nestkey.algorithms import ALGORITHMS
from nestkey.ceremonies.client import RP_ID, log_in, register
from rig import (
    ERR,
    ES256,
    HYBRID_87,
    PERMISSION,
    PIN,
    Salts,
    every_extension,
    manager,
    refused,
    token,
    verified_login,
    verified_passkey,
)

PYSCARD = "pyscard==2.3.2"
# vpcd listens on every address, so it gets a network of its own. Only pcscd's socket leads out.
SCRIPT = """
mount -t tmpfs tmpfs /run; mkdir /run/pcscd; mount --bind "$1" /run/pcscd
ip link set lo up
pcscd --foreground &
exec "$2" --store "$3" --vpcd 35963 --touch never
"""


@pytest.fixture(scope="session")
def sockets(tmp_path_factory):
    """The PC/SC library reads this variable once. It keeps this computer's readers out."""
    folder = tmp_path_factory.mktemp("p")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PCSCLITE_CSOCK_NAME", str(folder / "pcscd.comm"))
        yield folder


@pytest.fixture
def pcsc(need, sockets, monkeypatch):
    """python-fido2's PC/SC module.

    It needs pyscard, which is built against libpcsclite-dev, so `./deploy.py` does not install it.
    """
    need("pcscd")
    target = BUILD / f"{PYSCARD.replace('==', '-')}-{sys.implementation.cache_tag}"
    with exclusive("pyscard"):
        if not target.exists():
            install = [sys.executable, "-m", "pip", "install", "--quiet", f"--target={target}"]
            subprocess.check_call([*install, PYSCARD])
    monkeypatch.syspath_prepend(target)
    return importlib.import_module("fido2.pcsc")


@pytest.fixture
def card(need, pcsc, sockets, virtual_key_binary, folder):
    """python-fido2's device for a new key that lies on the reader."""
    need("ip")
    for stale in sockets.iterdir():
        stale.unlink()
    alone = [need("unshare"), "--map-root-user", "--mount", "--net", "--pid", "--kill-child"]
    command = [*alone, "sh", "-ec", SCRIPT, "sh", sockets, virtual_key_binary, folder / "key.store"]
    path = {"PATH": os.environ["PATH"] + ":/usr/sbin"}
    with subprocess.Popen(command, env=os.environ | path) as stack:
        try:
            deadline, devices = time.monotonic() + 60, []
            while not devices:
                assert stack.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
                if (sockets / "pcscd.comm").exists():
                    devices = list(pcsc.CtapPcscDevice.list_devices("Virtual PCD"))
            yield devices[0]
            devices[0].close(release=True)
        finally:
            stack.kill()


@pytest.fixture(params=["short", "extended"])
def tap(request, card):
    """Lifts the key and puts it back. Its APDUs have one form."""
    card.use_ext_apdu = request.param == "extended"

    def tap():
        card.close()
        card.connect()
        return Ctap2(card)

    return tap


def test_every_algorithm_registers_and_logs_in_without_a_pin_and_with_one(tap):
    assert (tap().info.transports, tap().info.transports_for_reset) == (["usb", "nfc"], ["usb"])
    for algorithm in ALGORITHMS:
        credential, _ = register(tap(), algorithm)
        ctap = tap()
        assert log_in(ctap, credential).auth_data.is_user_present()
        with refused(ERR.UP_REQUIRED):
            log_in(ctap, credential)

    ClientPin(tap()).set_pin(PIN)
    for algorithm in ALGORITHMS:
        credential, _ = verified_passkey(tap(), algorithm)
        assert verified_login(tap(), credential, discover=True).auth_data.is_user_verified()
    for protocol in PinProtocolV1(), PinProtocolV2():
        with refused(ERR.PIN_INVALID):
            token(tap(), PERMISSION.GET_ASSERTION, pin="wrong", protocol=protocol)
        assert len(manager(tap(), protocol=protocol).enumerate_rps()) == 1
    with refused(ERR.NOT_ALLOWED):
        tap().reset()


def test_every_extension_and_the_large_blob_work(tap):
    ClientPin(tap()).set_pin(PIN)
    ctap = tap()
    Config(ctap, *token(ctap, PERMISSION.AUTHENTICATOR_CFG)).set_min_pin_length(rp_ids=[RP_ID])
    salts = Salts(ctap)
    credential, made = verified_passkey(ctap, HYBRID_87, extensions=every_extension(salts))
    said, secret = made.auth_data.extensions, salts.read(made, "hmac-secret-mc")
    assert (said["credBlob"], said["credProtect"], said["minPinLength"]) == (True, 2, 4)

    ctap = tap()
    salts = Salts(ctap)
    asked = dict.fromkeys(["credBlob", "largeBlobKey", "thirdPartyPayment"], True)
    login = verified_login(ctap, credential, extensions={**asked, "hmac-secret": salts.input})
    said = login.auth_data.extensions
    assert (said["credBlob"], said["thirdPartyPayment"]) == (b"b" * 32, True)
    assert (salts.read(login), login.large_blob_key) == (secret, made.large_blob_key)

    blob = os.urandom(4000)
    LargeBlobs(ctap, *token(ctap, PERMISSION.LARGE_BLOB_WRITE)).put_blob(made.large_blob_key, blob)
    assert LargeBlobs(tap()).get_blob(login.large_blob_key) == blob


def test_u2f_takes_a_tap_for_each_ceremony(card, tap):
    challenge, application, u2f = os.urandom(32), sha256(RP_ID.encode()).digest(), Ctap1(card)
    tap()
    assert u2f.get_version() == "U2F_V2"
    made = u2f.register(challenge, application)
    made.verify(application, challenge)
    with pytest.raises(ApduError) as raised:
        u2f.authenticate(challenge, application, made.key_handle)
    assert raised.value.code == APDU.USE_NOT_SATISFIED
    tap()
    login = u2f.authenticate(challenge, application, made.key_handle)
    login.verify(application, challenge, made.public_key)


def test_a_whole_webauthn_ceremony_with_a_pin_fits_one_tap(card, tap):
    class Owner(UserInteraction):
        def request_pin(self, *_):
            return PIN

    def client():
        tap()
        return Fido2Client(card, DefaultClientDataCollector(f"https://{RP_ID}"), Owner())

    ClientPin(tap()).set_pin(PIN)
    other, _ = register(tap(), ES256)
    server = Fido2Server({"id": RP_ID, "name": "Example"}, verify_top_origin=reject_cross_origin)
    options, state = server.register_begin({"id": b"1", "name": "a"}, user_verification="required")
    made = server.register_complete(state, client().make_credential(options.public_key))
    known = [made.credential_data, other]
    options, state = server.authenticate_begin(known, user_verification="required")
    response = client().get_assertion(options.public_key).get_response(0)
    assert server.authenticate_complete(state, known, response) == made.credential_data
