//! ML-DSA.Sign_internal (FIPS 204, algorithm 7), starting from the seed.

use nestkey_keccak::Shake256;
use zeroize::Zeroizing;

use crate::checkpoint::{Cancelled, Checkpoint};
use crate::encode::{HintBits, pack_hint, pack_w1, pack_z, unpack_t0, unpack_z};
use crate::error::Error;
use crate::keygen::{self, Seeds};
use crate::layout::{self, SigningMemory};
use crate::matrix::{Matrix, Product};
use crate::message::Message;
use crate::params::{MAX_C_TILDE_LEN, Params};
use crate::poly::{NttPoly, Poly, Row, pack_signed, unpack_signed};
use crate::rounding::{NormCheck, Rounding};
use crate::sample::{expand_mask, sample_in_ball};
use crate::secret::{SecretVectors, SmallProduct};
use crate::workspace::{Workspace, wipe};

/// The bytes of stack that signing takes on a Cortex-M4, and wipes.
const STACK: usize = 1984;

/// Why an attempt gave no signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rejection {
    /// ‖r0‖∞ ≥ γ2 − β.
    R0,
    /// ‖z‖∞ ≥ γ1 − β.
    Z,
    /// ‖c·t0‖∞ ≥ γ2.
    Ct0,
    /// h has more than ω ones.
    Hint,
}

pub(crate) fn sign(
    p: &Params,
    xi: &[u8; 32],
    message: &Message,
    rnd: &[u8],
    out: &mut [u8],
    workspace: &mut Workspace,
) -> Result<usize, Error> {
    let result = workspace.lend::<STACK>(p, |words, checkpoint| {
        message.check()?;
        if out.len() < p.signature_len() {
            return Err(Error::BufferTooSmall);
        }
        let mut signer = Signer::new(p, layout::for_signing(p, words, out));
        signer.prepare(xi, message, rnd, checkpoint)?;

        // Timing shows how many attempts there are, and at which polynomial of which check each
        // one ends. For r0 and z, the mask makes the chance of that the same for every key. The
        // other two checks depend on t0, which the scheme's security does not need hidden. Timing
        // never shows a coefficient, or the challenge of a rejected attempt.
        loop {
            signer.commit(checkpoint)?;
            checkpoint()?;
            match signer.respond() {
                Ok(()) => break,
                Err(_) => signer.advance(),
            }
        }

        // Line 33: σ ← sigEncode(c̃, z, h). Until now, `out` held t0 and a part of Â.
        let (c_tilde, kept_y) = (signer.c_tilde, signer.masks.kept.is_some());
        let (h, z) = layout::response(p, words, kept_y);
        wipe(out);
        let (c_tilde_out, rest) = out.split_at_mut(p.c_tilde_len);
        let (z_out, h_out) = rest.split_at_mut(z.len());
        c_tilde_out.copy_from_slice(&c_tilde[..p.c_tilde_len]);
        z_out.copy_from_slice(z);
        pack_hint(p, h, h_out);
        Ok(())
    });
    result
        .map(|()| p.signature_len())
        .inspect_err(|_| wipe(out))
}

/// The state of the rejection loop.
pub(crate) struct Signer<'a> {
    p: &'a Params,
    a_hat: Matrix<'a>,
    /// Its rows hold w, then w − c·s2, and at last the response.
    product: Product<'a>,
    pub(crate) secrets: SecretVectors<'a>,
    masks: Masks<'a>,
    mu: [u8; 64],
    pub(crate) c_tilde: [u8; MAX_C_TILDE_LEN],
}

/// The source of y.
struct Masks<'a> {
    rho_double_prime: Zeroizing<[u8; 64]>,
    kappa: u16,
    /// This attempt's y, encoded, if there is room for it. z then takes its place.
    kept: Option<&'a mut [u8]>,
}

impl<'a> Signer<'a> {
    #[inline(always)]
    pub(crate) fn new(p: &'a Params, memory: SigningMemory<'a>) -> Self {
        Self {
            p,
            a_hat: Matrix::new(p, memory.cache),
            product: memory.product,
            secrets: memory.secrets,
            masks: Masks {
                rho_double_prime: Zeroizing::new([0; 64]),
                kappa: 0,
                kept: memory.y,
            },
            mu: [0; 64],
            c_tilde: [0; MAX_C_TILDE_LEN],
        }
    }

