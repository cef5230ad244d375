//! Reading points on the CPU, where a block takes them in order.

use std::ops::Range;

use broadleaf_device::Block;
use broadleaf_device::math::set_bits;

use crate::build::Bit;
use crate::build::recent::Key;
use crate::coord::{LEAF, LOWER};
use crate::points::PointSource;
use crate::transform::Affine;
use crate::{Coord, Transform};

/// The points that are read at once.
const RUN: usize = 64;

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

/// The lower nodes of one member that a block has met, so that most points skip the hash sets.
///
/// A node's entry is its position modulo 8 on each axis, so a region of 1,024³ voxels has no conflicts. The entry holds
/// the rest of the position as a tag, and the node's slot.
struct RecentLowers([(u32, u32); Self::ENTRIES]);

impl RecentLowers {
    const ENTRIES: usize = 512;
    const EMPTY: Self = Self([(u32::MAX, 0); Self::ENTRIES]);
    /// The tag of what no entry can hold. Real ones have 30 bits.
    const UNTAGGED: u32 = 1 << 30;

    /// A voxel's entry and tag. Only coordinates within 2^19 of the origin have a tag.
    #[inline(always)]
    fn key(voxel: Coord) -> (u32, u32) {
        let [x, y, z] = voxel.map(|c| (c as u32).wrapping_add(1 << 19));
        let tag =
            if (x | y | z) >> 20 == 0 { (x >> 10 << 20) | (y >> 10 << 10) | z >> 10 } else { Self::UNTAGGED };
        ((x >> 1 & 0x1c0) | (y >> 4 & 0x38) | (z >> 7 & 7), tag)
    }
}

/// Up to [`RUN`] points of one member.
struct Run {
    voxels: [Coord; RUN],
    /// A bit for each enabled point, and for each that is also valid.
    enabled: u64,
    valid: u64,
}

impl PointSource<'_> {
    #[inline(always)]
    fn read_run(&self, transform: &Transform, points: Range<u32>, run: &mut Run) {
        run.enabled = u64::MAX >> (u64::BITS as usize - points.len());
        if !self.mask.is_absent() {
            run.enabled =
                points.clone().rfold(0, |bits, point| bits << 1 | u64::from(!self.is_masked(point)));
        }
        run.valid = run.enabled;
        // The whole of a short run is read too, where the array has that many rows.
        let first = points.start as usize;
        if first + RUN <= self.positions.rows() as usize {
            if let Some(coords) = self.positions.packed_rows::<i32, 3>() {
                return coords.load_run(first, &mut run.voxels);
            }
            if let Some(positions) = self.positions.packed_rows::<f32, 3>().filter(|_| transform.is_diagonal)
            {
                let mut world = [[0.0; 3]; RUN];
                positions.load_run(first, &mut world);
                if transform.voxels_at(&world, &mut run.voxels) {
                    return;
                }
            }
        }
        for at in set_bits(run.enabled) {
            match self.voxel_under(|| *transform, points.start + at) {
                Some(voxel) => run.voxels[at as usize] = voxel,
                None => run.valid &= !(1 << at),
            }
        }
    }

    /// The CPU's form of `set_bits` in `point_threads`. It takes a run at a time: its voxels and their slots are found with
    /// SIMD, and its bits are fetched together. A block has one thread here, and remembers lower nodes and not leaves.
    #[inline(always)]
    pub(crate) fn set_bits<'b, const IS_PLAIN: bool>(
        &self,
        block: Block,
        _threads: u32,
        _is_done: impl Fn(Option<Key>, u32) -> bool,
        lower_of: impl Fn(u32, Result<Coord, u32>) -> Option<u32>,
        bit_of: impl Fn(u32, u32, u32) -> Option<Bit<'b>>,
    ) {
        if IS_PLAIN && !self.is_plain() {
            // It cannot happen, and saying so takes the tests out of the loop.
            return;
        }
        let Range { mut start, end } = block.own_range(self.live().0);
        let (mut run, mut pending) = (Run { voxels: [[0; 3]; RUN], enabled: 0, valid: 0 }, [None; RUN]);
        while start < end {
            let Some(member) = self.enabled_member(start) else {
                start += 1;
                continue;
            };
            // Offsets that fall are flagged elsewhere, and must not stall this loop.
            let [next] =
                if self.offsets.is_absent() { [end.into()] } else { self.offsets.integers(member + 1) };
            let member_end = next.clamp(i64::from(start) + 1, end.into()) as u32;
            let (transform, mut recent) = (self.transform_of(member), RecentLowers::EMPTY);
            for first in (start..member_end).step_by(RUN) {
                self.read_run(&transform, first..member_end.min(first.saturating_add(RUN as u32)), &mut run);
                for at in set_bits(run.enabled & !run.valid) {
                    lower_of(member, Err(first + at));
                }
                let [mut entries, mut tags, mut leaves, mut voxels] = [[0; RUN]; 4];
                for (at, &voxel) in run.voxels.iter().enumerate() {
                    (entries[at], tags[at]) = RecentLowers::key(voxel);
                    (leaves[at], voxels[at]) = (LOWER.slot(voxel), LEAF.slot(voxel));
                }
                for at in set_bits(run.valid) {
                    // The remainders change nothing, and spare the bounds checks.
                    let at = at as usize % RUN;
                    let entry = &mut recent.0[entries[at] as usize % RecentLowers::ENTRIES];
                    let mut lower = entry.1;
                    if entry.0 != tags[at] {
                        let Some(found) = lower_of(member, Ok(run.voxels[at])) else { continue };
                        lower = found;
                        if tags[at] != RecentLowers::UNTAGGED {
                            *entry = (tags[at], lower);
                        }
                    }
                    // A bit is set a run later, when its word has arrived.
                    if let Some(bit) =
                        std::mem::replace(&mut pending[at], bit_of(lower, leaves[at], voxels[at]))
                    {
                        bit.set();
                    }
                }
            }
            start = member_end;
        }
        pending.into_iter().flatten().for_each(Bit::set);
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
