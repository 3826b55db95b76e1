"""How a key presents itself to Linux as a HID device."""

from nestkey import boards

REPORT_DESCRIPTOR = bytes.fromhex(
    "06d0f1 0901 a101"  # FIDO usage page, CTAPHID, application collection
    "0920 1500 26ff00 7508 9540 8102"  # an input report of 64 bytes
    "0921 1500 26ff00 7508 9540 9102"  # an output report of 64 bytes
    "c0"
)


def usb_ids() -> tuple[int, int]:
    """The vendor's and the product's."""
    usb = boards.common()["usb"]
    return usb["vendor_id"], usb["product_id"]


def udev_rule() -> str:
    vendor, product = usb_ids()
    return f"""\
# nestkey: save as /etc/udev/rules.d/70-nestkey.rules

# Lets whoever is logged in at this computer use the key, on USB or through uhid.
SUBSYSTEM=="hidraw", KERNELS=="0003:{vendor:04X}:{product:04X}.*", TAG+="uaccess"

# Only for software keys with --uhid. It lets that user's programs create any input device,
# a keyboard included: leave it out if you only use a board.
KERNEL=="uhid", SUBSYSTEM=="misc", OPTIONS+="static_node=uhid", TAG+="uaccess"
"""
