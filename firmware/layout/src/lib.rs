//! The files in `boards/`, as constants for the images and for their linker scripts.
//!
//! `NESTKEY_BOARD` picks the board, and `NESTKEY_LAYOUT=locked` a locked key's layout. A board
//! whose numbers would put its bootloader or its owner's data at risk does not compile.

#![no_std]
#![forbid(unsafe_code)]

use core::ops::Range;

include!(concat!(env!("OUT_DIR"), "/boards.rs"));

/// The firmware's version, as `major << 16 | minor << 8 | patch`.
pub const VERSION: u32 = u32::from_be_bytes([
    0,
    number(env!("CARGO_PKG_VERSION_MAJOR")),
    number(env!("CARGO_PKG_VERSION_MINOR")),
    number(env!("CARGO_PKG_VERSION_PATCH")),
]);
/// The board that is being built for.
pub const BOARD: Board = CHOSEN_BOARD;
/// Whether the application is linked to run under our bootloader.
pub const LOCKED: bool = CHOSEN_LOCKED;
/// The USB identity.
pub const USB: Usb = COMMON_USB;
/// The flash map.
pub const MAP: Map = COMMON_MAP;
/// Where a locked key leaves a note for its next image.
pub const NOTE: Range<u32> = MAP.update.end..MAP.update.end + PAGE;
/// The flash that the application may take.
pub const IMAGE: Range<u32> = if LOCKED { MAP.active } else { BOARD.image };
/// All the RAM that any image is told of, though the chip has four times as much.
pub const RAM: Range<u32> = 0x2000_0000..0x2001_0000;
/// The unit of erasing.
pub const PAGE: u32 = 4096;
/// The only pin that can be the reset pin.
pub const RESET_PIN: u8 = 18;

/// One `board.toml`. Pins are numbered 32 × port + pin, and are active low.
pub struct Board {
    /// The name of its folder.
    pub name: &'static str,
    /// The button's pin.
    pub button: u8,
    /// The LED's pin.
    pub led: u8,
    /// Whether [`RESET_PIN`] resets the chip.
    pub reset_pin: bool,
    /// What the high-voltage regulator must put out, on a board that uses it.
    pub millivolts: Option<u16>,
    /// Whether it has an NFC antenna.
    pub antenna: bool,
    image: Range<u32>,
    factory_bootloader: &'static [Range<u32>],
}

/// What the key calls itself on the bus.
pub struct Usb {
    /// idVendor.
    pub vendor_id: u16,
    /// idProduct.
    pub product_id: u16,
    /// The manufacturer string.
    pub manufacturer: &'static str,
    /// The product string.
    pub product: &'static str,
}

/// Flash, in rising order. Evaluation images use only `counter` and `store`.
pub struct Map {
    /// Our bootloader.
    pub bootloader: Range<u32>,
    /// The public key that updates must be signed with.
    pub update_key: Range<u32>,
    /// The progress of a swap.
    pub state: Range<u32>,
    /// The application.
    pub active: Range<u32>,
    /// The next application, or after a swap the last one.
    pub update: Range<u32>,
    /// The signature counter.
    pub counter: Range<u32>,
    /// The record log.
    pub store: Range<u32>,
}

const fn number(text: &str) -> u8 {
    match u8::from_str_radix(text, 10) {
        Ok(number) => number,
        Err(_) => panic!("each part of the version must fit a byte"),
    }
}

const fn overlap(a: &Range<u32>, b: &Range<u32>) -> bool {
    a.start < b.end && b.start < a.end
}

const _: () = {
    assert!(
        MAP.bootloader.end <= MAP.update_key.start
            && MAP.update_key.end <= MAP.state.start
            && MAP.state.end <= MAP.active.start
            && MAP.active.end <= MAP.update.start
            && NOTE.end <= MAP.counter.start
            && MAP.counter.end == MAP.store.start,
        "the ranges in common.toml are out of order"
    );
    assert!(
        MAP.update.end - MAP.update.start >= MAP.active.end - MAP.active.start + PAGE,
        "the update slot must be a page longer than the active one"
    );

    let image = BOARD.image;
    assert!(
        image.start + 2 * (image.end - image.start).next_multiple_of(PAGE) <= MAP.counter.start,
        "two images must fit below the counter, or staging one would erase credentials"
    );
    let mut ranges = BOARD.factory_bootloader;
    while let [range, rest @ ..] = ranges {
        assert!(
            !overlap(range, &image) && !overlap(range, &(MAP.counter.start..MAP.store.end)),
            "the image or the store would touch the factory bootloader"
        );
        ranges = rest;
    }
    assert!(
        !BOARD.reset_pin || (BOARD.button != RESET_PIN && BOARD.led != RESET_PIN),
        "P0.18 cannot be the reset pin, and the button or the LED as well"
    );
};
