"""FICR and UICR, and what a factory bootloader leaves in flash."""

import struct

FICR = 0x1000_0000
UICR = 0x1000_1000
SIZE = 0x1000

_VARIANT, _CHIP_TYPE, _REVISION = 0x104, 0x130, 0x134
_NRF52840 = 8
_FIRST_HARDENED_BUILD = "F"

_NRFFW, _PSELRESET, _APPROTECT, _NFCPINS = 0x014, 0x200, 0x208, 0x20C
_HW_DISABLED = 0x5A


class Information:
    """The two pages of information about one chip. `build_code` is as on its package."""

    def __init__(self, build_code: str) -> None:
        #: From this build on, the debug port is shut unless both UICR and the firmware open it.
        self.is_hardened = build_code >= _FIRST_HARDENED_BUILD
        self.ficr = bytearray(b"\xff") * SIZE
        self.uicr = bytearray(b"\xff") * SIZE
        self.ficr[_VARIANT : _VARIANT + 4] = f"AA{build_code}".encode()[::-1]
        struct.pack_into("<I", self.ficr, _CHIP_TYPE, _NRF52840)
        struct.pack_into("<I", self.ficr, _REVISION, 5 if self.is_hardened else 3)

    @property
    def reset_pin(self) -> int | None:
        first, second = struct.unpack_from("<2I", self.uicr, _PSELRESET)
        return int(first) & 0x3F if first == second and not first >> 31 else None

    @property
    def opens_debug_port(self) -> bool:
        return self.uicr[_APPROTECT] == (_HW_DISABLED if self.is_hardened else 0xFF)

    @property
    def has_nfc_pins(self) -> bool:
        """Whether the antenna's two pins are left to it, and not made ordinary ones."""
        return bool(self.uicr[_NFCPINS] & 1)

    def name_bootloader(self, address: int) -> None:
        struct.pack_into("<I", self.uicr, _NRFFW, address)
