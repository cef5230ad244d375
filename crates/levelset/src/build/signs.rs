//! The signs of a mesh's distances, from the winding numbers of a whole leaf at once.

use broadleaf_device::math::{Real, by_axis, set_bits};
use broadleaf_device::{Block, BlockKernel, KernelArg, Lane, Lanes, Place};
use broadleaf_geometry::Point;
use broadleaf_geometry::triangle::{area, turn};
use broadleaf_geometry::vector::{dot, length, sub};

use super::curtain::{Columns, add_part};
use super::holes::Share;
use super::{Draft, Faces, LEAST_DEPTH, Leaf, ROWS, map_rows, set_rows, value_at, voxel_at};

/// Gives the distances their signs. Its work items are the leaves. Its shared memory has the signed count of the faces above
/// each voxel, and the boundary's share.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FaceSigns<'a> {
    pub faces: Faces<'a>,
    pub draft: Draft<'a>,
}

#[inline(always)]
fn number_at(columns: Place<'_, Columns>, [x, y, z]: [u32; 3]) -> f32 {
    value_at(columns, [z, x, y]).load()
}

/// What is left of a change once any jump is taken out.
#[inline(always)]
fn unwrapped(change: f32) -> f32 {
    change - Real::floor(change + 0.5)
}

/// The length of the winding number's gradient at a voxel, by differences within the leaf.
#[inline(always)]
fn steepness(shares: Place<'_, Columns>, voxel: [u32; 3]) -> f32 {
    length(by_axis(
        #[inline(always)]
        |axis| {
            let (low, high) = (voxel[axis].saturating_sub(1), (voxel[axis] + 1).min(7));
            let at = |along: u32| {
                number_at(shares, by_axis(|other| if other == axis { along } else { voxel[other] }))
            };
            unwrapped(at(high) - at(low)) / (high - low) as f32
        },
    ))
}

impl FaceSigns<'_> {
    /// Where a lane's column starts.
    #[inline(always)]
    fn foot(&self, leaf: &Leaf, half: u32, lane: Lane) -> Point {
        self.faces.position(
            leaf.origin,
            [f64::from((4 * half + lane.index() / 8) as i32), f64::from(lane.index() as i32 % 8), 0.0],
        )
    }

    /// Each face above the leaf is tested against its 64 columns as a surface's own inside test does, so no column slips between two.
    #[inline(always)]
    fn count_faces(&self, lanes: Lanes, counts: Place<'_, Columns>, leaf: &Leaf) {
        let (faces, [low, high], inverse) =
            (&self.faces, self.faces.round(leaf.origin, 0.0), 1.0 / self.faces.voxel_size);
        set_rows(lanes, counts, |_, _| 0.0);
        faces.surface.for_each_packet_in(
            lanes,
            [low, [high[0], high[1], f64::INFINITY]],
            faces.group(leaf),
            #[inline(always)]
            |ids, near| {
                for lane in set_bits(near) {
                    let (corners, is_reversed) = faces.surface.face(ids.lane(lane).load());
                    for half in 0..2u32 {
                        // The corners are sorted by x.
                        let x_at = |x: u32| faces.position(leaf.origin, [f64::from(4 * half + x); 3])[0];
                        if corners[2][0] < x_at(0) || corners[0][0] > x_at(3) {
                            continue;
                        }
                        let seen =
                            |lane: Lane| by_axis(|corner| sub(corners[corner], self.foot(leaf, half, lane)));
                        let crossed = lanes.mask(
                            #[inline(always)]
                            |lane| {
                                let [a, b, c] = seen(lane);
                                (turn(a, b) + turn(b, c) + turn(c, a)).abs() == 3
                            },
                        );
                        lanes.for_each(
                            crossed,
                            #[inline(always)]
                            |lane, _| {
                                let [a, b, c] = seen(lane);
                                let weights = [area(b, c), area(c, a), area(a, b)];
                                let height = dot(weights, [a[2], b[2], c[2]])
                                    / (weights[0] + weights[1] + weights[2])
                                    * inverse;
                                if height > 0.0 {
                                    let z = (-Real::floor(-height)).min(8.0) as u32 - 1;
                                    let count = counts.at(2 * z + half).lane(lane.index());
                                    let facing = if is_reversed { -turn(a, b) } else { turn(a, b) };
                                    count.store(count.load() + facing as f32);
                                }
                            },
                        );
                    }
                }
            },
        );
        for row in (0..ROWS - 2).rev() {
            let (own, above) = (lanes.load(counts.at(row)), lanes.load(counts.at(row + 2)));
            lanes.store(counts.at(row), own + above);
        }
    }

    /// A steady share is needed only roughly, in the lowest layer, to see where it jumps.
    #[inline(always)]
    fn sum_shares(&self, lanes: Lanes, shares: Place<'_, Columns>, leaf: &Leaf, share: &Share) {
        let (allowed, layers) =
            if share.steady.is_some() { (0.1, 1) } else { ((share.slope / 2.0).min(0.01), 8) };
        set_rows(lanes, shares, |_, _| 0.0);
        let faces = &self.faces;
        faces.surface.boundary(faces.round(leaf.origin, 0.0), faces.group(leaf)).for_each_part(
            allowed,
            #[inline(always)]
            |part| {
                for half in 0..2 {
                    add_part(
                        lanes,
                        (shares, half),
                        part,
                        #[inline(always)]
                        |lane| self.foot(leaf, half, lane),
                        faces.voxel_size,
                        layers,
                    );
                }
            },
        );
    }
}

impl BlockKernel for FaceSigns<'_> {
    type Shared = [Columns; 2];
    const THREADS: u32 = 32;
    const REGISTERS: u32 = 128;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, [Columns; 2]>) {
        let (Self { faces, draft }, lanes, reach) = (self, block.lanes(), self.draft.half_width);
        let (counts, shares) = (shared.at(0u32), shared.at(1u32));
        let signed = |distance: f32, number: f32| {
            if number.abs() > 0.5 { -distance.at_least(LEAST_DEPTH) } else { distance }
        };
        for number in block.items(draft.live()) {
            let (leaf, values) = (draft.leaves.load(number), draft.values.at(number));
            self.count_faces(lanes, counts, &leaf);
            let share = Share::of(faces, &leaf, reach);
            if share.jumps || share.steady.is_none() {
                self.sum_shares(lanes, shares, &leaf, &share);
            }
            lanes.sync();
            match share.steady {
                Some(middle) => map_rows(
                    lanes,
                    [values; 2],
                    #[inline(always)]
                    |distance, row, lane| {
                        let voxel @ [x, y, _] = voxel_at(row, lane);
                        let own = if share.jumps { number_at(shares, [x, y, 0]) } else { middle };
                        signed(distance, number_at(counts, voxel) + own - unwrapped(own - middle))
                    },
                ),
                None => map_rows(
                    lanes,
                    [values; 2],
                    #[inline(always)]
                    |distance, row, lane| {
                        let voxel = voxel_at(row, lane);
                        let number = number_at(counts, voxel) + number_at(shares, voxel);
                        // Beyond the band of the mesh itself, the distance is that to the cap, to first order.
                        let to_cap = || reach.at_most((number.abs() - 0.5).abs() / steepness(shares, voxel));
                        signed(if distance < reach { distance } else { to_cap() }, number)
                    },
                ),
            }
            lanes.sync();
        }
    }
}
