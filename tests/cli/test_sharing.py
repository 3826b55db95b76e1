"""The tool beside other makers' keys, beside other programs, and on other systems."""

import json
import selectors
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from importlib.metadata import version
from threading import Event, Thread

import pytest
from fido2 import cbor
from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2
from fido2.hid import CAPABILITY, CTAPHID, TYPE_INIT

from nestkey.ceremonies.client import register
from nestkey.cli import doctor, info
from nestkey.cli.key import Key
from nestkey.device.discovery import open_device
from nestkey.device.transport import SocketConnection, open_socket
from nestkey.device.virtual import wait_for_socket
from nestkey.errors import Status
from processes import in_background
from rig import ES256, PERMISSION, RK, Raw, connect, creation, packets, token

INFO = {1: ["FIDO_2_0"], 3: bytes(16)}


@contextmanager
def repeating(step):
    stop = Event()

    def repeat():
        while not stop.is_set():
            step()

    (thread := Thread(target=repeat)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def hidraw(path, from_client, source=None):
    """A socket on which, as on hidraw, every client reads every report from the key."""
    clients = []
    selector = selectors.DefaultSelector()

    def broadcast(reports):
        for report in reports:
            for client in clients:
                with suppress(OSError):
                    client.send(report, socket.MSG_DONTWAIT)

    def accept(_):
        clients.append(listener.accept()[0])
        selector.register(clients[-1], selectors.EVENT_READ, read)

    def read(client):
        with suppress(ConnectionError):
            if written := client.recv(65):
                return broadcast(from_client(written[1:]) or ())
        selector.unregister(client)
        clients.remove(client)
        client.close()

    with selector, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(path))
        listener.listen()
        selector.register(listener, selectors.EVENT_READ, accept)
        if source:
            selector.register(source, selectors.EVENT_READ, lambda it: broadcast([it.recv(64)]))
        with repeating(lambda: [it.data(it.fileobj) for it, _ in selector.select(0.05)]):
            yield


def other_key(path, command, answer):
    """Another maker's key, which has one answer to everything, or none."""

    def from_client(report):
        if report[4] == TYPE_INIT | CTAPHID.INIT:
            identity = report[7:15] + bytes([0, 0, 0, 1, 2, 5, 4, 3, CAPABILITY.CBOR])
            return packets(0xFFFFFFFF, CTAPHID.INIT, identity)
        return command and packets(1, command, answer)

    return hidraw(path, from_client)


@pytest.mark.parametrize("protocols", [{}, {6: [9]}, {6: [1]}])
def test_a_key_with_an_unreadable_pin_hides_no_other(key, state, nestkey, monkeypatch, protocols):
    """Its PIN protocol is missing or unknown, or its answer about the tries left is no number."""
    monkeypatch.setenv("PATH", str(state))
    answer = b"\0" + cbor.encode(INFO | {4: {"clientPin": True}} | protocols)
    with other_key(state / "a.sock", CTAPHID.CBOR, answer):
        output = nestkey("doctor", status=Status.REFUSED)
        assert "cannot read" in output and "store is sound" in output
        for command in ["info"], ["pin", "change"]:
            nestkey(*command, "--key", state / "a.sock", status=Status.NO_KEY)


def test_a_key_whose_maps_are_out_of_order_is_listed(state, nestkey):
    unsorted = b"\0\xa2" + b"".join(map(cbor.encode, (3, INFO[3], 1, INFO[1])))
    with other_key(state / "a.sock", CTAPHID.CBOR, unsorted):
        assert nestkey("list", "--json")[0]["version"] == "5.4.3"
        assert "attestation" not in nestkey("info").lower()


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        (CTAPHID.CBOR, b""),
        (CTAPHID.CBOR, b"\0"),
        (CTAPHID.CBOR, b"\0\xbf\xff"),
        (CTAPHID.CBOR, b"\0\xa2\x01"),
        (CTAPHID.CBOR, b"\0" + cbor.encode([])),
        (CTAPHID.CBOR, b"\0" + cbor.encode(INFO | {3: b"short"})),
        (CTAPHID.CBOR, b"\0" + cbor.encode(INFO | {4: 7})),
        (CTAPHID.CBOR, b"\0" + cbor.encode(INFO | {10: [7]})),
        (CTAPHID.CBOR, b"\x7f"),
        (CTAPHID.ERROR, bytes([CtapError.ERR.CHANNEL_BUSY])),
        (None, None),
    ],
)
def test_one_odd_key_hides_no_other(key, state, nestkey, monkeypatch, command, answer):
    for module in info, doctor:
        monkeypatch.setattr(module, "GLANCE_SECONDS", 1)
    monkeypatch.setenv("PATH", "")
    with other_key(state / "a.sock", command, answer):
        assert [it.get("name") for it in nestkey("list", "--json")] == [None, "nestkey"]
        assert f"answers at {key.socket}" in nestkey("doctor", status=Status.REFUSED)


@pytest.fixture
def passkeys(key):
    ctap = connect(key)
    for number in range(40):
        register(ctap, ES256, f"{number % 2}.example", {"id": bytes([number])}, options=RK)


