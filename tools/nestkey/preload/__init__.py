"""Shows a software key to one unmodified Linux program, with no uhid and no privileges.

A small library, hidraw.c, is compiled and preloaded into the program. It swaps /sys for a tree in
which the key is the only device, and turns opening that device into a connection to the key.
"""

import os
import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

from nestkey.device.hid import REPORT_DESCRIPTOR, usb_ids
from nestkey.errors import Failure, Status

NODE = "/dev/hidraw0"
NAME = "nestkey"
BUS_USB = 3


def environment(socket: Path, folder: Path) -> dict[str, str]:
    """The variables under which a program finds the key at `socket`. `folder` is scratch space."""
    compiler = shutil.which("cc")
    if compiler is None:
        message = "showing a virtual key to a program takes a C compiler, cc. Install gcc."
        raise Failure(message, Status.MISSING_TOOL)
    _write_devices(folder)
    return {
        "LD_PRELOAD": str(_compile(compiler, socket.absolute(), folder.resolve())),
        # libudev otherwise refuses a /sys that is not the kernel's own file system.
        "SYSTEMD_DEVICE_VERIFY_SYSFS": "0",
    }


def _compile(compiler: str, socket: Path, folder: Path) -> Path:
    library = folder / "hidraw.so"
    vendor, product = usb_ids()
    texts: dict[str, str | Path] = {"SOCKET": socket, "TREE": folder, "NODE": NODE, "NAME": NAME}
    defines = {name: _c_string(text) for name, text in texts.items()} | {
        "VENDOR": vendor,
        "PRODUCT": product,
        "DESCRIPTOR": ",".join(map(str, REPORT_DESCRIPTOR)),
    }
    command = [compiler, "-shared", "-fPIC", "-O1", "-o", str(library), "-x", "c", "-", "-ldl"]
    # Its functions call each other and not a program's own, and none is looked up at first use.
    command += ["-Wl,-Bsymbolic,-z,now"]
    command += [f"-DKEY_{name}={value}" for name, value in defines.items()]
    source = (files(__package__) / "hidraw.c").read_bytes()
    if subprocess.run(command, input=source).returncode != 0:
        raise Failure("the C compiler could not build the preloaded library.", Status.MISSING_TOOL)
    return library


def _c_string(text: str | Path) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'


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
