"""Shows a software key to one unmodified Linux program, with no uhid and no privileges.

Two libraries are preloaded into it. umockdev's swaps /sys for a tree in which the key is the only
device, so that libudev finds it. Ours, hidraw.c, turns opening the device into a connection to
the key's socket.
"""

import os
import shutil
import subprocess
from ctypes.util import find_library
from importlib.resources import files
from pathlib import Path

from nestkey.device.hid import PRODUCT_ID, REPORT_DESCRIPTOR, VENDOR_ID
from nestkey.errors import Failure, Status

NODE = "/dev/hidraw0"
NAME = "nestkey"
SOCKET_VARIABLE = "NESTKEY_PRELOAD_SOCKET"
BUS_USB = 3


def environment(socket: Path, folder: Path) -> dict[str, str]:
    """The variables under which a program finds the key at `socket`. `folder` is scratch space."""
    umockdev = find_library("umockdev-preload")
    compiler = shutil.which("cc")
    if umockdev is None or compiler is None:
        missing = "umockdev" if umockdev is None else "gcc"
        raise Failure(
            f"without uhid, showing a virtual key to a program takes the package {missing}.",
            Status.MISSING_TOOL,
        )
    _write_devices(folder)
    return {
        "LD_PRELOAD": f"{_compile_shim(compiler, folder)}:{umockdev}",
        "UMOCKDEV_DIR": str(folder),
        SOCKET_VARIABLE: str(socket.absolute()),
    }


def _compile_shim(compiler: str, folder: Path) -> Path:
    library = folder / "hidraw.so"
    defines = {
        "SOCKET_VARIABLE": f'"{SOCKET_VARIABLE}"',
        "NODE": f'"{NODE}"',
        "NAME": f'"{NAME}"',
        "VENDOR": VENDOR_ID,
        "PRODUCT": PRODUCT_ID,
        "DESCRIPTOR": ",".join(map(str, REPORT_DESCRIPTOR)),
    }
    command = [compiler, "-shared", "-fPIC", "-O1", "-o", str(library), "-x", "c", "-", "-ldl"]
    command += [f"-DKEY_{name}={value}" for name, value in defines.items()]
    source = (files(__package__) / "hidraw.c").read_bytes()
    if subprocess.run(command, input=source).returncode != 0:
        raise Failure("the C compiler could not build the hidraw shim.", Status.MISSING_TOOL)
    return library


def _write_devices(root: Path) -> None:
    """The part of sysfs that Linux shows for a USB security key."""
    sysfs = root / "sys"
    usb = sysfs / "devices/usb1/1-1"
    interface = usb / "1-1:1.0"
    hid = interface / f"{BUS_USB:04X}:{VENDOR_ID:04X}:{PRODUCT_ID:04X}.0001"
    hidraw = hid / "hidraw/hidraw0"
    hid_id = f"{BUS_USB:04X}:{VENDOR_ID:08X}:{PRODUCT_ID:08X}"
    for device, subsystem, uevent in (
        (usb, "bus/usb", "DEVTYPE=usb_device"),
        (interface, "bus/usb", "DEVTYPE=usb_interface"),
        (hid, "bus/hid", f"HID_ID={hid_id}\nHID_NAME={NAME}\nHID_UNIQ="),
        (hidraw, "class/hidraw", "DEVNAME=hidraw0\nMAJOR=240\nMINOR=0"),
    ):
        device.mkdir(parents=True)
        (sysfs / subsystem).mkdir(parents=True, exist_ok=True)
        (device / "uevent").write_text(f"{uevent}\n")
        _link(device / "subsystem", sysfs / subsystem)
    _link(hidraw / "device", hid)
    _link(sysfs / "class/hidraw/hidraw0", hidraw)
    (hid / "report_descriptor").write_bytes(REPORT_DESCRIPTOR)
    (usb / "manufacturer").write_text(f"{NAME}\n")
    (usb / "product").write_text(f"{NAME}\n")
    (root / "dev").mkdir()
    (root / NODE.lstrip("/")).touch()


def _link(link: Path, target: Path) -> None:
    link.symlink_to(os.path.relpath(target, link.parent))
