//! CBOR values and CTAP's numbers.

pub use ciborium::Value;
use sha2::{Digest, Sha256};

pub type Reply<T = Value> = Result<T, u8>;

pub const MAKE_CREDENTIAL: u8 = 0x01;
pub const GET_ASSERTION: u8 = 0x02;
pub const GET_INFO: u8 = 0x04;
pub const CLIENT_PIN: u8 = 0x06;
pub const RESET: u8 = 0x07;
pub const GET_NEXT_ASSERTION: u8 = 0x08;
pub const CREDENTIAL_MANAGEMENT: u8 = 0x0A;
pub const SELECTION: u8 = 0x0B;
pub const LARGE_BLOBS: u8 = 0x0C;
pub const CONFIG: u8 = 0x0D;
pub const BACKUP: u8 = 0x55;

pub const NFC_SETTING: u64 = 0x1d86_5fb3_c7e2_490a;

pub const INVALID_PARAMETER: u8 = 0x02;
pub const INVALID_SEQ: u8 = 0x04;
pub const LIMIT_EXCEEDED: u8 = 0x15;
pub const LARGE_BLOB_STORAGE_FULL: u8 = 0x18;
pub const KEY_STORE_FULL: u8 = 0x28;
pub const KEEPALIVE_CANCEL: u8 = 0x2D;
pub const NO_CREDENTIALS: u8 = 0x2E;
pub const USER_ACTION_TIMEOUT: u8 = 0x2F;
pub const NOT_ALLOWED: u8 = 0x30;
pub const PIN_INVALID: u8 = 0x31;
pub const PIN_BLOCKED: u8 = 0x32;
pub const PIN_AUTH_INVALID: u8 = 0x33;
pub const PIN_AUTH_BLOCKED: u8 = 0x34;
pub const PIN_NOT_SET: u8 = 0x35;
pub const PUAT_REQUIRED: u8 = 0x36;
pub const PIN_POLICY_VIOLATION: u8 = 0x37;
pub const CHANNEL_BUSY: u8 = 0x06;
pub const UP_REQUIRED: u8 = 0x3B;
pub const INTEGRITY_FAILURE: u8 = 0x3D;
pub const STORE_DAMAGED: u8 = 0xE0;

/// A canonical map. A member whose value is `None` is left out.
#[macro_export]
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::wire::canonical(vec![$((
            $key.into(),
            $crate::wire::Member::member($value),
        )),*])
    };
}

pub trait Member {
    fn member(self) -> Option<Value>;
}

impl<T: Member> Member for Option<T> {
    fn member(self) -> Option<Value> {
        self?.member()
    }
}

macro_rules! members {
    ($($type:ty),*) => {$(
        impl Member for $type {
            fn member(self) -> Option<Value> {
                Some(self.into())
            }
        }
    )*};
}

members!(Value, Vec<Value>, Vec<u8>, &[u8], &str, bool, u8, i32, u64);

pub fn canonical(members: Vec<(Value, Option<Value>)>) -> Value {
    let present = members
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)));
    let mut members: Vec<_> = present.collect();
    members.sort_by_key(|(key, _)| encode(key));
    Value::Map(members)
}

pub fn encode(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).unwrap();
    bytes
}

pub fn get(map: &Value, key: impl Into<Value>) -> Option<&Value> {
    let key = key.into();
    map.as_map()?.iter().find(|it| it.0 == key).map(|it| &it.1)
}

pub fn bytes(map: &Value, key: impl Into<Value>) -> Vec<u8> {
    get(map, key).and_then(Value::as_bytes).unwrap().clone()
}

pub fn number(map: &Value, key: impl Into<Value>) -> u64 {
    get(map, key)
        .and_then(Value::as_integer)
        .unwrap()
        .try_into()
        .unwrap()
}

pub fn sha256(data: impl AsRef<[u8]>) -> Vec<u8> {
    Sha256::digest(data).to_vec()
}
