"""What differs between operating systems."""

import platform

from nestkey.errors import Failure, Status


def is_linux() -> bool:
    return platform.system() == "Linux"


def require_linux(what: str) -> None:
    if not is_linux():
        raise Failure(f"{what} needs Linux.", Status.MISSING_TOOL)


def permission_advice() -> str:
    """What to do about a USB key that the user may not open."""
    if is_linux():
        return "Install the udev rule (see `nestkey udev-rule --help`), then plug the key in again."
    if platform.system() == "Windows":
        return "Windows lets only an administrator's terminal talk to a security key."
    return "Close any program that is using the key."
