//! CTAPHID, shared between the USB task, which moves reports, and thread mode, which runs commands.
//!
//! The task runs in an interrupt, so keepalives go out and cancels come in during any computation.

use core::cell::RefCell;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use embassy_sync::blocking_mutex::CriticalSectionMutex;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::signal::Signal;
use nestkey_authenticator::{Activity, Cancelled, Link};
use nestkey_ctaphid::{Keepalive, MESSAGE_LEN, Request, Transport};
use static_cell::ConstStaticCell;

use crate::chip::feed_watchdog;
use crate::header;

/// With the panel's timer, that many come within 80 ms.
const DOZE_INTERRUPTS: usize = 16;

/// The signer works faster in a buffer that is aligned to words.
#[repr(align(4))]
struct Buffer([u8; MESSAGE_LEN]);

static BUFFER: ConstStaticCell<Buffer> = ConstStaticCell::new(Buffer([0; MESSAGE_LEN]));
static TRANSPORT: CriticalSectionMutex<RefCell<Option<Transport<'static>>>> =
    CriticalSectionMutex::new(RefCell::new(None));
/// Tells the task that there may be something new to send.
static CHANGED: Signal<CriticalSectionRawMutex, ()> = Signal::new();
static CONNECTED: AtomicBool = AtomicBool::new(false);
static SUSPENDED: AtomicBool = AtomicBool::new(false);
/// Whether the bus has been suspended since the running command began.
static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// Whether the task has handled a report since [`has_fallen_quiet`] was last true.
static TRAFFIC: AtomicBool = AtomicBool::new(false);

/// Must come before anything else in this module.
pub fn init() {
    let [_, version @ ..] = header::version().to_be_bytes();
    let transport = Transport::new(&mut BUFFER.take().0, version);
    TRANSPORT.lock(|cell| cell.replace(Some(transport)));
}

/// Lends the transport, with interrupts masked.
pub fn transport<R>(access: impl FnOnce(&mut Transport<'static>) -> R) -> R {
    TRANSPORT.lock(|cell| access(cell.borrow_mut().as_mut().expect("`init` comes first")))
}

/// The next request. If there is none yet, this sleeps until an interrupt and gives `None`.
pub fn next_request() -> Option<Request<'static>> {
    transport(|transport| {
        let request = transport.take_request();
        INTERRUPTED.store(is_suspended(), Relaxed);
        if request.is_none() {
            // Interrupts are masked, so a request cannot slip in between the look and the sleep.
            // One that is pending still ends the sleep.
            cortex_m::asm::wfi();
        }
        request
    })
}

/// Sleeps through the next few interrupts, for as long as a response is going out over USB.
///
/// Each of its reports wakes thread mode, which has no need to look around that often.
#[inline(never)]
pub fn doze() {
    for _ in 0..DOZE_INTERRUPTS {
        let is_sending = transport(|transport| {
            let is_sending = transport.deadline_ms() == Some(0);
            if is_sending {
                cortex_m::asm::wfi();
            }
            is_sending
        });
        if !is_sending {
            break;
        }
    }
}

pub fn respond(request: Request<'static>, len: usize) {
    transport(|transport| transport.respond(request, len));
    CHANGED.signal(());
}

/// Waits until a command may have something new to send.
pub fn changed() -> impl Future<Output = ()> {
    CHANGED.wait()
}

/// The task calls this after it has handled a report.
pub fn note_traffic() {
    TRAFFIC.store(true, Relaxed);
}

/// True once after reports have moved, when no transaction is under way any more.
pub fn has_fallen_quiet() -> bool {
    TRAFFIC.load(Relaxed)
        && transport(|transport| {
            transport.active_channel().is_none() && TRAFFIC.swap(false, Relaxed)
        })
}

/// Whether a host has configured the device.
pub fn is_connected() -> bool {
    CONNECTED.load(Relaxed)
}

/// Any change on the bus ends the transaction.
pub fn set_connected(connected: bool) {
    CONNECTED.store(connected, Relaxed);
    transport(Transport::abort);
}

pub fn is_suspended() -> bool {
    SUSPENDED.load(Relaxed)
}

/// A suspend cancels the running command, so that no press approves a login on a sleeping computer.
/// The transaction stays open, and the client gets its answer after the resume.
pub fn set_suspended(suspended: bool) {
    SUSPENDED.store(suspended, Relaxed);
    if suspended {
        INTERRUPTED.store(true, Relaxed);
    }
}

/// The link, as one command sees it.
pub struct CommandLink(Activity);

impl CommandLink {
    pub fn new() -> Self {
        Self(Activity::Processing)
    }
}

impl Link for CommandLink {
    fn checkpoint(&mut self, activity: Activity) -> Result<(), Cancelled> {
        feed_watchdog();
        if activity != self.0 {
            self.0 = activity;
            let keepalive = match activity {
                Activity::Processing => Keepalive::Processing,
                Activity::UserPresenceNeeded => Keepalive::UserPresenceNeeded,
            };
            transport(|transport| transport.set_keepalive(keepalive));
            CHANGED.signal(());
        }
        match INTERRUPTED.load(Relaxed) || transport(|transport| transport.is_cancelled()) {
            true => Err(Cancelled),
            false => Ok(()),
        }
    }
}

/// The link between commands. A request that is waiting, cancelled or not, is none of its business.
pub struct NoLink;

impl Link for NoLink {
    fn checkpoint(&mut self, _: Activity) -> Result<(), Cancelled> {
        feed_watchdog();
        Ok(())
    }
}
