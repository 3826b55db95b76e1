//! CTAPHID over the kernel's CTAP driver. Nothing preempts the app, so reports move only when
//! something turns the pump: the main loop, a command's checkpoint, or a wait for storage or noise.

use core::cell::{RefCell, RefMut};

use nestkey_authenticator::{Activity, Cancelled, Link};
use nestkey_ctaphid::{Keepalive, REPORT_LEN, Report, Transport};
use zeroize::Zeroize;

use crate::alarm::Alarm;
use crate::syscall::{self, Driver, Kept, Result, Upcall};

const DRIVER: Driver = Driver(0x40004);
const SEND: u32 = 1;
const ARM_RECEIVE: u32 = 2;
const RECEIVED: u32 = Upcall::ZERO;
const SENT: u32 = Upcall::NONZERO;

/// Two polls by the host.
const FLUSH_MS: u32 = 10;
/// A host stops polling when its last client closes the device. After this long, that client's
/// command is cancelled and its response is wiped.
const SEND_TIMEOUT_MS: u64 = 500;

static EVENTS: Upcall = Upcall::new();

/// Shared by all that turn the pump. No method calls back into its caller.
pub struct Hid<'a> {
    alarm: &'a Alarm,
    transport: RefCell<Transport<'static>>,
    boxes: RefCell<Boxes>,
}

/// The two buffers that the driver keeps.
struct Boxes {
    inbox: Kept,
    outbox: Kept,
    /// While the outbox holds a report.
    sent_at_ms: Option<u64>,
    /// Until the host has taken that report.
    is_sending: bool,
}

impl<'a> Hid<'a> {
    /// Starts to listen, so the pump must be turned from now on.
    pub fn new(
        transport: Transport<'static>,
        [inbox, outbox]: &'static mut [Report; 2],
        alarm: &'a Alarm,
    ) -> Result<Self> {
        let boxes = Boxes {
            inbox: Kept::new(DRIVER, 0, inbox)?,
            outbox: Kept::new(DRIVER, 1, outbox)?,
            sent_at_ms: None,
            is_sending: false,
        };
        DRIVER.subscribe(0, &EVENTS)?;
        DRIVER.command(ARM_RECEIVE, 0, 0)?;
        Ok(Self {
            alarm,
            transport: RefCell::new(transport),
            boxes: RefCell::new(boxes),
        })
    }

    /// For the length of one statement: the pump needs it too.
    pub fn transport(&self) -> RefMut<'_, Transport<'static>> {
        self.transport.borrow_mut()
    }

    /// Moves at most one report each way, and never waits.
    pub fn pump(&self) {
        syscall::run_upcalls();
        let (transport, now_ms) = (&mut *self.transport(), self.alarm.now_ms());
        if self.boxes.borrow_mut().exchange(transport, now_ms).is_err() {
            transport.abort();
        }
    }

    /// Lets the host take the report that is waiting, ahead of a stall.
    pub fn flush(&self) {
        let boxes = &mut *self.boxes.borrow_mut();
        self.alarm.wait_for(FLUSH_MS, || !boxes.is_sending());
    }
}

impl Boxes {
    fn exchange(&mut self, transport: &mut Transport, now_ms: u64) -> Result {
        if self.is_sending() {
            if self
                .sent_at_ms
                .is_some_and(|at_ms| now_ms > at_ms + SEND_TIMEOUT_MS)
            {
                transport.abort();
            }
            return Ok(());
        }
        let mut report = None;
        if EVENTS.take(RECEIVED) {
            report = self.inbox.access(|inbox| {
                let reply = transport.receive(inbox.first_chunk()?, now_ms);
                inbox.zeroize();
                reply
            })?;
            DRIVER.command(ARM_RECEIVE, 0, 0)?;
        }
        if let Some(mut report) = report.or_else(|| transport.transmit(now_ms)) {
            self.outbox
                .access(|outbox| outbox[..REPORT_LEN].copy_from_slice(&report))?;
            report.zeroize();
            self.sent_at_ms = Some(now_ms);
            DRIVER.command(SEND, 0, 0)?;
            self.is_sending = true;
        } else if self.sent_at_ms.take().is_some() {
            self.outbox.access(|outbox| outbox.zeroize())?;
        }
        Ok(())
    }

    fn is_sending(&mut self) -> bool {
        self.is_sending &= !EVENTS.take(SENT);
        self.is_sending
    }
}

impl Link for &Hid<'_> {
    fn checkpoint(&mut self, activity: Activity) -> core::result::Result<(), Cancelled> {
        self.transport().set_keepalive(match activity {
            Activity::Processing => Keepalive::Processing,
            Activity::UserPresenceNeeded => Keepalive::UserPresenceNeeded,
        });
        self.pump();
        if self.transport().is_cancelled() {
            Err(Cancelled)
        } else {
            Ok(())
        }
    }
}
