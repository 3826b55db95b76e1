//! The chip's NFC block, which answers a reader's search by itself and then moves frames.
//!
//! embassy-nrf sets the block up, and the steps here are the ones that its driver takes. Its own
//! methods would cost three frame buffers, two of which cannot be wiped. They also cannot halt the
//! card, and they start to receive only once the core has heard that a frame has gone, which is
//! too late if it is erasing flash. The errata are handled as Nordic's driver handles them.

use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use embassy_nrf::interrupt::typelevel::{self, Binding};
use embassy_nrf::nfct::{self, NfcId, NfcT, SddPat, SelResProtocol};
use embassy_nrf::pac::NFCT;
use embassy_nrf::pac::common::{RW, Reg};
use embassy_nrf::pac::nfct::vals::{Framedelaymode, Mode};
use embassy_nrf::{Peri, peripherals};
use embassy_time::{Duration, Instant};
use nestkey_nfc::FRAME_LEN;

/// For this long after a field appears, and again after activation, the block's word on the field
/// cannot be trusted (erratum 190). It is 1 ms and a tick of the clock.
const SETTLING: Duration = Duration::from_micros(1031);
/// The longest that an answer may take, in periods of the carrier. Until the card is selected, this
/// must have its first value (erratum 218). The second is the most that it can be: 77 ms.
const UNSELECTED_DELAY: u32 = 0x1000;
const SELECTED_DELAY: u32 = 0xF_FFFF;

const CRC_LEN: usize = 2;
/// ISO 14443-3's order to halt.
const HLTA: [u8; 2] = [0x50, 0x00];

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Off,
    Sensing,
    /// A field has appeared, and the block may be activated when `due` comes.
    Settling,
    /// It has been activated, and has until `due` to lock on to the field.
    Locking,
    Unselected,
    Receiving,
    /// A frame has come, and may be answered.
    Holding,
    Sending,
}

/// What the reader has done.
pub enum Event {
    FieldLost,
    /// A frame of this length is at the start of the buffer. A damaged one counts as empty.
    Frame(usize),
}

/// The block keeps the address of `frame`, so this must stay where it is while it is on.
pub struct Radio {
    /// For both directions, so that the block can turn from one to the other by itself.
    frame: [u8; FRAME_LEN],
    state: State,
    due: Instant,
    /// Whether the last frame was a stray one, as opposed to HLTA or one that was answered.
    is_stray: bool,
}

/// Resets the block, and describes the card: it speaks ISO-DEP, and has a UID of four bytes.
#[inline(never)]
pub fn init(
    nfct: Peri<'static, peripherals::NFCT>,
    irq: impl Binding<typelevel::NFCT, nfct::InterruptHandler> + 'static,
) {
    let config = nfct::Config {
        nfcid1: NfcId::SingleSize([0; 4]),
        sdd_pat: SddPat::Sdd00100,
        plat_conf: 0,
        protocol: SelResProtocol::Type4A,
    };
    NfcT::new(nfct, irq, &config);
    NFCT.framedelaymode()
        .write(|w| w.set_framedelaymode(Framedelaymode::WindowGrid));
    NFCT.maxlen().write(|w| w.set_maxlen(FRAME_LEN as u16));
}

impl Radio {
    pub const OFF: Self = Self {
        frame: [0; FRAME_LEN],
        state: State::Off,
        due: Instant::MIN,
        is_stray: false,
    };

    /// Catches up with the block. `uid` is asked each time that the key enters a field.
    pub fn poll(&mut self, is_on: bool, uid: impl FnOnce() -> u32) -> Option<Event> {
        let now = Instant::now();
        match self.state {
            State::Off if is_on => self.sense(),
            State::Off => {}
            _ if !is_on => {
                NFCT.tasks_disable().write_value(1);
                self.state = State::Off;
                self.wipe();
                return Some(Event::FieldLost);
            }
            State::Sensing if take(NFCT.events_fielddetected()) => {
                (self.state, self.due) = (State::Settling, now + SETTLING);
            }
            State::Settling if now >= self.due => {
                NFCT.nfcid1_last().write(|w| w.0 = uid());
                NFCT.events_selected().write_value(0);
                NFCT.tasks_activate().write_value(1);
                (self.state, self.due) = (State::Locking, Instant::now() + SETTLING);
            }
            State::Locking if now >= self.due => {
                NFCT.events_fieldlost().write_value(0);
                let field = NFCT.fieldpresent().read();
                match field.fieldpresent() || field.lockdetect() {
                    true => self.state = State::Unselected,
                    false => self.sense(),
                }
            }
            State::Sensing | State::Settling | State::Locking => {}
            _ if take(NFCT.events_fieldlost()) => {
                self.sense();
                return Some(Event::FieldLost);
            }
            State::Unselected if take(NFCT.events_selected()) => {
                set_longest_delay(SELECTED_DELAY);
                self.receive();
            }
            State::Receiving if take(NFCT.events_rxframeend()) => return Some(self.hold()),
            State::Sending if take(NFCT.events_txframeend()) => {
                self.state = State::Receiving;
                // A frame's first byte arrives 85 µs after its start, long after the wipe is over.
                if !take(NFCT.events_rxframestart()) {
                    self.wipe();
                }
            }
            // The answer came too late to be sent.
            State::Sending if take(NFCT.events_error()) => self.receive(),
            State::Unselected | State::Receiving | State::Holding | State::Sending => {}
        }
        None
    }

