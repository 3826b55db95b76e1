"""CTAP over APDUs, as a python-fido2 device that keeps modelled time."""

from collections.abc import Callable, Iterator
from threading import Event
from typing import Self

from fido2.ctap import STATUS, CtapDevice, CtapError
from fido2.ctap1 import APDU, ApduError
from fido2.hid import CAPABILITY, CTAPHID

from .reader import Reader

SELECT_FIDO = bytes.fromhex("00a4040008 a0000006472f0001 00")

_MSG, _GETRESPONSE, _GET_RESPONSE = b"\x80\x10", b"\x80\x11", b"\x00\xc0\x00\x00"
_CHAINED, _CAN_POLL, _CANCEL = 0x10, 0x80, 0x11
_MORE_DATA, _STATUS_UPDATE = 0x61, b"\x91\x00"
#: As python-fido2 has them.
_PIECE_LEN, _POLL_MS = 250, 100


class NfcDevice(CtapDevice):
    """The FIDO applet of the key that `reader` has activated.

    It sends `extended` APDUs or chains short ones. If it `polls`, it offers NFCCTAP_GETRESPONSE.
    """

    def __init__(self, reader: Reader, *, extended: bool = False, polls: bool = False) -> None:
        self._reader, self._extended, self._polls = reader, extended, polls
        self.applet_version = _data(reader.transmit(SELECT_FIDO))

    @property
    def capabilities(self) -> int:
        return CAPABILITY.CBOR

    def call(
        self,
        cmd: int,
        data: bytes = b"",
        event: Event | None = None,
        on_keepalive: Callable[[STATUS], None] | None = None,
    ) -> bytes:
        if cmd == CTAPHID.MSG:  # python-fido2's U2F requests are extended APDUs, with Le.
            return self._command(data[:4], data[7:-2])
        if cmd != CTAPHID.CBOR:
            raise CtapError(CtapError.ERR.INVALID_COMMAND)
        response = self._command(_MSG + bytes([_CAN_POLL * self._polls, 0]), data)
        while self._polls and response.endswith(_STATUS_UPDATE):
            if on_keepalive:
                on_keepalive(STATUS(response[0]))
            self._reader.wait(_POLL_MS)
            cancels = event is not None and event.is_set()
            response = self._command(_GETRESPONSE + bytes([_CANCEL * cancels, 0]), b"")
        return _data(response)

    @classmethod
    def list_devices(cls) -> Iterator[Self]:
        return iter(())

    def _command(self, header: bytes, data: bytes) -> bytes:
        transmit = self._reader.transmit
        if self._extended:
            body = len(data).to_bytes(2) + data if data else b""
            return transmit(header + b"\0" + body + b"\0\0")
        while len(data) > _PIECE_LEN:
            piece, data = data[:_PIECE_LEN], data[_PIECE_LEN:]
            _data(transmit(bytes([header[0] | _CHAINED, *header[1:], len(piece)]) + piece))
        response = transmit(header + (bytes([len(data)]) + data if data else b"") + b"\0")
        while response[-2] == _MORE_DATA:
            response = response[:-2] + transmit(_GET_RESPONSE + response[-1:])
        return response


def _data(response: bytes) -> bytes:
    if (status := int.from_bytes(response[-2:])) != APDU.OK:
        raise ApduError(status, response[:-2])
    return response[:-2]
