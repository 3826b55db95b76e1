"""The bare-metal key: an emulated board, its USB host and an NFC reader."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from fido2.hid.base import HidDescriptor

from nestkey import boards

from .chip import Chip
from .chip.usbd import MAX_PACKET
from .desk import Desk
from .errors import EmulatorError, Violation
from .image import Image
from .nfc import NfcDevice, Reader
from .usb import Identity, Setup, UsbHost

#: Long enough for a bootloader to swap two images.
_BOOT_TIMEOUT_MS = 120_000
#: Longer than the host itself waits.
_CONTROL_TIMEOUT_MS = 1_000


class EmulatedKey(Desk):
    """A board with `images` (ELF or Intel hex) in its flash, just plugged in.

    Further options are `Chip`'s.
    """

    def __init__(
        self,
        *images: str | PathLike[str],
        board: str = "nrf52840dk",
        auto_touch: bool = True,
        **options: Any,
    ) -> None:
        self.images = [Image(Path(path)) for path in images]
        self.chip = Chip(self.images, boards.load(board), **options)
        self.usb = UsbHost(self.chip.usbd, self.chip.timers)
        self.reader = Reader(self.chip.nfct, self.chip.timers, self.wait_until)
        super().__init__(self.chip.cpu, self.chip.timers, auto_touch)
        self.usb.on_report = self._note_report
        self.chip.gpio.on_led = self._note_led

    @property
    def busy_cycles(self) -> int:
        return self.cycles - self.chip.slept - self.chip.nvmc.stalled

    # Memory.

    @property
    def flash(self) -> bytearray:
        """All of the flash, live. To copy a key, pass it to another as `flash=`."""
        return self.chip.cpu.flash

    @property
    def ram(self) -> bytearray:
        return self.chip.cpu.ram

    @property
    def peak_stack(self) -> int:
        """The deepest that the stack has been."""
        return max(self.chip.stack_top - self.chip.exceptions.lowest_sp, 0)

    @property
    def worst_stack(self) -> int:
        """The deepest thread stack with the deepest interrupts on top, even if they never met."""
        exceptions = self.chip.exceptions
        return self.chip.stack_top - exceptions.lowest_thread_sp + exceptions.interrupt_stack

    @property
    def peak_ram(self) -> int:
        """The running image's statics and `peak_stack`."""
        image = self.chip.cpu.image_at(self.chip.cpu.meter.block_start)
        if image is None or image.statics is None:
            raise EmulatorError("only an ELF file says how much RAM its statics take")
        return image.statics + self.peak_stack

    # The button, the LED and the plug.

    @property
    def led(self) -> bool:
        return self.chip.gpio.is_lit

    def power_cycle(self) -> None:
        """Unplug the key and plug it in again. Devices opened before are dead."""
        self.release()
        self.chip.power_cycle()

    def unplug(self) -> None:
        """Pull the USB cable of a board that keeps running, as a DK does on its debugger's port."""
        self.chip.usbd.set_vbus(False)

    def plug(self) -> None:
        self.chip.usbd.set_vbus(True)

    def bus_reset(self) -> None:
        """Reset the bus and enumerate again. Devices opened before are dead."""
        self.enumerate()
        self.usb.reset_bus()

    # NFC.

    def tap(self, *, extended: bool = False, polls: bool = False) -> NfcDevice:
        """Bring the reader to the key, and give a python-fido2 device that talks through it."""
        if not self.reader.tap():
            raise ConnectionRefusedError("the key does not answer over NFC")
        return NfcDevice(self.reader, extended=extended, polls=polls)

    # USB.

    def enumerate(self) -> Identity:
        """Run until the host has configured the key."""
        self.wait_until(lambda: self.usb.identity, _BOOT_TIMEOUT_MS)
        if self.usb.identity is None:
            raise Violation(f"the key did not appear on USB, and is in {self.chip.cpu.where()}")
        return self.usb.identity

    def control(self, setup: Setup) -> bytes | None:
        """Make a control transfer, and give the key's data, or None if it stalled."""
        self.enumerate()
        answers: list[bytes | None] = []
        self.usb.request(setup, answers.append)
        if not self.wait_until(lambda: answers, _CONTROL_TIMEOUT_MS):
            raise ConnectionResetError("the key left the bus")
        return answers[0]

    def take_reports(self) -> list[bytes]:
        """What the key has sent and nobody has read. A key that runs for days keeps no history."""
        reports = list(self._inbox)
        for log in self._inbox, self.reports, self.led_changes, self.chip.flash.operations:
            log.clear()
        return reports

    def _attach(self) -> HidDescriptor:
        found = self.enumerate()
        return HidDescriptor(
            *("emulator", found.vendor_id, found.product_id, MAX_PACKET, MAX_PACKET),
            *(found.product, found.serial_number),
        )

    @property
    def _disconnections(self) -> int:
        return self.usb.disconnections

    def _run(self, until: int, done: Callable[[], object]) -> None:
        self.chip.run(until, done)

    def _send(self, report: bytes) -> None:
        self.usb.send(report)

    def _set_button(self, pressed: bool) -> None:
        self.chip.set_button(pressed)
