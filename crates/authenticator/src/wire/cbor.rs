//! CTAP's canonical CBOR (section 8): one pass that checks a request, lazy views into it, and a
//! writer for responses.

use core::ops::Range;

use minicbor::data::{Int, Type};
use minicbor::encode::write::Cursor;
use minicbor::{CborLen, Decoder, Encoder};

use super::status::{Result, Status, require};

/// How deep maps and arrays may nest. CTAP's own messages need four.
const MAX_DEPTH: usize = 8;

/// One item of a request that has been checked.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a>(&'a [u8]);

/// A map's member, which may be absent.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a>(Option<Value<'a>>);

/// What a map's members are named by.
pub(crate) trait Label: Copy {
    fn names(self, key: Value) -> bool;
}

impl Label for i32 {
    fn names(self, key: Value) -> bool {
        key.int() == Ok(self.into())
    }
}

impl Label for &str {
    fn names(self, key: Value) -> bool {
        key.text() == Ok(self)
    }
}

impl<'a> Value<'a> {
    pub(crate) const EMPTY_MAP: Self = Self(b"\xa0");

    /// A command's parameters. None at all are the same as an empty map.
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self::EMPTY_MAP);
        }
        check_canonical(bytes).map_err(|_| Status::InvalidCbor)?;
        Ok(Self(bytes))
    }

    pub(crate) fn encoded(self) -> &'a [u8] {
        self.0
    }

    pub(crate) fn bool(self) -> Result<bool> {
        Ok(Decoder::new(self.0).bool()?)
    }

    pub(crate) fn int(self) -> Result<i128> {
        Ok(Decoder::new(self.0).int()?.into())
    }

    pub(crate) fn uint(self) -> Result<u64> {
        self.int()?.try_into().or(Err(Status::CborUnexpectedType))
    }

    /// A length or an offset. One that is too large to address stays too large.
    pub(crate) fn size(self) -> Result<usize> {
        Ok(self.uint()?.try_into().unwrap_or(usize::MAX))
    }

    pub(crate) fn bytes(self) -> Result<&'a [u8]> {
        Ok(Decoder::new(self.0).bytes()?)
    }

    pub(crate) fn array<const N: usize>(self) -> Result<&'a [u8; N]> {
        self.bytes()?.try_into().or(Err(Status::InvalidParameter))
    }

    pub(crate) fn text(self) -> Result<&'a str> {
        Ok(Decoder::new(self.0).str()?)
    }

    pub(crate) fn items(self) -> Result<Items<'a>> {
        let mut decoder = Decoder::new(self.0);
        decoder.array()?;
        Ok(Items(&self.0[decoder.position()..]))
    }

    /// The members with these labels, found in one pass. Any others are skipped.
    pub(crate) fn members<const N: usize>(
        self,
        labels: [impl Label; N],
    ) -> Result<[Member<'a>; N]> {
        let mut decoder = Decoder::new(self.0);
        decoder.map()?;
        let mut items = Items(&self.0[decoder.position()..]);
        let mut members = [Member(None); N];
        while let (Some(key), value) = (items.next(), items.next()) {
            if let Some(index) = labels.iter().position(|label| label.names(key)) {
                members[index] = Member(value);
            }
        }
        Ok(members)
    }

    /// The members labelled 1 to 4. Each other number of labels costs a copy of [`Self::members`].
    #[inline(never)]
    pub(crate) fn first_members(self) -> Result<[Member<'a>; 4]> {
        self.members([1, 2, 3, 4])
    }
}

impl<'a> Member<'a> {
    pub(crate) fn required(self) -> Result<Value<'a>> {
        self.0.ok_or(Status::MissingParameter)
    }

    /// As [`Self::required`], within one of WebAuthn's structures. Without it, that structure is
    /// of the wrong type (section 8).
    pub(crate) fn field(self) -> Result<Value<'a>> {
        self.0.ok_or(Status::CborUnexpectedType)
    }

    pub(crate) fn value(self) -> Option<Value<'a>> {
        self.0
    }

    pub(crate) fn optional<T>(
        self,
        read: impl FnOnce(Value<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.0.map(read).transpose()
    }

    /// Whether the member is there and is `true`.
    pub(crate) fn flag(self) -> Result<bool> {
        Ok(self.optional(Value::bool)? == Some(true))
    }

    /// As [`Value::members`], where an absent map is an empty one.
    pub(crate) fn members<const N: usize>(self, labels: [impl Label; N]) -> Result<[Self; N]> {
        self.0.map_or(Ok([self; N]), |map| map.members(labels))
    }

    /// As [`Value::items`], where an absent array is an empty one.
    pub(crate) fn items(self) -> Result<Items<'a>> {
        self.0.map_or(Ok(Items(&[])), Value::items)
    }
}

/// The rest of an array.
#[derive(Clone)]
pub(crate) struct Items<'a>(&'a [u8]);

impl<'a> Items<'a> {
    /// Items from elsewhere than a request. They end at the first that is malformed.
    pub(crate) fn of_unchecked(encoded: &'a [u8]) -> Self {
        Self(encoded)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Value<'a>;

    fn next(&mut self) -> Option<Value<'a>> {
        let mut decoder = Decoder::new(self.0);
        decoder.skip().ok()?;
        self.0.split_off(..decoder.position()).map(Value)
    }
}

