//! The transports, shared between the tasks, which move USB's reports and NFC's frames, and thread
//! mode, which runs commands. The one message buffer is CTAPHID's, which lends it to the card.
//!
//! The tasks run in an interrupt, so keepalives go out and cancels come in during any computation.

use core::cell::RefCell;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use embassy_sync::blocking_mutex::CriticalSectionMutex;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::signal::Signal;
use embassy_time::Instant;
use nestkey_authenticator::{self as authenticator, Activity, Cancelled, Link};
use nestkey_ctaphid::{Keepalive, MESSAGE_LEN, Request, Transport};
use nestkey_layout::BOARD;
use nestkey_nfc::Card;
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
static CARD: CriticalSectionMutex<RefCell<Card<'static>>> =
    CriticalSectionMutex::new(RefCell::new(Card::new()));
/// Tells the NFC task that the radio or a command has something for it.
static CARD_WOKEN: Signal<CriticalSectionRawMutex, ()> = Signal::new();
/// Tells the USB task that there may be something new to send.
static CHANGED: Signal<CriticalSectionRawMutex, ()> = Signal::new();
static CONNECTED: AtomicBool = AtomicBool::new(false);
static SUSPENDED: AtomicBool = AtomicBool::new(false);
/// Whether the bus has been suspended since the running command began.
static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// Whether a task has handled a report or a frame since [`has_fallen_quiet`] was last true.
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

/// Lends the card, and the transport whose buffer it borrows, with interrupts masked.
pub fn card<R>(access: impl FnOnce(&mut Card<'static>, &mut Transport<'static>) -> R) -> R {
    transport(|usb| CARD.lock(|cell| access(&mut cell.borrow_mut(), usb)))
}

/// The next request, and the link that it came by. If there is none yet, this sleeps until an
/// interrupt and gives `None`.
pub fn next_request() -> Option<(Request<'static>, CommandLink)> {
    transport(|usb| {
        INTERRUPTED.store(is_suspended(), Relaxed);
        if let Some(request) = usb.take_request() {
            return Some((request, CommandLink::new(false)));
        }
        if BOARD.antenna
            && let Some(request) = CARD.lock(|cell| cell.borrow_mut().applet().take_request())
        {
            return Some((request, CommandLink::new(true)));
        }
        // Interrupts are masked, so a request cannot slip in between the look and the sleep. One
        // that is pending still ends the sleep.
        cortex_m::asm::wfi();
        None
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

pub fn wake_card() {
    if BOARD.antenna {
        CARD_WOKEN.signal(());
    }
}

pub fn card_woken() -> impl Future<Output = ()> {
    CARD_WOKEN.wait()
}

/// Waits until a command may have something new to send.
pub fn changed() -> impl Future<Output = ()> {
    CHANGED.wait()
}

/// A task calls this after it has handled a report or a frame.
pub fn note_traffic() {
    TRAFFIC.store(true, Relaxed);
}

/// True once after either has moved, when no USB transaction is under way any more.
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
pub struct CommandLink {
    activity: Activity,
    by_card: bool,
}

impl CommandLink {
    fn new(by_card: bool) -> Self {
        Self {
            activity: Activity::Processing,
            by_card,
        }
    }

    fn is_nfc(&self) -> bool {
        BOARD.antenna && self.by_card
    }

    pub fn respond(self, request: Request<'static>, len: usize) {
        if self.is_nfc() {
            let now_ms = Instant::now().as_millis();
            card(|card, usb| card.applet().respond(request, len, usb, now_ms));
            wake_card();
        } else {
            transport(|transport| transport.respond(request, len));
            CHANGED.signal(());
        }
    }
}

impl Link for CommandLink {
    fn transport(&self) -> authenticator::Transport {
        match self.is_nfc() {
            true => authenticator::Transport::Nfc,
            false => authenticator::Transport::Usb,
        }
    }

    fn take_tap(&mut self) -> bool {
        self.is_nfc() && card(|card, _| card.applet().take_tap(Instant::now().as_millis()))
    }

    fn has_tap(&mut self) -> bool {
        self.is_nfc() && card(|card, _| card.applet().has_tap(Instant::now().as_millis()))
    }

    fn checkpoint(&mut self, activity: Activity) -> Result<(), Cancelled> {
        feed_watchdog();
        // What happens on the bus is nothing to a reader: the kit may be on a charger.
        if self.is_nfc() {
            return match card(|card, _| card.applet().is_cancelled()) {
                true => Err(Cancelled),
                false => Ok(()),
            };
        }
        if activity != self.activity {
            self.activity = activity;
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
