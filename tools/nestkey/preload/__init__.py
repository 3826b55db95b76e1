"""Shows a software key to one unmodified Linux program, with no uhid and no privileges.

A small library, hidraw.c, is preloaded into the program. It swaps /sys for a tree in which the key
is the only device, and turns opening that device into a connection to the key.

A wheel with the virtual key holds the library ready built, and otherwise it is compiled here. Both
use hidraw.flags, under which its functions call each other and not a program's own, and none is
looked up at first use.
"""

import os
import shutil
import struct
import subprocess
from importlib.resources import files
from pathlib import Path

from nestkey.device.hid import REPORT_DESCRIPTOR, usb_ids
from nestkey.errors import Failure, Status

NODE = "/dev/hidraw0"
NAME = "nestkey"
BUS_USB = 3
_LIBRARY = "hidraw.so"


def environment(socket: Path, folder: Path) -> dict[str, str]:
    """The variables under which a program finds the key at `socket`. `folder` is scratch space."""
    # The loader would only warn, and the program would then see the computer's real keys.
    if os.statvfs(folder).f_flag & os.ST_NOEXEC:
        message = f"{folder.parent} is mounted noexec. Set TMPDIR to a folder that is not."
        raise Failure(message, Status.BAD_FILE)
    library = folder.resolve() / _LIBRARY
    if (built := files(__package__) / _LIBRARY).is_file():
        library.write_bytes(built.read_bytes())
    else:
        _compile(library)
    _write_devices(folder)
    _write_ioctls(folder / "ioctl")
    (folder / "socket").symlink_to(socket.absolute())
    return {
        "LD_PRELOAD": str(library),
        # libudev otherwise refuses a /sys that is not the kernel's own file system.
        "SYSTEMD_DEVICE_VERIFY_SYSFS": "0",
    }


def _compile(library: Path) -> None:
    compiler = shutil.which("cc")
    if compiler is None:
        message = "showing a virtual key to a program takes a C compiler, cc. Install gcc."
        raise Failure(message, Status.MISSING_TOOL)
    if subprocess.call([compiler, "@hidraw.flags", "-o", library], cwd=Path(__file__).parent):
        raise Failure("the C compiler could not build the preloaded library.", Status.MISSING_TOOL)


def _write_ioctls(folder: Path) -> None:
    """What hidraw's ioctls give, in the layouts of linux/hidraw.h."""
    answers = {
        "descriptor-size": struct.pack("i", len(REPORT_DESCRIPTOR)),
        "descriptor": REPORT_DESCRIPTOR,
        "info": struct.pack("IHH", BUS_USB, *usb_ids()),
        "name": f"{NAME}\0".encode(),
        "uniq": b"\0",
    }
    folder.mkdir()
    for name, answer in answers.items():
        (folder / name).write_bytes(answer)


def _write_devices(root: Path) -> None:
    """The part of sysfs that Linux shows for a USB security key."""
    vendor, product = usb_ids()
    sysfs = root / "sys"
    usb = sysfs / "devices/usb1/1-1"
    interface = usb / "1-1:1.0"
    hid = interface / f"{BUS_USB:04X}:{vendor:04X}:{product:04X}.0001"
    hidraw = hid / "hidraw/hidraw0"
    hid_id = f"{BUS_USB:04X}:{vendor:08X}:{product:08X}"
    for device, subsystem, uevent in (
        (usb, "bus/usb", "DEVTYPE=usb_device"),
        (interface, "bus/usb", "DEVTYPE=usb_interface"),
        (hid, "bus/hid", f"HID_ID={hid_id}\nHID_NAME={NAME}\nHID_UNIQ="),
        (hidraw, "class/hidraw", "DEVNAME=hidraw0\nMAJOR=240\nMINOR=0"),
    ):
        device.mkdir(parents=True)
        (sysfs / subsystem).mkdir(parents=True, exist_ok=True)
        (device / "uevent").write_text(f"{uevent}\n", "utf-8")
        _link(device / "subsystem", sysfs / subsystem)
    _link(hidraw / "device", hid)
    _link(sysfs / "class/hidraw/hidraw0", hidraw)
    (hid / "report_descriptor").write_bytes(REPORT_DESCRIPTOR)
    (usb / "manufacturer").write_text(f"{NAME}\n", "utf-8")
    (usb / "product").write_text(f"{NAME}\n", "utf-8")
    (root / "dev").mkdir()
    (root / NODE.lstrip("/")).touch()


def _link(link: Path, target: Path) -> None:
    link.symlink_to(os.path.relpath(target, link.parent))
