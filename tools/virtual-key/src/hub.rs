//! Joins the ports to the one CTAPHID transport and the NFC applet, and sends each reply to whoever asked.

use std::time::Duration;

use anyhow::{Context, Result};
use nestkey_authenticator::{Activity, Cancelled, Clock, Link, Nfc, Transport as Way};
use nestkey_ctaphid::{Keepalive, Report, Request, Transport};
use nestkey_nfc::Applet;

use crate::host::Uptime;
use crate::port::{Event, Peer, Ports, Reader};
use crate::tell;

/// How often the authenticator gets to expire its tokens and prompts.
const IDLE_INTERVAL_MS: u64 = 100;

pub(crate) struct Hub<'b> {
    transport: Transport<'b>,
    applet: Applet<'b>,
    /// How the running request came.
    way: Way,
    ports: Ports,
    clock: Uptime,
    /// Who began the current transaction. Channel IDs are no guide: any client may use any.
    asker: Option<Peer>,
}

impl<'b> Hub<'b> {
    pub(crate) fn new(transport: Transport<'b>, ports: Ports, clock: Uptime) -> Self {
        Self {
            transport,
            applet: Applet::new(),
            way: Way::Usb,
            ports,
            clock,
            asker: None,
        }
    }

    /// Waits a little for traffic.
    pub(crate) fn wait(&mut self) -> Result<()> {
        let now = self.clock.now_ms();
        let deadlines = [self.transport.deadline_ms(), self.applet.deadline_ms()];
        let due = deadlines
            .into_iter()
            .flatten()
            .fold(now + IDLE_INTERVAL_MS, u64::min);
        self.exchange(Duration::from_millis(due.saturating_sub(now)))
    }

    /// Whether the reader has let go of the key since the last call.
    pub(crate) fn take_departure(&mut self) -> bool {
        self.applet.take_departure()
    }

    /// There is at most one, since it holds the buffer.
    pub(crate) fn take_request(&mut self) -> Option<Request<'b>> {
        let from_reader = self.applet.take_request();
        self.way = if from_reader.is_some() {
            Way::Nfc
        } else {
            Way::Usb
        };
        from_reader.or_else(|| self.transport.take_request())
    }

    pub(crate) fn respond(&mut self, request: Request<'b>, len: usize) {
        let (usb, now) = (&mut self.transport, self.clock.now_ms());
        match self.way {
            Way::Nfc => self.applet.respond(request, len, usb, now),
            _ => usb.respond(request, len),
        }
        self.transmit();
    }

    pub(crate) fn offer(&mut self, nfc: Nfc) {
        self.applet.offer_u2f(nfc == Nfc::WithU2f);
    }

    fn exchange(&mut self, wait: Duration) -> Result<()> {
        for event in self.ports.poll(wait).context("cannot reach the clients")? {
            match event {
                Event::Report(peer, report) => self.receive(peer, &report),
                Event::Reader(event) => self.follow_reader(event),
                Event::Closed(peer) => {
                    if self.asker == Some(peer) && self.transport.active_channel().is_some() {
                        self.transport.abort();
                    }
                }
            }
        }
        if self.transport.take_wink() {
            tell("wink");
        }
        self.transmit();
        Ok(())
    }

    fn receive(&mut self, peer: Peer, report: &Report) {
        let before = self.transport.active_channel();
        if let Some(reply) = self.transport.receive(report, self.clock.now_ms()) {
            self.ports.send(peer, &reply);
        }
        if self.transport.active_channel() != before {
            self.asker = Some(peer);
        }
        self.transmit();
    }

    fn follow_reader(&mut self, event: Reader) {
        let (usb, now) = (&mut self.transport, self.clock.now_ms());
        match event {
            Reader::FieldOn => self.applet.enter_field(now),
            Reader::FieldOff => self.applet.leave_field(usb),
            Reader::Command(apdu) => {
                // No command comes without a field.
                self.applet.enter_field(now);
                self.applet.receive(&apdu, true, usb, now);
                self.transmit();
            }
        }
    }

    /// Empties the transport into the asker's queue, so that a slow reader keeps nobody waiting.
    fn transmit(&mut self) {
        while let Some(report) = self.transport.transmit(self.clock.now_ms()) {
            if let Some(peer) = self.asker {
                self.ports.send(peer, &report);
            }
        }
        if let Some(len) = self.applet.poll(&mut self.transport, self.clock.now_ms()) {
            let mut response = vec![0; len];
            self.applet.read(0, &mut response);
            self.applet.acknowledge(&mut self.transport);
            self.ports.send_to_reader(&response);
        }
    }
}

impl Link for Hub<'_> {
    fn checkpoint(&mut self, activity: Activity) -> Result<(), Cancelled> {
        self.transport.set_keepalive(match activity {
            Activity::Processing => Keepalive::Processing,
            Activity::UserPresenceNeeded => Keepalive::UserPresenceNeeded,
        });
        // The main loop meets the same failure, and reports it.
        if self.exchange(Duration::ZERO).is_err() {
            self.transport.abort();
            self.applet.leave_field(&mut self.transport);
        }
        let cancelled = match self.way {
            Way::Nfc => self.applet.is_cancelled(),
            _ => self.transport.is_cancelled(),
        };
        if cancelled { Err(Cancelled) } else { Ok(()) }
    }

    fn transport(&self) -> Way {
        self.way
    }

    fn take_tap(&mut self) -> bool {
        self.applet.take_tap(self.clock.now_ms())
    }

    fn has_tap(&mut self) -> bool {
        self.applet.has_tap(self.clock.now_ms())
    }
}

/// The link between commands.
pub(crate) struct NoCommand;

impl Link for NoCommand {
    fn checkpoint(&mut self, _: Activity) -> Result<(), Cancelled> {
        Ok(())
    }
}
