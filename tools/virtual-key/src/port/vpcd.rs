//! A card's connection to vpcd, the virtual reader of the vsmartcard project, which pcscd drives.
//!
//! The reader listens, and the card connects. Each message has a two-byte length in front. One of a
//! single byte is a control, and a longer one is an APDU.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use socket2::SockRef;

use crate::tell;

const POWER_OFF: u8 = 0;
const POWER_ON: u8 = 1;
const RESET: u8 = 2;
const GET_ATR: u8 = 4;
/// What PC/SC makes of an ISO 14443-4 card that has no historical bytes.
const ATR: [u8; 5] = [0x3B, 0x80, 0x80, 0x01, 0x01];

const RETRY: Duration = Duration::from_millis(200);

/// What the reader has done.
pub(crate) enum Reader {
    FieldOn,
    FieldOff,
    Command(Vec<u8>),
}

pub(crate) struct Vpcd {
    address: SocketAddr,
    connection: Option<Connection>,
    /// When the last attempt to connect failed, if it did.
    refused: Option<Instant>,
}

struct Connection {
    stream: TcpStream,
    received: Vec<u8>,
    unsent: Vec<u8>,
}

impl Vpcd {
    /// The reader may start later than the key, and may start again.
    pub(super) fn new(port: u16) -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, port).into(),
            connection: None,
            refused: None,
        }
    }

    /// Adds what to wait on, and returns how soon it needs a turn regardless.
    pub(super) fn watch<'a>(&'a self, fds: &mut Vec<PollFd<'a>>) -> Option<Duration> {
        let Some(connection) = &self.connection else {
            return Some(self.until_retry());
        };
        let wanted = match connection.unsent.is_empty() {
            true => PollFlags::IN,
            false => PollFlags::OUT,
        };
        fds.push(PollFd::new(&connection.stream, wanted));
        None
    }

    /// Takes what has come, and sends what is queued.
    pub(super) fn turn(&mut self) -> Vec<Reader> {
        let mut events = Vec::new();
        match &mut self.connection {
            None => self.connect(),
            Some(connection) => {
                if failed(connection.turn(&mut events)) {
                    tell("the vpcd reader has gone");
                    (self.connection, self.refused) = (None, Some(Instant::now()));
                    events.push(Reader::FieldOff);
                }
            }
        }
        events
    }

    pub(super) fn send(&mut self, response: &[u8]) {
        if let Some(connection) = &mut self.connection {
            connection.queue(response);
            // The next turn meets the same failure.
            let _ = connection.flush();
        }
    }

    fn until_retry(&self) -> Duration {
        let left = |refused: Instant| RETRY.saturating_sub(refused.elapsed());
        self.refused.map_or(Duration::ZERO, left)
    }

    fn connect(&mut self) {
        if !self.until_retry().is_zero() {
            return;
        }
        let address = self.address;
        match Connection::open(address) {
            Ok(connection) => {
                tell(format_args!("lying on the vpcd reader at {address}"));
                self.connection = Some(connection);
            }
            Err(error) => {
                if self.refused.replace(Instant::now()).is_none() {
                    tell(format_args!(
                        "waiting for a vpcd reader at {address}: {error}"
                    ));
                }
            }
        }
    }
}

impl Connection {
    fn open(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect_timeout(&address, RETRY)?;
        // vpcd's port is among those that the kernel hands out, so a socket can reach itself.
        if stream.local_addr()? == address {
            SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
            return Err(ErrorKind::ConnectionRefused.into());
        }
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        Ok(Self {
            stream,
            received: Vec::new(),
            unsent: Vec::new(),
        })
    }

    /// Nothing is read while something is unsent, which bounds what a deaf reader can pile up.
    fn turn(&mut self, events: &mut Vec<Reader>) -> io::Result<()> {
        self.flush()?;
        let mut bytes = [0; 4096];
        match self.stream.read(&mut bytes)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            len => self.received.extend(&bytes[..len]),
        }
        // vpcd sends a message only once its length is acknowledged, which would wait for 40 ms.
        SockRef::from(&self.stream).set_tcp_quickack(true)?;
        while let Some(message) = self.next_message() {
            match message[..] {
                [POWER_OFF] => events.push(Reader::FieldOff),
                [POWER_ON] => events.push(Reader::FieldOn),
                [RESET] => events.extend([Reader::FieldOff, Reader::FieldOn]),
                [GET_ATR] => self.queue(&ATR),
                [] | [_] => {}
                _ => events.push(Reader::Command(message)),
            }
        }
        self.flush()
    }

    fn next_message(&mut self) -> Option<Vec<u8>> {
        let (len, rest) = self.received.split_first_chunk()?;
        let message = rest.get(..u16::from_be_bytes(*len).into())?.to_vec();
        self.received.drain(..size_of::<u16>() + message.len());
        Some(message)
    }

    fn queue(&mut self, message: &[u8]) {
        self.unsent.extend((message.len() as u16).to_be_bytes());
        self.unsent.extend(message);
    }

    fn flush(&mut self) -> io::Result<()> {
        while !self.unsent.is_empty() {
            let len = self.stream.write(&self.unsent)?;
            self.unsent.drain(..len);
        }
        Ok(())
    }
}

fn failed(outcome: io::Result<()>) -> bool {
    outcome.is_err_and(|it| !matches!(it.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted))
}
