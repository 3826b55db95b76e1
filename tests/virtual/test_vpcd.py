"""`nestkey-virtual --vpcd`, with the test as the reader. tests/clients has the real one."""

import socket

import pytest
from fido2 import cbor
from fido2.hid import CTAPHID

from nestkey.device.virtual import VirtualKey
from rig import ERR, Raw, creation

OFF, ON, RESET, ATR = b"\0", b"\1", b"\2", b"\4"
SELECT = bytes.fromhex("00a4040008a0000006472f0001")
OK = b"\x90\x00"
SELECTION, REGISTRATION = b"\x0b", b"\x01" + cbor.encode(creation(-7))


class Reader:
    def __init__(self, server):
        self.socket = server.accept()[0]
        self.socket.settimeout(60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def send(self, *messages):
        self.socket.sendall(b"".join(len(it).to_bytes(2) + it for it in messages))

    def ask(self, *messages):
        self.send(*messages)
        return self._read(int.from_bytes(self._read(2)))

    def ctap(self, request):
        response = self.ask(b"\x80\x10\0\0\0" + len(request).to_bytes(2) + request)
        assert response.endswith(OK)
        return response[:-2]

    def _read(self, count):
        data = b""
        while len(data) < count:
            data += self.socket.recv(count - len(data)) or pytest.fail("the card hung up")
        return data


@pytest.fixture
def server():
    """Bound, but not yet listening: the key starts before its reader."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(60)
        yield server


@pytest.fixture
def key(virtual_key_binary, folder, server):
    port = str(server.getsockname()[1])
    with VirtualKey(virtual_key_binary, folder, "--vpcd", port, touch="never") as key:
        server.listen()
        yield key


@pytest.fixture
def reader(key, server):
    reader = Reader(server)
    with reader.socket:
        assert reader.ask(ON, SELECT) == b"U2F_V2" + OK
        yield reader


def test_power_and_a_reset_are_taps_and_nothing_else_is(reader):
    for controls, tapped in (
        ([], True),
        ([ON, b"", b"\x09"], False),
        ([OFF, ON], True),
        ([RESET], True),
    ):
        assert reader.ask(*controls, ATR) == bytes.fromhex("3b80800101")
        reader.ask(SELECT)
        for request in SELECTION, REGISTRATION:
            assert reader.ctap(request)[0] == (0 if tapped else ERR.UP_REQUIRED)
        for request in SELECTION, REGISTRATION:
            assert reader.ctap(request) == bytes([ERR.UP_REQUIRED])
    assert reader.ask(RESET, b"\x80\x10\0\0\1\4") == b"\x69\x85"


def test_each_transport_waits_for_the_other_and_a_tap_is_no_touch(key, reader):
    raw = Raw(key.device())
    raw.send(CTAPHID.CBOR, SELECTION)
    while raw.connection.read_packet()[4:8] != b"\xbb\x00\x01\x02":
        pass
    assert reader.ask(RESET, SELECT).endswith(OK)
    assert reader.ctap(b"\x04") == bytes([ERR.CHANNEL_BUSY])
    raw.send(CTAPHID.CANCEL)
    assert raw.receive() == (CTAPHID.CBOR, bytes([ERR.KEEPALIVE_CANCEL]))

    assert reader.ask(b"\x90\x10\0\0\x09" + REGISTRATION[:9]) == OK
    raw.send(CTAPHID.PING, b"?")
    assert raw.receive() == (CTAPHID.ERROR, bytes([ERR.CHANNEL_BUSY]))
    assert reader.ctap(REGISTRATION[9:])[0] == 0
    assert key.device().ping(b"?") == b"?"


def test_a_reader_that_goes_in_the_middle_frees_the_key_and_may_come_back(key, server, reader):
    assert reader.ask(b"\x80\x10\0\0" + bytes(65531)) == b"\x67\x00"
    assert reader.ask(b"\x90\x10\0\0\1\4") == OK
    reader.socket.sendall(b"\0\x09half")
    reader.socket.close()
    again = Reader(server)
    with again.socket:
        assert key.device().ping(b"?") == b"?"
        assert again.ask(ON, SELECT).endswith(OK) and again.ctap(SELECTION) == b"\0"


def test_select_stops_offering_u2f_under_always_uv(reader):
    assert reader.ctap(b"\x0d" + cbor.encode({1: 2})) == b"\0"
    assert reader.ask(SELECT) == b"FIDO_2_0" + OK
