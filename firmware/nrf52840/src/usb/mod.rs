//! The USB device: one FIDO HID interface, polled every millisecond.

mod control;
mod driver;
mod errata;
mod guard;
mod reports;

use core::future::poll_fn;
use core::pin::pin;

use embassy_nrf::peripherals::USBD;
use embassy_nrf::usb::vbus_detect::{self, HardwareVbusDetect};
use embassy_nrf::{Peri, bind_interrupts, usb};
use embassy_usb::class::hid::{self, HidBootProtocol, HidReaderWriter, HidSubclass};
use embassy_usb::{Builder, Config, Handler, UsbDevice, UsbVersion};
use nestkey_ctaphid::{REPORT_DESCRIPTOR, REPORT_LEN};
use nestkey_layout::USB;
use static_cell::StaticCell;

use crate::{link, plug};
use driver::Driver;
use reports::{Reader, Writer};

const POLL_MS: u8 = 1;
const CONTROL_LEN: usize = 64;

const _: () = assert!(
    2 * USB.manufacturer.len() + 2 < CONTROL_LEN && 2 * USB.product.len() + 2 < CONTROL_LEN,
    "a USB string in common.toml is longer than 30 bytes"
);

bind_interrupts!(struct Irqs {
    USBD => usb::InterruptHandler<USBD>;
    CLOCK_POWER => plug::InterruptHandler, vbus_detect::InterruptHandler;
});

struct Memory {
    configuration_descriptor: [u8; 48],
    bos_descriptor: [u8; 16],
    control: [u8; CONTROL_LEN],
    hid: hid::State<'static>,
    events: Events,
}

/// Serves the bus, and carries reports between it and the link.
#[embassy_executor::task]
pub async fn run(usbd: Peri<'static, USBD>) -> ! {
    let (mut device, reader, writer) = build(usbd);
    let (mut device, mut pump) = (pin!(device.run()), pin!(reports::pump(reader, writer)));
    // `errata::with_dma` counts on this order: after the bus has resumed, the reports are polled.
    poll_fn(|cx| {
        if !control::is_at_rest() {
            let _ = device.as_mut().poll(cx);
        }
        pump.as_mut().poll(cx)
    })
    .await
}

fn build(usbd: Peri<'static, USBD>) -> (UsbDevice<'static, Driver>, Reader, Writer) {
    static MEMORY: StaticCell<Memory> = StaticCell::new();
    let memory = MEMORY.init(Memory {
        configuration_descriptor: [0; _],
        bos_descriptor: [0; _],
        control: [0; _],
        hid: hid::State::new(),
        events: Events,
    });

    // There is no serial number: it would let any program tell one key from another.
    let mut config = Config::new(USB.vendor_id, USB.product_id);
    config.manufacturer = Some(USB.manufacturer);
    config.product = Some(USB.product);
    config.bcd_usb = UsbVersion::Two;
    // A plain device, whose one interface gives the class.
    config.composite_with_iads = false;
    config.device_class = 0;
    config.device_sub_class = 0;
    config.device_protocol = 0;

    let mut builder = Builder::new(
        Driver(usb::Driver::new(usbd, Irqs, HardwareVbusDetect::new(Irqs))),
        config,
        &mut memory.configuration_descriptor,
        &mut memory.bos_descriptor,
        &mut [],
        &mut memory.control,
    );
    builder.handler(&mut memory.events);
    let hid_config = hid::Config {
        report_descriptor: REPORT_DESCRIPTOR,
        request_handler: None,
        poll_ms: POLL_MS,
        max_packet_size: REPORT_LEN as u16,
        hid_subclass: HidSubclass::No,
        hid_boot_protocol: HidBootProtocol::None,
    };
    let (reader, writer) = HidReaderWriter::new(&mut builder, &mut memory.hid, hid_config).split();
    (builder.build(), reader, writer)
}

struct Events;

impl Handler for Events {
    fn enabled(&mut self, _enabled: bool) {
        link::set_connected(false);
    }

    fn reset(&mut self) {
        link::set_connected(false);
    }

    fn configured(&mut self, configured: bool) {
        link::set_connected(configured);
    }
}
