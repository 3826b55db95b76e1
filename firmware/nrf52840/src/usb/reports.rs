//! Carries reports between the HID endpoints and the link.

use core::future::pending;

use embassy_futures::select::{Either3, select3};
use embassy_time::{Duration, Instant, Timer, with_timeout};
use embassy_usb::class::hid::{HidReader, HidWriter};
use nestkey_ctaphid::{REPORT_LEN, Report, Transport};

use super::driver::{Driver, take_resume};
use crate::link::{self, transport};
use crate::panel;

/// A host stops polling when its last client closes the device. After this long on a bus that is
/// awake, that client's command is cancelled and its response is wiped.
const SEND_TIMEOUT: Duration = Duration::from_millis(500);

/// The reports of a response that go out in a row, unless the host has just sent one of its own.
/// Looking for the host's between them would take nearly as long as sending.
const BURST: usize = 8;

pub type Reader = HidReader<'static, Driver, REPORT_LEN>;
pub type Writer = HidWriter<'static, Driver, REPORT_LEN>;

/// Moves reports for ever, taking turns between the two directions.
pub async fn pump(mut reader: Reader, mut writer: Writer) -> ! {
    let mut report = [0; REPORT_LEN];
    loop {
        link::note_traffic();
        let deadline_ms = transport(|transport| transport.deadline_ms());
        let received = read(&mut reader, &mut report);
        let mut burst = BURST;
        if let Either3::First(()) = select3(received, link::changed(), until(deadline_ms)).await {
            let reply = transport(|transport| {
                let reply = transport.receive(&report, Instant::now().as_millis());
                if transport.take_wink() {
                    panel::wink();
                }
                reply
            });
            report.fill(0);
            burst = 1;
            if let Some(reply) = reply {
                report = reply;
                send(&mut writer, &report).await;
            }
        }
        while burst > 0 && transport(|it| it.transmit_into(&mut report, Instant::now().as_millis()))
        {
            burst -= 1;
            send(&mut writer, &report).await;
        }
        report.fill(0);
    }
}

/// Waits for a whole report. Each is one USB packet, so dropping this loses nothing.
async fn read(reader: &mut Reader, report: &mut Report) {
    loop {
        if reader.read(report).await == Ok(REPORT_LEN) {
            return;
        }
        report.fill(0);
        reader.ready().await;
    }
}

/// Hands a report to the chip.
async fn send(writer: &mut Writer, report: &Report) {
    take_resume();
    loop {
        match with_timeout(SEND_TIMEOUT, writer.write(report)).await {
            Ok(Ok(())) => break,
            Err(_) if take_resume() || link::is_suspended() => {}
            _ => break transport(Transport::abort),
        }
    }
}

async fn until(deadline_ms: Option<u64>) {
    match deadline_ms {
        // So it is for each report of a response, which this spares a division.
        Some(0) => {}
        Some(ms) => Timer::at(Instant::from_millis(ms)).await,
        None => pending().await,
    }
}
