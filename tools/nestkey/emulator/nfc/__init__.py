"""An NFC reader for the emulated board: the air, ISO 14443's protocol, and CTAP over APDUs."""

from .air import Fate, Frame
from .device import NfcDevice
from .reader import Reader

__all__ = ["Fate", "Frame", "NfcDevice", "Reader"]
