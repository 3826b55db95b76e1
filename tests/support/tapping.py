"""What tests of the image over NFC share."""

from fido2.ctap2.base import Ctap2
from fido2.ctap2.pin import ClientPin

from nestkey.device.vendor import Setting
from nestkey.emulator.nfc import Fate
from rig import PERMISSION, PIN, connect, owner_sets, token


def set_nfc(ctap, on):
    owner_sets(ctap, Setting.NFC, token(ctap, PERMISSION.AUTHENTICATOR_CFG), value=on)


def with_nfc(key):
    """A new key, once its owner has set a PIN and turned NFC on."""
    ctap = connect(key)
    ClientPin(ctap).set_pin(PIN)
    set_nfc(ctap, True)
    key.wait(100)
    key.auto_touch = False
    return key


def tap(key, **options):
    return Ctap2(key.tap(**options))


def message(request):
    """NFCCTAP_MSG, as an extended APDU."""
    return b"\x80\x10\0\0\0" + len(request).to_bytes(2) + request


def befall(key, fates):
    """Gives the frames from now on, counted from zero in both directions, these fates."""
    air = key.reader.air
    air.frames.clear()
    air.fate = lambda _: fates.get(len(air.frames) - 1, Fate.ARRIVES)


def extensions_of_time(key):
    return [it for it in key.reader.air.frames if it.from_key and it.data == b"\xf2\x01"]
