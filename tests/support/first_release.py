"""What release 0.1.0 left on its owners' boards, frozen. Every later release must take it over.

That release's `nestkey update keygen` made the update key, which guards nothing but these tests.
The hex file is what its `nestkey flash --locked` gave the probe for an nRF52840-DK.
"""

import io
import lzma
from pathlib import Path

from fido2.webauthn import AttestedCredentialData
from intelhex import IntelHex

DATA = Path(__file__).parents[1] / "data"
UPDATE_KEY = DATA / "test-update-key-v1"
VERSION = "0.1.0"

# Its flash map, which can never change.
BOOTLOADER_AND_KEY = range(0x00000, 0x08000)
STATE = range(0x08000, 0x09000)
ACTIVE = range(0x09000, 0x51000)
UICR = 0x1000_1000


def locked():
    return IntelHex(io.StringIO(lzma.decompress((DATA / "locked-v1.hex.xz").read_bytes()).decode()))


def full_tock_storage():
    """What its Tock app left after making 500 passkeys for one relying party, and the newest."""
    newest = bytes.fromhex((DATA / "tock-last-passkey-v1.hex").read_text(encoding="ascii"))
    storage = lzma.decompress((DATA / "tock-500-passkeys-v1.bin.xz").read_bytes())
    return storage, AttestedCredentialData(newest)
