"""A python-fido2 device over the socket that the virtual key and the emulator serve.

The socket is SOCK_SEQPACKET and behaves as hidraw does: a write is a zero report ID and
64 bytes, and a read is 64 bytes.
"""

import socket
from contextlib import ExitStack
from os import PathLike, fspath

from fido2.hid import CtapHidDevice
from fido2.hid.base import CtapHidConnection, HidDescriptor

REPORT_LEN = 64
REPORT_ID = b"\0"


class SocketConnection(CtapHidConnection):
    """Raw reports over one connection. A silence of `timeout` seconds raises `TimeoutError`."""

    def __init__(self, path: str | PathLike[str], timeout: float = 60) -> None:
        with ExitStack() as on_failure:
            self.socket = on_failure.enter_context(
                socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            )
            self.socket.settimeout(timeout)
            self.socket.connect(fspath(path))
            on_failure.pop_all()

    def read_packet(self) -> bytes:
        report = self.socket.recv(REPORT_LEN)
        if not report:
            raise ConnectionResetError("the key was unplugged")
        return report

    def write_packet(self, data: bytes) -> None:
        self.socket.send(REPORT_ID + data)

    def close(self) -> None:
        self.socket.close()


def socket_descriptor(path: str | PathLike[str]) -> HidDescriptor:
    return HidDescriptor(fspath(path), 0, 0, REPORT_LEN, REPORT_LEN, "nestkey", None)


def start_channel(descriptor: HidDescriptor, connection: CtapHidConnection) -> CtapHidDevice:
    """Ask the key for a CTAPHID channel. If that fails, the connection is closed."""
    with ExitStack() as on_failure:
        on_failure.callback(connection.close)
        device = CtapHidDevice(descriptor, connection)
        on_failure.pop_all()
    return device


def open_socket(path: str | PathLike[str], timeout: float = 60) -> CtapHidDevice:
    """Open a CTAPHID channel to the key that serves the socket at `path`."""
    return start_channel(socket_descriptor(path), SocketConnection(path, timeout))
