//! What damaged flash does to backup's records.

use nestkey_store::{Key as Record, Loss, MAX_RECORD_LEN, REGION_LEN, Records};

use super::*;

#[test]
fn master_keys_and_a_spares_recovery_key_survive_any_destroyed_page() {
    let (mut key, _) = pair();
    let keys = [key.become_spare(), public_key(1), public_key(2)];
    let retired = key.enroll(at());
    key.enable(&keys).unwrap();
    let (active, mut mended) = (key.enroll(at()), 0);
    for page in (0..REGION_LEN).step_by(4096) {
        let flash = key.flash.snapshot();
        flash.damage(|bytes| bytes[page..page + 4096].fill(0));
        let mut key = Key::on(flash, 3);
        assert!(log_in(&mut key, &retired).is_ok() && log_in(&mut key, &active).is_ok());
        assert!(says(&mut key, 2) && key.become_spare() == keys[0]);
        let is_lost = key.store.damage().includes(Loss::RecoveryKeys);
        assert_eq!(says(&mut key, LACKS_A_RECOVERY_KEY), is_lost);
        if is_lost {
            assert_eq!(key.create_backup().err(), Some(STORE_DAMAGED));
            key.enable(&keys).unwrap();
            mended += 1;
        }
        assert_eq!(
            key.create_backup().unwrap().open(2).unwrap()[0].len(),
            2 * 32
        );
    }
    assert!(mended > 0);
}

#[test]
fn master_keys_that_are_lost_are_reported_and_a_restore_brings_them_back() {
    let mut key = Key::with_pin(1);
    let own = key.become_spare();
    key.enable(&[own]).unwrap();
    let (passkey, derived) = (key.enroll(at().passkey(0)), key.enroll(at()));
    let (file, mut record) = (key.create_backup().unwrap(), [0; MAX_RECORD_LEN]);
    key.store.read(Record::BACKUP, &mut record).unwrap();
    key.flash.damage(|bytes| {
        while let Some(at) = bytes.windows(100).position(|it| it == &record[..100]) {
            bytes[at..at + 100].fill(0);
        }
    });
    key.replug();
    assert!(key.store.damage().includes(Loss::BackupKeys) && key.recovery_keys().is_empty());
    assert!(log_in(&mut key, &passkey).is_ok() && log_in(&mut key, &derived).is_err());
    key.restore(&file).unwrap();
    assert!(log_in(&mut key, &derived).is_ok());
}
