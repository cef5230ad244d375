//! Reading points on the CPU, where a block takes them in order.

use std::cell::RefCell;

use broadleaf_device::{Block, Slice};

use crate::points::PointSource;
use crate::transform::Affine;
use crate::{Coord, Transform};

/// The positions that [`Transform::voxels_at`] takes.
const RUN: usize = 32;

impl Transform {
    /// [`voxel_at`](Self::voxel_at) of a diagonal transform, in a form that compiles to SIMD. Returns whether all
    /// are valid.
    #[inline(always)]
    fn voxels_at(&self, positions: &[[f32; 3]; RUN], voxels: &mut [Coord; RUN]) -> bool {
        let Affine { inverse, origin, .. } = self.map.single;
        let (origins, scales) = ([origin; 8], [[inverse[0][0], inverse[1][1], inverse[2][2]]; 8]);
        let (origins, scales, mut are_valid) = (origins.as_flattened(), scales.as_flattened(), true);
        let rows = positions
            .as_flattened()
            .as_chunks::<24>()
            .0
            .iter()
            .zip(voxels.as_flattened_mut().as_chunks_mut::<24>().0);
        for (world, coords) in rows {
            for at in 0..24 {
                let index = (world[at] - origins[at]) * scales[at] + 0.5;
                let is_valid = index.abs() < 2_147_483_648.0;
                // SAFETY: the floor of a number in this range fits an `i32`.
                coords[at] = unsafe { if is_valid { index } else { 0.0 }.floor().to_int_unchecked() };
                are_valid &= is_valid;
            }
        }
        are_valid
    }
}

impl PointSource<'_> {
    /// Finds the voxels of a run of them at once, with SIMD.
    #[inline(always)]
    pub(crate) fn stage_positions<T: Copy>(
        &self,
        block: Block,
        positions: Slice<'_, [f32; 3]>,
        prepare: impl Fn(u32, Option<Coord>) -> Option<T>,
        apply: impl Fn(T),
    ) {
        let transform = Transform { is_diagonal: true, ..self.transform };
        let current = RefCell::new((usize::MAX, false, [[0; 3]; RUN]));
        block.share_staged(
            self.live().0,
            #[inline(always)]
            |point| {
                let ((number, is_valid, voxels), run) = (&mut *current.borrow_mut(), point as usize / RUN);
                if run != *number {
                    let runs = positions.cast::<[[f32; 3]; RUN]>();
                    (*number, *is_valid) =
                        (run, run < runs.len() && transform.voxels_at(&runs.load(run), voxels));
                }
                prepare(
                    0,
                    if *is_valid {
                        Some(voxels[point as usize % RUN])
                    } else {
                        transform.voxel_at(positions.load(point))
                    },
                )
            },
            apply,
        );
    }

    /// Looks for a member and its transform only where one ends.
    #[inline(always)]
    pub(crate) fn stage_members<T: Copy>(
        &self,
        block: Block,
        prepare: impl Fn(u32, Option<Coord>) -> Option<T>,
        apply: impl Fn(T),
    ) {
        let current = RefCell::new((0, 0i64, self.transform));
        block.share_staged(
            self.live().0,
            #[inline(always)]
            |point| {
                let (member, end, transform) = &mut *current.borrow_mut();
                if i64::from(point) >= *end {
                    *member = self.enabled_member(point)?;
                    ([*end], *transform) = (self.offsets.integers(*member + 1), self.transform_of(*member));
                } else if self.is_masked(point) {
                    return None;
                }
                prepare(*member, self.voxel_under(|| *transform, point))
            },
            apply,
        );
    }
}

#[cfg(test)]
#[test]
fn a_run_has_the_voxels_of_its_points() -> broadleaf_testkit::Outcome {
    let transform = Transform::per_axis([0.1, 2.0, 0.25])?.with_origin([0.3, -7.0, 0.125])?;
    let mut positions: [_; RUN] =
        std::array::from_fn(|at| [0.05 * at as f32, at as f32 - 16.0, -0.125 * at as f32]);
    let mut voxels = [[0; 3]; RUN];
    assert!(transform.voxels_at(&positions, &mut voxels));
    assert_eq!(voxels.map(Some), positions.map(|position| transform.voxel_at(position)));
    for invalid in [f32::NAN, f32::INFINITY, -1e10] {
        positions[RUN - 1][2] = invalid;
        assert!(!transform.voxels_at(&positions, &mut voxels));
    }
    Ok(())
}
