//! Public keys as COSE keys (RFC 9052 and RFC 9053).

use nestkey_ecc::p256;

use super::cbor::{Raw, Value, Writer};
use super::status::{Result, Status, require};

const KEY_TYPE: i32 = 1;
const ALGORITHM: i32 = 3;
const CURVE: i32 = -1;
const X: i32 = -2;
const Y: i32 = -3;
const PUBLIC: i32 = -1;

const OKP: i32 = 1;
const EC2: i32 = 2;
const AKP: i32 = 7;
const P256: i32 = 1;
const ED25519: i32 = 6;

const UNCOMPRESSED: u8 = 0x04;

/// A P-256 point, uncompressed.
pub(crate) type Point = [u8; p256::PUBLIC_KEY_LEN];

/// How a public key is laid out in COSE.
#[derive(Clone, Copy)]
pub(crate) enum KeyType {
    /// A [`Point`], whose coordinates are members of their own.
    P256,
    Ed25519,
    /// An algorithm key pair: bytes that only the algorithm understands.
    Akp,
}

/// Writes a key of `len` bytes, which `fill` makes in place.
pub(crate) fn write_key(
    key_type: KeyType,
    algorithm: i32,
    len: usize,
    fill: &mut dyn FnMut(&mut [u8]) -> Result<()>,
    out: &mut Writer,
) -> Result<()> {
    let label = match key_type {
        KeyType::P256 => {
            let mut point = [0; p256::PUBLIC_KEY_LEN];
            fill(&mut point)?;
            return write_point(&point, algorithm, out);
        }
        KeyType::Ed25519 => {
            begin_key(out.map(4)?, OKP, algorithm)?;
            out.i32(CURVE)?.i32(ED25519)?;
            X
        }
        KeyType::Akp => {
            begin_key(out.map(3)?, AKP, algorithm)?;
            PUBLIC
        }
    };
    fill(out.i32(label)?.reserve_bytes(len)?)
}

pub(crate) fn write_point(point: &Point, algorithm: i32, out: &mut Writer) -> Result<()> {
    begin_key(out.map(5)?, EC2, algorithm)?;
    out.i32(CURVE)?.i32(P256)?;
    out.i32(X)?.bytes(&point[1..33])?;
    out.i32(Y)?.bytes(&point[33..])?;
    Ok(())
}

fn begin_key(out: &mut Writer, key_type: i32, algorithm: i32) -> Result<()> {
    out.i32(KEY_TYPE)?.i32(key_type)?;
    out.i32(ALGORITHM)?.i32(algorithm)?;
    Ok(())
}

/// Reads a host's key for key agreement. Its algorithm is ignored, since OpenSSH mislabels it.
pub(crate) fn read_point(key: Value) -> Result<Point> {
    let [key_type, curve, x, y] = key.members([KEY_TYPE, CURVE, X, Y])?;
    let kind = (key_type.required()?.int()?, curve.required()?.int()?);
    require(kind == (EC2.into(), P256.into()), Status::InvalidParameter)?;
    let mut point = [UNCOMPRESSED; p256::PUBLIC_KEY_LEN];
    point[1..33].copy_from_slice(x.required()?.array::<32>()?);
    point[33..].copy_from_slice(y.required()?.array::<32>()?);
    Ok(point)
}
