//! A record survives a power cut in the middle of the write that would replace it.

use nestkey_store::{Key, LogStore, MAX_RECORD_LEN, Records, sim::SimFlash};

fn main() -> Result<(), nestkey_store::Error> {
    let flash = SimFlash::new();
    let mut store = LogStore::new(flash.clone(), 0);
    store.mount(&mut || {});
    store.write(Key::SETTINGS, 0, b"kept", &mut || {})?;

    // The power fails in the middle of the next write.
    flash.cut_after(3, 0);
    assert!(store.write(Key::SETTINGS, 0, b"torn", &mut || {}).is_err());
    flash.power_on();
    store.mount(&mut || {});

    let mut value = [0; MAX_RECORD_LEN];
    let len = store.read(Key::SETTINGS, &mut value)?;
    assert_eq!(&value[..len], b"kept");
    println!("The write was torn, and the old record is whole.");
    Ok(())
}
