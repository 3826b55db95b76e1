"""`nestkey-virtual` and `nestkey emulate` as programs."""

import signal
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest
from fido2 import cbor
from fido2.ctap2.base import Ctap2
from fido2.hid import CTAPHID

from nestkey.ceremonies.client import log_in, register
from nestkey.device.transport import open_socket
from nestkey.device.virtual import wait_for_socket
from rig import ERR, HYBRID_87, RK, Raw, creation, packets


@pytest.fixture(params=["virtual", "emulated"])
def command(request, folder, virtual_key_binary, image):
    common = ["--socket", folder / "key.sock"]
    if request.param == "virtual":
        return [virtual_key_binary, *common, "--store", folder / "key.store"]
    return [
        sys.executable,
        "-m",
        "nestkey",
        "emulate",
        image,
        *common,
        "--flash",
        folder / "key.store",
    ]


@contextmanager
def running(command, folder, *options):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, *options], **pipes, bufsize=0) as process:
        try:
            wait_for_socket(folder / "key.sock", process)
            yield process, Ctap2(open_socket(folder / "key.sock"))
        finally:
            process.kill()


def test_it_warns_keeps_its_files_private_and_remembers_after_a_kill(command, folder):
    with running(command, folder, "--touch", "auto") as (process, ctap):
        credential, _ = register(ctap, HYBRID_87, options=RK)
        assert b"only as safe as the file" in process.stderr.readline()
        for name in "key.sock", "key.store":
            assert stat.S_IMODE((folder / name).stat().st_mode) & 0o077 == 0
    with running(command, folder, "--touch", "auto") as (_, ctap):
        log_in(ctap, credential, discover=True)


@pytest.mark.parametrize("command", ["emulated"], indirect=True)
@pytest.mark.parametrize("touch", ["auto", "prompt"])
def test_one_signal_unplugs_a_busy_emulator_and_it_keeps_its_passkey(command, folder, touch):
    with running(command, folder, "--touch", "auto") as (_, ctap):
        credential, _ = register(ctap, HYBRID_87, options=RK)
    heeding = ["env", "--default-signal", *command]  # The tests may be running under nohup.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        with running(heeding, folder, "--touch", touch) as (process, ctap):
            raw = Raw(ctap.device)
            raw.send(CTAPHID.CBOR, b"\x01" + cbor.encode(creation(HYBRID_87.cose)))
            raw.connection.read_packet()
            process.send_signal(number)
            assert process.wait(60) == 0, process.stderr.read()
            assert b"Traceback" not in process.stderr.read()
            assert not (folder / "key.sock").exists()
    with running(command, folder, "--touch", "auto") as (_, ctap):
        log_in(ctap, credential, discover=True)


def test_a_second_copy_is_refused_and_the_first_goes_on(command, folder):
    with running(command, folder):
        second = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
        assert second.returncode and b"another" in second.stderr
        assert open_socket(folder / "key.sock").ping(b"here") == b"here"


@pytest.mark.parametrize(("touch", "status"), [("prompt", 0), ("never", ERR.KEEPALIVE_CANCEL)])
def test_enter_is_a_touch_only_when_asked_for(command, folder, touch, status):
    with running(command, folder, "--touch", touch) as (process, ctap):
        raw = Raw(ctap.device)
        raw.send(CTAPHID.CBOR, b"\x0b")
        for _ in range(3):
            while raw.connection.read_packet()[4:8] != b"\xbb\x00\x01\x02":
                pass
        process.stdin.write(b"\n")
        if touch == "never":
            assert [raw.connection.read_packet()[4] for _ in range(5)] == [0xBB] * 5
            raw.send(CTAPHID.CANCEL)
        assert raw.receive() == (CTAPHID.CBOR, bytes([status]))


def test_a_client_that_never_reads_holds_up_nobody(command, folder):
    with running(command, folder, "--touch", "auto") as (_, ctap):
        deaf = Raw(open_socket(folder / "key.sock"))
        for _ in range(600):
            deaf.send(CTAPHID.PING, b"unread")
        assert open_socket(folder / "key.sock").ping(bytes(7609)) == bytes(7609)
        assert ctap.get_info().max_msg_size == 7609


def test_udp_is_served_on_loopback(command, folder):
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        address = free.getsockname()
    with (
        running(command, folder, "--udp", str(address[1])),
        socket.socket(type=socket.SOCK_DGRAM) as client,
    ):
        client.settimeout(60)
        client.sendto(*packets(0xFFFF_FFFF, CTAPHID.INIT, b"12345678"), address)
        assert client.recv(64)[7:15] == b"12345678"
        with open("/proc/net/udp") as table:
            assert f"0100007F:{address[1]:04X}" in table.read()


def test_a_file_that_is_no_store_is_left_alone(command, folder):
    (folder / "key.store").write_text("a letter")
    assert subprocess.run(command, stdin=subprocess.DEVNULL, timeout=60).returncode
    assert (folder / "key.store").read_text() == "a letter"
