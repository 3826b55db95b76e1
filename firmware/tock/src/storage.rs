//! The kernel's nonvolatile storage. Each write rewrites its page, and stalls everything.
//!
//! Reads are slow too, so this turns the HID pump itself, whatever its caller is doing.

use embedded_storage::{ReadStorage, Storage};
use nestkey_store::MIRROR_LEN;

use crate::hid::Hid;
use crate::syscall::{Driver, Refused, Result, Upcall};

const DRIVER: Driver = Driver(0x50001);
const SIZE: u32 = 1;
const READ: u32 = 2;
const WRITE: u32 = 3;
/// The driver shortens a longer call, and does not say so.
const MOST_PER_CALL: usize = 512;
/// A read takes nearly a millisecond, and a turn of the pump a tenth of that.
const READS_PER_PUMP: u8 = 8;

static DONE: Upcall = Upcall::new();

pub struct Nonvolatile<'a> {
    hid: &'a Hid<'a>,
    reads: u8,
}

impl<'a> Nonvolatile<'a> {
    pub fn new(hid: &'a Hid) -> Result<Self> {
        if (DRIVER.command(SIZE, 0, 0)? as usize) < MIRROR_LEN {
            return Err(Refused);
        }
        DRIVER.subscribe(0, &DONE)?;
        DRIVER.subscribe(1, &DONE)?;
        Ok(Self { hid, reads: 0 })
    }
}

fn transfer(command: u32, offset: u32, len: usize) -> Result {
    if len > MOST_PER_CALL {
        return Err(Refused);
    }
    DRIVER
        .command(command, offset, len as u32)
        .map(|_| DONE.wait())
}

impl ReadStorage for Nonvolatile<'_> {
    type Error = Refused;

    fn read(&mut self, offset: u32, out: &mut [u8]) -> Result {
        self.reads = (self.reads + 1) % READS_PER_PUMP;
        if self.reads == 0 {
            self.hid.pump();
        }
        let len = out.len();
        DRIVER.lending(0, out, || transfer(READ, offset, len))
    }

    fn capacity(&self) -> usize {
        MIRROR_LEN
    }
}

impl Storage for Nonvolatile<'_> {
    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result {
        // A keepalive that fell due in the last write reaches the host before this one.
        self.hid.flush();
        self.hid.pump();
        self.hid.flush();
        DRIVER.showing(0, bytes, || transfer(WRITE, offset, bytes.len()))
    }
}
