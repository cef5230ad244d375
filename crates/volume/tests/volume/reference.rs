//! What a volume should hold, worked out with a sorted list and none of the builder's code.

use broadleaf_device::Stream;
use broadleaf_testkit::{Outcome, Rng};
use broadleaf_volume::{BoundingBox, Coord, Counts, GridType, Transform, Volume, VolumeOptions};

pub fn unit_voxels() -> VolumeOptions {
    VolumeOptions::new(Transform::uniform(1.0).unwrap())
}

pub fn along_x<T: Copy + Default>(xs: &[T]) -> Vec<[T; 3]> {
    xs.iter().map(|&x| [x, T::default(), T::default()]).collect()
}

/// Each voxel once, in NanoVDB's order.
pub fn ordered(voxels: impl IntoIterator<Item = Coord>) -> Vec<Coord> {
    let mut voxels: Vec<_> = voxels.into_iter().collect();
    voxels.sort_by_cached_key(|voxel| [12, 7, 3, 0].map(|bits| voxel.map(|c| c >> bits)));
    voxels.dedup();
    voxels
}

/// The origins of the nodes of `2^bits` voxels a side that hold the voxels.
pub fn nodes(voxels: &[Coord], bits: u32) -> Vec<Coord> {
    ordered(voxels.iter().map(|voxel| voxel.map(|c| c >> bits << bits)))
}

pub fn in_box(min: Coord, max: Coord) -> impl Iterator<Item = Coord> {
    let axis = move |axis: usize| min[axis]..=max[axis];
    axis(0).flat_map(move |x| axis(1).flat_map(move |y| axis(2).map(move |z| [x, y, z])))
}

/// The voxels that points activate in a grid of this type.
pub fn activated(grid_type: GridType, points: &[Coord]) -> Vec<Coord> {
    if grid_type == GridType::OnIndex {
        return ordered(points.iter().copied());
    }
    nodes(points, 3).into_iter().flat_map(|leaf| in_box(leaf, leaf.map(|c| c + 7))).collect()
}

/// Clusters of many sizes, most of them across the borders of nodes, the origin or the ends of `i32`.
pub fn awkward_coords(rng: &mut Rng) -> Vec<Coord> {
    let mut coords = Vec::new();
    for _ in 0..rng.usize(..4) {
        let centre =
            [(); 3].map(|()| rng.choice([0, 0, 8, -128, 4096, -8192, 77, i32::MIN, i32::MAX]).unwrap());
        let reach = rng.choice([1, 3, 10, 40, 150]).unwrap();
        let count = rng.choice([1, 10, 700]).unwrap();
        coords.extend((0..count).map(|_| centre.map(|c| c.saturating_add(rng.i32(-reach..=reach)))));
    }
    rng.shuffle(&mut coords);
    coords
}

/// Checks every view of the topology against the voxels that `points` activate.
pub fn assert_holds(stream: &Stream, volume: &Volume, points: &[Coord]) -> Outcome {
    let voxels = activated(volume.grid_type(), points);
    volume.validate(stream)?;
    let count = |bits| nodes(points, bits).len() as u32;
    let counts = Counts {
        voxels: voxels.len() as u32,
        leaves: count(3),
        lower_nodes: count(7),
        upper_nodes: count(12),
    };
    assert_eq!(volume.counts(stream)?, counts);
    assert!(volume.voxels(stream)?.to_vec(stream)? == voxels, "the voxels or their order differ");
    assert_eq!(volume.leaves(stream)?.to_vec(stream)?, nodes(points, 3));
    assert!(volume.index_of(stream, &voxels)?.to_vec(stream)?.into_iter().eq(0..voxels.len() as i32));
    let corner = |pick: fn(i32, i32) -> i32| {
        voxels.iter().copied().reduce(|a, b| [0, 1, 2].map(|axis| pick(a[axis], b[axis])))
    };
    let bounds = corner(i32::min).zip(corner(i32::max)).map(|(min, max)| BoundingBox { min, max });
    assert_eq!(volume.bounding_box(stream)?, bounds);
    Ok(())
}
