//! Backups from the host's side: whole transfers, and files that a test seals itself.

use aes_gcm::aead::{Aead, Payload};
use aes_gcm::{Aes256Gcm, KeyInit};
use nestkey_backup::{FileKey, PUBLIC_KEY_LEN, SEALED_KEY_LEN, recovery};

use crate::client::{Ceremony, Client, Signed};
use crate::key::Key;
use crate::map;
use crate::pin::Token;
use crate::wire::*;

pub const PIN: &str = "246810";

pub const STATUS: u8 = 1;
pub const LIST_PASSKEYS: u8 = 2;
pub const RECOVERY_KEY: u8 = 3;
pub const ENABLE: u8 = 4;
pub const DISABLE: u8 = 5;
pub const CREATE_BEGIN: u8 = 6;
pub const CREATE_NEXT: u8 = 7;
pub const CREATE_CONFIRM: u8 = 8;
pub const RESTORE_BEGIN: u8 = 9;
pub const RESTORE_CHECK: u8 = 10;
pub const RESTORE_APPROVE: u8 = 11;
pub const RESTORE_WRITE: u8 = 12;

const STANZAS_START: usize = 16;
const STANZA_LEN: usize = 16 + SEALED_KEY_LEN;

/// The public half of the recovery key whose seed is 32 of this byte.
pub fn public_key(seed: u8) -> Vec<u8> {
    let mut key = [0; PUBLIC_KEY_LEN];
    recovery::public_key(&[seed; 32], &mut key, &|| {});
    key.to_vec()
}

pub fn listing(keys: &[Vec<u8>]) -> Option<Value> {
    Some(map! { 1 => keys.iter().map(|it| it.clone().into()).collect::<Vec<Value>>() })
}

/// A backup, in the parts that a restore sends.
#[derive(Clone, PartialEq)]
pub struct File {
    pub sealed_keys: Vec<Vec<u8>>,
    pub pieces: Vec<Vec<u8>>,
}

impl File {
    /// What anyone can make who has a public recovery key.
    pub fn seal(public_key: &[u8], plaintexts: &[Vec<u8>]) -> Self {
        let (file_key, mut sealed) = (FileKey([9; 32]), [0; SEALED_KEY_LEN]);
        recovery::seal(
            public_key.try_into().unwrap(),
            &file_key,
            &[8; 64],
            &mut sealed,
            &|| {},
        )
        .unwrap();
        let seal = |(number, plaintext): (usize, &Vec<u8>)| {
            let (mut piece, is_last) = (
                [plaintext, &[0; 16][..]].concat(),
                number + 1 == plaintexts.len(),
            );
            file_key
                .seal_piece(number as u16, is_last, &mut piece)
                .unwrap();
            piece
        };
        Self {
            sealed_keys: vec![sealed.to_vec()],
            pieces: plaintexts.iter().enumerate().map(seal).collect(),
        }
    }

    /// The plaintext of each piece, if the file was sealed to [`public_key`] of `seed`.
    pub fn open(&self, seed: u8) -> Option<Vec<Vec<u8>>> {
        let mut file_key = FileKey([0; 32]);
        self.sealed_keys.iter().find(|it| {
            recovery::open(
                &[seed; 32],
                it[..].try_into().unwrap(),
                &mut file_key,
                &|| {},
            )
            .is_ok()
        })?;
        let open = |(number, piece): (usize, &Vec<u8>)| {
            let is_last = number + 1 == self.pieces.len();
            file_key
                .open_piece(number as u16, is_last, &mut piece.clone())
                .unwrap()
                .to_vec()
        };
        Some(self.pieces.iter().enumerate().map(open).collect())
    }
}

/// An ES256 passkey as a piece holds it, with 16 of `nonce` in its ID and 32 of `seed`.
pub fn exported(rp_id: &str, user: u16, nonce: &[u8], seed: u8, entry: &[u8]) -> Vec<u8> {
    let text = |room: usize, bytes: &[u8]| {
        [&[bytes.len() as u8], bytes, &vec![0; room - bytes.len()]].concat()
    };
    let fields: [&[u8]; _] = [
        &(-7i32).to_be_bytes(),
        &[0x09],
        nonce,
        &sha256(rp_id),
        &[seed; 32],
        &text(64, &user.to_be_bytes()),
        &text(64, b"name"),
        &text(64, b""),
        &text(64, rp_id.as_bytes()),
        &text(32, b""),
        &(entry.len() as u16).to_be_bytes(),
        entry,
    ];
    fields.concat()
}

/// An entry of the large-blob array, as a client makes it.
pub fn blob_entry(large_blob_key: &[u8], data: &[u8]) -> Value {
    let (nonce, size) = ([5; 12], data.len() as u64);
    let aad = &[&b"blob"[..], &size.to_le_bytes()].concat();
    let cipher = Aes256Gcm::new_from_slice(large_blob_key).unwrap();
    let ciphertext = cipher.encrypt(&nonce.into(), Payload { msg: data, aad });
    map! { 1 => ciphertext.unwrap(), 2 => &nonce[..], 3 => size }
}

/// What a restore says that it did.
#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    pub added: u64,
    pub already_here: u64,
    pub skipped: Vec<String>,
    pub master_keys: u64,
    pub entries: u64,
    pub entries_skipped: u64,
}

