//! Storage that rewrites a page for each write, and loses it at a power cut.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use embedded_storage::{ReadStorage, Storage};
use fastrand::Rng;
use nestkey_store::{MIRROR_LEN, MirrorStore};

use crate::layout::PAGE_LEN;
use crate::model::{Change, Contents, LARGE, SMALL, bytes, passkey, write};

#[derive(Clone)]
struct Chip {
    bytes: Vec<u8>,
    erases: Vec<u32>,
    /// The writes that succeed before the power fails.
    writes_left: u32,
    reads: u32,
    rng: Rng,
}

#[derive(Clone)]
pub(crate) struct Pages(Rc<RefCell<Chip>>);

impl Pages {
    pub(crate) fn new(fill: u8) -> Self {
        let (bytes, erases) = (vec![fill; MIRROR_LEN], vec![0; MIRROR_LEN / PAGE_LEN]);
        Self(Rc::new(RefCell::new(Chip {
            bytes,
            erases,
            writes_left: 0,
            reads: 0,
            rng: Rng::with_seed(0),
        })))
    }

    pub(crate) fn mount(&self, writes_left: u32) -> MirrorStore<Self> {
        self.cut_after(writes_left);
        let mut store = MirrorStore::new(self.clone());
        store.mount(&mut || {});
        store
    }

    /// As [`Self::mount`], leaving the second copies unchecked.
    pub(crate) fn mount_quickly(&self) -> MirrorStore<Self> {
        self.cut_after(u32::MAX);
        let mut store = MirrorStore::new(self.clone());
        store.mount_quickly(&mut || {});
        store
    }

    pub(crate) fn cut_after(&self, writes: u32) {
        self.0.borrow_mut().writes_left = writes;
    }

    /// Another chip in the same state, which tears its pages as `seed` has it.
    pub(crate) fn snapshot(&self, seed: u64) -> Self {
        let rng = Rng::with_seed(seed);
        Self(Rc::new(RefCell::new(Chip {
            rng,
            ..self.0.borrow().clone()
        })))
    }

    pub(crate) fn bytes(&self) -> RefMut<'_, [u8]> {
        RefMut::map(self.0.borrow_mut(), |chip| &mut chip.bytes[..])
    }

    pub(crate) fn erases(&self) -> Vec<u32> {
        self.0.borrow().erases.clone()
    }

    pub(crate) fn writes(&self) -> u32 {
        self.erases().iter().sum()
    }

    pub(crate) fn reads(&self) -> u32 {
        self.0.borrow().reads
    }

    pub(crate) fn contains(&self, needle: &[u8]) -> bool {
        self.0.borrow().bytes.chunks(PAGE_LEN).any(|page| {
            page.chunks_exact(408)
                .any(|cell| cell[24..].starts_with(needle))
        })
    }
}

impl ReadStorage for Pages {
    type Error = ();

    fn read(&mut self, offset: u32, out: &mut [u8]) -> Result<(), ()> {
        self.0.borrow_mut().reads += 1;
        out.copy_from_slice(&self.0.borrow().bytes[offset as usize..][..out.len()]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        MIRROR_LEN
    }
}

impl Storage for Pages {
    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), ()> {
        let (chip, number) = (&mut *self.0.borrow_mut(), offset as usize / PAGE_LEN);
        let page = &mut chip.bytes[number * PAGE_LEN..][..PAGE_LEN];
        chip.erases[number] += 1;
        let (cut, erasing) = (chip.writes_left == 0, chip.rng.bool());
        if !(cut && erasing) {
            page[offset as usize % PAGE_LEN..][..bytes.len()].copy_from_slice(bytes);
        }
        if cut {
            let split = chip.rng.usize(..=PAGE_LEN);
            page[if erasing { 0..split } else { split..PAGE_LEN }].fill(0xFF);
            return Err(());
        }
        chip.writes_left -= 1;
        Ok(())
    }
}

/// A store with the small records, the large values and that many passkeys, and its model.
pub(crate) fn holding(passkeys: usize) -> (Pages, Contents) {
    let (pages, mut model, rng) = (
        Pages::new(0xFF),
        Contents::default(),
        &mut Rng::with_seed(2),
    );
    let mut store = pages.mount(u32::MAX);
    let mut changes = Vec::from(LARGE.map(|large| Change::Large(large, bytes(rng, 500), 500)));
    let keys = SMALL.into_iter().chain((0..passkeys).map(passkey));
    changes.extend(keys.map(|key| write(rng, key, 384)));
    for change in changes {
        change.apply(&mut store).unwrap();
        model.apply(&change);
    }
    (pages, model)
}
