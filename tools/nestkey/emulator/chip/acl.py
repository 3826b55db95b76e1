"""The access control lists, which protect regions of flash until the next reset."""

from ..cpu import FLASH_SIZE
from ..errors import Fault, Violation
from ..flash import PAGE

_REGIONS = range(0x800, 0x880, 16)
_ADDR, _SIZE, _PERM = 0, 4, 8
_BLOCKS_WRITING = 2

#: Their offsets in the flash controller's 4 KiB.
REGISTERS = tuple(region + field for region in _REGIONS for field in (_ADDR, _SIZE, _PERM))


class Acl:
    """Eight regions. Each register keeps the first value that is written to it."""

    def __init__(self) -> None:
        self._written: dict[int, int] = {}

    def reset(self) -> None:
        self._written.clear()

    @property
    def write_protected(self) -> list[range]:
        """The regions that can now be neither written nor erased."""
        return [
            range(start := self.read(region + _ADDR), start + self.read(region + _SIZE))
            for region in _REGIONS
            if self.read(region + _SIZE) and self.read(region + _PERM)
        ]

    def read(self, offset: int) -> int:
        return self._written.get(offset, 0)

    def write(self, offset: int, value: int) -> None:
        field = offset % _REGIONS.step
        if field == _PERM and value & ~_BLOCKS_WRITING:
            raise Violation("an ACL region that blocks reading, which the model lacks")
        if field != _PERM and value % PAGE:
            raise Violation(f"an ACL address or size of {value:#x}, which is not whole pages")
        if field == _SIZE and value > FLASH_SIZE // 2:
            raise Violation("an ACL region of more than half the flash")
        if value or field == _ADDR:  # a size or permission of zero has no effect
            self._written.setdefault(offset, value)

    def check_change(self, address: int) -> None:
        """Raise the bus fault that a write or an erase at `address` would meet, if any."""
        if self._written and any(address in region for region in self.write_protected):
            raise Fault(f"a change to {address:#x}, which ACL protects")
