//! Flash that has been destroyed behind the store's back: what that costs, and that it is told.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::slice::from_ref;

use embedded_storage::nor_flash::{ErrorType, MultiwriteNorFlash, NorFlash, ReadNorFlash};
use fastrand::Rng;
use nestkey_store::sim::SimFlash;
use nestkey_store::{Error, Key, Large, LogStore, Loss, MAX_RECORD_LEN, REGION_LEN, Records};

use crate::cutting::{Expected, carry_on, cost, cut_the_mount, torn_by, until_erasing};
use crate::layout::{self, LOG, PAGE_LEN, VALUE, cell_of, cells_of, ruins};
use crate::model::{Change, Contents, LARGE, Rig, SMALL, Store, passkey, write};

const LARGE_LOSSES: [Loss; 3] = [Loss::Attestation, Loss::EnterpriseAttestation, Loss::Blob];

/// Checks that the store has nothing but what `model` has, and reports exactly what it lacks.
#[track_caller]
fn assert_tells_its_losses(store: &mut Store, model: &Contents) -> Contents {
    let (found, damage) = (Contents::of(store).unwrap(), store.damage());
    assert!(
        found
            .records
            .iter()
            .all(|(key, it)| model.records[key] == *it)
    );
    let is_lost = |key: &Key| model.records.contains_key(key) && !found.records.contains_key(key);
    assert!(!is_lost(&Key::PIN));
    if damage.includes(Loss::Unidentified) {
        return found;
    }
    assert_eq!(
        Key::passkeys().filter(is_lost).count(),
        damage.passkeys().into()
    );
    assert_eq!(damage.includes(Loss::Passkeys), damage.passkeys() > 0);
    assert_eq!(damage.includes(Loss::MasterKey), is_lost(&Key::MASTER));
    assert_eq!(damage.includes(Loss::Settings), is_lost(&Key::SETTINGS));
    assert_eq!(damage.includes(Loss::BackupKeys), is_lost(&Key::BACKUP));
    let lacks_a_part = Key::RECOVERY_KEYS.iter().any(is_lost);
    assert_eq!(damage.includes(Loss::RecoveryKeys), lacks_a_part);
    for ((found, stored), loss) in found.large.iter().zip(&model.large).zip(LARGE_LOSSES) {
        assert!(found == stored || found.is_empty());
        assert_eq!(damage.includes(loss), found != stored);
    }
    found
}

fn spoil(flash: &SimFlash, value: &[u8]) {
    for cell in cells_of(flash, value) {
        flash.damage(|bytes| bytes[cell.start + VALUE] ^= 0xFF);
    }
}

#[test]
fn any_one_destroyed_page_costs_only_the_passkeys_and_large_values_on_it() {
    let mut rig = Rig::full(1).with_backup().worn();
    (0..5).for_each(|_| rig.apply(&Change::Tick));
    for page in (0..REGION_LEN).step_by(PAGE_LEN) {
        let on_it = layout::records(&rig.flash.image())
            .split_off(&64)
            .into_iter();
        let on_it =
            on_it.filter(|(key, cell)| *key < 564 && cell.start / PAGE_LEN == page / PAGE_LEN);
        let on_it = on_it.count();
        for flash in ruins(&rig.flash, from_ref(&(page..page + PAGE_LEN))) {
            let mut store = flash.mount();
            let found = assert_tells_its_losses(&mut store, &rig.model);
            assert!(SMALL.iter().all(|key| found.records.contains_key(key)));
            assert!(found.records.contains_key(&Key::BACKUP));
            assert_eq!(usize::from(store.damage().passkeys()), on_it);
            assert!(!store.damage().includes(Loss::Unidentified));
            assert_eq!(store.counter(), Ok(5));
            carry_on(&flash, &mut store, found, &mut rig.rng);
        }
    }
}

