//! Reading the whole log, and deciding which cells count. Nothing here writes to flash.

use core::cmp::Ordering;

use embedded_storage::nor_flash::MultiwriteNorFlash;

use super::LogStore;
use super::index::{DOUBLED, Entry};
use super::page::{BORROWED, CELLS_PER_PAGE, PAGES_WITH_BORROWED, Page, Place, State};
use crate::cell::{Cell, Content, Header, LAYOUT_VERSION};
use crate::damage::{Damage, Loss};
use crate::key::Key;
use crate::records::{Checkpoint, Error, MAX_RECORD_LEN};
use crate::root::{self, FORMAT, Root};

pub(super) struct Findings {
    pub(super) root: Option<Root>,
    /// What the root remembers, and what is missing now.
    pub(super) damage: Damage,
}

/// Of two different versions of a record, the higher counts.
///
/// A change is acknowledged only once the old version is wiped. So while that can still be read it
/// is safe to keep, and a record that may be a torn write need never replace it.
fn rank(header: Header) -> (bool, u32) {
    (header.certain, header.sequence)
}

impl<F: MultiwriteNorFlash> LogStore<F> {
    /// Fills the index, and marks as dirty each page that holds anything but records that count and
    /// wiped cells. A record that is being moved counts anywhere else before it does on `shunned`.
    pub(super) fn scan(
        &mut self,
        shunned: Option<usize>,
        checkpoint: Checkpoint,
    ) -> Result<Findings, Error> {
        self.index.clear();
        self.sequence = 0;
        self.load_page_headers()?;
        let mut ruins = Damage::NONE;
        for page in 0..PAGES_WITH_BORROWED {
            if self.pages[page].state != State::Counter {
                self.scan_page(page, shunned, &mut ruins, checkpoint)?;
            }
        }
        if self.index.first_in(BORROWED).is_none() {
            self.pages[BORROWED] = Page::COUNTER;
        }
        for key in DOUBLED {
            self.reconcile_copies(key)?;
        }
        let root = self.read_root()?;
        let inventory = root.as_ref().and_then(|root| root.inventory.as_ref());
        if inventory.is_some() {
            self.format = FORMAT;
        }

        let mut damage = inventory.map_or(ruins, |inventory| inventory.damage);
        if root.is_none() {
            damage.add(Loss::Unidentified);
        }
        for key in Key::all() {
            if root::is_ruled_out(inventory, key) {
                self.drop_if_uncertain(key)?;
            } else if self.index.copies(key) == 0 && root::is_expected(inventory, key) {
                damage.add_record(key);
            }
        }
        Ok(Findings { root, damage })
    }

    fn load_page_headers(&mut self) -> Result<(), Error> {
        for number in 0..PAGES_WITH_BORROWED {
            self.pages[number] = Page::load(&mut self.region, number)?;
        }
        let most_wear = self.pages.iter().map(|page| page.wear).max().unwrap_or(0);
        for page in &mut self.pages {
            if page.state == State::Raw {
                page.wear = most_wear;
            }
        }
        if Page::is_counters(&mut self.region, BORROWED)? {
            self.pages[BORROWED] = Page::COUNTER;
        }
        Ok(())
    }

    /// `ruins` gets what can be told from the wreckage, which is all that format 1 has to go by.
    fn scan_page(
        &mut self,
        page: usize,
        shunned: Option<usize>,
        ruins: &mut Damage,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let (mut cell, is_open) = (Cell::new(), self.pages[page].state == State::Open);
        for position in 0..CELLS_PER_PAGE {
            checkpoint();
            let place = Place::new(page, position);
            cell.load(&mut self.region, place.address())?;
            let is_clean = match cell.content() {
                Content::Blank => continue,
                Content::Wiped => true,
                Content::Debris => false,
                Content::Record(header) => {
                    let is_clean = header.certain && cell.is_framed();
                    self.admit(header, place, shunned, &mut cell)? && is_clean
                }
                Content::Ruin(number) => {
                    match Key::from_number(number) {
                        // A half-erased page is full of these.
                        _ if !is_open => {}
                        Some(key) if key.slot().is_some() || key == Key::BLOB_HEAD => {
                            ruins.add_record(key);
                        }
                        // Any other record is missed by name.
                        Some(_) => {}
                        None => ruins.add(Loss::Unidentified),
                    }
                    false
                }
            };
            self.pages[page].dirty |= !(is_clean && is_open);
            self.pages[page].used = position as u8 + 1;
        }
        if page != BORROWED && self.pages[page].used > 0 && Page::is_ruin(&mut self.region, page)? {
            ruins.add(Loss::Unidentified);
        }
        Ok(())
    }

