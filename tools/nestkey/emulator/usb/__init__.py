"""A full-speed USB host for the emulated chip."""

from .control import Setup
from .enumeration import Identity
from .host import Report, UsbHost

__all__ = ["Identity", "Report", "Setup", "UsbHost"]
