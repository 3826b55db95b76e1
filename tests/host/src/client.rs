//! CTAP2's commands, from the platform's side, for any authenticator.

use crate::map;
use crate::pin::{Shared, Token};
use crate::wire::*;

const CHALLENGE: &[u8] = &[0xc1; 32];
const AUTH_PARAM_PREFIX: &[u8] = &[0xff; 32];

/// The parameters of a registration or a login.
#[derive(Clone, Debug)]
pub struct Ceremony {
    pub rp_id: &'static str,
    pub user: u16,
    pub algorithm: i32,
    /// The allowList or the excludeList.
    pub listed: Vec<Vec<u8>>,
    pub extensions: Option<Value>,
    pub rk: Option<bool>,
    pub up: Option<bool>,
    pub uv: Option<bool>,
    pub token: Option<Token>,
}

impl Ceremony {
    pub fn at(rp_id: &'static str) -> Self {
        let (listed, extensions, token) = (vec![], None, None);
        Self {
            rp_id,
            user: 0,
            algorithm: -7,
            listed,
            extensions,
            rk: None,
            up: None,
            uv: None,
            token,
        }
    }

    pub fn passkey(self, user: u16) -> Self {
        Self {
            user,
            rk: Some(true),
            ..self
        }
    }

    pub fn listing(self, id: &[u8]) -> Self {
        Self {
            listed: vec![id.to_vec()],
            ..self
        }
    }

    pub fn silent(self) -> Self {
        Self {
            up: Some(false),
            ..self
        }
    }

    pub fn with(self, token: &Token) -> Self {
        Self {
            token: Some(token.clone()),
            ..self
        }
    }

    pub fn registration(&self) -> Value {
        map! {
            1 => CHALLENGE,
            2 => map! { "id" => self.rp_id },
            3 => user(self.user, "name"),
            4 => vec![map! { "alg" => self.algorithm, "type" => "public-key" }],
            5 => self.list(),
            6 => self.extensions.clone(),
            7 => self.options(),
            8 => self.token.as_ref().map(|token| token.authenticate(&[CHALLENGE])),
            9 => self.token.as_ref().map(|token| token.protocol),
        }
    }

    pub fn login(&self) -> Value {
        map! {
            1 => self.rp_id,
            2 => CHALLENGE,
            3 => self.list(),
            4 => self.extensions.clone(),
            5 => self.options(),
            6 => self.token.as_ref().map(|token| token.authenticate(&[CHALLENGE])),
            7 => self.token.as_ref().map(|token| token.protocol),
        }
    }

    fn list(&self) -> Option<Vec<Value>> {
        (!self.listed.is_empty()).then(|| self.listed.iter().map(|id| descriptor(id)).collect())
    }

    fn options(&self) -> Value {
        map! { "rk" => self.rk, "up" => self.up, "uv" => self.uv }
    }
}

pub fn descriptor(id: &[u8]) -> Value {
    map! { "id" => id, "type" => "public-key" }
}

pub fn user(id: u16, name: &str) -> Value {
    map! { "id" => &id.to_be_bytes()[..], "name" => name }
}

/// What a registration or an assertion says.
#[derive(Clone, Debug)]
pub struct Signed {
    pub id: Vec<u8>,
    pub present: bool,
    pub verified: bool,
    pub backup_eligible: bool,
    pub backed_up: bool,
    pub counter: u32,
    pub response: Value,
}

impl Signed {
    fn parse(response: Value) -> Self {
        let data = bytes(&response, 2);
        Self {
            id: match data[32] & 0x40 {
                0 => bytes(get(&response, 1).unwrap(), "id"),
                _ => data[55..][..data[54].into()].to_vec(),
            },
            present: data[32] & 0x01 != 0,
            verified: data[32] & 0x04 != 0,
            backup_eligible: data[32] & 0x08 != 0,
            backed_up: data[32] & 0x10 != 0,
            counter: u32::from_be_bytes(data[33..37].try_into().unwrap()),
            response,
        }
    }
}

pub trait Client {
    /// One CTAP2 request, and its response.
    fn exchange(&mut self, request: &[u8]) -> Vec<u8>;

    fn command(&mut self, command: u8, parameters: Option<Value>) -> Reply {
        let parameters = parameters.as_ref().map(encode).unwrap_or_default();
        match &self.exchange(&[&[command], &parameters[..]].concat())[..] {
            [0] => Ok(Value::Null),
            [0, cbor @ ..] => Ok(ciborium::from_reader(cbor).unwrap()),
            [status] => Err(*status),
            other => panic!("a failure came with data: {other:x?}"),
        }
    }

    fn register(&mut self, ceremony: &Ceremony) -> Reply<Signed> {
        self.command(MAKE_CREDENTIAL, Some(ceremony.registration()))
            .map(Signed::parse)
    }

    fn log_in(&mut self, ceremony: &Ceremony) -> Reply<Signed> {
        self.command(GET_ASSERTION, Some(ceremony.login()))
            .map(Signed::parse)
    }

