//! Stands in for RustCrypto's `sha3` in the images, so that ML-KEM hashes with the Keccak that is
//! there already.

#![no_std]
#![forbid(unsafe_code)]

use digest::consts::{U32, U64};
pub use digest::{self, Digest};
use digest::{FixedOutput, HashMarker, Output, OutputSizeUser, Update};

macro_rules! hash {
    ($name:ident, $len:literal, $size:ty) => {
        #[doc = concat!("SHA-3 with a digest of ", $len, " bytes.")]
        #[derive(Default)]
        pub struct $name(nestkey_keccak::Sha3<$len>);

        impl HashMarker for $name {}

        impl OutputSizeUser for $name {
            type OutputSize = $size;
        }

        impl Update for $name {
            fn update(&mut self, data: &[u8]) {
                self.0.absorb(data);
            }
        }

        impl FixedOutput for $name {
            fn finalize_into(mut self, out: &mut Output<Self>) {
                self.0.finish(&mut out.0);
            }
        }
    };
}

hash!(Sha3_256, 32, U32);
hash!(Sha3_512, 64, U64);
