//! The ways in which reports and APDUs come and go. Nothing here ever waits for a client.

mod seqpacket;
mod udp;
mod uhid;
mod vpcd;

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use nestkey_ctaphid::Report;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;

use self::seqpacket::Listener;
use self::udp::Udp;
use self::uhid::Uhid;
pub(crate) use self::vpcd::Reader;
use self::vpcd::Vpcd;

/// The most reports kept for a client that does not read: several full messages. As with hidraw,
/// further ones are dropped.
const QUEUE_LIMIT: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Peer {
    Connection(u64),
    Uhid,
    Udp(SocketAddr),
}

pub(crate) enum Event {
    Report(Peer, Report),
    Closed(Peer),
    Reader(Reader),
}

trait Port {
    /// Adds what to wait on, and returns how soon the port needs a turn regardless.
    fn watch<'a>(&'a self, fds: &mut Vec<PollFd<'a>>) -> Option<Duration>;

    /// Takes what has come, and sends what is queued and due.
    fn turn(&mut self, events: &mut Vec<Event>) -> io::Result<()>;

    /// Sends or queues the report, if `peer` is one of this port's.
    fn send(&mut self, peer: Peer, report: &Report);
}

pub(crate) struct Ports {
    hid: Vec<Box<dyn Port>>,
    vpcd: Option<Vpcd>,
}

impl Ports {
    pub(crate) fn open(
        socket: Option<&Path>,
        uhid: bool,
        udp: Option<u16>,
        vpcd: Option<u16>,
    ) -> Result<Self> {
        let mut ports: Vec<Box<dyn Port>> = Vec::new();
        if uhid {
            ports.push(Box::new(Uhid::create()?));
        }
        if let Some(port) = udp {
            let udp = Udp::bind(port).with_context(|| format!("cannot serve UDP port {port}"))?;
            ports.push(Box::new(udp));
        }
        // Last, since scripts take the socket as the sign that the key is up.
        if let Some(path) = socket {
            let listener =
                Listener::bind(path).with_context(|| format!("cannot serve {path:?}"))?;
            ports.push(Box::new(listener));
        }
        Ok(Self {
            hid: ports,
            vpcd: vpcd.map(Vpcd::new),
        })
    }

    /// Waits at most `wait` for something to happen.
    pub(crate) fn poll(&mut self, wait: Duration) -> Result<Vec<Event>> {
        let mut fds = Vec::new();
        let retry = self.vpcd.as_ref().and_then(|vpcd| vpcd.watch(&mut fds));
        let turns = self.hid.iter().filter_map(|port| port.watch(&mut fds));
        let wait = Timespec::try_from(turns.chain(retry).fold(wait, Duration::min))?;
        match rustix::event::poll(&mut fds, Some(&wait)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let mut events = Vec::new();
        for port in &mut self.hid {
            port.turn(&mut events)?;
        }
        events.extend(self.vpcd.iter_mut().flat_map(Vpcd::turn).map(Event::Reader));
        Ok(events)
    }

    pub(crate) fn send(&mut self, peer: Peer, report: &Report) {
        for port in &mut self.hid {
            port.send(peer, report);
        }
    }

    pub(crate) fn send_to_reader(&mut self, response: &[u8]) {
        if let Some(vpcd) = &mut self.vpcd {
            vpcd.send(response);
        }
    }
}

fn readable(fd: &impl std::os::fd::AsFd) -> PollFd<'_> {
    PollFd::new(fd, PollFlags::IN)
}

/// The report in what a hidraw client writes: a zero report ID, then 64 bytes.
fn strip_report_id(packet: &[u8]) -> Option<Report> {
    packet.strip_prefix(&[0])?.try_into().ok()
}
