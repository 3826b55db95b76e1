//! A self-signed X.509 certificate in which only the key differs from one to the next.

use nestkey_ecc::p256;

use super::cbor::{self, Raw};
use super::cose::Point;
use super::status::Result;

pub(crate) const SEQUENCE: u8 = 0x30;
const BIT_STRING: u8 = 0x03;
const ONE_LENGTH_BYTE: u8 = 0x81;
const TWO_LENGTH_BYTES: u8 = 0x82;

/// CN=nestkey U2F.
pub(crate) const U2F_SUBJECT: &[u8] =
    b"\x30\x16\x31\x14\x30\x12\x06\x03\x55\x04\x03\x0c\x0bnestkey U2F";
/// The four attributes that the `packed` format demands (WebAuthn, section 8.2.1): C, O, OU and CN.
/// ISO 3166 leaves AA to its users, so it names no country.
pub(crate) const PACKED_SUBJECT: &[u8] = b"\x30\x55\
    \x31\x0b\x30\x09\x06\x03\x55\x04\x06\x13\x02AA\
    \x31\x10\x30\x0e\x06\x03\x55\x04\x0a\x0c\x07nestkey\
    \x31\x22\x30\x20\x06\x03\x55\x04\x0b\x0c\x19Authenticator Attestation\
    \x31\x10\x30\x0e\x06\x03\x55\x04\x03\x0c\x07nestkey";

const VERSION_3: &[u8] = b"\xa0\x03\x02\x01\x02";
const SERIAL_NUMBER: &[u8] = b"\x02\x01\x01";
const ECDSA_WITH_SHA256: &[u8] = b"\x30\x0a\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02";
/// From 2000, with no end.
const VALIDITY: &[u8] = b"\x30\x20\x17\x0d000101000000Z\x18\x0f99991231235959Z";
/// SubjectPublicKeyInfo for P-256, up to the point.
const KEY_INFO: &[u8] = b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\
                          \x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
/// basicConstraints: not an authority.
const EXTENSIONS: &[u8] = b"\xa3\x0d\x30\x0b\x30\x09\x06\x03\x55\x1d\x13\x04\x02\x30\x00";

/// `sign` signs the concatenation of its argument with the key of `point`. Returns the length.
pub(crate) fn write_self_signed(
    subject: &[u8],
    point: &Point,
    sign: impl FnOnce(&[&[u8]]) -> p256::Signature,
    out: &mut [u8],
) -> Result<usize> {
    let total_len = |parts: &[&[u8]]| parts.iter().map(|part| part.len()).sum::<usize>();
    let mut signed = [
        &[],
        VERSION_3,
        SERIAL_NUMBER,
        ECDSA_WITH_SHA256,
        subject,
        VALIDITY,
        subject,
        KEY_INFO,
        point,
        EXTENSIONS,
    ];
    let [high, low] = (total_len(&signed) as u16).to_be_bytes();
    let (short, long) = (
        [SEQUENCE, ONE_LENGTH_BYTE, low],
        [SEQUENCE, TWO_LENGTH_BYTES, high, low],
    );
    signed[0] = if high == 0 { &short } else { &long };

    let signature = sign(&signed);
    let signature = signature.as_bytes();
    let rest = [
        ECDSA_WITH_SHA256,
        &[BIT_STRING, 1 + signature.len() as u8, 0],
        signature,
    ];
    let len = total_len(&signed) + total_len(&rest);
    let mut out = cbor::writer(out);
    out.raw(&[SEQUENCE, TWO_LENGTH_BYTES])?
        .raw(&(len as u16).to_be_bytes())?;
    for part in signed.iter().chain(&rest) {
        out.raw(part)?;
    }
    Ok(out.len())
}
