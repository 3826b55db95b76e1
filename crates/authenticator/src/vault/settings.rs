//! The owner's settings. A record of zeros is the defaults.

use nestkey_store::Key;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, little_endian::U32};

use super::pin::Pin;
use super::record::{FIRST_FORMAT, Record, Write, copy_exactly};
use super::{Error, Loss, Result, Vault};
use crate::keys::algorithm::{self, Algorithm, MAX_ALGORITHMS};

#[derive(Clone, Copy)]
pub(crate) enum Switch {
    AlwaysUv = 0x01,
    EnterpriseAttestation = 0x02,
    /// Unless a certificate is installed.
    NoAttestation = 0x04,
    /// Unless a certificate is installed.
    GeneratedAttestation = 0x08,
    /// The key does without what older clients stumble over.
    Compatibility = 0x10,
    Nfc = 0x20,
}

/// The switches that version 1 has.
const FIRST_SWITCHES: u32 = 0x07;

/// Version 2. Version 1 has one byte for each field.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Settings {
    /// A bit for each algorithm that the owner has switched off.
    hidden_algorithms: U32,
    switches: U32,
}

const _: () = assert!(MAX_ALGORITHMS <= u32::BITS as usize);

impl Record for Settings {
    fn decode(&mut self, version: u8, body: &[u8]) -> Result<()> {
        match (version, body) {
            (1, &[hidden, switches]) => *self = Self::from_version_1(hidden, switches),
            (1, _) => return Err(Error::Damaged),
            (2, _) => copy_exactly(self.as_mut_bytes(), body)?,
            _ => return Err(Error::Newer),
        }
        Ok(())
    }

    fn encode(&self, format: u8, write: Write) -> Result<()> {
        if format != FIRST_FORMAT {
            return write(2, self.as_bytes());
        }
        let switches = (self.switches.get() & FIRST_SWITCHES) as u8;
        let hidden = self.hidden_algorithms.get() as u8;
        let kept = Self::from_version_1(hidden, switches);
        let whole = kept.switches == self.switches
            && algorithm::all().all(|it| kept.is_chosen(it) == self.is_chosen(it));
        if !whole {
            return Err(Error::OnTrial);
        }
        write(1, &[hidden, switches])
    }
}

impl Settings {
    /// An owner who has picked some algorithms has not picked any that came later.
    fn from_version_1(hidden: u8, switches: u8) -> Self {
        let later = if hidden == 0 { 0 } else { u32::MAX << u8::BITS };
        Self {
            hidden_algorithms: (later | u32::from(hidden)).into(),
            switches: u32::from(switches).into(),
        }
    }

    /// Settings that are lost give way to the defaults, except that damage never lifts alwaysUv.
    #[inline(never)]
    pub(crate) fn load(vault: &mut Vault) -> Result<Self> {
        let mut settings = Self::new_zeroed();
        if let Err(error) = vault.load(Key::SETTINGS, &mut settings) {
            if !vault.is_noted(error, Loss::Settings) {
                return Err(error);
            }
            let pin = &mut Pin::new_zeroed();
            pin.load(vault)?;
            settings.turn(Switch::AlwaysUv, pin.is_set());
        }
        Ok(settings)
    }

    pub(crate) fn save(&self, vault: &mut Vault) -> Result<()> {
        vault.save(Key::SETTINGS, 0, self)
    }

    pub(crate) fn is_on(&self, switch: Switch) -> bool {
        self.switches.get() & switch as u32 != 0
    }

    pub(crate) fn turn(&mut self, switch: Switch, on: bool) -> &mut Self {
        let others = self.switches.get() & !(switch as u32);
        self.switches.set(others | (switch as u32 * u32::from(on)));
        self
    }

    /// Whether the owner wants new credentials to be made with `algorithm`.
    pub(crate) fn is_chosen(&self, algorithm: Algorithm) -> bool {
        self.hidden_algorithms.get() & (1 << algorithm.number) == 0
    }

    /// Whether new credentials are made with `algorithm`. Compatibility sets the owner's choice
    /// aside, and does not change it.
    pub(crate) fn offers(&self, algorithm: Algorithm) -> bool {
        if self.is_on(Switch::Compatibility) {
            algorithm.is_widely_known()
        } else {
            self.is_chosen(algorithm)
        }
    }

    /// getInfo's makeCredUvNotRqd: whether a key with a PIN makes a credential that is not a
    /// passkey without asking for that PIN.
    pub(crate) fn registers_without_pin(&self) -> bool {
        !self.is_on(Switch::AlwaysUv) && !self.is_on(Switch::Compatibility)
    }

    pub(crate) fn choose(&mut self, algorithm: Algorithm) {
        self.hidden_algorithms &= !(1 << algorithm.number);
    }

    pub(crate) fn choose_none(&mut self) {
        self.hidden_algorithms = U32::MAX_VALUE;
    }
}
