"""What tests of a locked key share. A swap takes long, so they also share what one leaves."""

import time

import pytest
from typer.testing import CliRunner

import first_release
from first_release import ACTIVE, STATE, UICR
from nestkey.cli import app
from nestkey.device.transport import socket_descriptor
from nestkey.emulator import EmulatedKey
from rig import STORE

PAGE = 4096
PSELRESET, RESET_PIN = UICR + 0x200, 18


def board(folder, flash):
    """A locked board that has just been plugged in with these contents."""
    uicr = folder / "uicr.hex"
    if not uicr.exists():
        # As its first boot left it, which connected the reset pin and then restarted.
        settings = first_release.locked()[UICR:]
        settings.puts(PSELRESET, RESET_PIN.to_bytes(4, "little") * 2)
        settings.write_hex_file(uicr)
    return EmulatedKey(uicr, flash=flash, hard_faults=True)


def flash_of(memory, store=b""):
    return with_store(memory[:UICR].tobinstr(0, size=1 << 20), store)


def with_store(flash, store):
    changed = bytearray(flash)
    changed[STORE] = store.ljust(STORE.stop - STORE.start, b"\xff")
    return bytes(changed)


def watch_the_swap(key):
    """A list that gets the flash as it is when the bootloader begins the swap's last page.

    A board with those contents is on trial moments later.
    """
    seen = []

    def look(changed):
        if changed == range(ACTIVE.start, ACTIVE.start + PAGE) and not seen:
            seen.append(bytes(key.flash))

    key.chip.flash.watchers.append(look)
    return seen


def confirmation(key):
    """The write with which the image confirmed itself, once it has."""
    return next((it for it in key.chip.flash.operations if is_confirmation(it)), None)


def is_confirmation(operation):
    """The bootloader's record of its progress starts at the state page's third word."""
    return operation.address in STATE[:8]


def is_kept(key):
    """Runs an image that is on trial, until it has confirmed itself or has given up."""
    resets = len(key.chip.resets)
    for _ in range(200):
        key.wait_until(lambda: len(key.chip.resets) > resets, 100)
        if confirmation(key) or len(key.chip.resets) > resets:
            return confirmation(key) is not None
    raise AssertionError("the image has neither confirmed itself nor given up")


def nestkey(key, *arguments, typed=None):
    """Runs the tool with `key` as its only key, and with the key's clock as its own."""

    def open_connection(_):
        if key.usb.identity is None:
            raise FileNotFoundError
        return key.connection()

    key.enumerate()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NESTKEY_KEY", "emulated")
        patch.setattr("nestkey.device.discovery._descriptor", socket_descriptor)
        patch.setattr("fido2.hid.open_connection", open_connection)
        patch.setattr("nestkey.cli.update.find_keys", list)
        patch.setattr(time, "sleep", lambda seconds: key.wait(1000 * seconds))
        patch.setattr(time, "monotonic", lambda: key.milliseconds / 1000)
        return CliRunner().invoke(app, list(map(str, arguments)), typed, catch_exceptions=False)
