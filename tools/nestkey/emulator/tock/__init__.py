"""The Tock app, on a strict model of Tock 2.2's system calls. None of the kernel's code is here."""

from collections.abc import Callable, Iterable
from pathlib import Path

from fido2.hid.base import HidDescriptor

from nestkey.device.transport import REPORT_LEN

from ..desk import Desk
from ..image import Image
from . import drivers
from .bundle import Bundle
from .kernel import Kernel
from .storage import Storage


class TockKey(Desk):
    """A board that has just booted with the app in the bundle `tab`.

    The kernel lacks the drivers that `without` names, and its alarm starts at `alarm_start`.
    """

    def __init__(
        self,
        tab: Path,
        *,
        storage: bytes | None = None,
        without: Iterable[str] = (),
        alarm_start: int = 0,
        seed: int = 0,
        auto_touch: bool = True,
    ) -> None:
        self.kernel = kernel = Kernel(Bundle.read(tab))
        super().__init__(kernel.cpu, kernel.timers, auto_touch)
        if (elf := tab.with_suffix(".elf")).exists():  # It only lends names to the functions.
            kernel.cpu.images.append(Image(elf))
        self.console = drivers.Console(kernel)
        self.storage = Storage(kernel, storage)
        self.rng = drivers.Rng(kernel, seed)
        self._led = drivers.Led(kernel, self._note_led)
        self._button = drivers.Button(kernel)
        self._hid = drivers.Hid(kernel, self._note_report)
        alarm = drivers.Alarm(kernel, alarm_start)
        for driver in (
            alarm,
            self.console,
            self._led,
            self._button,
            self.rng,
            self._hid,
            self.storage,
        ):
            if type(driver).__name__ not in without:
                kernel.drivers[driver.NUMBER] = driver
        kernel.boot()

    @property
    def led(self) -> bool:
        return self._led.is_lit

    @property
    def busy_cycles(self) -> int:
        return self.cycles - self.kernel.idle_cycles

    def power_cycle(self) -> None:
        self.release()
        self.kernel.boot()

    def _attach(self) -> HidDescriptor:
        # The USB identity is the kernel's, and the kernel is on the bus at once.
        return HidDescriptor("tock", 0, 0, REPORT_LEN, REPORT_LEN, "Tock", None)

    @property
    def _disconnections(self) -> int:
        return self.kernel.boots

    def _run(self, until: int, done: Callable[[], object]) -> None:
        self.kernel.run(until, done)

    def _send(self, report: bytes) -> None:
        self._hid.send(report)

    def _set_button(self, pressed: bool) -> None:
        self._button.is_pressed = pressed
