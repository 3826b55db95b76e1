"""A strict nRF52840 on one board: the core, its peripherals, and the loop that runs them.

What a real chip would not tolerate, and whatever the model lacks, raises `Violation`.
"""

import random
import struct
from collections.abc import Callable, Sequence
from functools import partial

import unicorn

from nestkey.boards import Board

from ..cpu import FLASH_SIZE, RAM_START, Cpu, Stop
from ..cycles import SP
from ..errors import EmulatorError, Fault, PowerCut, Violation
from ..flash import Flash
from ..image import Image
from ..timers import Timers
from .bus import Bus
from .exceptions import Exceptions
from .gpio import Gpio, Gpiote, pin_number
from .information import FICR, UICR, Information
from .nfct import Nfct
from .nvic import HARD_FAULT, Nvic
from .nvmc import Nvmc
from .peripheral import Peripheral
from .power import Power, Reset, TemperatureTrim, UsbErrata
from .rng import Rng
from .rtc import Rtc, Watchdog
from .usbd import Usbd

__all__ = ["RAM_SIZE", "Chip", "Reset"]

#: The part of the chip's RAM that the firmware may use.
RAM_SIZE = 65_536

_FACTORY_FILL = b"\x00\xde"  # UDF, so that a jump into the stand-in faults


class Chip:
    """The chip with `images` flashed over `flash`, or over blank flash, and the power just on."""

    def __init__(
        self,
        images: Sequence[Image],
        board: Board,
        *,
        flash: bytes | None = None,
        seed: int | None = 0,
        build_code: str = "F0",
        hard_faults: bool = False,
        check_alignment: bool = False,
        trace: bool = False,
    ) -> None:
        self.cpu = cpu = Cpu(
            range(RAM_START, RAM_START + RAM_SIZE), check_alignment=check_alignment
        )
        if trace:
            cpu.meter.start_tracing()
        self.timers = timers = Timers(cpu.meter)
        self.information = Information(build_code)
        self.flash = Flash(cpu.flash, 0, lambda: timers.now)
        self.uicr = Flash(self.information.uicr, UICR, lambda: timers.now)
        self.nvic = nvic = Nvic(cpu.meter, partial(self.request_reset, Reset.SOFTWARE))
        self.exceptions = Exceptions(cpu, nvic)
        self.power = Power(nvic, timers, self.information.is_hardened)
        self.nvmc = Nvmc(nvic, timers, cpu.meter, self.flash)
        self.rng = Rng(nvic, timers, seed)
        errata = UsbErrata(nvic, timers)
        self.usbd = Usbd(nvic, timers, cpu, self.power, errata)
        self.nfct = Nfct(
            nvic,
            timers,
            cpu,
            self.power,
            lambda: board.has_antenna and self.information.has_nfc_pins,
        )
        self.watchdog = Watchdog(nvic, timers, partial(self.request_reset, Reset.WATCHDOG))
        gpiote, pins = Gpiote(nvic, timers), board.data["pins"]
        self.gpio = Gpio(nvic, timers, gpiote, pin_number(pins["button"]), pin_number(pins["led"]))
        self._peripherals: list[Peripheral] = [
            *(self.power, self.nvmc, self.rng, self.usbd, self.watchdog, gpiote, self.gpio),
            *(Rtc(nvic, timers, self.power), TemperatureTrim(nvic, timers), errata, self.nfct),
        ]
        Bus(cpu, timers, nvic, self._peripherals)
        cpu.map(FICR, self.information.ficr, unicorn.UC_PROT_READ)
        cpu.map(UICR, self.information.uicr, unicorn.UC_PROT_READ)
        for cells, start in (self.flash, 0), (self.uicr, UICR):
            cpu.catch_stores(start, cells.memory, partial(self.nvmc.store, cells))
        self.flash.watchers.append(cpu.flash_changed)

        #: Each reset since the chip was made, with its cycle.
        self.resets: list[tuple[int, Reset]] = []
        #: The faults that went to the firmware's handler, if `hard_faults` was asked for.
        self.faults: list[Fault] = []
        #: The cycles for which the core has slept.
        self.slept = 0
        self._hard_faults = hard_faults
        self._garbage = random.Random(seed)
        self._application = 0  # where a factory bootloader starts it, if there is one
        self._sleep: Stop | None = None
        self._reset_request: Reset | None = None
        if flash is not None:
            cpu.flash[:] = flash
        for image in images:
            self.program(image)
        if board.has_factory_bootloader and all(image.start for image in images):
            self._add_factory_bootloader(board, images)
        self.power_cycle()

    @property
    def debug_port_is_open(self) -> bool:
        """Whether a probe could read the flash now."""
        by_software = self.power.software_opens_debug_port or not self.information.is_hardened
        return self._uicr_opens_debug_port and by_software

    @property
    def stack_top(self) -> int:
        """The initial stack pointer of the program that is running."""
        return self._vector(0)

    def program(self, image: Image) -> None:
        """Flash an image as a probe does, leaving alone the pages that it does not cover."""
        self.cpu.load(image, {UICR: self.information.uicr})

    def power_cycle(self) -> None:
        self.cpu.ram[:] = self._garbage.randbytes(RAM_SIZE)
        self._is_powered = True
        self._reset(Reset.POWER)

    def request_reset(self, reason: Reset) -> None:
        """Have the chip reset before it runs any further."""
        self._reset_request = reason
        self.cpu.meter.deadline = 0

    def set_button(self, pressed: bool) -> None:
        self.gpio.set_button(pressed)
        if pressed and self._reset_pin == self.gpio.button_pin:
            self.request_reset(Reset.PIN)

    def run(self, until: int, done: Callable[[], object] = lambda: False) -> None:
        """Run up to the cycle `until`, or until `done()`, which is asked after each event."""
        if not self._is_powered:
            raise EmulatorError("the power has been cut: call power_cycle()")
        meter, timers = self.cpu.meter, self.timers
        while True:
            if timers.next <= meter.cycles:
                timers.fire_due()
            if self._reset_request is not None:
                self._reset(self._reset_request)
            if meter.cycles >= until or done():
                return
            try:
                self._step(until)
            except Fault as fault:
                self._take_fault(fault)
            except PowerCut:
                self._is_powered = False
                raise

    def _step(self, until: int) -> None:
        """Take an interrupt if one is due, then sleep or run up to the next timer."""
        meter = self.cpu.meter
        deadline = min(until, self.timers.next)
        exception = self.nvic.most_urgent()
        meter.pause_on_unmask = exception is not None and self.exceptions.is_masked(exception)
        if exception is not None and not meter.pause_on_unmask:
            self._sleep = None
            self.exceptions.enter(exception, self._handler(exception))
        elif self._sleep is not None and not self._wakes(exception):
            self.slept += deadline - meter.cycles
            self.watchdog.note_sleep(deadline - meter.cycles)
            meter.cycles = deadline
            return
        self._sleep = None
        stop = self.cpu.run(deadline)
        if stop is Stop.EXCEPTION_RETURN:
            self.exceptions.leave()
        elif stop is Stop.WFE or stop is Stop.WFI:
            self._sleep = stop
        elif stop is not Stop.PAUSED:
            raise Fault(f"a breakpoint or supervisor call, in {self.cpu.where()}")

    def _wakes(self, masked_exception: int | None) -> bool:
        if self._sleep is Stop.WFE:
            woken, self.cpu.meter.event = self.cpu.meter.event, False
            return woken
        return masked_exception is not None and not self.exceptions.is_masked(
            masked_exception, ignore_primask=True
        )

    def _take_fault(self, fault: Fault) -> None:
        if not self._hard_faults:
            raise fault
        self.faults.append(fault)
        self._sleep = None
        if HARD_FAULT in self.nvic.active:
            self._reset(Reset.LOCKUP)
        else:
            self.exceptions.enter(HARD_FAULT, self._handler(HARD_FAULT))

    def _vector(self, number: int) -> int:
        table = self.nvic.vector_table or self._application
        if table + 4 * number >= FLASH_SIZE:
            raise Violation(f"a vector table at {table:#x}, outside flash")
        return int(struct.unpack_from("<I", self.cpu.flash, table + 4 * number)[0])

    def _handler(self, exception: int) -> int:
        forwarded = self._application and not self.nvic.vector_table
        if forwarded and self.cpu.read(RAM_START, 4) != struct.pack("<I", self._application):
            raise Violation("VTOR is not set, and the boot record's word of RAM is overwritten")
        handler = self._vector(exception)
        if not handler & 1 or handler >= FLASH_SIZE:
            raise Violation(f"vector {exception} is {handler:#x}, not Thumb code in flash")
        return handler

    def _add_factory_bootloader(self, board: Board, images: Sequence[Image]) -> None:
        """A stand-in, which starts the application as Nordic's master boot record does."""
        spans = [range(*span) for span in board.data["factory_bootloader"]["ranges"]]
        for span in spans:
            if any(image.overlaps(span) for image in images):
                raise EmulatorError(
                    f"the image overwrites the factory bootloader at {span.start:#x}"
                )
            self.cpu.flash[span.start : span.stop] = _FACTORY_FILL * (len(span) // 2)
        # The record's last two words may name a bootloader; when they are blank, UICR does.
        self.cpu.flash[spans[0].stop - 8 : spans[0].stop] = b"\xff" * 8
        self.information.name_bootloader(spans[-1].start)
        self.flash.reserved = spans
        self._application = board.image.start

    def _reset(self, reason: Reset) -> None:
        self._reset_request = None
        self._sleep = None
        self.resets.append((self.timers.now, reason))
        self.flash.lose_power()  # any reset stops an erase
        self.nvic.reset()
        for peripheral in self._peripherals:
            if peripheral is not self.watchdog or reason not in (Reset.SOFTWARE, Reset.LOCKUP):
                peripheral.reset()
        self.power.note_reset(reason)
        # UICR takes effect at a reset.
        self._reset_pin = self.information.reset_pin
        self._uicr_opens_debug_port = self.information.opens_debug_port
        if self._application:
            self.cpu.write(RAM_START, struct.pack("<I", self._application))
        self.cpu.reset()
        self.cpu.set(SP, self.stack_top)
        self.cpu.jump(self._handler(1))
