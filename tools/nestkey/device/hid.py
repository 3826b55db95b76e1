"""How a software key presents itself to Linux as a HID device."""

import tomllib

from nestkey import boards

_USB = tomllib.loads((boards.FOLDER / "common.toml").read_text(encoding="utf-8-sig"))["usb"]
VENDOR_ID: int = _USB["vendor_id"]
PRODUCT_ID: int = _USB["product_id"]

REPORT_DESCRIPTOR = bytes.fromhex(
    "06d0f1 0901 a101"  # FIDO usage page, CTAPHID, application collection
    "0920 1500 26ff00 7508 9540 8102"  # an input report of 64 bytes
    "0921 1500 26ff00 7508 9540 9102"  # an output report of 64 bytes
    "c0"
)

UDEV_RULE = f"""\
# nestkey: save as /etc/udev/rules.d/70-nestkey.rules

# Lets whoever is logged in at this computer use the key, on USB or through uhid.
SUBSYSTEM=="hidraw", KERNELS=="0003:{VENDOR_ID:04X}:{PRODUCT_ID:04X}.*", TAG+="uaccess"

# Only for software keys with --uhid. It lets that user's programs create any input device,
# a keyboard included: leave it out if you only use a board.
KERNEL=="uhid", SUBSYSTEM=="misc", OPTIONS+="static_node=uhid", TAG+="uaccess"
"""