/// A map or an array that the check is inside.
#[derive(Clone, Copy, Default)]
struct Level<'a> {
    /// The items still to come, keys and values alike.
    remaining: u64,
    is_map: bool,
    item_start: usize,
    last_key: &'a [u8],
}

/// Demands exactly one item: shortest forms, definite lengths, no tags, and keys in rising order.
/// Each turn takes a byte or more, so a length that lies ends at the end of the input.
fn check_canonical(bytes: &[u8]) -> Result<()> {
    let mut decoder = Decoder::new(bytes);
    let mut levels = [Level::default(); MAX_DEPTH + 1];
    let mut depth = 0;
    levels[0].remaining = 1;
    loop {
        levels[depth].item_start = decoder.position();
        if let Some(inner) = check_head(&mut decoder)? {
            depth += 1;
            *levels.get_mut(depth).ok_or(Status::InvalidCbor)? = inner;
            continue;
        }
        // An item has ended, and with it perhaps those that hold it.
        loop {
            let level = &mut levels[depth];
            if level.is_map && level.remaining.is_multiple_of(2) {
                let key = &bytes[level.item_start..decoder.position()];
                require(level.last_key < key, Status::InvalidCbor)?;
                level.last_key = key;
            }
            level.remaining -= 1;
            match (level.remaining, depth) {
                (1.., _) => break,
                (0, 0) => return require(decoder.position() == bytes.len(), Status::InvalidCbor),
                (0, _) => depth -= 1,
            }
        }
    }
}

/// Takes one item, or only the head of one that holds others.
fn check_head<'a>(decoder: &mut Decoder) -> Result<Option<Level<'a>>> {
    let start = decoder.position();
    let kind = decoder.datatype()?;
    let (argument, payload) = match kind {
        Type::Bool | Type::Null | Type::Undefined | Type::Simple => (None, 0),
        Type::F16 | Type::F32 | Type::F64 => (None, 0),
        Type::Bytes => decoder
            .bytes()
            .map(|it| (Some(it.len() as u64), it.len()))?,
        Type::String => decoder.str().map(|it| (Some(it.len() as u64), it.len()))?,
        Type::Array => (decoder.array()?, 0),
        Type::Map => (decoder.map()?, 0),
        _ => (Some(magnitude(decoder.int()?)), 0),
    };
    let Some(argument) = argument else {
        return Ok(decoder.skip().map(|()| None)?);
    };
    let shortest = decoder.position() - start == argument.cbor_len(&mut ()) + payload;
    require(shortest, Status::InvalidCbor)?;
    let is_map = kind == Type::Map;
    let remaining = argument.saturating_mul(if is_map { 2 } else { 1 });
    let holds_items = remaining > 0 && (is_map || kind == Type::Array);
    Ok(holds_items.then_some(Level {
        remaining,
        is_map,
        ..Level::default()
    }))
}

/// The number that CBOR writes for an integer.
fn magnitude(int: Int) -> u64 {
    let int = i128::from(int);
    int.max(!int) as u64
}

/// Writes a response. Maps must be given their members in canonical order.
pub(crate) type Writer<'a> = Encoder<Cursor<&'a mut [u8]>>;

pub(crate) fn writer(out: &mut [u8]) -> Writer<'_> {
    Encoder::new(Cursor::new(out))
}

/// The length of a map whose members are `always` and those of `optional` that are true.
pub(crate) fn count<const N: usize>(always: u64, optional: [bool; N]) -> u64 {
    always + optional.into_iter().map(u64::from).sum::<u64>()
}

/// What responses need beyond CBOR's items.
pub(crate) trait Raw {
    fn len(&self) -> usize;

    /// All that is not yet written, for a caller who then reserves what it has filled.
    fn rest(&mut self) -> &mut [u8];

    /// Steps over `len` bytes, for the caller to fill.
    fn reserve(&mut self, len: usize) -> Result<&mut [u8]>;

    /// Writes a byte string whose contents already lie further on in the writer's own buffer.
    fn bytes_from(&mut self, contents: Range<usize>) -> Result<()>;

    /// Writes the head of a byte string, and steps over its `len` bytes for the caller to fill.
    fn reserve_bytes(&mut self, len: usize) -> Result<&mut [u8]>;

    fn raw(&mut self, bytes: &[u8]) -> Result<&mut Self> {
        self.reserve(bytes.len())?.copy_from_slice(bytes);
        Ok(self)
    }
}

impl Raw for Writer<'_> {
    fn len(&self) -> usize {
        self.writer().position()
    }

    fn rest(&mut self) -> &mut [u8] {
        let start = self.len();
        &mut self.writer_mut().get_mut()[start..]
    }

    fn bytes_from(&mut self, contents: Range<usize>) -> Result<()> {
        let start = self.bytes_len(contents.len() as u64)?.len();
        require(start <= contents.start, Status::Other)?;
        self.reserve(contents.len())?;
        self.writer_mut().get_mut().copy_within(contents, start);
        Ok(())
    }

    fn reserve_bytes(&mut self, len: usize) -> Result<&mut [u8]> {
        self.bytes_len(len as u64)?.reserve(len)
    }

    fn reserve(&mut self, len: usize) -> Result<&mut [u8]> {
        let (start, cursor) = (self.len(), self.writer_mut());
        require(len <= cursor.get_ref().len() - start, Status::Other)?;
        cursor.set_position(start + len);
        Ok(&mut cursor.get_mut()[start..start + len])
    }
}
