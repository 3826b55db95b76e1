//! How a typed record is read and written: a version byte, and then that version's layout.

use nestkey_store::{Key, MAX_RECORD_LEN};
use zeroize::Zeroizing;

use super::{Error, Result, Vault};

/// The store's format while an update from the first release is on trial. Any reset brings that
/// release back, and it reads only version 1 of each record.
pub(super) const FIRST_FORMAT: u8 = 1;

/// A kind of record. Its struct is the layout of its newest version.
pub(super) trait Record {
    /// Takes its value from the stored `body`, migrating an old version in RAM. A version that it
    /// does not know is [`Error::Newer`].
    fn decode(&mut self, version: u8, body: &[u8]) -> Result<()>;

    /// Gives `write` the newest version that a store of this format may hold, and the body.
    fn encode(&self, format: u8, write: Write) -> Result<()>;
}

pub(super) type Write<'a> = &'a mut dyn FnMut(u8, &[u8]) -> Result<()>;

/// Copies a body that must be exactly as long as its layout.
pub(super) fn copy_exactly(layout: &mut [u8], body: &[u8]) -> Result<()> {
    if layout.len() != body.len() {
        return Err(Error::Damaged);
    }
    layout.copy_from_slice(body);
    Ok(())
}

impl Vault<'_> {
    /// Fills `record`, or leaves it alone and returns false if the store has none.
    #[inline(never)]
    pub(super) fn load(&mut self, key: Key, record: &mut dyn Record) -> Result<bool> {
        let mut buffer = Zeroizing::new([0; MAX_RECORD_LEN]);
        let len = self.records.read(key, &mut buffer)?;
        match &buffer[..len] {
            [] => Ok(false),
            [version, body @ ..] => record.decode(*version, body).map(|()| true),
        }
    }

    #[inline(never)]
    pub(super) fn save(&mut self, key: Key, tag: u16, record: &dyn Record) -> Result<()> {
        record.encode(self.records.format(), &mut |version, body| {
            let mut buffer = Zeroizing::new([version; MAX_RECORD_LEN]);
            let value = &mut buffer[..1 + body.len()];
            value[1..].copy_from_slice(body);
            self.change(|records, checkpoint| records.write(key, tag, value, checkpoint))
        })
    }
}
