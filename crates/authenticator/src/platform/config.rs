//! What the maker of a key decides when building it.

use super::Transport;

/// The maker's choices, for [`Authenticator::with_config`](crate::Authenticator::with_config).
///
/// ```
/// use nestkey_authenticator::Config;
///
/// static CONFIG: Config = Config::DEFAULT
///     .with_aaguid(*b"sixteen of yours")
///     .with_press_timeout_ms(20_000);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub(crate) aaguid: [u8; 16],
    pub(crate) transports: &'static [Transport],
    pub(crate) nfc_always_on: bool,
    pub(crate) press_timeout_ms: u32,
}

impl Config {
    /// nestkey's own AAGUID, USB alone, and 30 s for a press.
    pub const DEFAULT: Self = Self {
        aaguid: *b"\x6e\x65\x73\x74\x6b\x65\x49\x79\x9c\x41\x7d\x0b\xe2\x58\xa6\x13",
        transports: &[Transport::Usb],
        nfc_always_on: false,
        press_timeout_ms: 30_000,
    };

    /// The model of key that getInfo and attestations name. Use a random UUID of your own if you
    /// change what the key does.
    #[must_use]
    pub const fn with_aaguid(self, aaguid: [u8; 16]) -> Self {
        Self { aaguid, ..self }
    }

    /// The transports that the key has. NFC stays off, and out of getInfo, until the owner turns it on.
    #[must_use]
    pub const fn with_transports(self, transports: &'static [Transport]) -> Self {
        Self { transports, ..self }
    }

    /// Keeps NFC on whether or not there is a PIN, for a test key. It must be among the transports.
    ///
    /// Whoever comes near such a key before its owner has set a PIN can set one. Its taps also count
    /// as presses against the limit on writes, so a reader can wear its flash out.
    #[must_use]
    pub const fn with_nfc_always_on(self) -> Self {
        Self {
            nfc_always_on: true,
            ..self
        }
    }

    /// How long a command waits for the button. CTAP asks for at least 10 s.
    #[must_use]
    pub const fn with_press_timeout_ms(self, press_timeout_ms: u32) -> Self {
        Self {
            press_timeout_ms,
            ..self
        }
    }

    pub(crate) fn has_antenna(&self) -> bool {
        self.transports.contains(&Transport::Nfc)
    }
}