def test_passkeys_are_listed_while_a_browser_polls_the_key(passkeys, pin, key, state, nestkey):
    real, polls = SocketConnection(key.socket), []
    with (
        real.socket,
        hidraw(state / "shared", real.write_packet, real.socket),
        open_device(str(state / "shared")) as browser,
        repeating(lambda: polls.append(Ctap2(browser).info) or Event().wait(0.005)),
    ):
        for _ in range(3):
            listed = nestkey("passkeys", "list", "--json", "-k", state / "shared", typed=[pin])
            assert len(listed) == 40
    assert polls


def test_a_listing_that_is_interrupted_starts_again(passkeys, pin, key, nestkey, monkeypatch):
    other, steps = connect(key), iter(range(10_000))

    def no_lock(*_):
        if (step := next(steps)) == 10:
            other.get_info()
        elif step == 30:
            token(other, PERMISSION.CREDENTIAL_MGMT, pin=pin)

    monkeypatch.setattr(Key, "lock", no_lock)
    assert len(nestkey("passkeys", "list", "--json", typed=[pin])) == 40


def running(*arguments):
    command = [sys.executable, "-m", "nestkey", *arguments]
    return in_background(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_a_throttled_write_says_what_it_waits_for(pin, key):
    ctap = Ctap2(open_socket(key.socket))

    keepalives = []

    class Throttled(Exception):
        pass

    def count(report):
        keepalives[:] = [*keepalives, 1] if report[4] == TYPE_INIT | CTAPHID.KEEPALIVE else []
        if len(keepalives) > 20:
            raise Throttled
        return report

    read = ctap.device._connection.read_packet
    ctap.device._connection.read_packet = lambda: count(read())
    with pytest.raises(Throttled), ctap.device:
        for _ in range(1000):
            token(ctap, PERMISSION.CREDENTIAL_MGMT, pin=pin)
    with running("passkeys", "list", "-k", key.socket) as tool:
        print(pin, file=tool.stdin, flush=True)
        assert any("one every 20 seconds" in line for line in tool.stderr)


def test_the_emulator_is_free_as_soon_as_a_waiting_client_has_gone(image, state):
    path = state / "emulator.sock"
    with running("emulate", image, "--touch=never") as emulator:
        wait_for_socket(path, emulator)
        with open_socket(path) as first:
            raw = Raw(first)
            raw.send(CTAPHID.CBOR, b"\x01" + cbor.encode(creation(ES256.cose)))
            assert raw.connection.read_packet()[4] == TYPE_INIT | CTAPHID.KEEPALIVE
        with open_socket(path) as second:
            raw, answers = Raw(second), []
            # Each refusal takes a modelled slice of 5 ms, so the 30 s of the wait would be 6,000.
            while len(answers) < 200 and CTAPHID.PING not in answers:
                raw.send(CTAPHID.PING, b"free?")
                answers.append(raw.receive()[0])
            assert answers[-1] == CTAPHID.PING


#: Python as it is on another system, but for the HID back end, which finds the virtual key.
ELSEWHERE = """
import os, platform, signal, socket, subprocess, sys
from fido2 import hid
from fido2.hid.base import HidDescriptor

class Usb:
    def __init__(self, _, family=socket.AF_UNIX):
        self.socket = socket.socket(family, socket.SOCK_SEQPACKET)
        self.socket.connect(os.environ["SOCKET"])
        self.read_packet, self.close = lambda: self.socket.recv(64), self.socket.close
        self.write_packet = lambda data: self.socket.send(b"\\0" + data)

hid.list_descriptors = lambda: [HidDescriptor(b"hid#1", 0, 0, 64, 64, "Key", None)]
hid.open_connection, hid.get_descriptor = Usb, None
platform.system = lambda: "Windows"
sys.modules |= dict.fromkeys(["fcntl", "termios", "pwd", "grp", "resource"])
del socket.AF_UNIX, os.geteuid, os.getuid, os.killpg, os.pwrite, signal.SIGHUP

import json
from typer.testing import CliRunner
from nestkey.cli import app
runner = CliRunner(charset="cp1252")
typed = "1234\\n" * 2
results = {it: runner.invoke(app, it, typed, catch_exceptions=False) for it in sys.argv[1:]}
print(json.dumps({name: (it.exit_code, it.output) for name, it in results.items()}))
"""


def test_without_linux_a_command_runs_or_says_that_it_needs_linux(key, tmp_path, monkeypatch):
    register(connect(key), ES256, user={"id": b"1", "name": "名前"}, options=RK)
    running = ["list", "info", "doctor", "pin set", "passkeys list", "config algorithms all"]
    running += ["selftest ES256 --rounds=1", f"update keygen {tmp_path / 'key'}", "--version"]
    refusing = ["emulate a.elf", "flash a.hex", "site --virtual", "udev-rule"]
    monkeypatch.setenv("SOCKET", str(key.socket))
    monkeypatch.setenv("PATH", "")
    command = [sys.executable, "-c", ELSEWHERE, *running, *refusing, "inspect -"]
    results = json.loads(subprocess.check_output(command))
    assert {name: results[name] for name in running if results[name][0]} == {}
    assert all("needs Linux" in results[name][1] for name in refusing)
    assert results["inspect -"][0] == Status.BAD_FILE
    assert results["--version"][1] == f"nestkey {version('nestkey')}\n"
