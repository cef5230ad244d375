//! The band of a union of balls, and the distances to the nearest of them.

use broadleaf_algorithms::Rejects;
use broadleaf_bvh::BvhView;
use broadleaf_device::math::{Real, by_axis, last_where, set_bits};
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Lanes, Place, SliceMut, Table, field};
use broadleaf_geometry::Point;
use broadleaf_geometry::vector::{length, length_squared, scale, sub};
use bytemuck::{Pod, Zeroable};

use super::mark::Shapes;
use super::{Draft, FURTHEST, ROWS, Rows, lower_rows, map_rows, set_rows};

/// The balls' boxes in index space, and their members. One that is left out has its corners the wrong way round.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Spheres<'a> {
    pub lower: SliceMut<'a, Point>,
    pub upper: SliceMut<'a, Point>,
    pub members: SliceMut<'a, i32>,
}

impl Spheres<'_> {
    #[inline(always)]
    fn ball(&self, sphere: u32) -> (Point, f64) {
        let (lower, upper) = (self.lower.load(sphere), self.upper.load(sphere));
        (by_axis(|axis| 0.5 * (lower[axis] + upper[axis])), 0.5 * (upper[0] - lower[0]))
    }
}

/// The arrays of [`Particles`](crate::Particles), and where the voxels lie against them.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ParticleTables<'a> {
    pub points: Table<'a>,
    /// Absent if all have `radius`.
    pub radii: Table<'a>,
    pub mask: Table<'a>,
    pub count: Table<'a>,
    pub offsets: Table<'a>,
    pub radius: f64,
    pub origin: Point,
    pub voxel_size: f64,
}

/// Each index gives one particle its sphere, and checks one of a batch's offsets.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PlaceSpheres<'a> {
    pub given: ParticleTables<'a>,
    pub spheres: Spheres<'a>,
    pub draft: Draft<'a>,
}

impl Kernel for PlaceSpheres<'_> {
    #[inline(always)]
    fn run(&self, point: u32) {
        let Self { given: given @ ParticleTables { points, radii, mask, offsets, .. }, spheres, draft } =
            self;
        let (live, is_clamped) =
            if offsets.is_absent() { given.count } else { *offsets }.count_within(points.rows());
        let offset = |member: u32| offsets.integers::<1>(member)[0];
        let falls = point < offsets.rows()
            && if point == 0 { offset(0) != 0 } else { offset(point) < offset(point - 1) };
        if is_clamped || falls {
            Rejects::flag_extent(field!(draft.tally(), skipped));
        }
        if point as usize >= spheres.lower.len() {
            return;
        }
        let (mut centre, mut radius, mut member) = ([0.0; 3], -1.0, 0);
        if point < live && (mask.is_absent() || mask.integers(point) != [0]) {
            let own = scale(sub(points.position(point), given.origin), 1.0 / given.voxel_size);
            let size =
                if radii.is_absent() { given.radius } else { radii.floats::<1>(point)[0] } / given.voxel_size;
            let fits = |axis: usize| own[axis].abs() + size + f64::from(draft.half_width) <= FURTHEST;
            if (size > 0.0) & fits(0) & fits(1) & fits(2) {
                (centre, radius) = (own, size);
                member =
                    last_where(offsets.rows().saturating_sub(1), |member| offset(member) <= point.into());
            } else {
                draft.skip(point);
            }
        }
        spheres.lower.store(point, sub(centre, [radius; 3]));
        spheres.upper.store(point, sub(centre, [-radius; 3]));
        spheres.members.store(point, member as i32);
    }
}

