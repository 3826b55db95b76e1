"""Firmware files as the flash contents that they stand for: ELF, Intel hex and UF2."""

import io
import struct
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from intelhex import IntelHex, IntelHexError

from nestkey import files
from nestkey.boards import Board
from nestkey.errors import Failure, Status

#: An ELF file may carry debugging information. The other two hold the chip's 1 MiB of flash in
#: under 3 MiB.
MAX_ELF_BYTES = 32 * files.MIB
MAX_FILE_BYTES = 3 * files.MIB
#: All of flash, and the page of settings that Nordic calls UICR.
MAX_CONTENT_BYTES = files.MIB + 4 * files.KIB
MAX_SEGMENTS = 256
#: What the parsers raise on a file that is not whole.
DAMAGED = (ELFError, IntelHexError, ValueError, OverflowError, struct.error)

_HEX_END = ":00000001FF"
# Two magic words, flags, address, payload length, number, count, family, data, and a last magic.
_UF2_BLOCK = struct.Struct("<8I476sI")
_UF2_MAGIC = (0x0A32_4655, 0x9E5D_5157)
_UF2_END = 0x0AB1_6F30
_UF2_HAS_FAMILY = 0x2000
_UF2_PAYLOAD = 256


def read(path: Path) -> IntelHex:
    """The bytes that flashing `path` would write, by address."""
    readers = {".elf": _from_elf, ".hex": from_hex, ".uf2": _from_uf2}
    if (reader := readers.get(path.suffix.lower())) is None:
        raise Failure(f"{path} is not an .elf, .hex or .uf2 file.", Status.BAD_FILE)
    try:
        memory = reader(contents_of(path))
    except DAMAGED as error:
        raise Failure(f"{path} is damaged or cut short: {error}", Status.BAD_FILE) from None
    if not len(memory):
        raise Failure(f"{path} holds no firmware.", Status.BAD_FILE)
    return memory


def contents_of(path: Path) -> bytes:
    """A firmware file's bytes, if it is within the limit for its kind."""
    if path.suffix.lower() in (".hex", ".uf2", ".tab"):
        return files.read(path, MAX_FILE_BYTES, f"a {path.suffix.lower()} file")
    return files.read(path, MAX_ELF_BYTES, "a firmware file")


def check_fits(memory: IntelHex, board: Board, path: Path) -> None:
    """Refuse an image that would not boot, or would touch a factory bootloader or the store."""
    if memory.minaddr() != board.image.start or memory.maxaddr() not in board.image:
        raise Failure(
            f"{path} takes {memory.minaddr():#x} to {memory.maxaddr():#x}, but an image for "
            f"{board.name} starts at {board.image.start:#x} and ends before {board.image.stop:#x}.",
            Status.BAD_FILE,
        )


def to_hex(memory: IntelHex) -> bytes:
    text = io.StringIO()
    memory.write_hex_file(text)
    return text.getvalue().encode()


def to_uf2(memory: IntelHex, family: int) -> bytes:
    starts = range(memory.minaddr(), memory.maxaddr() + 1, _UF2_PAYLOAD)
    return b"".join(
        _UF2_BLOCK.pack(
            *(*_UF2_MAGIC, _UF2_HAS_FAMILY, start, _UF2_PAYLOAD, number, len(starts), family),
            *(memory.tobinstr(start, size=_UF2_PAYLOAD), _UF2_END),
        )
        for number, start in enumerate(starts)
    )


def segments_of(elf: ELFFile) -> dict[int, bytes]:
    """What an ELF file puts in flash, by address."""
    if elf.num_segments() > MAX_SEGMENTS:
        raise ValueError(f"it has over {MAX_SEGMENTS} segments")
    loaded = [segment for segment in elf.iter_segments("PT_LOAD") if segment["p_filesz"]]
    if sum(segment["p_filesz"] for segment in loaded) > MAX_CONTENT_BYTES:
        raise ValueError("it holds more than the chip's 1 MiB of flash")
    if any(len(segment.data()) != segment["p_filesz"] for segment in loaded):
        raise ValueError("a segment ends early")
    return {segment["p_paddr"]: segment.data() for segment in loaded}


def from_hex(contents: bytes) -> IntelHex:
    if len(contents) > MAX_FILE_BYTES:
        raise ValueError(f"as Intel hex, it is over the limit of {MAX_FILE_BYTES // files.MIB} MiB")
    lines = contents.decode("utf-8-sig").upper().split()
    # The parser and the flashing tools stop at the first such record, and do not miss one that is
    # absent. Either way they would flash a part of what the file was meant to hold.
    if any(_HEX_END in line for line in lines[:-1]):
        raise ValueError("it goes on after its end-of-file record, as two joined files do")
    if lines[-1:] != [_HEX_END]:
        raise ValueError("the end-of-file record is missing")
    return IntelHex(io.StringIO("\n".join(lines)))


def _from_elf(contents: bytes) -> IntelHex:
    memory = IntelHex()
    for address, data in segments_of(ELFFile(io.BytesIO(contents))).items():
        memory.puts(address, data)
    return memory


def _from_uf2(contents: bytes) -> IntelHex:
    memory = IntelHex()
    for first, second, _, start, length, _, count, _, data, end in _UF2_BLOCK.iter_unpack(contents):
        if (first, second, end, count * _UF2_BLOCK.size) != (*_UF2_MAGIC, _UF2_END, len(contents)):
            raise ValueError("a block is missing or is not UF2")
        memory.puts(start, data[:length])
    return memory
