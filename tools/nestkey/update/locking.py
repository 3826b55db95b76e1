"""What a probe writes to a blank chip to make it a locked key."""

import struct
from pathlib import Path

from intelhex import IntelHex

from nestkey.boards import Board
from nestkey.errors import Failure, Status
from nestkey.update import keys
from nestkey.update.package import header_of

_UICR_APPROTECT = 0x1000_1208
_UICR_REGOUT0 = 0x1000_1304
_PORT_CLOSED = 0xFFFF_FF00
_REGOUT0_LOWEST_MV, _REGOUT0_STEP_MV, _REGOUT0_UNUSED_BITS = 1800, 300, 0xFFFF_FFF8


def provision(board: Board, firmware: IntelHex, update_key: Path) -> IntelHex:
    """`firmware`, with the public key in `update_key` and the settings that close the port."""
    layout = board.data["locked"]
    header = header_of(firmware, layout["active"][0])
    ours = (
        firmware.minaddr() == layout["bootloader"][0] and firmware.maxaddr() < layout["active"][1]
    )
    if not ours or header is None or header.board != board.name:
        raise Failure(f"locking takes the file nestkey-{board.name}-locked.hex.", Status.BAD_FILE)
    memory = IntelHex(firmware)
    memory.puts(layout["update_key"][0], keys.read_public(update_key))
    # The erase has cleared UICR, and once the port is closed nothing can erase it again.
    if regulator := board.data.get("regulator"):
        step = (regulator["millivolts"] - _REGOUT0_LOWEST_MV) // _REGOUT0_STEP_MV
        memory.puts(_UICR_REGOUT0, struct.pack("<I", _REGOUT0_UNUSED_BITS | step))
    memory.puts(_UICR_APPROTECT, struct.pack("<I", _PORT_CLOSED))
    return memory