impl Tally {
    fn add(&mut self, response: &Value) {
        self.added += number(response, 1);
        self.already_here += number(response, 2);
        for skipped in get(response, 3).unwrap().as_array().unwrap() {
            let words = skipped
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it.as_text().unwrap());
            self.skipped.push(words.collect::<Vec<_>>().join(" "));
        }
        self.master_keys += number(response, 4);
        self.entries += number(response, 5);
        self.entries_skipped += number(response, 6);
    }
}

/// What an owner does, whose PIN is [`PIN`].
impl Key {
    pub fn with_pin(seed: u64) -> Self {
        let mut key = Self::new(seed);
        key.set_pin(2, None, PIN).unwrap();
        key
    }

    pub fn as_owner(&mut self, subcommand: u8, params: Option<Value>) -> Reply {
        let token = self.token(2, PIN, Token::CONFIG | Token::MANAGE, None)?;
        self.backup(subcommand, params, Some(&token))
    }

    pub fn enroll(&mut self, ceremony: Ceremony) -> Signed {
        let token = self.token(2, PIN, Token::MAKE_CREDENTIAL, None).unwrap();
        self.register(&ceremony.with(&token)).unwrap()
    }

    pub fn backup_status(&mut self) -> Value {
        self.backup(STATUS, None, None).unwrap()
    }

    /// The fingerprints of the recovery keys, sorted.
    pub fn recovery_keys(&mut self) -> Vec<Vec<u8>> {
        let status = self.backup_status();
        let listed = get(&status, 1).unwrap().as_array().unwrap().iter();
        let mut fingerprints: Vec<_> = listed.map(|it| it.as_bytes().unwrap().clone()).collect();
        fingerprints.sort();
        fingerprints
    }

    pub fn become_spare(&mut self) -> Vec<u8> {
        bytes(
            &self
                .as_owner(RECOVERY_KEY, Some(map! { 1 => true }))
                .unwrap(),
            1,
        )
    }

    /// With a long press, and no plugging in.
    pub fn enable_now(&mut self, keys: &[Vec<u8>]) -> Reply<()> {
        let usual_ms = std::mem::replace(&mut self.world().hold_ms, 3_100);
        let outcome = self.as_owner(ENABLE, listing(keys));
        self.world().hold_ms = usual_ms;
        outcome.map(drop)
    }

    pub fn enable(&mut self, keys: &[Vec<u8>]) -> Reply<()> {
        self.replug();
        self.enable_now(keys)
    }

    /// A backup and its checksum, which has yet to be confirmed.
    pub fn export(&mut self, token: &Token) -> Reply<(File, Vec<u8>)> {
        let header = bytes(&self.backup(CREATE_BEGIN, None, Some(token))?, 1);
        let stanzas = header[STANZAS_START..].chunks(STANZA_LEN);
        let sealed_keys = stanzas.map(|it| it[16..].to_vec()).collect();
        let (mut pieces, mut checksum) = (vec![], sha256(&header));
        loop {
            let response = self.backup(CREATE_NEXT, None, Some(token))?;
            let piece = bytes(&response, 1);
            checksum = sha256([&checksum[..], &piece].concat());
            pieces.push(piece[2..].to_vec());
            if get(&response, 3) == Some(&true.into()) {
                return Ok((
                    File {
                        sealed_keys,
                        pieces,
                    },
                    checksum,
                ));
            }
        }
    }

    pub fn create_backup(&mut self) -> Reply<File> {
        let token = self.token(2, PIN, Token::CONFIG, None)?;
        let (file, checksum) = self.export(&token)?;
        self.backup(CREATE_CONFIRM, Some(map! { 1 => checksum }), Some(&token))?;
        Ok(file)
    }

    /// One pass over the pieces.
    pub fn send_pieces(&mut self, subcommand: u8, file: &File, token: &Token) -> Reply<Tally> {
        let mut tally = Tally::default();
        for (number, piece) in file.pieces.iter().enumerate() {
            let params = map! { 1 => piece.clone(), 2 => number + 1 == file.pieces.len() };
            tally.add(&self.backup(subcommand, Some(params), Some(token))?);
        }
        Ok(tally)
    }

    /// All of a restore that comes before the first write.
    pub fn approve_restore(&mut self, file: &File, token: &Token) -> Reply<Tally> {
        let sealed = map! { 1 => file.sealed_keys[0].clone() };
        self.backup(RESTORE_BEGIN, Some(sealed), Some(token))?;
        let foreseen = self.send_pieces(RESTORE_CHECK, file, token)?;
        self.backup(RESTORE_APPROVE, None, Some(token))?;
        Ok(foreseen)
    }

    /// The file's first recovery key must be this key's own.
    pub fn restore(&mut self, file: &File) -> Reply<Tally> {
        let token = self.token(2, PIN, Token::CONFIG, None)?;
        self.approve_restore(file, &token)?;
        self.send_pieces(RESTORE_WRITE, file, &token)
    }

    /// Every record but the PIN's, which each use of the PIN rewrites.
    pub fn records(&mut self) -> Vec<Vec<u8>> {
        use nestkey_store::{Key as Record, MAX_RECORD_LEN, Records};
        let mut record = [0; MAX_RECORD_LEN];
        let names = Record::passkeys().chain([Record::MASTER, Record::SETTINGS, Record::BACKUP]);
        let read = |name| {
            let len = self.store.read(name, &mut record).unwrap();
            record[..len].to_vec()
        };
        let mut records: Vec<_> = names.map(read).collect();
        records.push(self.read_blob().unwrap());
        records
    }
}
