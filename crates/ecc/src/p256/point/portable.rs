//! The group's operations for any processor.

use super::Point;

/// Doubles `point` that many times.
#[inline(never)]
pub fn double(point: &mut Point, times: usize) {
    let Point { x, y, z } = point;
    for _ in 0..times {
        let zz = z.squared();
        let tangent = &(&*x - &zz) * &(&*x + &zz);
        let slope = &tangent + &tangent.halved();
        let yy = y.squared();
        let old_x = &*x * &yy;
        *z = &*y * z;
        *x = &(&slope.squared() - &old_x) - &old_x;
        *y = &(&slope * &(&old_x - x)) - &yy.squared();
    }
}

/// Adds `other` as if its z were one.
#[inline(never)]
pub fn add_affine(sum: &mut Point, other: &Point) {
    let Point { x, y, z } = sum;
    let (x2, y2) = other.scaled(z);
    let (run, rise) = (&x2 - x, &y2 - y);
    let square = run.squared();
    let cube = &square * &run;
    let (old_x, old_y) = (&*x * &square, &*y * &cube);
    *z = &*z * &run;
    *x = &(&(&rise.squared() - &cube) - &old_x) - &old_x;
    *y = &(&rise * &(&old_x - x)) - &old_y;
}

/// Adds `other`.
#[inline(never)]
pub fn add(sum: &mut Point, other: &Point) {
    // With `other`'s z as the unit, that point is affine.
    (sum.x, sum.y) = sum.scaled(&other.z);
    add_affine(sum, other);
    sum.z = &sum.z * &other.z;
}
