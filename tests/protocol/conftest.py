import pytest
from fido2.ctap2.pin import ClientPin

from nestkey.device.virtual import VirtualKey
from rig import PIN, connect


@pytest.fixture
def key(virtual_key_binary, tmp_path_factory):
    with VirtualKey(virtual_key_binary, tmp_path_factory.mktemp("k")) as key:
        yield key


@pytest.fixture
def pinned(key, ctap):
    """A connection to a key that has a PIN."""
    ClientPin(ctap).set_pin(PIN)
    return connect(key)