#[test]
fn a_page_can_be_destroyed_at_any_point_of_a_change_of_the_pin() {
    let mut rig = Rig::new(2).filled(12).worn();
    let change = until_erasing(&mut rig, 2, |rng| write(rng, Key::PIN, 12));
    let expected = Expected::new(&rig, &change);
    for torn in torn_by(&rig, &change, 1) {
        let records = layout::records(&torn.image());
        for key in [0, 1, 2, 3]
            .into_iter()
            .flat_map(|key| [key, key | layout::SECOND_COPY])
        {
            let (flash, page) = (torn.snapshot(), records[&key].start / PAGE_LEN * PAGE_LEN);
            flash.damage(|bytes| bytes[page..page + PAGE_LEN].fill(0));
            let mut store = flash.mount();
            let (found, models) = (
                Contents::of(&mut store).unwrap(),
                [&expected.before, &expected.after],
            );
            let is_like = |it: &&Contents| {
                SMALL
                    .iter()
                    .all(|key| found.records[key] == it.records[key])
            };
            assert_tells_its_losses(&mut store, models.into_iter().find(is_like).unwrap());
            assert!(!store.damage().includes(Loss::Unidentified));
        }
    }
}

#[test]
fn a_page_can_be_destroyed_at_any_point_of_the_recovery_from_that() {
    let mut rig = Rig::new(3);
    SMALL.into_iter().for_each(|key| rig.write(key, 8));
    let change = write(&mut rig.rng, Key::PIN, 8);
    for torn in torn_by(&rig, &change, 1) {
        for cut in 0..cost(&torn, |copy| drop(copy.mount())) {
            let twice = torn.snapshot();
            twice.cut_after(cut, cut);
            twice.mount();
            twice.power_on();
            let cells = layout::records(&twice.image()).into_values();
            for page in BTreeSet::from_iter(cells.map(|cell| cell.start / PAGE_LEN * PAGE_LEN)) {
                let flash = twice.snapshot();
                flash.damage(|bytes| bytes[page..page + PAGE_LEN].fill(0));
                let store = flash.mount();
                assert_eq!(store.status(), Ok(()));
                assert!(store.damage().is_empty() && store.tag(Key::PIN).is_some());
            }
        }
    }
}

#[test]
fn a_damaged_passkey_costs_only_itself_and_leaves_the_flash() {
    let mut rig = Rig::small(1, 2);
    let (_, value) = rig.model.records.remove(&passkey(1)).unwrap();
    let cell = cell_of(&rig.flash, &value);
    for range in [cell.start + 40..cell.start + 50, cell] {
        for flash in ruins(&rig.flash, &[range]) {
            let mut store = flash.mount();
            assert!(Contents::of(&mut store).unwrap() == rig.model);
            assert!(!flash.contains(&value[..8]) && !flash.contains(&value[100..108]));
            assert_eq!(store.damage().passkeys(), 1);
        }
    }
}

#[test]
fn a_loss_is_remembered_through_cuts_and_adds_up_until_it_is_dismissed_or_reset() {
    let mut rig = Rig::new(3).filled(12);
    for (lost, key) in [passkey(1), passkey(400)].into_iter().enumerate() {
        spoil(&rig.flash, &rig.model.records.remove(&key).unwrap().1);
        cut_the_mount(&rig.flash, &rig.model, 1);
        rig.store = rig.flash.mount();
        assert_eq!(usize::from(rig.store.damage().passkeys()), lost + 1);
    }
    let reset = rig.flash.snapshot();
    reset.mount().reset(&mut || {}).unwrap();
    rig.store.dismiss_damage(&mut || {}).unwrap();
    assert!(reset.mount().damage().is_empty() && rig.flash.mount().damage().is_empty());
    rig.remount_and_check();
}

#[test]
fn a_damaged_large_value_costs_only_itself_and_can_be_written_again_or_dismissed() {
    let rig = Rig::full(2);
    let records = layout::records(&rig.flash.image());
    for ((large, loss), head) in LARGE.into_iter().zip(LARGE_LOSSES).zip([4, 5, 15]) {
        let mut model = rig.model.clone();
        let value = std::mem::take(&mut model.large[large as usize]);
        for cell in [
            cell_of(&rig.flash, &value[MAX_RECORD_LEN..]),
            records[&head].clone(),
        ] {
            for flash in ruins(&rig.flash, &[cell]) {
                let mut store = flash.mount();
                assert_eq!(large.len(&mut store), Err(Error::Lost));
                assert!(assert_tells_its_losses(&mut store, &rig.model) == model);

                let dismissed = flash.snapshot();
                dismissed.mount().dismiss_damage(&mut || {}).unwrap();
                assert_eq!(large.len(&mut dismissed.mount()), Ok(0));
                assert!(dismissed.mount().damage().is_empty() && !dismissed.contains(&value[..8]));

                Change::Large(large, vec![7; 500], 500)
                    .apply(&mut store)
                    .unwrap();
                assert_eq!(large.len(&mut store), Ok(500));
                assert!(store.damage().includes(loss));
            }
        }
    }
}

