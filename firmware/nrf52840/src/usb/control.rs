//! embassy-nrf's control pipe, made safe against whatever a host asks or fails to collect.

use core::future::poll_fn;
use core::pin::{Pin, pin};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::task::{Context, Poll, Waker};

use embassy_nrf::pac::USBD;
use embassy_nrf::usb;
use embassy_time::Timer;
use embassy_usb::control::Request;
use embassy_usb::driver::{self, Direction, EndpointError};

use super::errata::with_dma;
use super::guard;
use crate::{link, plug};

/// How long the host may take over one packet of a data stage.
const PATIENCE_MS: u16 = 500;

/// Whether embassy-usb's last poll ended in its wait for the next request or event on the bus.
static AWAITS_SETUP: AtomicBool = AtomicBool::new(false);

/// Whether embassy-usb would find nothing to do. If this says false, the caller must poll it.
///
/// Nearly every wake of the task is for a report, and this look takes a tenth as long as a poll.
/// It reads what the driver would, and the driver keeps its wakers from the last poll.
pub fn is_at_rest() -> bool {
    let has_news = USBD.events_usbreset().read() != 0
        || USBD.events_ep0setup().read() != 0
        || USBD.eventcause().read().0 != 0
        || !(link::is_connected() && plug::has_vbus());
    if has_news {
        AWAITS_SETUP.store(false, Relaxed);
    }
    AWAITS_SETUP.load(Relaxed)
}

pub struct ControlPipe {
    pipe: usb::ControlPipe<'static>,
    /// embassy-usb never ends a read of no bytes, unless it is to refuse it.
    owes_status: bool,
}

impl ControlPipe {
    pub fn new(pipe: usb::ControlPipe<'static>) -> Self {
        Self {
            pipe,
            owes_status: false,
        }
    }
}

impl driver::ControlPipe for ControlPipe {
    async fn setup(&mut self) -> [u8; 8] {
        if core::mem::take(&mut self.owes_status) {
            self.pipe.accept().await;
        }
        loop {
            let packet = noting_the_wait(pin!(self.pipe.setup())).await;
            let request = Request::parse(&packet);
            if guard::admits(&request, link::is_connected()) {
                self.owes_status = request.direction == Direction::In && request.length == 0;
                return packet;
            }
            self.pipe.reject().await;
        }
    }

    async fn data_out(
        &mut self,
        buffer: &mut [u8],
        first: bool,
        last: bool,
    ) -> Result<usize, EndpointError> {
        await_host(pin!(self.pipe.data_out(buffer, first, last))).await
    }

    async fn data_in(&mut self, data: &[u8], first: bool, last: bool) -> Result<(), EndpointError> {
        await_host(pin!(self.pipe.data_in(data, first, last))).await
    }

    fn reject(&mut self) -> impl Future<Output = ()> {
        self.owes_status = false;
        self.pipe.reject()
    }

    fn accept(&mut self) -> impl Future<Output = ()> {
        self.pipe.accept()
    }

    fn accept_set_address(&mut self, address: u8) -> impl Future<Output = ()> {
        self.pipe.accept_set_address(address)
    }

    fn max_packet_size(&self) -> usize {
        self.pipe.max_packet_size()
    }
}

fn noting_the_wait<F: Future>(mut setup: Pin<&mut F>) -> impl Future<Output = F::Output> {
    poll_fn(move |cx| {
        let packet = setup.as_mut().poll(cx);
        AWAITS_SETUP.store(packet.is_pending(), Relaxed);
        packet
    })
}

/// Looks at one packet of a data stage every millisecond, and stalls if the host never moves it.
///
/// Left to itself, the driver's read wakes its own task without pause, which starves thread mode.
/// And while either direction waits, embassy-usb notices nothing else on the bus.
async fn await_host<T>(
    mut packet: Pin<&mut impl Future<Output = Result<T, EndpointError>>>,
) -> Result<T, EndpointError> {
    let mut waited_ms = 0;
    loop {
        let looked = with_dma(|| {
            packet
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))
        });
        if let Poll::Ready(result) = looked {
            return result;
        }
        if waited_ms == PATIENCE_MS {
            USBD.tasks_ep0stall().write_value(1);
            return Err(EndpointError::Disabled);
        }
        waited_ms += 1;
        Timer::after_millis(1).await;
    }
}
