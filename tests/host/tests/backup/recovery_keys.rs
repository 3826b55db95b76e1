//! Turning backup on and off, and what that does to the master keys.

use nestkey_store::sim::SimFlash;
use nestkey_store::{LogStore, Records};

use super::*;

#[test]
fn dropping_a_recovery_key_or_disabling_retires_the_master_key_and_adding_one_does_not() {
    let (mut key, mut spare) = pair();
    let (spares, first) = (spare.become_spare(), key.enroll(at()));
    spare.restore(&key.create_backup().unwrap()).unwrap();
    key.enable(&[public_key(2), public_key(1), spares.clone()])
        .unwrap();
    assert!(log_in(&mut spare, &key.enroll(at())).is_ok() && says(&mut key, OUT_OF_DATE));

    key.enable(&[spares.clone(), public_key(3), public_key(2)])
        .unwrap();
    let second = key.enroll(at());
    assert!(!second.backed_up && log_in(&mut spare, &second).is_err());
    let file = key.create_backup().unwrap();
    assert!(file.open(1).is_none() && file.open(3).is_some());
    assert_eq!(spare.restore(&file).unwrap().master_keys, 1);

    key.as_owner(DISABLE, None).unwrap();
    key.enable(&[spares]).unwrap();
    assert!(log_in(&mut spare, &key.enroll(at())).is_err());
    for made in [first, second] {
        assert!(log_in(&mut key, &made).is_ok() && log_in(&mut spare, &made).is_ok());
    }
}

#[test]
fn the_most_master_keys_that_a_key_takes_fit_a_new_key() {
    let (mut key, mut spare) = pair();
    let (spares, mut made) = (spare.become_spare(), vec![key.enroll(at())]);
    for seed in 2..=10 {
        key.enable(&[spares.clone(), public_key(seed)]).unwrap();
        made.push(key.enroll(at()));
    }
    assert_eq!(key.enable(&[spares]), Err(LIMIT_EXCEEDED));
    let stranger = File::seal(&key.become_spare(), &[vec![1; 32]]);
    assert_eq!(key.restore(&stranger), Err(LIMIT_EXCEEDED));
    assert_eq!(
        spare
            .restore(&key.create_backup().unwrap())
            .unwrap()
            .master_keys,
        10
    );
    assert!(made.iter().all(|it| log_in(&mut spare, it).is_ok()));
    key.as_owner(DISABLE, None).unwrap();
}

#[test]
fn a_list_of_recovery_keys_that_cannot_be_used_is_refused_before_the_press() {
    let (mut key, sound) = (Key::with_pin(1), public_key(1));
    let not_reduced = [&[0xFF; 2], &sound[2..]].concat();
    let small_order = [&sound[..1184], &[0; 32]].concat();
    let four = [1, 2, 3, 4].map(public_key).to_vec();
    let lists = [
        vec![not_reduced],
        vec![small_order],
        vec![sound[1..].to_vec()],
        vec![sound; 2],
        four,
    ];
    for list in lists {
        assert_eq!(key.enable(&list), Err(INVALID_PARAMETER));
    }
    assert!(key.enable(&[]).is_err() && key.world().presses == 0);
}

#[test]
fn firmware_on_trial_writes_nothing_of_backup() {
    let (mut key, flash) = (Key::new(0), SimFlash::new());
    key.store = LogStore::new(flash.clone(), 0);
    key.store.mount_on_trial(&mut || {});
    key.set_pin(2, None, PIN).unwrap();
    let own = bytes(&key.as_owner(RECOVERY_KEY, None).unwrap(), 1);
    assert_eq!(
        key.as_owner(RECOVERY_KEY, Some(map! { 1 => true })),
        Err(NOT_ALLOWED)
    );
    assert_eq!(key.enable_now(&[public_key(1)]), Err(NOT_ALLOWED));
    assert_eq!(
        key.restore(&File::seal(&own, &[vec![1; 32]])),
        Err(NOT_ALLOWED)
    );
    assert!(!flash.contains(&public_key(1)[..32]) && key.store.format() == 1);
}
