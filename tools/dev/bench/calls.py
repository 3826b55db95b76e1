"""The routines of firmware/bench as Python functions, and the workload that they are run on."""

import struct
from hashlib import sha256, shake_256
from typing import NamedTuple

from nestkey.emulator.routine import Argument, Call, Routines

LEVELS = (44, 65, 87)
PUBLIC_KEY_LEN = {44: 1312, 65: 1952, 87: 2592}
SIGNATURE_LEN = {44: 2420, 65: 3309, 87: 4627}
WORKLOAD_SIZE = 256
WORD = 4
#: What a login's response leaves of the message buffer, for the signature and as scratch.
SHIPPED_BUFFER = 7400

_MESSAGE_LEN = 69
_LONGEST_P256_PART = 72


class Workspaces(NamedTuple):
    """In words."""

    #: The least that verifies.
    verifying: int
    #: The least that computes a public key.
    generating: int
    #: The least that signs.
    smallest: int
    #: `min_workspace`, the first release's least.
    small: int
    shipped: int
    largest: int


def seed(index: int) -> bytes:
    return sha256(b"seed" + _counter(index)).digest()


def message(index: int) -> bytes:
    return shake_256(b"msg" + _counter(index)).digest(_MESSAGE_LEN)


def _counter(index: int) -> bytes:
    """One byte for the workload proper, and two for the longer runs that go on from it."""
    return index.to_bytes(1 if index < WORKLOAD_SIZE else 2, "little")


def sized(buffer: bytes | bytearray, element: int = 1) -> tuple[Argument, int]:
    return buffer, len(buffer) // element


class Scheme:
    """ML-DSA or the hybrid at one level. `words` defaults to what the firmware gives it."""

    def __init__(self, routines: Routines, level: int, hybrid: bool = False) -> None:
        self.routines, self.level = routines, level
        self._prefix = "bench_hybrid" if hybrid else "bench_mldsa"
        self._extra = _LONGEST_P256_PART if hybrid else 0
        sizes = bytearray(6 * WORD)
        routines.call("bench_mldsa_workspaces", level, sizes)
        self.workspaces = Workspaces(*struct.unpack("<6I", sizes))

    def public_key(self, seed: bytes, words: int | None = None) -> tuple[bytes, Call]:
        out = bytearray(PUBLIC_KEY_LEN[self.level] + self._extra)
        call = self._call("public_key", words or self.workspaces.small, seed, *sized(out))
        return bytes(out[: call.value]), call

    def sign(self, seed: bytes, message: bytes, words: int | None = None) -> tuple[bytes, Call]:
        """With `words`, the buffer is no longer than a signature."""
        out = bytearray(SIGNATURE_LEN[self.level] + self._extra if words else SHIPPED_BUFFER)
        words = words or self.workspaces.shipped
        call = self._call("sign", words, seed, *sized(message), *sized(out))
        return bytes(out[: call.value]), call

    def verify(
        self, key: bytes, message: bytes, signature: bytes, words: int | None = None
    ) -> Call:
        arguments = (*sized(key), *sized(message), *sized(signature))
        return self._call("verify", words or self.workspaces.small, *arguments)

    def _call(self, name: str, words: int, *arguments: Argument) -> Call:
        workspace = sized(bytearray(WORD * words), WORD)
        return self.routines.call(f"{self._prefix}_{name}", self.level, *arguments, *workspace)
