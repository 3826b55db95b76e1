//! Every size of workspace has a layout that holds together, and each kind of layout signs alike.

use super::std::collections::BTreeSet;
use super::std::vec;

use ml_dsa::{ExpandedSigningKey, MlDsa44, MlDsa65, MlDsa87, MlDsaParams};

use crate::secret::pairs;
use crate::{Level, Workspace, layout};

const SEED: [u8; 32] = [9; 32];

/// Whether none of `all` are kept, some, or all.
fn share(kept: usize, all: usize) -> usize {
    usize::from(kept > 0) + usize::from(kept == all)
}

fn every_layout_signs_as_the_oracle_does<P: MlDsaParams>(level: Level) {
    let (p, theirs) = (
        level.params(),
        ExpandedSigningKey::<P>::from_seed(&SEED.into()),
    );
    let (mut words, mut buffer) = (vec![0; level.max_workspace()], vec![0; 20_000]);
    let mut kinds = BTreeSet::new();
    for (offset, extra) in [(0, 0), (1, 0), (2, 1), (3, 900), (0, 2773), (1, 15_000)] {
        let out = &mut buffer[offset..][..level.signature_len() + extra];
        for len in level.min_sign_workspace()..=level.max_workspace() {
            let memory = layout::for_signing(p, &mut words[..len], out);
            let (key, product) = (&memory.key, &memory.product);
            let (t0, entries) = (key.t0.len() + key.t0_in_cache, key.entries.len());
            let holds_vector = product.polys.len() > p.l;
            assert_eq!(product.rows.len(), p.k);
            assert!(
                t0 == p.k || entries == 0,
                "{len}: a row of t0 would use the cache"
            );
            assert!(!holds_vector || key.entries.0.len() == p.k * p.l, "{len}");
            assert!(len < level.min_workspace() || t0 == p.k, "{len}");
            let kind = [
                product.rows.1.len(),
                share(key.s.len(), p.l + p.k),
                share(t0, p.k),
                key.t0_in_cache,
                share(entries, p.k * p.l),
                entries % 2,
                key.entries.0.len() % 2,
                memory.y.is_some().into(),
                holds_vector.into(),
                share(key.transforms.len(), pairs(p)),
            ];
            if len == level.max_workspace() {
                assert_eq!(
                    (kind[4], kind[7], kind[9]),
                    (2, 1, 2),
                    "nothing more could be kept"
                );
            }
            if kinds.insert(kind) {
                let (message, workspace) =
                    (len.to_le_bytes(), &mut Workspace::new(&mut words[..len]));
                let signed = crate::sign(level, &SEED, &[&message], &[], None, out, workspace);
                let expected = theirs.sign_deterministic(&message, &[]).unwrap().encode();
                assert!(
                    out[..signed.unwrap()] == expected[..],
                    "{len} words: {kind:?}"
                );
            }
        }
    }
    assert!(
        kinds.iter().any(|kind| kind[3] > 0),
        "t0 is never in the cache"
    );
}

#[test]
fn the_first_releases_largest_workspaces_still_keep_the_matrix_and_the_mask() {
    for (level, len) in Level::ALL.into_iter().zip([5952, 9440, 15_008]) {
        let (p, mut words) = (level.params(), vec![0; len]);
        let mut buffer = vec![0; level.signature_len() + 3];
        for offset in 0..4 {
            let out = &mut buffer[offset..][..level.signature_len()];
            let memory = layout::for_signing(p, &mut words, out);
            assert_eq!(memory.key.entries.len(), p.k * p.l);
            assert!(memory.y.is_some());
        }
    }
}

#[test]
fn every_kind_of_layout_gives_the_standards_signature() {
    every_layout_signs_as_the_oracle_does::<MlDsa44>(Level::MlDsa44);
    every_layout_signs_as_the_oracle_does::<MlDsa65>(Level::MlDsa65);
    every_layout_signs_as_the_oracle_does::<MlDsa87>(Level::MlDsa87);
}
