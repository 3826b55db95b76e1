"""Finds security keys: on USB, and at the sockets that `nestkey site` and `emulate` serve."""

import os
from pathlib import Path

from fido2 import hid
from fido2.hid import CtapHidDevice
from fido2.hid.base import parse_report_descriptor

from nestkey.device.transport import SocketConnection, open_socket
from nestkey.errors import Failure, Status

HIDRAW_CLASS = Path("/sys/class/hidraw")


def state_folder() -> Path:
    """Where the site's accounts and the software keys' files live, unless told otherwise."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "nestkey"


def find_keys() -> list[str]:
    """Every key that is plugged in or running, those that the user may not open included."""
    paths = [os.fsdecode(descriptor.path) for descriptor in hid.list_descriptors()]
    paths += [str(path) for path in state_folder().glob("*.sock") if is_served(path)]
    return sorted({*paths, *_forbidden_nodes()})


def only_key() -> str:
    """The path of the one key that is there."""
    keys = find_keys()
    if not keys:
        raise Failure(
            "no security key found. Plug one in, or give a virtual key's socket with --key.",
            Status.NO_KEY,
        )
    if len(keys) > 1:
        paths = ", ".join(keys)
        raise Failure(f"found {len(keys)} keys: {paths}. Choose one with --key.", Status.NO_KEY)
    return keys[0]


def open_device(path: str) -> CtapHidDevice:
    """Open a channel to the key at `path`, which is a HID device or a socket."""
    is_socket = os.path.exists(path) and Path(path).is_socket()
    try:
        return open_socket(path) if is_socket else hid.open_device(path)
    except PermissionError:
        advice = (
            "Run as the user who started the key."
            if is_socket
            else "Install nestkey's udev rule (see docs/tool.md), then plug the key in again."
        )
        raise Failure(f"no permission to open {path}. {advice}", Status.NO_KEY) from None
    except (FileNotFoundError, ConnectionRefusedError):
        raise Failure(f"no key at {path}. Is it plugged in or running?", Status.NO_KEY) from None
    except (OSError, ValueError, hid.ConnectionFailure):
        raise Failure(f"{path} does not answer as a security key.", Status.NO_KEY) from None


def is_served(path: Path) -> bool:
    """Whether a software key accepts connections at `path`."""
    try:
        SocketConnection(path).close()
    except OSError:
        return False
    return True


def _forbidden_nodes() -> list[str]:
    # python-fido2 passes over a node that it may not open, but sysfs tells anyone what it is.
    nodes = []
    for entry in sorted(HIDRAW_CLASS.glob("hidraw*")):
        try:
            parse_report_descriptor((entry / "device/report_descriptor").read_bytes())
        except (OSError, ValueError):
            continue
        if not os.access(node := f"/dev/{entry.name}", os.R_OK | os.W_OK):
            nodes.append(node)
    return nodes
