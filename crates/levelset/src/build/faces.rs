//! The band of a mesh, and its distances.

use broadleaf_device::math::{Real, by_axis, is_finite};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};
use broadleaf_geometry::vector::{accurate_cross, scale, sub};
use broadleaf_geometry::{Point, Sweep};
use broadleaf_surface::SurfaceView;
use broadleaf_volume::Coord;

use super::facet::{Facet, Nearest};
use super::mark::Shapes;
use super::{Draft, FURTHEST, Leaf, map_rows};

/// A surface, and where the voxels lie against it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Faces<'a> {
    pub surface: SurfaceView<'a>,
    pub origin: Point,
    pub voxel_size: f64,
    pub count: u32,
    /// How many members a batch has, each made of the group with its id, or 0 for one level set of all faces.
    pub members: u32,
}

impl Faces<'_> {
    #[inline(always)]
    pub fn group(&self, leaf: &Leaf) -> Option<i32> {
        (self.members > 0).then_some(leaf.member as i32)
    }

    /// The position of a place that is measured in voxels from a leaf's first.
    #[inline(always)]
    pub fn position(&self, origin: Coord, within: [f64; 3]) -> Point {
        by_axis(|axis| {
            Real::mul_add(f64::from(origin[axis]) + within[axis], self.voxel_size, self.origin[axis])
        })
    }

    /// The corners of the box that is so many voxels round a leaf.
    #[inline(always)]
    pub fn round(&self, origin: Coord, margin: f64) -> [Point; 2] {
        [self.position(origin, [-margin; 3]), self.position(origin, [7.0 + margin; 3])]
    }

    /// A face's corners, in voxels from a position.
    #[inline(always)]
    fn corners(&self, face: u32, from: Point) -> [Point; 3] {
        let (corners, inverse) = (self.surface.face(face).0, 1.0 / self.voxel_size);
        by_axis(|corner| scale(sub(corners[corner], from), inverse))
    }
}

impl Shapes for Faces<'_> {
    #[inline(always)]
    fn count(&self) -> u32 {
        self.count
    }

    #[inline(always)]
    fn mark(
        &self,
        draft: &Draft<'_>,
        face: u32,
        part @ [slice, slices]: [u32; 2],
        most_columns: f64,
    ) -> bool {
        let (corners, reach) = (self.corners(face, self.origin), f64::from(draft.half_width));
        // The sweep goes by leaves, whose middles are on whole numbers.
        let corners @ [a, b, c] = by_axis(|corner| scale(sub(corners[corner], [3.5; 3]), 0.125));
        let (margin, leaf) = ((reach - 0.49) / 8.0, |along: f64| Real::floor(along + 0.5));
        let min = by_axis(|axis| leaf(a[axis].min(b[axis]).min(c[axis]) - margin));
        let max = by_axis(|axis| leaf(a[axis].max(b[axis]).max(c[axis]) + margin));
        let fits = |axis: usize| (-FURTHEST <= 8.0 * min[axis]) & (8.0 * max[axis] <= FURTHEST);
        if !(is_finite(a) & fits(0) & fits(1) & fits(2)) {
            if slice == 0 {
                draft.skip(face);
            }
            return true;
        }
        let normal = accurate_cross(sub(b, a), sub(c, a));
        let [x, y, z] =
            by_axis(|axis| 0.5 * normal[axis].abs() + (1.0 + 2.0 * margin) * (max[axis] - min[axis]));
        if x.max(y).max(z) > most_columns * f64::from(slices) {
            return false;
        }
        let member = if self.members > 0 { self.surface.group_of(face) as u32 } else { 0 };
        let (mut sweep, mut marked) = (Sweep::new(corners, normal, margin, [min, max], part), 0u32);
        while let Some(leaf) = sweep.next_voxel() {
            draft.add(member, by_axis(|axis| 8 * leaf[axis] as i32));
            marked += 1;
            if marked.is_multiple_of(64) && draft.is_swamped() {
                break;
            }
        }
        true
    }
}

/// Gives each voxel its distance, with no sign. Its work items are the leaves.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FaceDistances<'a> {
    pub faces: Faces<'a>,
    pub draft: Draft<'a>,
}

impl BlockKernel for FaceDistances<'_> {
    type Shared = Nearest;
    const THREADS: u32 = 32;
    const REGISTERS: u32 = 96;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, nearest: Place<'_, Nearest>) {
        let (Self { faces, draft }, lanes, reach) = (self, block.lanes(), self.draft.half_width);
        for number in block.items(draft.live()) {
            let leaf = draft.leaves.load(number);
            let first = faces.position(leaf.origin, [0.0; 3]);
            Nearest::begin(lanes, nearest, reach);
            faces.surface.for_each_packet_in(
                lanes,
                faces.round(leaf.origin, reach.into()),
                faces.group(&leaf),
                #[inline(always)]
                |ids, near| {
                    let staged = lanes.filter(
                        near,
                        #[inline(always)]
                        |lane| {
                            let corners = faces.corners(ids.lane(lane.index()).load(), first);
                            Facet::stage(field!(nearest, facets).at(lane.index()), corners, reach)
                        },
                    );
                    Nearest::add(lanes, nearest, staged);
                },
            );
            map_rows(
                lanes,
                [field!(nearest, squared), draft.values.at(number)],
                #[inline(always)]
                |squared, _, _| Nearest::distance(squared, reach),
            );
        }
    }
}