    /// Indexes a record, and says so, unless another cell outranks it.
    fn admit(
        &mut self,
        header: Header,
        place: Place,
        shunned: Option<usize>,
        scratch: &mut Cell,
    ) -> Result<bool, Error> {
        let known = Entry::from_number(header.key);
        let Some(entry) = known.filter(|_| header.version <= LAYOUT_VERSION.into()) else {
            // A newer store has other signs of it, and a torn write must not pass for one.
            return (!header.certain).then_some(false).ok_or(Error::NewerFormat);
        };
        if entry != Entry::first(entry.key) {
            self.format = FORMAT;
        }
        self.sequence = self.sequence.max(header.sequence);
        if let Some((rival, rivals_place)) = self.examine(entry, scratch)? {
            // An open page has all the records that were being moved, so preferring it leaves the
            // other page with none.
            let standing = |place: Place| {
                let page = place.page();
                (Some(page) != shunned, self.pages[page].state == State::Open)
            };
            let is_same = (rival.sequence, rival.checksum) == (header.sequence, header.checksum);
            let wins = match is_same {
                true => standing(place) > standing(rivals_place),
                false => rank(header) > rank(rival),
            };
            if !wins {
                return Ok(false);
            }
            self.pages[rivals_place.page()].dirty = true;
        }
        self.index.insert(entry, place, header.tag, header.len);
        Ok(true)
    }

    /// Leaves either two equal copies on different pages, or only the better one current.
    fn reconcile_copies(&mut self, key: Key) -> Result<(), Error> {
        let (first, cell) = (Entry::first(key), &mut Cell::new());
        if let Some(second) = first.other()
            && let Some((one, here)) = self.examine(first, cell)?
            && let Some((other, there)) = self.examine(second, cell)?
        {
            let (entry, header, place) = match rank(one).cmp(&rank(other)) {
                Ordering::Less => (first, one, here),
                Ordering::Equal if here.page() != there.page() => return Ok(()),
                _ => (second, other, there),
            };
            // Until it is replaced, a stale copy is what survives the loss of the other's page.
            match header.certain {
                true => self.index.mark_stale(entry),
                false => self.discard(entry, place),
            }
        }
        Ok(())
    }

    fn drop_if_uncertain(&mut self, key: Key) -> Result<(), Error> {
        for entry in Entry::copies(key) {
            if self.index.place(entry).is_some()
                && let Some((header, place)) = self.examine(entry, &mut Cell::new())?
                && !header.certain
            {
                self.discard(entry, place);
            }
        }
        Ok(())
    }

    fn read_root(&mut self) -> Result<Option<Root>, Error> {
        let mut value = [0; MAX_RECORD_LEN];
        let len = self.fetch(Key::ROOT, &mut value)?;
        Root::decode(&value[..len])
    }

    fn examine(&mut self, entry: Entry, cell: &mut Cell) -> Result<Option<(Header, Place)>, Error> {
        let Some(place) = self.index.place(entry) else {
            return Ok(None);
        };
        cell.load(&mut self.region, place.address())?;
        Ok(cell.mend().map(|header| (header, place)))
    }

    fn discard(&mut self, entry: Entry, place: Place) {
        self.index.remove(entry);
        self.pages[place.page()].dirty = true;
    }
}
