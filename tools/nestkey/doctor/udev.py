"""Whether Linux will let the user open a key."""

from pathlib import Path

from nestkey.device.hid import usb_ids
from nestkey.doctor.finding import Finding, Level

RULE_FOLDERS = [Path(top, "udev/rules.d") for top in ("/etc", "/run", "/usr/lib", "/lib")]

_INSTALL = (
    "Run `nestkey udev-rule | sudo tee /etc/udev/rules.d/70-nestkey.rules` and "
    "`sudo udevadm control --reload`, then plug the key in again."
)


def check() -> Finding:
    ids = "{:04X}:{:04X}".format(*usb_ids())
    ours = _find("70-nestkey.rules")
    if ours and ids.encode() in ours.read_bytes():
        return Finding("udev", Level.OK, f"{ours} is installed.")
    if general := _find("60-fido-id.rules"):
        message = f"{general} lets whoever is logged in at this computer use any security key."
        return Finding("udev", Level.OK, message)
    cause = f"{ours} is not for {ids}" if ours else "No rule for security keys is installed"
    return Finding("udev", Level.WARNING, f"{cause}, so only root may use a USB key.", _INSTALL)


def _find(name: str) -> Path | None:
    return next((folder / name for folder in RULE_FOLDERS if (folder / name).is_file()), None)