    /// Lines 1 to 8. Key generation stands in for skDecode: its pass over Â fills the cache, and
    /// the public key streams into tr.
    #[inline(never)]
    pub(crate) fn prepare(
        &mut self,
        xi: &[u8; 32],
        message: &Message,
        rnd: &[u8],
        checkpoint: &mut Checkpoint,
    ) -> Result<(), Error> {
        let mut seeds = Seeds::default();
        seeds.expand(self.p, xi);
        let mut h = Shake256::new();
        keygen::generate(
            self.p,
            &seeds,
            &mut self.a_hat,
            &mut self.product,
            Some(&mut self.secrets),
            &mut |piece| _ = h.absorb(piece),
            checkpoint,
        )?;
        let tr = &mut self.product.polys[0].as_scratch()[..self.p.tr_len];
        h.squeeze(tr);
        message.representative(tr, &mut self.mu, checkpoint)?;
        h.absorb(seeds.key()).absorb(rnd).absorb(&self.mu);
        h.squeeze(&mut *self.masks.rho_double_prime);
        Ok(())
    }

    /// Lines 11 to 15: y, then w ← NTT⁻¹(Â∘NTT(y)), then c̃ ← H(μ ‖ w1Encode(w1), λ/4).
    pub(crate) fn commit(&mut self, checkpoint: &mut Checkpoint) -> Result<(), Cancelled> {
        let (p, masks) = (self.p, &mut self.masks);
        let y = &mut |j: usize, y: &mut Poly, scratch: &mut Poly| {
            let encoded = match &mut masks.kept {
                Some(kept) => &mut kept[j * p.z_len()..][..p.z_len()],
                None => &mut scratch.as_scratch()[..p.z_len()],
            };
            expand_mask(&masks.rho_double_prime, masks.kappa, j, encoded);
            unpack_z(p, encoded, y);
        };
        self.a_hat.multiply(&mut self.product, checkpoint, y)?;
        self.hash_commitment();
        Ok(())
    }

    #[inline(never)]
    fn hash_commitment(&mut self) {
        let (rows, [poly, scratch, _]) = self.product.split();
        let mut h = Shake256::new();
        h.absorb(&self.mu);
        for row in rows {
            let w = row.load(poly).inverse_ntt();
            let w1 = keep_and_round(self.p.rounding, w, row);
            h.absorb(pack_w1(self.p, w1, scratch.as_scratch()));
        }
        h.squeeze(&mut self.c_tilde[..self.p.c_tilde_len]);
    }

    /// Lines 16 to 30. Any failed check rejects the attempt, so their order is free, and the one
    /// most likely to fail comes first.
    #[inline(never)]
    pub(crate) fn respond(&mut self) -> Result<(), Rejection> {
        let (p, secrets, masks) = (self.p, &self.secrets, &mut self.masks);
        let (rows, [c, scratch @ ..]) = self.product.split();
        sample_in_ball(p, &self.c_tilde[..p.c_tilde_len], c);
        let c_hat = &*c.ntt();

        subtract_cs2(p, c_hat, secrets, rows, scratch)?;
        if let Some(y) = &mut masks.kept {
            add_cs1(p, c_hat, secrets, y, scratch, &|_, _| ())?;
            make_hint(p, c_hat, secrets, rows, scratch)
        } else {
            // z has no place until the hint has used up w.
            make_hint(p, c_hat, secrets, rows, scratch)?;
            let expand = &|j, y: &mut _| expand_mask(&masks.rho_double_prime, masks.kappa, j, y);
            add_cs1(
                p,
                c_hat,
                secrets,
                layout::over_w(p, rows).1,
                scratch,
                expand,
            )
        }
    }

    /// Line 31: κ ← κ + l.
    pub(crate) fn advance(&mut self) {
        self.masks.kappa = self.masks.kappa.wrapping_add(self.p.l as u16);
    }
}

/// Line 13: moves `w` to `row`, and leaves HighBits(w) in its place.
#[inline(never)]
fn keep_and_round<'a>(rounding: Rounding, w: &'a mut Poly, row: &mut Row) -> &'a Poly {
    for (w, quad) in w.0.as_chunks_mut().0.iter_mut().zip(&mut row.0) {
        *quad = pack_signed(*w);
        *w = w.map(|w| rounding.high_bits(w));
    }
    w
}

