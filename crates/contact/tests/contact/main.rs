//! Trees and meshes, against plain loops and against IPC Toolkit's published answers.

mod bvh;
mod cases;
mod meshes;
mod scenes;

use broadleaf_contact::{CollisionMesh, PairList, PairType};
use broadleaf_device::Stream;
use broadleaf_testkit::Outcome;

/// What a search finds, in the device's sorted order.
fn sorted(
    stream: &Stream,
    search: impl FnOnce(&mut PairList) -> broadleaf_contact::Result<()>,
) -> Outcome<Vec<[u32; 2]>> {
    let mut pairs = PairList::new(stream)?;
    search(&mut pairs)?;
    pairs.sort(stream)?;
    Ok(pairs.to_vec(stream)?)
}

fn count(stream: &Stream, mesh: &CollisionMesh, pair_type: PairType) -> Outcome<u64> {
    let mut counter = PairList::counting(stream)?;
    mesh.candidates(stream, pair_type, &mut counter)?;
    Ok(counter.status(stream)?.found)
}

fn all_pairs(first: usize, second: usize, is_wanted: impl Fn(usize, usize) -> bool) -> Vec<[u32; 2]> {
    let every = (0..first).flat_map(|a| (0..second).map(move |b| (a, b)));
    every.filter(|&(a, b)| is_wanted(a, b)).map(|(a, b)| [a as u32, b as u32]).collect()
}
