"""A host that enumerates one FIDO key, then polls it as a HID driver does."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ..chip.usbd import IN, MAX_PACKET, Usbd
from ..cycles import CYCLES_PER_MS, CYCLES_PER_US
from ..errors import EmulatorError, Violation
from ..timers import Timers
from .control import (
    CLEAR_FEATURE,
    DEVICE,
    ENDPOINT,
    INTERFACE,
    SET_CONFIGURATION,
    SET_INTERFACE,
    ControlPipe,
    Setup,
    Steps,
)
from .enumeration import Identity, enumerate_key

#: Waits are the USB 2.0 specification's; a transaction is 64 bytes at 12 Mbit/s.
_DEBOUNCE = 100 * CYCLES_PER_MS
_RESET_AND_RECOVERY = 20 * CYCLES_PER_MS
_IDLE_BEFORE_SUSPEND = 3 * CYCLES_PER_MS
_RESUME_AND_RECOVERY = 30 * CYCLES_PER_MS
_TRANSACTION = 50 * CYCLES_PER_US
_WAIT_FOR_DMA = 3 * CYCLES_PER_MS


@dataclass(frozen=True)
class Report:
    """One report that crossed the bus."""

    cycle: int
    from_key: bool
    data: bytes


class UsbHost:
    """Moves at most one report each way in each polling interval, unless it `races_dma`."""

    def __init__(self, usbd: Usbd, timers: Timers) -> None:
        #: None until the key has been enumerated, and again after it resets or the bus does.
        self.identity: Identity | None = None
        #: Counts the times that `identity` was lost.
        self.disconnections = 0
        #: Whether transactions come at the worst moment, as on a board they do by chance: a report
        #: as soon as there is room for it, and a control read's data during a report's DMA.
        self.races_dma = False
        self.on_report: Callable[[Report], None] = lambda _: None
        self._usbd = usbd
        self._timers = timers
        self._pipe = ControlPipe(usbd, timers)
        self._outgoing: deque[bytes] = deque()
        self._at_data1: set[int] = set()  # the endpoints whose next packet is DATA1, by address
        self._reads = True
        self._sleeps = False
        self._steps: Steps[None] | None = None
        self._awaits_device = False
        usbd.on_connection = self._connection_changed
        usbd.on_ready = self._device_ready
        usbd.during_dma = self._during_dma

    def send(self, report: bytes) -> None:
        self._outgoing.append(report)
        self._schedule_frame()

    def set_reading(self, reads: bool) -> None:
        """Stop or resume polling for reports, as a host does when nothing has the key open."""
        self._reads = reads
        self._schedule_frame()

    def reset_bus(self) -> None:
        self._start_over(self._enumerate())

    def request(self, setup: Setup, on_answer: Callable[[bytes | None], None]) -> None:
        """Start a control transfer. `on_answer` gets the device's data, or None for a stall."""

        def steps() -> Steps[None]:
            on_answer((yield from self._transfer(setup)))

        if self._steps is not None or self._sleeps:
            raise EmulatorError("the host is busy or asleep")
        self._run(steps())

    def abandon(self, setup: Setup) -> None:
        """Send a request, and never come back for its data or its status."""
        self._usbd.setup(bytes(setup))

    def suspend(self) -> None:
        """Let the bus go idle, as a computer does when it sleeps."""
        self._sleeps = True
        self._timers.cancel(self._frame, self._wake)
        self._timers.after(_IDLE_BEFORE_SUSPEND, self._usbd.suspend)

    def resume(self, *, signalled: bool = True) -> None:
        """Wake the bus. Some hosts skip the resume signal, and just start their frames again."""
        self._timers.cancel(self._usbd.suspend)
        self._usbd.resume(signalled)
        self._timers.after(_RESUME_AND_RECOVERY, self._wake)

    def _wake(self) -> None:
        self._sleeps = False
        self._schedule_frame()

    def _connection_changed(self, connected: bool) -> None:
        self._start_over(self._enumerate(_DEBOUNCE) if connected else None)
        if connected:  # the bus is idle until its first reset
            self._timers.after(_IDLE_BEFORE_SUSPEND, self._usbd.suspend)

    def _start_over(self, steps: Steps[None] | None) -> None:
        self.disconnections += self.identity is not None
        self.identity, self._sleeps = None, False
        self._outgoing.clear()
        self._timers.cancel(self._frame, self._wake, self._usbd.suspend)
        self._run(steps)

    def _device_ready(self) -> None:
        if self._awaits_device:
            self._awaits_device = False
            self._timers.after(_WAIT_FOR_DMA if self.races_dma else _TRANSACTION, self._advance)
        if self.races_dma and self.identity and self._can_move(self.identity)[1]:
            self._write(self.identity.endpoint_out)
        self._schedule_frame()

    def _during_dma(self) -> None:
        if self.races_dma and self._usbd.has_packet(0) and self._timers.is_pending(self._advance):
            self._timers.cancel(self._advance)
            self._advance()

    # Reports.

    def _can_move(self, identity: Identity) -> tuple[bool, bool]:
        if self._sleeps:
            return False, False
        reads = self._reads and self._usbd.has_packet(identity.endpoint_in)
        return reads, bool(self._outgoing) and self._usbd.has_room(identity.endpoint_out)

    def _schedule_frame(self) -> None:
        """Frames in which both endpoints would answer NAK or STALL are not modelled."""
        identity, timers = self.identity, self._timers
        if identity and not timers.is_pending(self._frame) and any(self._can_move(identity)):
            interval = identity.interval_ms * CYCLES_PER_MS
            timers.at(((timers.now + _TRANSACTION) // interval + 1) * interval, self._frame)

    def _frame(self) -> None:
        assert self.identity
        reads, writes = self._can_move(self.identity)
        if writes:
            self._write(self.identity.endpoint_out)
        if reads:
            self._read(self.identity.endpoint_in)
        self._schedule_frame()

    def _write(self, endpoint: int) -> None:
        data = self._outgoing.popleft()
        self._usbd.give(endpoint, data, is_data1=endpoint in self._at_data1)
        self._at_data1 ^= {endpoint}
        self.on_report(Report(self._timers.now, False, data))

    def _read(self, endpoint: int) -> None:
        data, is_data1 = self._usbd.take(endpoint)
        if len(data) != MAX_PACKET:
            raise Violation(f"the key sent a report of {len(data)} bytes")
        if is_data1 == (IN | endpoint in self._at_data1):  # or else it counts as a repeat
            self._at_data1 ^= {IN | endpoint}
            self.on_report(Report(self._timers.now, True, data))

    # Control transfers.

    def _run(self, steps: Steps[None] | None) -> None:
        self._steps, self._awaits_device = steps, False
        self._pipe.cancel()
        self._timers.cancel(self._advance)
        if steps is not None:
            self._timers.after(0, self._advance)

    def _advance(self) -> None:
        assert self._steps
        try:
            wait = next(self._steps)
        except StopIteration:
            self._steps = None
            return
        self._awaits_device = wait is None
        if wait is not None:
            self._timers.after(wait, self._advance)

    def _transfer(self, setup: Setup) -> Steps[bytes | None]:
        """A transfer, with its effect on the host's data toggles (USB 2.0, 9.1.1.5 and 9.4.5)."""
        answer = yield from self._pipe.transfer(setup)
        if answer is not None:
            if setup[:2] in ((DEVICE, SET_CONFIGURATION), (INTERFACE, SET_INTERFACE)):
                self._at_data1.clear()
            elif setup[:2] == (ENDPOINT, CLEAR_FEATURE):
                self._at_data1.discard(setup.target)
        self._schedule_frame()
        return answer

    def _reset(self) -> Steps[None]:
        self._usbd.bus_reset()
        yield _RESET_AND_RECOVERY

    def _enumerate(self, delay: int = 0) -> Steps[None]:
        yield delay
        self.identity = yield from enumerate_key(self._reset, self._transfer)
