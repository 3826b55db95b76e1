//! The master key's record.

use nestkey_store::Key;
use zeroize::Zeroizing;

use super::record::{Record, Write, copy_exactly};
use super::{Error, Loss, Result, Vault};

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
    /// Returns false on a key that is new, has just been reset, or has lost both copies.
    pub(crate) fn load(&mut self, vault: &mut Vault) -> Result<bool> {
        match vault.load(Key::MASTER, self) {
            Err(error) if vault.is_noted(error, Loss::MasterKey) => Ok(false),
            found => found,
        }
    }

    pub(crate) fn save(&self, vault: &mut Vault) -> Result<()> {
        vault.save(Key::MASTER, 0, self)
    }
}
