//! Triangles that are large beside the voxels.

use std::collections::BTreeSet;

use broadleaf_device::Stream;
use broadleaf_testkit::{Outcome, Rng, assert_fails, on_both_devices};
use broadleaf_volume::{Coord, Points, Volume};

use crate::reference::unit_voxels;

on_both_devices!(a_large_triangle_has_the_voxels_of_its_pieces, a_long_line_is_whole);

type Triangle = [[f64; 3]; 3];

fn voxels_of(stream: &Stream, triangles: &[Triangle]) -> Outcome<BTreeSet<Coord>> {
    let faces: Vec<_> =
        (0..triangles.len() as u32).map(|face| [0, 1, 2].map(|corner| 3 * face + corner)).collect();
    let volume =
        Volume::from_points(stream, Points::new(triangles.as_flattened()).surface(&faces), &unit_voxels())?;
    Ok(volume.voxels(stream)?.to_vec(stream)?.into_iter().collect())
}

fn quarters([a, b, c]: Triangle) -> [Triangle; 4] {
    let middle = |p: [f64; 3], q: [f64; 3]| [0, 1, 2].map(|axis| 0.5 * (p[axis] + q[axis]));
    let (ab, bc, ca) = (middle(a, b), middle(b, c), middle(c, a));
    [[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]]
}

/// The pieces are small enough for every leaf of their boxes to be tried.
fn a_large_triangle_has_the_voxels_of_its_pieces(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(1);
    for round in 0..24 {
        let [a, b, mut c] = [(); 3].map(|()| [(); 3].map(|()| f64::from(rng.f32() * 256.0 - 128.0)));
        match round % 4 {
            0 => c = b,
            1 => c = [b[0] + 0.01, b[1], b[2]],
            2 => c[round % 3] = a[round % 3],
            _ => {}
        }
        let pieces =
            (0..4).fold(vec![[a, b, c]], |pieces, _| pieces.into_iter().flat_map(quarters).collect());
        let expected = voxels_of(stream, &pieces)?;
        assert_eq!(voxels_of(stream, &[[a, b, c]])?, expected);
        assert_eq!(voxels_of(stream, &[[a, b, c]; 3000][..if round < 2 { 3000 } else { 2 }])?, expected);
    }
    Ok(())
}

fn a_long_line_is_whole(stream: &Stream) -> Outcome {
    let end = [30_000.317, 20_000.123, -10_000.271];
    assert_eq!(voxels_of(stream, &[[[0.0; 3], end, end]])?.len(), 60_001);
    assert_fails!(voxels_of(stream, &[[[0.0; 3], [1e6, 0.0, 0.0], [0.0, 1e6, 0.0]]]), "triangle 0");
    Ok(())
}
