//! The voxels round points, and those that triangles pass through.

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Block, KernelArg, ScalarType, Table};

use broadleaf_geometry::vector::{Vector, accurate_cross, dot, sub, taxicab_length};

use super::sweep::Sweep;
use super::{LeafPosition, LeafRange, LeafSink, Shape, box_plane, retain};
use crate::points::PointSource;

/// A point in index space, transformed in its own precision. `None` if it is not finite or is far outside `i32`.
#[inline(always)]
fn index_position(points: &PointSource<'_>, member: u32, point: u32) -> Option<Vector> {
    let (positions, transform) = (&points.positions, points.transform_of(member));
    let [x, y, z] = match positions.scalar() {
        ScalarType::F32 => transform.world_to_index::<f32>(positions.row(point)).map(f64::from),
        ScalarType::F64 => transform.world_to_index::<f64>(positions.row(point)),
        _ => positions.floats(point),
    };
    let fits = |c: f64| c.abs() <= 2_147_483_649.0;
    (fits(x) && fits(y) && fits(z)).then_some([x, y, z])
}

/// The eight voxels nearest each point, which are those that trilinear sampling there reads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Corners<'a> {
    pub points: PointSource<'a>,
}

impl Shape for Corners<'_> {
    #[inline(always)]
    fn items(&self) -> u32 {
        self.points.live().0
    }

    #[inline(always)]
    fn is_flawed(&self, block: Block) -> bool {
        self.points.is_flawed(block)
    }

    #[inline(always)]
    fn draw(&self, sink: &impl LeafSink, point: u32, _: u32, _: u32) {
        let Some(member) = self.points.live_member(point) else { return };
        let Some(position) = index_position(&self.points, member, point) else { return sink.skip(point) };
        let min = by_axis(|axis| Real::floor(position[axis]) as i64);
        let max = by_axis(|axis| min[axis] + 1);
        LeafRange::over(min, max).for_each(
            0,
            1,
            #[inline(always)]
            |leaf| sink.leaf(member, leaf, |x| box_plane(min, max, leaf, x)),
        );
    }
}

/// Its items are the triangles. One belongs to the member of its vertices, and is left out with any of them.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Surface<'a> {
    pub vertices: PointSource<'a>,
    pub faces: Table<'a>,
}

/// Where a triangle's box has no more leaves than this, trying them all is quicker than a [`Sweep`].
const FEW_LEAVES: u32 = 64;

/// Whether no axis separates a triangle from the cube of half-side `half` round `centre`, leaving out the
/// cube's own three axes (Akenine-Möller 2001, "Fast 3D Triangle-Box Overlap Testing").
#[inline(always)]
fn meets(corners: [Vector; 3], normal: Vector, centre: Vector, half: f64) -> bool {
    let [a, b, c] = by_axis(|corner| sub(corners[corner], centre));
    let overlaps = |axis: Vector, p: Vector, q: Vector| {
        let (reach, p, q) = (half * taxicab_length(axis), dot(axis, p), dot(axis, q));
        (p.min(q) <= reach) & (p.max(q) >= -reach)
    };
    let edge = |from: Vector, to: Vector, opposite: Vector| {
        let [x, y, z] = sub(to, from);
        overlaps([0.0, z, -y], from, opposite)
            & overlaps([-z, 0.0, x], from, opposite)
            & overlaps([y, -x, 0.0], from, opposite)
    };
    overlaps(normal, a, a) && edge(a, b, c) && edge(b, c, a) && edge(c, a, b)
}

impl Surface<'_> {
    /// `Err(true)` if the triangle is invalid, and `Err(false)` if it is left out.
    #[inline(always)]
    fn triangle(&self, face: u32) -> Result<(u32, [Vector; 3]), bool> {
        let (mut indices, mut corners, mut owner) = (self.faces.integers::<3>(face), [[0.0; 3]; 3], None);
        // Rotating and not indexing keeps the arrays in registers.
        for _ in 0..3 {
            let vertex = u32::try_from(indices[0])
                .ok()
                .filter(|&vertex| vertex < self.vertices.positions.rows())
                .ok_or(true)?;
            let member = self.vertices.live_member(vertex).ok_or(false)?;
            if *owner.get_or_insert(member) != member {
                return Err(true);
            }
            corners = [corners[1], corners[2], index_position(&self.vertices, member, vertex).ok_or(true)?];
            indices = [indices[1], indices[2], 0];
        }
        Ok((owner.unwrap_or(0), corners))
    }
}

impl Shape for Surface<'_> {
    #[inline(always)]
    fn items(&self) -> u32 {
        self.faces.rows()
    }

    #[inline(always)]
    fn is_flawed(&self, block: Block) -> bool {
        self.vertices.is_flawed(block)
    }

    #[inline(always)]
    fn draw(&self, sink: &impl LeafSink, face: u32, slice: u32, slices: u32) {
        let skip = |is_invalid: bool| {
            if is_invalid && slice == 0 {
                sink.skip(face);
            }
        };
        let (member, corners) = match self.triangle(face) {
            Ok(triangle) => triangle,
            Err(is_invalid) => return skip(is_invalid),
        };
        // Rounding the box as points are rounded gives a face on a voxel's side to one voxel, and not two.
        let ([a, b, c], voxel) = (corners, |c: f64| Real::floor(c + 0.5) as i64);
        let min = by_axis(|axis| voxel(a[axis].min(b[axis]).min(c[axis])));
        let max = by_axis(|axis| voxel(a[axis].max(b[axis]).max(c[axis])));
        // A plain cross product of a sliver's edges is mostly rounding, and its plane would cut the sliver off.
        let (normal, whole) = (accurate_cross(sub(b, a), sub(c, a)), LeafRange::over(min, max));
        // It has at least as many voxels as its shadow has area, or length. One that no volume could hold would stall
        // the device for minutes.
        let fewest = |axis: usize| (0.5 * normal[axis].abs()).max((max[axis] - min[axis]) as f64);
        if fewest(0).max(fewest(1)).max(fewest(2)) > crate::Counts::LIMIT.voxels.into() {
            return skip(true);
        }
        let mut sweep = (whole.count() > FEW_LEAVES).then(
            #[inline(always)]
            || Sweep::new(corners, normal, slice, slices),
        );
        let (mut first, (slice, slices)) =
            (Some(whole), if sweep.is_some() { (0, 1) } else { (slice, slices) });
        while let Some(leaves) = match &mut sweep {
            Some(sweep) => sweep.next(),
            None => first.take(),
        } {
            leaves.for_each(
                slice,
                slices,
                #[inline(always)]
                |leaf: LeafPosition| {
                    let origin = by_axis(|axis| (8 * leaf[axis]) as f64);
                    // A little larger than the leaf, so that rounding rejects nothing that a voxel would accept.
                    if meets(corners, normal, by_axis(|axis| origin[axis] + 3.5), 4.01) {
                        sink.leaf(
                            member,
                            leaf,
                            #[inline(always)]
                            |x| {
                                let centre = |bit: u32| {
                                    [
                                        origin[0] + f64::from(x),
                                        origin[1] + f64::from(bit / 8),
                                        origin[2] + f64::from(bit % 8),
                                    ]
                                };
                                retain(
                                    box_plane(min, max, leaf, x),
                                    #[inline(always)]
                                    |bit| meets(corners, normal, centre(bit), 0.5),
                                )
                            },
                        );
                    }
                },
            );
        }
    }
}
