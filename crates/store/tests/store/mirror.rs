//! The mirror store, on storage that rewrites a page for each write and loses it at a power cut.

use std::cell::RefCell;
use std::rc::Rc;

use embedded_storage::{ReadStorage, Storage};
use fastrand::Rng;
use nestkey_store::{Error, Key, MIRROR_LEN, MirrorStore, Records};

use crate::damage::rewrite_field;
use crate::model::{Change, Contents, PAGE_LEN, passkey, write};

struct Chip {
    bytes: Vec<u8>,
    erases: Vec<u32>,
    /// The writes that succeed before the power fails.
    writes_left: u32,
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
            rng: Rng::with_seed(0),
        })))
    }

    pub(crate) fn mount(&self, writes_left: u32) -> MirrorStore<Self> {
        self.0.borrow_mut().writes_left = writes_left;
        let mut store = MirrorStore::new(self.clone());
        store.mount(&mut || {});
        store
    }

    fn contains(&self, needle: &[u8]) -> bool {
        self.0.borrow().bytes.chunks(PAGE_LEN).any(|page| {
            page.chunks_exact(408)
                .any(|cell| cell[24..].starts_with(needle))
        })
    }
}

impl ReadStorage for Pages {
    type Error = ();

    fn read(&mut self, offset: u32, out: &mut [u8]) -> Result<(), ()> {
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

#[test]
fn power_cuts_leave_the_state_before_or_after_and_never_lower_the_counter() {
    let (pages, mut rng) = (Pages::new(0xFF), Rng::with_seed(1));
    (0..12).for_each(|writes| drop(pages.mount(writes)));
    let (mut store, mut model, mut counter) = (pages.mount(u32::MAX), Contents::default(), 0);
    let mut outcomes = [0; 2];
    for round in 0..600 {
        let change = if round % 60 == 59 {
            Change::Reset
        } else {
            Change::random(&mut rng, 25)
        };
        let mut after = model.clone();
        after.apply(&change);
        let most = if matches!(change, Change::Reset | Change::Large(..)) {
            30
        } else {
            3
        };
        pages.0.borrow_mut().writes_left = rng.u32(..most);
        let acknowledged = change.apply(&mut store).is_ok();
        if acknowledged {
            counter = store.counter().unwrap();
        }
        drop(pages.mount(rng.u32(..6)));
        store = pages.mount(u32::MAX);
        let found = Contents::of(&mut store).unwrap();
        assert!(
            found == after || (found == model && !acknowledged),
            "round {round}"
        );
        assert!(store.counter().unwrap() >= counter);
        for gone in model
            .values()
            .chain(after.values())
            .filter(|it| it.len() >= 8)
        {
            assert_eq!(
                pages.contains(&gone[..8]),
                found.values().any(|kept| kept == gone)
            );
        }
        outcomes[usize::from(found == after)] += usize::from(!acknowledged);
        model = found;
    }
    assert!(outcomes.iter().all(|&count| count > 50), "{outcomes:?}");
}

#[test]
fn ticks_and_pin_checks_wear_fourteen_pages_evenly() {
    let pages = Pages::new(0);
    let mut store = pages.mount(u32::MAX);
    for round in 0..700u32 {
        store
            .write(Key::PIN, 0, &round.to_le_bytes(), &mut || {})
            .unwrap();
    }
    (0..1400 * 256).for_each(|_| _ = store.tick(&mut || {}).unwrap());
    let erases = &pages.0.borrow().erases;
    assert!(
        erases[..14].iter().all(|count| (190..=235).contains(count)),
        "{erases:?}"
    );
}

#[test]
fn the_loss_of_any_one_page_costs_nothing_and_of_a_vital_pair_closes_the_store() {
    let (pages, mut rng, mut model) = (Pages::new(0xFF), Rng::with_seed(2), Contents::default());
    let mut store = pages.mount(u32::MAX);
    for key in [Key::MASTER, Key::PIN]
        .into_iter()
        .chain((0..500).map(passkey))
    {
        let change = write(&mut rng, key, 384);
        change.apply(&mut store).unwrap();
        model.apply(&change);
    }
    let mut start = [0; 40];
    store.peek(passkey(499), &mut start).unwrap();
    assert_eq!(start, model.records[&passkey(499)].1[..40]);
    let lose = |page: usize| pages.0.borrow_mut().bytes[page * PAGE_LEN..][..PAGE_LEN].fill(0x5A);
    for page in (0..18).chain([126, 127]) {
        lose(page);
        assert!(Contents::of(&mut pages.mount(u32::MAX)).unwrap() == model);
    }
    for pair in [0, 14] {
        let counter = pages.mount(u32::MAX).tick(&mut || {}).unwrap();
        [pair, pair + 1].into_iter().for_each(lose);
        let before = pages.0.borrow().bytes.clone();
        let mut store = pages.mount(u32::MAX);
        assert_eq!(store.status(), Err(Error::FailedClosed));
        assert!(pages.0.borrow().bytes == before);
        store.reset(&mut || {}).unwrap();
        assert!(pair == 0 || store.counter().unwrap() >= counter);
    }
}

#[test]
fn another_programs_data_is_left_alone() {
    assert_eq!(Pages::new(0x5A).mount(0).status(), Err(Error::FailedClosed));
}

#[test]
fn it_takes_512_kib_and_deleting_nothing_writes_nothing() {
    let pages = Pages::new(0xFF);
    drop(pages.mount(u32::MAX));
    let mut store = pages.mount(0);
    for key in [Key::PIN, Key::MASTER, passkey(0)] {
        assert_eq!(store.delete(key, &mut || {}), Ok(()));
    }
    assert_eq!(MIRROR_LEN, 512 << 10);
}

#[test]
fn a_newer_store_is_refused_and_never_changed() {
    let pages = Pages::new(0xFF);
    let mut store = pages.mount(u32::MAX);
    store.write(Key::PIN, 0, &[1; 384], &mut || {}).unwrap();
    rewrite_field(&mut pages.0.borrow_mut().bytes[..408], 22, 2);
    let mut store = pages.mount(0);
    assert_eq!(store.status(), Err(Error::NewerFormat));
    assert_eq!(store.reset(&mut || {}), Err(Error::NewerFormat));
}