/// Lines 19, 21 and 23: turns w into w − c·s2, whose low bits r0 must be small.
#[inline(never)]
fn subtract_cs2(
    p: &Params,
    c_hat: &NttPoly,
    secrets: &SecretVectors,
    rows: &mut [Row],
    [scratch, _]: &mut [Poly; 2],
) -> Result<(), Rejection> {
    let rounding = p.rounding;
    for (rows, s2) in rows.chunks_mut(2).zip(&*secrets.s2) {
        for (row, cs2) in rows.iter_mut().zip(s2.times(c_hat, scratch)) {
            let mut r0 = NormCheck::below(rounding.gamma2 - p.beta());
            for (index, quad) in row.0.iter_mut().enumerate() {
                let mut r = unpack_signed(quad);
                for (offset, r) in r.iter_mut().enumerate() {
                    *r -= cs2.coefficient(4 * index + offset);
                    r0.include(rounding.low_bits(*r));
                }
                *quad = pack_signed(r);
            }
            require(r0.holds(), Rejection::R0)?;
        }
    }
    Ok(())
}

/// Lines 18, 20 and 23: turns the encoded y into the encoded z = y + c·s1, which must be small.
/// `fetch` is first called on each polynomial's place.
#[inline(never)]
fn add_cs1(
    p: &Params,
    c_hat: &NttPoly,
    secrets: &SecretVectors,
    encoded: &mut [u8],
    [scratch, z]: &mut [Poly; 2],
    fetch: &dyn Fn(usize, &mut [u8]),
) -> Result<(), Rejection> {
    for (pair, s1) in secrets.s1.iter().enumerate() {
        for (cs1, j) in s1.times(c_hat, scratch).into_iter().zip(2 * pair..p.l) {
            let encoded = &mut encoded[j * p.z_len()..][..p.z_len()];
            fetch(j, encoded);
            unpack_z(p, encoded, z);
            require(add_within(z, &cs1, p.gamma1 - p.beta()), Rejection::Z)?;
            pack_z(p, z, encoded);
        }
    }
    Ok(())
}

fn add_within(sum: &mut Poly, term: &SmallProduct, bound: i32) -> bool {
    let mut norm = NormCheck::below(bound);
    for (index, sum) in sum.0.iter_mut().enumerate() {
        *sum += term.coefficient(index);
        norm.include(*sum);
    }
    norm.holds()
}

/// Lines 25 to 28: turns w − c·s2 into h ← MakeHint(−c·t0, w − c·s2 + c·t0).
#[inline(never)]
fn make_hint(
    p: &Params,
    c_hat: &NttPoly,
    secrets: &SecretVectors,
    rows: &mut [Row],
    [t0, _]: &mut [Poly; 2],
) -> Result<(), Rejection> {
    let rounding = p.rounding;
    let mut norm = NormCheck::below(rounding.gamma2);
    let mut ones = 0;
    for (i, encoded) in secrets.t0.iter().enumerate() {
        unpack_t0(encoded, t0);
        let ct0 = t0.ntt().multiply(c_hat).inverse_ntt();
        let mut h = HintBits::default();
        let quads = rows[i].0.iter().zip(ct0.0.as_chunks::<4>().0);
        for (index, (quad, ct0)) in quads.enumerate() {
            let mut bits = 0;
            for (offset, (r, &ct0)) in unpack_signed(quad).into_iter().zip(ct0).enumerate() {
                norm.include(ct0);
                // Whether two values round alike does not depend on which one comes first.
                bits |= rounding.make_hint(ct0, r) << offset;
            }
            h[index / 8] |= bits << (index % 8 * 4);
        }
        ones += h.iter().map(|word| word.count_ones()).sum::<u32>();
        // This lands in the first row, which has been read by now.
        layout::over_w(p, rows).0[i] = h;
    }
    require(norm.holds(), Rejection::Ct0)?;
    require(ones as usize <= p.omega, Rejection::Hint)
}

#[inline(always)]
fn require(condition: bool, otherwise: Rejection) -> Result<(), Rejection> {
    if condition { Ok(()) } else { Err(otherwise) }
}
