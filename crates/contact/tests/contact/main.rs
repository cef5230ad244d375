//! Meshes, against plain loops and against IPC Toolkit's published answers.

mod cases;
mod groups;
mod meshes;
mod scenes;

use broadleaf_contact::{CollisionMesh, PairList, PairType};
use broadleaf_device::Stream;
use broadleaf_testkit::{Outcome, all_pairs, sorted};

fn count(stream: &Stream, mesh: &CollisionMesh, pair_type: PairType) -> Outcome<u64> {
    let mut counter = PairList::counting(stream)?;
    mesh.candidates(stream, pair_type, &mut counter)?;
    Ok(counter.status(stream)?.found)
}
