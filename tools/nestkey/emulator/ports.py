"""The ways in which programs reach an emulated key: those that `nestkey-virtual` has."""

import os
import selectors
import socket
import stat
import struct
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Self

from fido2.hid import CTAPHID, TYPE_INIT

from nestkey.device.discovery import is_served
from nestkey.device.hid import REPORT_DESCRIPTOR, usb_ids
from nestkey.device.transport import REPORT_LEN

from .errors import EmulatorError

_BROADCAST = b"\xff" * 4
_NONCE = slice(7, 15)
_CANCEL = bytes([TYPE_INIT | CTAPHID.CANCEL]).ljust(REPORT_LEN - len(_BROADCAST), b"\0")
_MAX_ROUTES = 256
_MAX_BACKLOG = 1024

_UHID = "/dev/uhid"
_UHID_OUTPUT, _UHID_CREATE2, _UHID_INPUT2 = 6, 11, 12
_UHID_EVENT_LEN = 4380
_BUS_USB = 3
#: hidraw keeps 64 reports for a reader and drops the rest, so they go at USB's pace.
_UHID_PACE_SECONDS = 0.001

Reply = Callable[[bytes], object]
Source = Callable[[], Iterator[tuple[bytes, Reply]]]


class Ports(ExitStack):
    """Open within a `with` block. A reply goes to whoever last used its channel."""

    def __init__(self, socket_path: Path | None, uhid: bool, udp: int | None) -> None:
        super().__init__()
        self._wanted = socket_path, uhid, udp
        self._selector = self.enter_context(selectors.DefaultSelector())
        self._routes: dict[bytes, Reply] = {}
        self._backlogs: dict[socket.socket, deque[bytes]] = {}

    def __enter__(self) -> Self:
        socket_path, uhid, udp = self._wanted
        if uhid:
            self._open_uhid()
        if udp:
            self._open_udp(udp)
        if socket_path:
            self._open_socket(socket_path)
        return self

    def receive(self, timeout: float) -> Iterator[bytes]:
        """The reports that come within `timeout` seconds."""
        # A client that does not read holds up nobody else.
        for client, backlog in self._backlogs.items():
            with suppress(OSError):
                while backlog:
                    client.send(backlog[0])
                    backlog.popleft()
        for ready, _ in self._selector.select(timeout):
            with suppress(BlockingIOError):
                for report, reply in ready.data():
                    if len(report) == REPORT_LEN:
                        self._routes.pop(_route(report), None)
                        self._routes[_route(report)] = reply
                        yield report
        for oldest in list(self._routes)[:-_MAX_ROUTES]:
            del self._routes[oldest]

    def send(self, report: bytes) -> None:
        if reply := self._routes.get(_route(report)):
            reply(report)

    def _watch(self, file: socket.socket | int, source: Source) -> None:
        os.set_blocking(file if isinstance(file, int) else file.fileno(), False)
        self._selector.register(file, selectors.EVENT_READ, source)

    def _open_socket(self, path: Path) -> None:
        if os.path.lexists(path):
            if not path.is_socket() or is_served(path):
                raise EmulatorError(f"{path} is in use")
            path.unlink()
        listener = self.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        listener.bind(str(path))
        self.callback(path.unlink, missing_ok=True)
        path.chmod(stat.S_IRUSR | stat.S_IWUSR)
        listener.listen()

        def accept() -> Iterator[tuple[bytes, Reply]]:
            client, _ = listener.accept()
            self._backlogs[client] = deque(maxlen=_MAX_BACKLOG)
            self._watch(client, partial(self._read_client, client))
            yield from ()

        self._watch(listener, accept)

    def _read_client(self, client: socket.socket) -> Iterator[tuple[bytes, Reply]]:
        reply = self._backlogs[client].append
        with suppress(ConnectionError):
            while written := client.recv(REPORT_LEN + 2):
                yield written[1:], reply
        # USB cannot tell the firmware that a program has gone. Without a CANCEL on its behalf,
        # everyone else would be told "busy" until the key tired of waiting for a touch.
        for route, asker in list(self._routes.items()):
            if asker == reply and len(route) == len(_BROADCAST):
                yield route + _CANCEL, reply
        self._selector.unregister(client)
        del self._backlogs[client]
        client.close()

    def _open_udp(self, port: int) -> None:
        server = self.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        try:
            server.bind(("127.0.0.1", port))
        except OSError as error:
            raise EmulatorError(f"cannot use UDP port {port}: {error.strerror}") from None

        def read() -> Iterator[tuple[bytes, Reply]]:
            while True:
                report, peer = server.recvfrom(REPORT_LEN + 1)
                yield report, partial(lambda peer, reply: server.sendto(reply, peer), peer)

        self._watch(server, read)

    def _open_uhid(self) -> None:
        try:
            device = os.open(_UHID, os.O_RDWR)
        except PermissionError:
            raise EmulatorError(f"no permission to open {_UHID}: see `nestkey udev-rule`") from None
        except OSError:
            raise EmulatorError(f"there is no {_UHID}: try `sudo modprobe uhid`") from None
        self.callback(os.close, device)
        identity = len(REPORT_DESCRIPTOR), _BUS_USB, *usb_ids()
        create = struct.pack("=I256sHHII8x", _UHID_CREATE2, b"nestkey emulated key", *identity)
        os.write(device, create + REPORT_DESCRIPTOR)

        def reply(report: bytes) -> None:
            os.write(device, struct.pack("=IH", _UHID_INPUT2, len(report)) + report)
            time.sleep(_UHID_PACE_SECONDS)

        def read() -> Iterator[tuple[bytes, Reply]]:
            while True:
                kind, data, length = struct.unpack_from(
                    "=I4096sH", os.read(device, _UHID_EVENT_LEN)
                )
                if kind == _UHID_OUTPUT:
                    yield data[:length][-REPORT_LEN:], reply

        self._watch(device, read)


def _route(report: bytes) -> bytes:
    """A report's channel, or where everyone shares one, its INIT's nonce."""
    return report[_NONCE] if report.startswith(_BROADCAST) else report[:4]
