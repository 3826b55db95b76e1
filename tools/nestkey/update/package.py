"""A signed update file: the manifest, its signature, and the image."""

import struct
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Self

from intelhex import IntelHex

from nestkey import boards, files
from nestkey.device.vendor import version_text
from nestkey.errors import Failure, Status
from nestkey.flashing import images
from nestkey.update.keys import PrivateKey

MAX_FILE_BYTES = files.MIB

_DOMAIN = b"nestkey-firmware-manifest-v1".ljust(32, b"\0")
# The domain, the signer, the board, the version, the image's length and its hash.
_MANIFEST = struct.Struct("<32s32s32sII32s")
_ML_DSA_SIGNATURE_LEN = 4627
_WORD = 4

_HEADER_OFFSET = 0x100
_HEADER_MAGIC = b"nestkey\0"
_HEADER = struct.Struct("<8sII32s")


class Header(NamedTuple):
    """What an application says about itself."""

    origin: int
    version: int
    board: str


def header_of(memory: IntelHex, start: int) -> Header | None:
    """The header of the application at `start`, if there is one that is linked for there."""
    raw = memory.tobinstr(start + _HEADER_OFFSET, size=_HEADER.size)
    magic, origin, version, board = _HEADER.unpack(raw)
    if (magic, origin) != (_HEADER_MAGIC, start):
        return None
    return Header(origin, version, board.rstrip(b"\0").decode(errors="replace"))


@dataclass(frozen=True)
class Package:
    manifest: bytes
    signature: bytes
    image: bytes

    @classmethod
    def sign(cls, key: PrivateKey, board: str, version: int, image: bytes) -> Self:
        image += b"\xff" * (-len(image) % _WORD)
        signer, digest = sha256(key.public_bytes()).digest(), sha256(image).digest()
        manifest = _MANIFEST.pack(_DOMAIN, signer, board.encode(), version, len(image), digest)
        return cls(manifest, key.sign(manifest), image)

    @classmethod
    def sign_file(cls, key: PrivateKey, path: Path) -> Self:
        """Sign an application, for the board and the version that its own header names."""
        memory = images.read(path)
        header = header_of(memory, memory.minaddr())
        slot = header and boards.load(header.board).data.get("locked", {}).get("active")
        if not header or not slot or header.origin != slot[0] or memory.maxaddr() >= slot[1]:
            raise Failure(
                f"{path} is not an application for a locked key. Sign the file whose name ends "
                "in -update.elf.",
                Status.BAD_FILE,
            )
        return cls.sign(key, header.board, header.version, memory.tobinstr())

    @classmethod
    def read(cls, path: Path) -> Self:
        """Only the form is checked here. Judging an update is the key's job."""
        contents = files.read(path, MAX_FILE_BYTES, "an update")
        manifest, rest = contents[: _MANIFEST.size], contents[_MANIFEST.size :]
        if not manifest.startswith(_DOMAIN) or len(rest) < _ML_DSA_SIGNATURE_LEN:
            raise Failure(f"{path} is not a file from `nestkey update sign`.", Status.BAD_FILE)
        boundary = 2 + rest[1] + _ML_DSA_SIGNATURE_LEN
        return cls(manifest, rest[:boundary], rest[boundary:])

    def __bytes__(self) -> bytes:
        return self.manifest + self.signature + self.image

    def describe(self) -> dict[str, str | int]:
        _, _, board, version, length, digest = _MANIFEST.unpack(self.manifest)
        return {
            "board": board.rstrip(b"\0").decode(errors="replace"),
            "version": version_text(version),
            "bytes": length,
            "sha256": digest.hex(),
        }