    fn next_assertion(&mut self) -> Reply<Signed> {
        self.command(GET_NEXT_ASSERTION, None).map(Signed::parse)
    }

    fn retries(&mut self) -> Reply<u64> {
        Ok(number(
            &self.command(CLIENT_PIN, Some(map! { 1 => 2, 2 => 1 }))?,
            3,
        ))
    }

    fn agree(&mut self, protocol: u8) -> Reply<Shared> {
        let response = self.command(CLIENT_PIN, Some(map! { 1 => protocol, 2 => 2 }))?;
        Ok(Shared::agree(protocol, get(&response, 1).unwrap()))
    }

    /// Sets the first PIN, or changes the `old` one.
    fn set_pin(&mut self, protocol: u8, old: Option<&str>, new: &str) -> Reply {
        let shared = self.agree(protocol)?;
        let (new, old) = (shared.new_pin(new), old.map(|old| shared.pin_hash(old)));
        let param = shared
            .mac
            .authenticate(&[&new, old.as_deref().unwrap_or_default()]);
        let subcommand = if old.is_some() { 4 } else { 3 };
        let request = map! {
            1 => protocol, 2 => subcommand, 3 => shared.public, 4 => param, 5 => new, 6 => old,
        };
        self.command(CLIENT_PIN, Some(request))
    }

    fn token(&mut self, protocol: u8, pin: &str, permits: u8, rp_id: Option<&str>) -> Reply<Token> {
        let shared = self.agree(protocol)?;
        let (public, hash) = (shared.public.clone(), shared.pin_hash(pin));
        let request =
            map! { 1 => protocol, 2 => 9, 3 => public, 6 => hash, 9 => permits, 10 => rp_id };
        let key = shared.decrypt(&bytes(&self.command(CLIENT_PIN, Some(request))?, 2));
        Ok(Token { protocol, key })
    }

    fn manage(&mut self, subcommand: u8, params: Option<Value>, token: Option<&Token>) -> Reply {
        self.guarded(CREDENTIAL_MANAGEMENT, &[], subcommand, params, token)
    }

    fn configure(&mut self, subcommand: u8, params: Option<Value>, token: Option<&Token>) -> Reply {
        self.guarded(
            CONFIG,
            &[AUTH_PARAM_PREFIX, &[CONFIG]].concat(),
            subcommand,
            params,
            token,
        )
    }

    fn backup(&mut self, subcommand: u8, params: Option<Value>, token: Option<&Token>) -> Reply {
        let prefix = [AUTH_PARAM_PREFIX, &[BACKUP]].concat();
        self.guarded(BACKUP, &prefix, subcommand, params, token)
    }

    /// The owner's NFC switch.
    fn turn_nfc(&mut self, on: bool, pin: Option<&str>) -> Reply {
        let token = pin
            .map(|pin| self.token(2, pin, Token::CONFIG, None))
            .transpose()?;
        let setting = map! { 1 => NFC_SETTING, 2 => on };
        self.configure(0xFF, Some(setting), token.as_ref())
    }

    fn guarded(
        &mut self,
        command: u8,
        prefix: &[u8],
        subcommand: u8,
        params: Option<Value>,
        token: Option<&Token>,
    ) -> Reply {
        let encoded = params.as_ref().map(encode).unwrap_or_default();
        let param = token.map(|token| token.authenticate(&[prefix, &[subcommand], &encoded]));
        let protocol = token.map(|token| token.protocol);
        self.command(
            command,
            Some(map! { 1 => subcommand, 2 => params, 3 => protocol, 4 => param }),
        )
    }

    fn delete(&mut self, id: &[u8], token: Option<&Token>) -> Reply {
        self.manage(6, Some(map! { 2 => descriptor(id) }), token)
    }

    /// Writes `array` and its checksum, in fragments.
    fn write_blob(&mut self, array: &[u8], token: Option<&Token>) -> Reply<()> {
        let whole = [array, &sha256(array)[..16]].concat();
        (0..whole.len()).step_by(500).try_for_each(|offset| {
            let fragment = &whole[offset..whole.len().min(offset + 500)];
            self.write_fragment(fragment, offset, whole.len(), token)
                .map(drop)
        })
    }

    fn write_fragment(
        &mut self,
        data: &[u8],
        at: usize,
        len: usize,
        token: Option<&Token>,
    ) -> Reply {
        let message = [
            AUTH_PARAM_PREFIX,
            &[LARGE_BLOBS, 0],
            &(at as u32).to_le_bytes(),
            &sha256(data),
        ];
        let request = map! {
            2 => data,
            3 => at as u64,
            4 => (at == 0).then_some(len as u64),
            5 => token.map(|token| token.authenticate(&message)),
            6 => token.map(|token| token.protocol),
        };
        self.command(LARGE_BLOBS, Some(request))
    }

    fn read_blob(&mut self) -> Reply<Vec<u8>> {
        Ok(bytes(
            &self.command(LARGE_BLOBS, Some(map! { 1 => 7000, 3 => 0 }))?,
            1,
        ))
    }
}
