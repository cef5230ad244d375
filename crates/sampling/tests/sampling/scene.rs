//! Seeded batches, and what they should hold.

use std::collections::HashMap;

use broadleaf_device::Stream;
use broadleaf_testkit::{Outcome, Rng};
use broadleaf_volume::{Contents, Coord, Points, Transform, VolumeBatch, VolumeOptions};

/// Places where leaves, lower nodes and upper nodes meet.
const CENTRES: [Coord; 4] = [[0, 0, 0], [-128, 8, 127], [4096, -4096, 0], [-13, 21, -7]];

pub fn unit_voxels() -> VolumeOptions {
    VolumeOptions::new(Transform::uniform(1.0).unwrap())
}

fn near_a_border(rng: &mut Rng) -> Coord {
    CENTRES[rng.usize(..CENTRES.len())].map(|c| c + rng.i32(-3..3))
}

pub struct Scene {
    pub batch: VolumeBatch,
    /// Each voxel's member and coordinates, in index order.
    pub voxels: Vec<(usize, Coord)>,
    pub indices: HashMap<(usize, Coord), usize>,
}

impl Scene {
    /// Five members, some empty and one rotated and sheared; and a selection out of order from another five.
    pub fn both(stream: &Stream, seed: u64, contents: Contents) -> Outcome<[Self; 2]> {
        let mut rng = Rng::with_seed(seed);
        let transforms = [
            Transform::uniform(1.0)?,
            Transform::per_axis([0.5, 2.0, 0.25])?.with_origin([3.0, -1.0, 0.5])?,
            Transform::uniform(3.0)?,
            Transform::affine([[0.3, -0.4, 0.1], [0.4, 0.3, 0.0], [0.0, 0.2, 0.7]], [1.0, 2.0, -3.0])?,
            Transform::uniform(0.1)?,
        ];
        let mut build = |offsets: [i32; 6]| {
            let coords: Vec<_> = (0..offsets[5]).map(|_| near_a_border(&mut rng)).collect();
            let options = unit_voxels().contents(contents);
            VolumeBatch::from_points(stream, Points::new(&coords).offsets(&offsets), &transforms, &options)
        };
        let (whole, other) = (build([0, 0, 700, 700, 1500, 1501])?, build([0, 9, 600, 600, 1300, 2000])?);
        Ok([Self::of(stream, whole)?, Self::of(stream, other.select(stream, &[4, 3, 2, 0, 1])?)?])
    }

    pub fn of(stream: &Stream, batch: VolumeBatch) -> Outcome<Self> {
        let (coords, offsets) = (batch.voxels(stream)?.to_vec(stream)?, batch.offsets(stream)?);
        let member = |index: usize| offsets.partition_point(|first| first.voxels as usize <= index) - 1;
        let voxels: Vec<_> =
            coords.into_iter().enumerate().map(|(index, coord)| (member(index), coord)).collect();
        Ok(Self { batch, indices: voxels.iter().copied().zip(0..).collect(), voxels })
    }

    /// For each member, positions at least a tenth of a voxel from where the gradient jumps.
    pub fn probes(&self, rng: &mut Rng) -> Probes {
        let mut probes = Probes { offsets: vec![0], ..Probes::default() };
        for (member, transform) in self.batch.transforms().iter().enumerate() {
            for _ in 0..200 {
                let index = near_a_border(rng).map(|c| f64::from(c) + 0.1 + 0.8 * rng.f64());
                probes.world.push(transform.index_to_world(index));
                probes.index.push((member, index));
            }
            probes.offsets.push(probes.world.len() as i32);
        }
        probes
    }

    /// The sum of tent functions, with `missing` where there is no voxel.
    pub fn trilinear(
        &self,
        (member, at): (usize, [f64; 3]),
        missing: f64,
        value: impl Fn(usize) -> f64,
    ) -> f64 {
        let term = |offset: Coord| {
            let voxel = [0, 1, 2].map(|axis| at[axis].round() as i32 + offset[axis]);
            let tent = |axis: usize| (1.0 - (at[axis] - f64::from(voxel[axis])).abs()).max(0.0);
            tent(0)
                * tent(1)
                * tent(2)
                * self.indices.get(&(member, voxel)).map_or(missing, |&index| value(index))
        };
        coords_between([-1; 3], [1; 3]).map(term).sum()
    }
}

#[derive(Default)]
pub struct Probes {
    pub world: Vec<[f64; 3]>,
    pub index: Vec<(usize, [f64; 3])>,
    pub offsets: Vec<i32>,
}

impl Probes {
    pub fn points(&self) -> Points<'_> {
        Points::new(&self.world).offsets(&self.offsets)
    }
}

pub fn coords_between(min: Coord, max: Coord) -> impl Iterator<Item = Coord> {
    (min[0]..=max[0])
        .flat_map(move |x| (min[1]..=max[1]).flat_map(move |y| (min[2]..=max[2]).map(move |z| [x, y, z])))
}

pub fn random_rows<const N: usize>(rng: &mut Rng, count: usize) -> Vec<[f64; N]> {
    (0..count).map(|_| [(); N].map(|()| rng.f64() - 0.5)).collect()
}

#[track_caller]
pub fn assert_close<T: Copy + Into<f64>>(found: &[T], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    assert!(expected.iter().any(|number| number.abs() > 10.0 * tolerance), "the comparison is empty");
    for (at, (&found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found.into() - expected).abs() <= tolerance,
            "item {at} is {}, not {expected}",
            found.into()
        );
    }
}