#[test]
fn staging_afresh_replaces_a_staged_chunk_that_is_damaged() {
    let mut rig = Rig::new(14);
    let staged = b"an upload that was given up";
    Large::Blob
        .stage(&mut rig.store, 0, staged, &mut || {})
        .unwrap();
    spoil(&rig.flash, staged);
    rig.write_large(Large::Blob, 500);
    rig.remount_and_check();
    assert!(rig.store.damage().is_empty());
}

#[test]
fn losing_both_copies_of_the_master_key_or_the_settings_costs_only_that_and_reads_as_lost() {
    let rig = Rig::small(3, 2);
    for key in [Key::MASTER, Key::SETTINGS] {
        for flash in ruins(
            &rig.flash,
            &cells_of(&rig.flash, &rig.model.records[&key].1),
        ) {
            let found = assert_tells_its_losses(&mut flash.mount(), &rig.model);
            assert_eq!(found.records.len() + 1, rig.model.records.len());
            let (mut store, out) = (flash.mount(), &mut [0; MAX_RECORD_LEN]);
            assert_eq!(store.read(key, out), Err(Error::Lost));
            store.delete(key, &mut || {}).unwrap();
            assert_eq!(flash.mount().read(key, out), Ok(0));
        }
    }
}

#[test]
fn losing_both_copies_of_the_root_loses_nothing_but_is_reported() {
    let mut rig = Rig::small(4, 2);
    let records = layout::records(&rig.flash.image());
    let roots = [0, layout::SECOND_COPY].map(|key| records[&key].clone());
    for flash in ruins(&rig.flash, &roots) {
        let mut store = flash.mount();
        assert!(store.damage().includes(Loss::Unidentified));
        carry_on(&flash, &mut store, rig.model.clone(), &mut rig.rng);
    }
}

#[test]
fn losing_every_copy_of_the_pin_fails_closed_until_a_reset() {
    for rig in [Rig::small(3, 1), Rig::small(3, 2)] {
        for flash in ruins(
            &rig.flash,
            &cells_of(&rig.flash, &rig.model.records[&Key::PIN].1),
        ) {
            let image = flash.image();
            let mut store = flash.mount();
            let closed = Error::FailedClosed;
            assert_eq!(
                store.read(passkey(0), &mut [0; MAX_RECORD_LEN]),
                Err(closed)
            );
            assert_eq!(store.write(Key::PIN, 0, b"mine", &mut || {}), Err(closed));
            assert_eq!(store.dismiss_damage(&mut || {}), Err(closed));
            assert_eq!(
                (store.tick(&mut || {}), store.tag(passkey(0))),
                (Err(closed), None)
            );
            assert!(flash.image() == image);

            store.reset(&mut || {}).unwrap();
            assert!(Contents::of(&mut flash.mount()).unwrap() == Contents::default());
            assert_eq!(store.counter(), rig.store.counter());
        }
    }
}

#[test]
fn losing_every_record_fails_closed_and_is_not_taken_for_a_new_key() {
    for flash in ruins(&Rig::small(4, 2).flash, from_ref(&(LOG..REGION_LEN))) {
        assert_eq!(flash.mount().status(), Err(Error::FailedClosed));
    }
}

#[test]
fn damage_after_the_mount_is_caught_by_the_read_and_reported() {
    let mut rig = Rig::small(5, 2);
    let out = &mut [0; MAX_RECORD_LEN];
    spoil(
        &rig.flash,
        &rig.model.records.remove(&passkey(2)).unwrap().1,
    );
    assert_eq!(rig.store.read(passkey(2), out), Err(Error::Lost));
    rig.check();
    rig.apply(&Change::Delete(passkey(2)));
    assert_eq!(rig.store.damage().passkeys(), 1);

    spoil(
        &rig.flash,
        &rig.model.records.remove(&passkey(3)).unwrap().1,
    );
    rig.store.check(&mut || {}).unwrap();
    assert_eq!(rig.store.damage().passkeys(), 2);

    let pin = cells_of(&rig.flash, &rig.model.records[&Key::PIN].1);
    for cell in pin {
        rig.check();
        rig.flash.damage(|bytes| bytes[cell].fill(0));
    }
    assert_eq!(rig.store.read(Key::PIN, out), Err(Error::FailedClosed));
    assert_eq!(rig.store.status(), Err(Error::FailedClosed));
    rig.apply(&Change::Reset);
    rig.remount_and_check();
}

