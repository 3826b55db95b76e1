//! embassy-nrf's USB driver, wrapped to do what Nordic's does where the two differ.

use core::future::poll_fn;
use core::pin::pin;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, compiler_fence};
use core::task::{Poll, ready};

use embassy_nrf::pac::USBD;
use embassy_nrf::pac::usbd::regs::Dtoggle;
use embassy_nrf::pac::usbd::vals::{Lowpower, Value};
use embassy_nrf::usb::vbus_detect::HardwareVbusDetect;
use embassy_nrf::usb::{self, In, Out};
use embassy_usb::driver::{
    self, EndpointAddress, EndpointAllocError, EndpointError, EndpointInfo, EndpointType, Event,
    Unsupported,
};

use super::control::ControlPipe;
use super::errata::{self, with_dma};
use crate::link;

static RESUMED: AtomicBool = AtomicBool::new(false);

/// Whether the bus has resumed since the last call.
pub fn take_resume() -> bool {
    RESUMED.swap(false, Relaxed)
}

pub struct Driver(pub usb::Driver<'static, HardwareVbusDetect>);

impl driver::Driver<'static> for Driver {
    type EndpointOut = Endpoint<Out>;
    type EndpointIn = Endpoint<In>;
    type ControlPipe = ControlPipe;
    type Bus = Bus;

    fn alloc_endpoint_out(
        &mut self,
        kind: EndpointType,
        address: Option<EndpointAddress>,
        packet_len: u16,
        interval_ms: u8,
    ) -> Result<Endpoint<Out>, EndpointAllocError> {
        self.0
            .alloc_endpoint_out(kind, address, packet_len, interval_ms)
            .map(Endpoint)
    }

    fn alloc_endpoint_in(
        &mut self,
        kind: EndpointType,
        address: Option<EndpointAddress>,
        packet_len: u16,
        interval_ms: u8,
    ) -> Result<Endpoint<In>, EndpointAllocError> {
        self.0
            .alloc_endpoint_in(kind, address, packet_len, interval_ms)
            .map(Endpoint)
    }

    fn start(self, control_packet_len: u16) -> (Bus, ControlPipe) {
        let (bus, pipe) = self.0.start(control_packet_len);
        (Bus(bus), ControlPipe::new(pipe))
    }
}

pub struct Bus(usb::Bus<'static, HardwareVbusDetect>);

impl driver::Bus for Bus {
    async fn enable(&mut self) {
        self.0.enable().await;
        errata::wake_on_any_activity(true);
    }

    async fn disable(&mut self) {
        self.0.disable().await;
        errata::wake_on_any_activity(false);
    }

    async fn poll(&mut self) -> Event {
        let event = self.0.poll().await;
        match event {
            Event::Suspend => link::set_suspended(true),
            Event::Resume | Event::Reset if link::is_suspended() => {
                // The controller leaves low power by itself, unless the bus was awake again
                // before the driver heard of the suspend.
                USBD.lowpower()
                    .write(|w| w.set_lowpower(Lowpower::ForceNormal));
                link::set_suspended(false);
                RESUMED.store(true, Relaxed);
            }
            _ => {}
        }
        event
    }

    /// Choosing a configuration or an interface also ends a halt (USB 2.0, section 9.4.5).
    fn endpoint_set_enabled(&mut self, address: EndpointAddress, enabled: bool) {
        if enabled {
            self.endpoint_set_stalled(address, false);
        }
        self.0.endpoint_set_enabled(address, enabled);
    }

    /// Clearing a halt restarts the host's data toggle, even if there was no halt to clear.
    fn endpoint_set_stalled(&mut self, address: EndpointAddress, stalled: bool) {
        let was_stalled = self.0.endpoint_is_stalled(address);
        self.0.endpoint_set_stalled(address, stalled);
        if stalled || address.index() == 0 {
            return;
        }
        // The first write selects the endpoint. The register's low byte is an endpoint address.
        let mut toggle = Dtoggle(u8::from(address).into());
        USBD.dtoggle().write_value(toggle);
        toggle.set_value(Value::Data0);
        USBD.dtoggle().write_value(toggle);
        if was_stalled && address.is_out() {
            // Any write makes the endpoint accept a packet again.
            USBD.size().epout(address.index()).write(|_| ());
        }
    }

    fn endpoint_is_stalled(&mut self, address: EndpointAddress) -> bool {
        self.0.endpoint_is_stalled(address)
    }

    async fn remote_wakeup(&mut self) -> Result<(), Unsupported> {
        Err(Unsupported)
    }
}

pub struct Endpoint<Direction>(usb::Endpoint<'static, Direction>);

impl<Direction> driver::Endpoint for Endpoint<Direction>
where
    usb::Endpoint<'static, Direction>: driver::Endpoint,
{
    fn info(&self) -> &EndpointInfo {
        self.0.info()
    }

    fn wait_enabled(&mut self) -> impl Future<Output = ()> {
        self.0.wait_enabled()
    }
}

// In both directions the driver keeps no state between polls, so each poll asks it afresh.

impl driver::EndpointIn for Endpoint<In> {
    fn write(&mut self, data: &[u8]) -> impl Future<Output = Result<(), EndpointError>> {
        poll_fn(move |cx| with_dma(|| pin!(self.0.write(data)).poll(cx)))
    }
}

impl driver::EndpointOut for Endpoint<Out> {
    /// The end of a DMA makes the endpoint accept the next packet. The driver then arms it a
    /// second time, so a packet that came in between is overwritten. Given no room, it waits for a
    /// packet and stops short of the DMA, which is then done here.
    fn read(&mut self, buffer: &mut [u8]) -> impl Future<Output = Result<usize, EndpointError>> {
        let index = driver::Endpoint::info(self).addr.index();
        poll_fn(move |cx| {
            with_dma(|| match ready!(pin!(self.0.read(&mut [])).poll(cx)) {
                Err(EndpointError::BufferOverflow) => Poll::Ready(fetch_packet(index, buffer)),
                empty_or_disabled => Poll::Ready(empty_or_disabled),
            })
        })
    }
}

/// Copies the packet that the OUT endpoint `index` holds, and returns its length.
fn fetch_packet(index: usize, buffer: &mut [u8]) -> Result<usize, EndpointError> {
    let len = USBD.size().epout(index).read().size();
    let packet = buffer
        .get_mut(..len.into())
        .ok_or(EndpointError::BufferOverflow)?;
    let (channel, ended) = (USBD.epout(index), USBD.events_endepout(index));
    channel.ptr().write_value(packet.as_mut_ptr() as u32);
    channel.maxcnt().write(|w| w.set_maxcnt(len));
    ended.write_value(0);
    compiler_fence(Release);
    USBD.tasks_startepout(index).write_value(1);
    while ended.read() == 0 {}
    compiler_fence(Acquire);
    Ok(packet.len())
}
