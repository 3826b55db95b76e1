//! The rules for a PIN, and the one place where a guess is checked.

pub(crate) mod token;

use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use self::token::Token;
use crate::keys::pin_protocol::{KeyAgreement, SharedSecret};
use crate::keys::random::Rng;
use crate::platform::Transport;
use crate::vault::Vault;
use crate::vault::pin::{HASH_LEN, Pin};
use crate::wire::sha256;
use crate::wire::status::{Result, Status, require};

const MAX_MISMATCHES_PER_PLUG: u8 = 3;
/// The last tries are not for NFC. Only a reset lifts a block, so a stranger must not cause one.
const RETRIES_KEPT_FOR_USB: u8 = 3;
/// In bytes, and so also in code points.
pub(crate) const MAX_LENGTH: u8 = 63;
const PADDED_LEN: usize = 64;

/// What the PIN/UV auth protocols keep in RAM (section 6.5.2).
pub(crate) struct PinUvAuth {
    /// It lasts until a wrong PIN or a reset, or over NFC until the tap ends.
    pub(crate) key_agreement: KeyAgreement,
    pub(crate) token: Token,
    /// Wrong PINs in a row since the key was plugged in.
    pub(crate) mismatches: u8,
    asked_over: Transport,
}

impl PinUvAuth {
    pub(crate) const fn new() -> Self {
        Self {
            key_agreement: KeyAgreement::new(),
            token: Token::new(),
            mismatches: 0,
            asked_over: Transport::Usb,
        }
    }

    /// Comes before each command, and says where that came from.
    pub(crate) fn serve(&mut self, transport: Transport) {
        self.asked_over = transport;
        self.key_agreement.serve(transport);
        self.token.serve(transport);
    }

    /// Forgets all that hosts have agreed with the key.
    pub(crate) fn forget_hosts(&mut self) {
        self.end_tap();
        self.token.revoke();
        self.key_agreement.serve(Transport::Usb).regenerate();
    }

    /// Forgets all that a reader has agreed with the key.
    pub(crate) fn end_tap(&mut self) {
        self.token.end_tap();
        self.key_agreement.serve(Transport::Nfc).regenerate();
    }

    /// Whether the next guess needs the key to be plugged in: anew, or in place of a tap.
    pub(crate) fn needs_plugging_in(&self, pin: &Pin) -> bool {
        self.mismatches >= MAX_MISMATCHES_PER_PLUG
            || (self.asked_over == Transport::Nfc && pin.retries() <= RETRIES_KEPT_FOR_USB)
    }

    /// Fails unless a guess would be looked at.
    pub(crate) fn require_unblocked(&self, pin: &Pin) -> Result<()> {
        require(pin.is_set(), Status::PinNotSet)?;
        require(pin.retries() > 0, Status::PinBlocked)?;
        require(!self.needs_plugging_in(pin), Status::PinAuthBlocked)
    }

    /// Checks a guess, in two writes at most. The retry is spent in flash first, so cutting the
    /// power gains nothing.
    pub(crate) fn check_guess(
        &mut self,
        vault: &mut Vault,
        pin: &mut Pin,
        secret: &SharedSecret,
        pin_hash_enc: &[u8],
    ) -> Result<()> {
        self.require_unblocked(pin)?;
        pin.failures += 1;
        pin.save(vault)?;

        let mut guess = Zeroizing::new([0; HASH_LEN]);
        let readable = secret.decrypt(pin_hash_enc, &mut *guess) == Some(HASH_LEN);
        if readable && bool::from(guess.ct_eq(&pin.hash)) {
            (pin.failures, self.mismatches) = (0, 0);
            return Ok(pin.save(vault)?);
        }
        self.key_agreement.regenerate();
        self.mismatches += 1;
        self.require_unblocked(pin).and(Err(Status::PinInvalid))
    }
}

/// Puts the PIN in `new_pin_enc` into the record, if the rules allow that PIN.
pub(crate) fn replace(pin: &mut Pin, secret: &SharedSecret, new_pin_enc: &[u8]) -> Result<()> {
    require(
        secret.plaintext_len(new_pin_enc).is_some(),
        Status::PinAuthInvalid,
    )?;
    let mut padded = Zeroizing::new([0; PADDED_LEN]);
    let decrypted = secret.decrypt(new_pin_enc, &mut *padded);
    require(decrypted == Some(PADDED_LEN), Status::InvalidParameter)?;
    let len = padded
        .iter()
        .rposition(|&byte| byte != 0)
        .map_or(0, |last| last + 1);
    let text = str::from_utf8(&padded[..len]).or(Err(Status::PinPolicyViolation))?;
    let length = text.chars().count() as u8;
    let hash = Zeroizing::new(sha256(&[text.as_bytes()]));
    let unchanged = pin.must_change() && bool::from(hash[..HASH_LEN].ct_eq(&pin.hash));
    let allowed = length >= pin.min_length() && len <= MAX_LENGTH.into() && !unchanged;
    require(allowed, Status::PinPolicyViolation)?;

    pin.hash.copy_from_slice(&hash[..HASH_LEN]);
    (pin.length, pin.failures) = (length, 0);
    pin.set_must_change(false);
    Ok(())
}

/// Revokes both the token in RAM and the persistent one in the record.
pub(crate) fn revoke_tokens(pin: &mut Pin, token: &mut Token, rng: &mut Rng) -> Result<()> {
    token.revoke();
    rng.fill_fresh(&mut pin.persistent_token)
}
