"""Machine code, for tests that put their own in an image."""

import struct

SPIN = b"\xfe\xe7"


def setting(*values):
    """MOVW and MOVT, for r0 and on."""
    return b"".join(
        struct.pack(
            "<HH",
            opcode | (half >> 11 & 1) << 10 | half >> 12,
            (half >> 8 & 7) << 12 | register << 8 | half & 255,
        )
        for register, value in enumerate(values)
        for opcode, half in ((0xF240, value & 0xFFFF), (0xF2C0, value >> 16))
    )
