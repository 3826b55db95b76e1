//! P-256 and Ed25519 behind one small front.
//!
//! ```
//! use nestkey_ecc::p256::{SecretKey, verify};
//!
//! let (key, digest) = (SecretKey::from_seed(&[1; 32]), [2; 32]);
//! let signature = key.sign(&digest, None);
//! verify(&key.public_key(), &digest, signature.as_bytes())?;
//! # Ok::<(), nestkey_ecc::Error>(())
//! ```
//!
//! No branch and no address depends on a secret. Each operation on a secret wipes the stack that it
//! used, and a key is wiped when it is dropped. Moving a key leaves a copy, so borrow it instead.

#![no_std]
#![deny(unsafe_code)]
#![cfg_attr(
    not(all(cortex_m4, feature = "unstable-twins")),
    allow(unreachable_pub)
)]

mod comb;
pub mod ed25519;
mod error;
mod integer;
mod invert;
pub mod p256;
mod scalar;
pub mod x25519;

#[cfg(all(cortex_m4, feature = "unstable-twins"))]
#[doc(hidden)]
pub mod twins {
    pub use crate::comb::Column;
    pub use crate::p256::field::Element;
    pub use crate::p256::point::Point;

    pub mod cortex_m4 {
        pub use crate::comb::cortex_m4::select;
        pub use crate::p256::field::cortex_m4 as field;
        pub use crate::p256::point::cortex_m4 as point;
    }

    pub mod portable {
        pub use crate::comb::portable::select;
        pub use crate::p256::field::portable as field;
        pub use crate::p256::point::portable as point;
    }
}

pub use error::Error;