    /// Has the block interrupt when [`Self::poll`] has work, and gives the time if that decides.
    pub fn watch(&self) -> Option<Instant> {
        use State::{Holding, Locking, Receiving, Sending, Sensing, Settling, Unselected};
        let state = self.state;
        NFCT.inten().write(|w| {
            w.set_fielddetected(state == Sensing);
            w.set_fieldlost(matches!(state, Unselected | Receiving | Holding | Sending));
            w.set_selected(state == Unselected);
            w.set_rxframeend(state == Receiving);
            w.set_txframeend(state == Sending);
            w.set_error(state == Sending);
        });
        matches!(state, Settling | Locking).then_some(self.due)
    }

    /// The frame buffer, unless it is being sent. It may be changed only to answer a frame.
    pub fn frame(&mut self) -> Option<&mut [u8; FRAME_LEN]> {
        (self.state != State::Sending).then_some(&mut self.frame)
    }

    /// Zeroes the frame buffer, which may hold part of a secret.
    pub fn wipe(&mut self) {
        self.frame.fill(0);
        core::hint::black_box(&mut self.frame);
    }

    /// Answers with the start of the frame buffer. The block then receives the next frame.
    pub fn send(&mut self, len: usize) {
        take_over_frames();
        NFCT.txd().amount().write(|w| w.set_txdatabytes(len as u16));
        NFCT.events_txframeend().write_value(0);
        NFCT.events_rxframestart().write_value(0);
        compiler_fence(SeqCst);
        NFCT.tasks_starttx().write_value(1);
        self.state = State::Sending;
    }

    /// Leaves the last frame unanswered, if it still is.
    pub fn ignore(&mut self) {
        if self.state == State::Holding {
            self.receive();
        }
    }

    /// Waits to be selected anew. After a stray frame the card is idle, which any search finds.
    /// Otherwise it is halted, and the reader must wake it.
    pub fn rest(&mut self) {
        leave_frames_to_the_block();
        match self.is_stray && self.state == State::Holding {
            true => NFCT.tasks_goidle().write_value(1),
            false => NFCT.tasks_gosleep().write_value(1),
        }
        self.state = State::Unselected;
        self.wipe();
    }

    fn sense(&mut self) {
        leave_frames_to_the_block();
        NFCT.events_fielddetected().write_value(0);
        NFCT.tasks_sense().write_value(1);
        self.state = State::Sensing;
        self.wipe();
    }

    fn receive(&mut self) {
        self.wipe();
        NFCT.packetptr().write_value(self.frame.as_mut_ptr() as u32);
        NFCT.events_rxframeend().write_value(0);
        clear_errors();
        compiler_fence(SeqCst);
        NFCT.tasks_enablerxdata().write_value(1);
        self.state = State::Receiving;
    }

    fn hold(&mut self) -> Event {
        compiler_fence(SeqCst);
        let is_intact = NFCT.framestatus().rx().read().0 == 0;
        clear_errors();
        let with_crc = usize::from(NFCT.rxd().amount().read().rxdatabytes());
        let len = match is_intact {
            true => with_crc.min(FRAME_LEN).saturating_sub(CRC_LEN),
            false => 0,
        };
        self.is_stray = self.frame[..len] != HLTA;
        self.state = State::Holding;
        Event::Frame(len)
    }
}

/// Whether the event has happened since it was last taken.
fn take(event: Reg<u32, RW>) -> bool {
    let has_happened = event.read() != 0;
    if has_happened {
        event.write_value(0);
    }
    has_happened
}

fn clear_errors() {
    NFCT.framestatus().rx().write(|w| w.0 = u32::MAX);
    NFCT.errorstatus().write(|w| w.0 = u32::MAX);
    NFCT.events_error().write_value(0);
}

/// From the first answer on, the card speaks ISO-DEP. The block must then not obey ISO 14443-3's
/// commands behind the driver's back.
fn take_over_frames() {
    NFCT.autocolresconfig()
        .modify(|w| w.set_mode(Mode::Disabled));
    NFCT.shorts().write(|w| w.set_txframeend_enablerxdata(true));
}

/// For selection. The block's own answers end in the same event as ours, and must start no DMA.
fn leave_frames_to_the_block() {
    NFCT.shorts().write(|_| {});
    NFCT.autocolresconfig()
        .modify(|w| w.set_mode(Mode::Enabled));
    set_longest_delay(UNSELECTED_DELAY);
}

fn set_longest_delay(periods: u32) {
    NFCT.framedelaymax().write(|w| w.set_framedelaymax(periods));
}