#[test]
fn a_cell_that_comes_to_hold_another_record_is_not_taken_for_its_own() {
    let mut rig = Rig::small(12, 2);
    let [other, cell] =
        [passkey(1), passkey(0)].map(|key| cell_of(&rig.flash, &rig.model.records[&key].1));
    rig.flash
        .damage(|bytes| bytes.copy_within(other, cell.start));
    let read = rig.store.read(passkey(0), &mut [0; MAX_RECORD_LEN]);
    assert_eq!(read, Err(Error::Lost));
}

/// Flash that, once told to, says that it has written a value and has not.
struct Worn<'a>(SimFlash, &'a Cell<bool>);

impl ErrorType for Worn<'_> {
    type Error = <SimFlash as ErrorType>::Error;
}

impl ReadNorFlash for Worn<'_> {
    const READ_SIZE: usize = SimFlash::READ_SIZE;

    fn read(&mut self, offset: u32, out: &mut [u8]) -> Result<(), Self::Error> {
        self.0.read(offset, out)
    }

    fn capacity(&self) -> usize {
        self.0.capacity()
    }
}

impl NorFlash for Worn<'_> {
    const WRITE_SIZE: usize = SimFlash::WRITE_SIZE;
    const ERASE_SIZE: usize = SimFlash::ERASE_SIZE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        self.0.erase(from, to)
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        let len = if self.1.get() { 4 } else { bytes.len() };
        self.0.write(offset, &bytes[..len])
    }
}

impl MultiwriteNorFlash for Worn<'_> {}

#[test]
fn a_write_that_does_not_take_keeps_the_old_value() {
    let (mut rig, failing) = (Rig::small(6, 2), Cell::new(false));
    let mut store = LogStore::new(Worn(rig.flash.clone(), &failing), 0);
    store.mount(&mut || {});
    failing.set(true);
    let written = store.write(Key::PIN, 0, &[1; 64], &mut || {});
    assert_eq!(written, Err(Error::Flash));
    assert_eq!(store.reset(&mut || {}), Err(Error::Flash));
    rig.remount_and_check();
}

#[test]
fn a_damaged_page_header_costs_nothing() {
    let mut rig = Rig::new(7).filled(12).worn();
    for at in layout::pages().flat_map(|page| [page, page + 4, page + 8, page + 12]) {
        for flash in ruins(&rig.flash, from_ref(&(at..at + 4))) {
            let mut store = flash.mount();
            assert!(store.damage().is_empty());
            carry_on(&flash, &mut store, rig.model.clone(), &mut rig.rng);
        }
    }
}

#[test]
fn random_damage_never_yields_a_wrong_value_a_silent_loss_or_an_unusable_store() {
    let (mut rig, mut rng) = (Rig::full(11), Rng::with_seed(11));
    rig.apply(&Change::Tick);
    let (mut open, mut closed) = (0, 0);
    for _ in 0..400 {
        let mut image = rig.flash.image();
        for _ in 0..rng.usize(1..40) {
            let len = 1 << rng.usize(..16);
            let at = rng.usize(LOG..REGION_LEN - len);
            let fill = [Some(0), Some(0xFF), None][rng.usize(..3)];
            image[at..at + len].fill_with(|| fill.unwrap_or_else(|| rng.u8(..)));
        }
        let flash = SimFlash::from_image(&image);
        let mut store = flash.mount();
        let found = if store.status().is_ok() {
            open += 1;
            assert_tells_its_losses(&mut store, &rig.model)
        } else {
            closed += 1;
            store.reset(&mut || {}).unwrap();
            Contents::default()
        };
        assert_eq!(store.counter(), Ok(1));
        carry_on(&flash, &mut store, found, &mut rng);
    }
    assert!(open > 20 && closed > 5, "{open} open, {closed} closed");
}
