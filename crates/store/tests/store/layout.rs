//! The log's bytes as docs/store.md gives them, read with none of the store's code.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use nestkey_store::REGION_LEN;
use nestkey_store::sim::SimFlash;
use twox_hash::XxHash32;

pub(crate) const PAGE_LEN: usize = 4096;
pub(crate) const COUNTER_PAGES: usize = 2;
pub(crate) const LOG: usize = COUNTER_PAGES * PAGE_LEN;
pub(crate) const CELL_LEN: usize = 408;
pub(crate) const OPEN_WORD: usize = 12;

pub(crate) const CHECKSUM: usize = 8;
pub(crate) const KEY: usize = 16;
pub(crate) const VERSION: usize = 22;
pub(crate) const VALUE: usize = 24;

pub(crate) const ROOT: u16 = 0;
pub(crate) const SECOND_COPY: u16 = 0x8000;

pub(crate) fn pages() -> impl Iterator<Item = usize> + Clone {
    (LOG..REGION_LEN).step_by(PAGE_LEN)
}

pub(crate) fn cells_in(page: usize) -> impl Iterator<Item = Range<usize>> {
    (page + 16..page + PAGE_LEN)
        .step_by(CELL_LEN)
        .map(|at| at..at + CELL_LEN)
}

pub(crate) fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap())
}

fn value_len(cell: &[u8]) -> usize {
    word(cell, KEY) as usize >> 16
}

pub(crate) fn checksum(cell: &[u8]) -> Option<u32> {
    let covered = cell.get(12..VALUE + value_len(cell).next_multiple_of(4))?;
    Some(XxHash32::oneshot(0, covered))
}

/// The key's number, if the cell holds a whole record.
fn key_of(cell: &[u8]) -> Option<u16> {
    let whole = word(cell, 0) == u32::MAX && checksum(cell) == Some(word(cell, CHECKSUM));
    whole.then(|| word(cell, KEY) as u16)
}

/// The cell of each whole record, by its key's number.
pub(crate) fn records(image: &[u8]) -> BTreeMap<u16, Range<usize>> {
    let cells = pages().flat_map(cells_in);
    cells
        .filter_map(|cell| Some((key_of(&image[cell.clone()])?, cell)))
        .collect()
}

/// The cells whose values start with the first bytes of `value`.
pub(crate) fn cells_of(flash: &SimFlash, value: &[u8]) -> Vec<Range<usize>> {
    let image = flash.image();
    let cells = pages().flat_map(cells_in);
    cells
        .filter(|cell| image[cell.start + VALUE..].starts_with(&value[..8]))
        .collect()
}

pub(crate) fn cell_of(flash: &SimFlash, value: &[u8]) -> Range<usize> {
    let [cell] = cells_of(flash, value).try_into().unwrap();
    cell
}

pub(crate) fn free_pages(image: &[u8]) -> Vec<usize> {
    let is_open = |&page: &usize| word(image, page + OPEN_WORD) != u32::MAX;
    let has_header = |&page: &usize| image[page..].starts_with(b"nk\x01\xfe\xff\xff\xff\xff");
    pages()
        .filter(|it| !has_header(it) || !is_open(it))
        .collect()
}

/// Changes a cell's header or value, and mends its checksum.
pub(crate) fn rewrite_field(cell: &mut [u8], at: usize, value: u16) {
    cell[at..at + 2].copy_from_slice(&value.to_le_bytes());
    let checksum = checksum(cell).unwrap();
    cell[CHECKSUM..12].copy_from_slice(&checksum.to_le_bytes());
}

pub(crate) fn with_flipped_bit(flash: &SimFlash, bit: usize) -> SimFlash {
    let copy = flash.snapshot();
    copy.damage(|bytes| bytes[bit / 8] ^= 1 << (bit % 8));
    copy
}

/// Copies of the flash with `ranges` zeroed, erased and garbled.
pub(crate) fn ruins(flash: &SimFlash, ranges: &[Range<usize>]) -> [SimFlash; 3] {
    let mut rng = Rng::with_seed(ranges[0].start as u64);
    [Some(0), Some(0xFF), None].map(|fill| {
        let mut image = flash.image();
        for range in ranges {
            image[range.clone()].fill_with(|| fill.unwrap_or_else(|| rng.u8(..)));
        }
        SimFlash::from_image(&image)
    })
}

/// What a mount must leave, whatever it found.
#[track_caller]
pub(crate) fn assert_sound(flash: &SimFlash, format: u8) {
    let image = flash.image();
    assert!(!free_pages(&image).is_empty(), "no page is free");
    assert!(image.starts_with(b"nkCT") && image[PAGE_LEN..].starts_with(b"nkCT"));
    let records = records(&image);
    for range in pages().flat_map(cells_in) {
        let cell = &image[range.clone()];
        match key_of(cell) {
            Some(key) => {
                let padding = &cell[VALUE + value_len(cell).next_multiple_of(4)..];
                assert!(word(cell, 4) == 0 && padding.iter().all(|&byte| byte == 0xFF));
                assert_eq!(records[&key], range, "two cells hold record {key}");
            }
            None => assert!(
                cell.chunks(4).all(|it| it == [0; 4] || it == [0xFF; 4]),
                "debris at {range:x?}"
            ),
        }
    }
    if format == 1 {
        // The first release refuses any other key, and any other root.
        assert!(records.keys().all(|&key| key < 564));
        assert!((1..=5).all(|key| records.contains_key(&key)));
        return assert_eq!(value_len(&image[records[&ROOT].clone()]), 5);
    }
    for key in
        (0..4).filter(|key| records.contains_key(key) || records.contains_key(&(key | SECOND_COPY)))
    {
        let [first, second] = [key, key | SECOND_COPY].map(|key| records[&key].clone());
        assert_ne!(first.start / PAGE_LEN, second.start / PAGE_LEN);
        assert_eq!(image[first][VALUE..], image[second][VALUE..]);
    }
}
