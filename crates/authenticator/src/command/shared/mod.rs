//! What several commands have in common.

pub(crate) mod ceremony;
pub(crate) mod entities;
pub(crate) mod extension;
pub(crate) mod pin_uv_auth;
pub(crate) mod session;
pub(crate) mod transfer;
pub(crate) mod upload;

use core::ops::Range;

use crate::wire::cbor::{self, Value, Writer};
use crate::wire::status::Result;

/// The buffer behind the command byte: the request's parameters, and later the response's.
pub(crate) struct Exchange<'a> {
    pub(crate) buffer: &'a mut [u8],
    request_len: usize,
}

impl<'a> Exchange<'a> {
    /// `None` if the request is longer than the buffer.
    pub(crate) fn new(buffer: &'a mut [u8], request_len: usize) -> Option<Self> {
        (request_len <= buffer.len()).then_some(Self {
            buffer,
            request_len,
        })
    }

    pub(crate) fn request(&self) -> Result<Value<'_>> {
        Value::parse(&self.buffer[..self.request_len])
    }

    /// Where in the buffer a part of the request lies.
    pub(crate) fn place_of(&self, part: &[u8]) -> Range<usize> {
        let start = part.as_ptr().addr() - self.buffer.as_ptr().addr();
        start..start + part.len()
    }

    /// Ends every borrow of the request.
    pub(crate) fn respond(self) -> Writer<'a> {
        cbor::writer(self.buffer)
    }
}
