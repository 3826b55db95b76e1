//! The firmware's authenticator and store as a WebAssembly module with no imports.
//!
//! One instance is one key. Its caller, `src/device/core.ts`, fills the flash and puts a seed in
//! the message buffer, calls [`power_up`] once, and then exchanges messages through that buffer.

// The rest of the workspace's checks also build this crate for the host.
#![cfg_attr(target_family = "wasm", no_std)]

mod board;

use nestkey_authenticator::{Authenticator, Firmware, Platform, Tier};
use nestkey_ctaphid::MESSAGE_LEN;
use nestkey_keccak::Shake256;
use nestkey_store::{LogStore, REGION_LEN};

use crate::board::{Flash, Noise, Time, Willing};

const SEED_LEN: usize = 32;
const FIRMWARE: Firmware = Firmware {
    version: u32::from_be_bytes([
        0,
        number(env!("CARGO_PKG_VERSION_MAJOR")),
        number(env!("CARGO_PKG_VERSION_MINOR")),
        number(env!("CARGO_PKG_VERSION_PATCH")),
    ]),
    board: "wasm",
    tier: Tier::Virtual,
};

static mut FLASH: [u8; REGION_LEN] = [0; REGION_LEN];
static mut MESSAGE: [u8; MESSAGE_LEN] = [0; MESSAGE_LEN];
static mut KEY: Option<Key> = None;

struct Key {
    authenticator: Authenticator,
    store: LogStore<Flash>,
    noise: Noise,
    time: Time,
}

impl Key {
    fn run<T>(&mut self, work: impl FnOnce(&mut Authenticator, &mut Platform) -> T) -> T {
        let platform = &mut Platform {
            link: &mut Willing,
            records: &mut self.store,
            entropy: &mut self.noise,
            clock: &mut self.time,
            user: &mut Willing,
        };
        self.authenticator.idle(platform);
        work(&mut self.authenticator, platform)
    }
}

/// Where the flash is.
#[unsafe(no_mangle)]
pub extern "C" fn flash() -> *mut u8 {
    (&raw mut FLASH).cast()
}

/// The bytes of flash.
#[unsafe(no_mangle)]
pub extern "C" fn flash_len() -> usize {
    REGION_LEN
}

/// Where the message buffer is.
#[unsafe(no_mangle)]
pub extern "C" fn message() -> *mut u8 {
    (&raw mut MESSAGE).cast()
}

/// The bytes in the message buffer.
#[unsafe(no_mangle)]
pub extern "C" fn message_len() -> usize {
    MESSAGE_LEN
}

/// Mounts the store, and seeds the noise with the first 32 bytes of the message buffer.
#[unsafe(no_mangle)]
pub extern "C" fn power_up() {
    with_statics(|key, message| {
        *key = None;
        let flash = &raw mut FLASH;
        // SAFETY: only a key refers to the flash, and any earlier key has just been dropped.
        let mut store = LogStore::new(Flash(unsafe { &mut *flash }), 0);
        store.mount(&mut || {});
        let mut noise = Shake256::new();
        noise.absorb(&message[..SEED_LEN]);
        *key = Some(Key {
            authenticator: Authenticator::new(FIRMWARE),
            store,
            noise: Noise(noise),
            time: Time(0),
        });
    });
}

/// Answers the CTAP2 request of `len` bytes in the buffer, and returns the response's length.
#[unsafe(no_mangle)]
pub extern "C" fn ctap2(len: usize) -> usize {
    with_statics(|key, message| {
        let answer = |key: &mut Key| key.run(|it, platform| it.ctap2(platform, 0, message, len));
        key.as_mut().map_or(0, answer)
    })
}

/// Signs what no honest key would, for a scripted fault.
///
/// The buffer's first `len` bytes are a credential's ID and then the data to sign, which starts
/// with the RP ID's hash. They are replaced with the credential's seed and the signature. Returns
/// the length of those two, or zero if there is no such credential.
#[unsafe(no_mangle)]
pub extern "C" fn sign_unchecked(id_len: usize, len: usize) -> usize {
    let signed = with_statics(|key, message| {
        let request = *message;
        let (id, data) = request.get(..len)?.split_at_checked(id_len)?;
        let credential = (data.first_chunk()?, id);
        let (seed_out, out) = message.split_at_mut(SEED_LEN);
        let key = key.as_mut()?;
        let (len, seed) = key.run(|it, on| it.sign_unchecked(on, credential, data, out))?;
        seed_out.copy_from_slice(&*seed);
        Some(SEED_LEN + len)
    });
    signed.unwrap_or(0)
}

fn with_statics<T>(work: impl FnOnce(&mut Option<Key>, &mut [u8; MESSAGE_LEN]) -> T) -> T {
    let (key, message) = (&raw mut KEY, &raw mut MESSAGE);
    // SAFETY: an instance has one thread and no imports, so nothing else runs until the export that
    // called this returns, and each export calls it once.
    unsafe { work(&mut *key, &mut *message) }
}

const fn number(digits: &str) -> u8 {
    match u8::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("each part of the version fits a byte"),
    }
}

/// JavaScript sees a trap as a `WebAssembly.RuntimeError`.
#[cfg(target_family = "wasm")]
#[panic_handler]
fn trap(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}
