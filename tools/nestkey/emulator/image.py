"""A firmware file: what it puts in flash, and the names of its functions."""

import bisect
import functools
import io
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import rust_demangler
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection
from intelhex import IntelHex

from nestkey.flashing import images

from .errors import BadFile

_ELF_MAGIC = b"\x7fELF"
_HARD_FLOAT_ABI = 0x400


class Image:
    """The contents of a Cortex-M ELF or Intel hex file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        #: What a probe would program, by address.
        self.segments: dict[int, bytes] = {}
        #: Whether it was built for the hard-float ABI, and so may use the FPU.
        self.hard_float = False
        #: The bytes of RAM that its statics take. Only an ELF says.
        self.statics: int | None = None
        self._elf: ELFFile | None = None
        contents = images.contents_of(path)
        try:
            if contents.startswith(_ELF_MAGIC):
                self._read_elf(ELFFile(io.BytesIO(contents)))
            else:
                self._read_hex(images.from_hex(contents))
        except images.DAMAGED as error:
            raise BadFile(f"{path} is not a whole ELF or Intel hex file ({error})") from None
        if not self.segments:
            raise BadFile(f"{path} holds nothing to load")

    def _read_elf(self, elf: ELFFile) -> None:
        if elf["e_machine"] != "EM_ARM":
            raise BadFile(f"{self.path} is not built for an ARM core")
        self._elf = elf
        self.hard_float = bool(elf["e_flags"] & _HARD_FLOAT_ABI)
        self.segments = images.segments_of(elf)
        self.statics = sum(
            section["sh_size"]
            for section in elf.iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_WRITE and section.name != ".stack"
        )

    def _read_hex(self, contents: IntelHex) -> None:
        for start, stop in contents.segments():
            self.segments[start] = contents.gets(start, stop - start)

    def overlaps(self, span: range) -> bool:
        """Whether it programs any address in `span`."""
        return any(at < span.stop and span.start < at + len(d) for at, d in self.segments.items())

    @property
    def start(self) -> int:
        """The lowest address that it programs, where its vector table is."""
        return min(self.segments)

    @property
    def size(self) -> int:
        """The bytes of flash that it takes."""
        return sum(map(len, self.segments.values()))

    @functools.cached_property
    def symbols(self) -> dict[str, range]:
        """The addresses that each symbol covers, by its linker name."""
        table = self._elf and self._elf.get_section_by_name(".symtab")
        symbols = {}
        for symbol in table.iter_symbols() if isinstance(table, SymbolTableSection) else ():
            # Names with a dollar sign first only mark where code and data begin.
            if symbol["st_info"]["type"] != "STT_FILE" and symbol.name[:1] not in ("", "$"):
                is_thumb = symbol["st_info"]["type"] == "STT_FUNC"
                start = symbol["st_value"] & ~1 if is_thumb else symbol["st_value"]
                symbols[symbol.name] = range(start, start + symbol["st_size"])
        return symbols

    def function_at(self, address: int) -> str:
        """The readable name of the function that holds `address`."""
        index = bisect.bisect(self._by_address, address, key=lambda symbol: symbol[0])
        return readable(self._by_address[index - 1][2]) if index else f"{address:#x}"

    def by_function(self, by_address: Mapping[int, int]) -> Counter[str]:
        """Sum a profile by function. Inlined code counts towards the function that holds it."""
        profile: Counter[str] = Counter()
        for address, cycles in by_address.items():
            profile[self.function_at(address)] += cycles
        return profile

    @functools.cached_property
    def _by_address(self) -> list[tuple[int, int, str]]:
        return sorted((span.start, len(span), name) for name, span in self.symbols.items())


@functools.cache
def readable(symbol: str) -> str:
    """A Rust symbol as a path without its hash; any other symbol as it is."""
    if not symbol.startswith(("_ZN", "_R")):
        return symbol
    path: str = rust_demangler.demangle(re.sub(r"(\.\d+)+$", "", symbol))
    return re.sub(r"::h[0-9a-f]{16}$", "", path)
