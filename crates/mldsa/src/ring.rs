//! The constants that every parameter set shares (FIPS 204, table 1).

/// The modulus.
pub(crate) const Q: i32 = 8_380_417;
/// The coefficients in a polynomial.
pub(crate) const N: usize = 256;
/// The bits dropped from t.
pub(crate) const D: usize = 13;
