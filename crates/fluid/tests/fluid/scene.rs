//! Small scenes, and measures of them.

use broadleaf_fluid::{Collider, FluidOptions, Method};
use broadleaf_testkit::Rng;

pub type Vector = [f32; 3];
pub const SIZE: f32 = 0.25;

/// A jittered block with eight particles to a cell, and this many along each side.
pub fn block(seed: u64, centre: Vector, side: usize) -> Vec<Vector> {
    let mut rng = Rng::with_seed(seed);
    let mut along =
        |axis: usize, at: usize| centre[axis] + SIZE / 2.0 * (at as f32 + rng.f32() - side as f32 / 2.0);
    (0..side.pow(3))
        .map(|at| [along(0, at / side / side), along(1, at / side % side), along(2, at % side)])
        .collect()
}

pub const METHODS: [Method; 2] = [Method::Staggered, Method::Nodal];

pub fn free() -> FluidOptions {
    FluidOptions::new(SIZE.into())
}

pub fn bowl() -> FluidOptions {
    free().collider(Collider::Bowl { centre: [0.0; 3], radius: 2.0 })
}

pub fn mean(vectors: &[Vector]) -> [f64; 3] {
    [0, 1, 2]
        .map(|axis| vectors.iter().map(|vector| f64::from(vector[axis])).sum::<f64>() / vectors.len() as f64)
}

pub fn length(vector: Vector) -> f32 {
    vector.iter().map(|along| along * along).sum::<f32>().sqrt()
}

#[track_caller]
pub fn assert_near(found: &[Vector], expected: &[Vector], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    for (at, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!(
            length([0, 1, 2].map(|axis| a[axis] - b[axis])) <= tolerance,
            "item {at} is {a:?}, not {b:?}"
        );
    }
}
