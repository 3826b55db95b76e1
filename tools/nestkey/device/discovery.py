"""Finds security keys: on USB, and at the sockets that `nestkey site` and `emulate` serve."""

import os
import struct
from pathlib import Path

from fido2 import hid
from fido2.ctap import CtapError
from fido2.hid import CtapHidDevice
from fido2.hid.base import CtapHidConnection, HidDescriptor, parse_report_descriptor

from nestkey import system
from nestkey.device.channel import PATIENCE_SECONDS, Channel
from nestkey.device.transport import SocketConnection, socket_descriptor, start_channel
from nestkey.errors import Failure, Status

HIDRAW_CLASS = Path("/sys/class/hidraw")
NO_KEY = "Plug one in, or give a virtual key's socket with --key."


def state_folder() -> Path:
    """Where the site's accounts and the software keys' files live, unless told otherwise."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "nestkey"


def find_keys() -> list[str]:
    """Every key that is plugged in or running, those that the user may not open included."""
    paths = [os.fsdecode(descriptor.path) for descriptor in hid.list_descriptors()]
    if not system.is_linux():
        return sorted(paths)
    paths += [str(path) for path in state_folder().glob("*.sock") if is_served(path)]
    return sorted({*paths, *_forbidden_nodes()})


def only_key() -> str:
    """The path of the one key that is there."""
    keys = find_keys()
    if not keys:
        raise Failure(f"no security key found. {NO_KEY}", Status.NO_KEY)
    if len(keys) > 1:
        paths = ", ".join(keys)
        raise Failure(f"found {len(keys)} keys: {paths}. Choose one with --key.", Status.NO_KEY)
    return keys[0]


def open_device(path: str) -> CtapHidDevice:
    """Open a channel to the key at `path`, which is a HID device or a socket."""
    return open_channel(path)[0]


def open_channel(path: str, patience: float = PATIENCE_SECONDS) -> tuple[CtapHidDevice, Channel]:
    """As `open_device`, for a caller that wants to hear of long waits or to limit them."""
    is_socket = os.path.exists(path) and Path(path).is_socket()
    connection: CtapHidConnection
    try:
        if is_socket:
            system.require_linux("a software key")
            descriptor, connection = socket_descriptor(path), SocketConnection(path, patience)
        else:
            descriptor = _descriptor(path)
            connection = hid.open_connection(descriptor)
        channel = Channel(connection, patience)
        return start_channel(descriptor, channel), channel
    except PermissionError:
        advice = "Run as the user who started the key." if is_socket else system.permission_advice()
        raise Failure(f"no permission to open {path}. {advice}", Status.NO_KEY) from None
    except (FileNotFoundError, ConnectionRefusedError):
        raise Failure(f"no key at {path}. Is it plugged in or running?", Status.NO_KEY) from None
    except hid.ConnectionFailure:
        raise busy(path) from None
    except (OSError, ValueError, CtapError, struct.error):
        raise Failure(f"{path} does not answer as a security key.", Status.NO_KEY) from None


def busy(path: str) -> Failure:
    return Failure(f"another program is talking to the key at {path}.", Status.NO_KEY)


def is_served(path: Path) -> bool:
    """Whether a software key accepts connections at `path`."""
    try:
        SocketConnection(path).close()
    except OSError:
        return False
    return True


def _descriptor(path: str) -> HidDescriptor:
    descriptor: HidDescriptor
    if system.is_linux():
        descriptor = hid.get_descriptor(path)
        return descriptor
    # Elsewhere a key's path is no file's, and need not even be text.
    for descriptor in hid.list_descriptors():
        if os.fsdecode(descriptor.path) == path:
            return descriptor
    raise FileNotFoundError(path)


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
