//! Writes the comb's tables for both curves, and turns the assembly on where it runs.

use std::path::Path;
use std::{array, env, fs, iter};

use p256::elliptic_curve::bigint::NonZero;
use p256::elliptic_curve::point::AffineCoordinates;
use p256::{ProjectivePoint, Scalar, U256};

include!("src/comb/shape.rs");

const P256_PRIME: U256 =
    U256::from_be_hex("ffffffff00000001000000000000000000000000ffffffffffffffffffffffff");
const ED25519_PRIME: NonZero<U256> = NonZero::<U256>::from_be_hex(
    "7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed",
);
/// RFC 8032, section 5.1.
const ED25519_D: U256 =
    U256::from_be_hex("52036cee2b6ffe738cc740797779e89800700a4d4141d8ab75eb4dca135978a3");
const ED25519_BASE: Affine = [
    U256::from_be_hex("216936d3cd6e53fec0a4e231fdd6dc5c692cc7609525a7b2c9562d608f25d51a"),
    U256::from_be_hex("6666666666666666666666666666666666666666666666666666666666666658"),
];

type Affine = [U256; 2];

fn main() {
    println!("cargo::rustc-check-cfg=cfg(cortex_m4)");
    println!("cargo::rerun-if-changed=src/comb/shape.rs");
    if let Ok(cpu) = env::var("DEP_NESTKEY_WIPE_CPU") {
        println!("cargo::rustc-cfg=cortex_m4");
        println!("cargo::rustc-env=CPU_DIRECTIVE=.cpu {cpu}");
    }
    write_tables("p256.rs", p256_entry);
    let doubled = |point: &Affine| Some(edwards_sum(point, point));
    let powers = iter::successors(Some(ED25519_BASE), doubled).take(TABLES * TEETH * PASSES);
    let powers: Vec<_> = powers.collect();
    write_tables("ed25519.rs", |teeth| ed25519_entry(&powers, teeth));
}

/// The digit under each tooth, and whether it is +1.
type Teeth = [(usize, bool); TEETH];

/// An entry is the sum of a table's teeth, each with the sign that its bit gives it. The top one's
/// is plus.
fn write_tables(name: &str, entry: impl Fn(Teeth) -> Affine) {
    let limbs = |value: U256| -> [u32; 8] {
        array::from_fn(|limb| u32::from_le_bytes(value.to_le_bytes().as_chunks().0[limb]))
    };
    let tables: [_; TABLES] = array::from_fn(|table| {
        let entries: [_; ENTRIES] = array::from_fn(|index| {
            let tooth = |tooth| (position(table, tooth), (index | ENTRIES) >> tooth & 1 == 1);
            entry(array::from_fn(tooth)).map(limbs)
        });
        [0, 1].map(|coordinate| entries.map(|entry| entry[coordinate]))
    });
    let path = Path::new(&env::var("OUT_DIR").unwrap()).join(name);
    fs::write(path, format!("{tables:?}")).unwrap();
}

/// In Montgomery's form.
fn p256_entry(teeth: Teeth) -> Affine {
    let weights = teeth.into_iter().map(|(digit, positive)| {
        let weight = (0..digit).fold(Scalar::ONE, |power, _| power.double());
        if positive { weight } else { -weight }
    });
    let point = (ProjectivePoint::GENERATOR * weights.sum::<Scalar>()).to_affine();
    let (p, r) = (NonZero::new(P256_PRIME).unwrap(), P256_PRIME.wrapping_neg());
    [point.x(), point.y()].map(|coordinate| U256::from_be_slice(&coordinate).mul_mod(&r, &p))
}

/// `powers` are the base point times each power of two.
fn ed25519_entry(powers: &[Affine], teeth: Teeth) -> Affine {
    let points = teeth
        .into_iter()
        .map(|(digit, positive)| match powers[digit] {
            [x, y] if positive => [x, y],
            [x, y] => [x.neg_mod(&ED25519_PRIME), y],
        });
    points.reduce(|a, b| edwards_sum(&a, &b)).unwrap()
}

/// RFC 8032, section 3.
fn edwards_sum([x1, y1]: &Affine, [x2, y2]: &Affine) -> Affine {
    let p = &ED25519_PRIME;
    let times = |a: &U256, b: &U256| a.mul_mod(b, p);
    let over = |a: U256, b: U256| times(&a, &b.invert_mod(p).unwrap());
    let (xx, yy) = (times(x1, x2), times(y1, y2));
    let dxxyy = times(&ED25519_D, &times(&xx, &yy));
    let cross = times(x1, y2).add_mod(&times(x2, y1), p);
    [
        over(cross, U256::ONE.add_mod(&dxxyy, p)),
        over(yy.add_mod(&xx, p), U256::ONE.sub_mod(&dxxyy, p)),
    ]
}
