//! The master key's record.

use nestkey_store::Key;
use zeroize::Zeroizing;

use super::record::{Record, Write, copy_exactly};
use super::{Error, Result, Vault};

/// The secret behind every credential that is not a passkey. A reset replaces it.
#[derive(Default)]
pub(crate) struct MasterKey(pub(crate) Zeroizing<[u8; 32]>);

impl Record for MasterKey {
    fn decode(&mut self, version: u8, body: &[u8]) -> Result<()> {
        match version {
            1 => copy_exactly(&mut *self.0, body),
            _ => Err(Error::Newer),
        }
    }

    fn encode(&self, _format: u8, write: Write) -> Result<()> {
        write(1, &*self.0)
    }
}

impl MasterKey {
    /// Returns false on a key that is new or has just been reset.
    pub(crate) fn load(&mut self, vault: &mut Vault) -> Result<bool> {
        vault.load(Key::MASTER, self)
    }

    pub(crate) fn save(&self, vault: &mut Vault) -> Result<()> {
        vault.save(Key::MASTER, 0, self)
    }
}