impl Shapes for Spheres<'_> {
    #[inline(always)]
    fn count(&self) -> u32 {
        self.lower.len() as u32
    }

    /// In each column of leaves the shell is two runs, which may meet.
    #[inline(always)]
    fn mark(&self, draft: &Draft<'_>, sphere: u32, [slice, slices]: [u32; 2], most_columns: f64) -> bool {
        let ((centre, radius), member) = (self.ball(sphere), self.members.load(sphere) as u32);
        let (outer, inner) =
            (radius + f64::from(draft.half_width), 0f64.max(radius - f64::from(draft.half_width)));
        let leaves =
            |low: f64, high: f64| [Real::floor((low + 1.0) / 8.0) as i32, Real::floor(high / 8.0) as i32];
        let ([x0, x1], [y0, y1]) =
            (leaves(centre[0] - outer, centre[0] + outer), leaves(centre[1] - outer, centre[1] + outer));
        if radius < 0.0 || f64::from(x1 - x0 + 1) * f64::from(y1 - y0 + 1) > most_columns * f64::from(slices)
        {
            return radius < 0.0;
        }
        let mut x = x0 + slice as i32;
        while x <= x1 && (x < x0 + 4 || !draft.is_swamped()) {
            let gaps = |axis: usize, leaf: i32| {
                let middle = (f64::from(8 * leaf) + 3.5 - centre[axis]).abs();
                [0f64.max(middle - 3.5) * 0f64.max(middle - 3.5), (middle + 3.5) * (middle + 3.5)]
            };
            let across = Real::sqrt(0f64.max(outer * outer - gaps(0, x)[0]));
            let [mut y, last] = leaves(centre[1] - across, centre[1] + across);
            while y <= last && (y % 64 != 63 || !draft.is_swamped()) {
                let [far, near] = [
                    outer * outer - gaps(0, x)[0] - gaps(1, y)[0],
                    inner * inner - gaps(0, x)[1] - gaps(1, y)[1],
                ];
                let (far, near) = (Real::sqrt(0f64.max(far)), Real::sqrt(0f64.max(near)));
                let ([mut z, below], [above, top]) =
                    (leaves(centre[2] - far, centre[2] - near), leaves(centre[2] + near, centre[2] + far));
                while z <= top {
                    draft.add(member, [8 * x, 8 * y, 8 * z]);
                    z = if z < below { z + 1 } else { above.max(z + 1) };
                }
                y += 1;
            }
            x += slices as i32;
        }
        true
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Balls {
    least: Rows,
    /// For each lane, a centre from the leaf's first voxel, and a radius.
    staged: [[f32; 4]; 32],
}

/// Gives each voxel the least of its signed distances to the balls. Its work items are the leaves.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SphereDistances<'a> {
    pub spheres: Spheres<'a>,
    pub tree: BvhView<'a>,
    pub draft: Draft<'a>,
}

impl BlockKernel for SphereDistances<'_> {
    type Shared = Balls;
    const THREADS: u32 = 32;
    const GRAIN: u32 = 2;

    #[inline(always)]
    fn run(&self, block: Block, balls: Place<'_, Balls>) {
        let (Self { spheres, tree, draft }, lanes, reach) = (self, block.lanes(), self.draft.half_width);
        let (least, staged) = (field!(balls, least), field!(balls, staged));
        for number in block.items(draft.live()) {
            let leaf = draft.leaves.load(number);
            let (first, margin) = (by_axis(|axis| f64::from(leaf.origin[axis])), f64::from(reach));
            set_rows(lanes, least, |_, _| reach);
            tree.for_each_packet_in(
                lanes,
                [sub(first, [margin; 3]), sub(first, [-7.0 - margin; 3])],
                Some(leaf.member as i32),
                #[inline(always)]
                |ids, near| {
                    lanes.for_each(
                        near,
                        #[inline(always)]
                        |lane, _| {
                            let (centre, radius) = spheres.ball(ids.lane(lane.index()).load());
                            let [x, y, z] = sub(centre, first);
                            staged.at(lane.index()).store([x as f32, y as f32, z as f32, radius as f32]);
                        },
                    );
                    lanes.sync();
                    for lane in set_bits(near) {
                        let [x, y, z, radius] = staged.at(lane).load();
                        let gap =
                            |along: f32, middle: f32, half: f32| 0f32.at_least((along - middle).abs() - half);
                        let rows = lanes.mask(
                            #[inline(always)]
                            |row| {
                                let (across, half) =
                                    ((row.index() / 2) as i32 as f32, (row.index() % 2 * 4) as i32 as f32);
                                length_squared([x - across, gap(y, half + 1.5, 1.5), gap(z, 3.5, 3.5)])
                                    < (radius + reach) * (radius + reach)
                            },
                        );
                        lower_rows(
                            lanes,
                            least,
                            rows & Lanes::first(ROWS),
                            #[inline(always)]
                            |first, within| length(sub(sub([x, y, z], first), within)) - radius,
                        );
                    }
                    lanes.sync();
                },
            );
            map_rows(lanes, [least, draft.values.at(number)], |distance, _, _| distance.at_least(-reach));
        }
    }
}
