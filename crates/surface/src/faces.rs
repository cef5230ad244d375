//! How faces lie in memory, and reading them from the user's vertices.

use broadleaf_algorithms::Reporter;
use broadleaf_bvh::Aabb;
use broadleaf_bvh::tree::{Leaf, Source};
use broadleaf_device::math::{Real, by_axis, is_finite};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, Table};
use broadleaf_geometry::vector::{accurate_cross, add, dot, length_squared, normalized, scale, select, sub};
use broadleaf_geometry::{Point, triangle};
use bytemuck::{Pod, Zeroable};

/// Where each sorted corner is in the face as it was given: two bits each.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Order(u32);

impl Order {
    #[inline(always)]
    fn place(self, corner: usize) -> u32 {
        self.0 >> (2 * corner) & 3
    }

    /// Whether sorting has turned the face over.
    #[inline(always)]
    pub fn is_reversed(self) -> bool {
        (self.place(0) + 1) % 3 != self.place(1)
    }

    /// The weights of the given corners, from those of the second and third sorted ones.
    #[inline(always)]
    pub fn weights<R: Real>(self, [s, t]: [R; 2]) -> [R; 3] {
        let (first, zero) = (R::from(1.0) - s - t, R::from(0.0));
        let of = |corner: usize, weight: R| {
            by_axis(|place| if self.place(corner) == place as u32 { weight } else { zero })
        };
        add(add(of(0, zero.at_least(first)), of(1, s)), of(2, t))
    }
}

/// The corners are [sorted](triangle::sorted), and all NaN if one was not finite.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct SingleFace {
    corners: [[f32; 3]; 3],
    order: Order,
    padding: [u32; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct DoubleFace {
    corners: [Point; 3],
    order: Order,
    padding: u32,
}

/// A flat disc that holds a face. From afar, a surface has hundreds of boxes about as near as its closest point, and only a
/// few such discs. It is measured from the first vertex, so that `f32` serves at survey coordinates.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Disc {
    centre: [f32; 3],
    radius: f32,
    /// Zero for a face with no area, which makes it a ball.
    normal: [f32; 3],
    padding: u32,
}

impl Disc {
    #[inline(always)]
    fn round([a, b, c]: [Point; 3], origin: Point) -> Self {
        let (u, v) = (sub(b, a), sub(c, a));
        let reach = |centre: Point| {
            length_squared(centre).max(length_squared(sub(centre, u))).max(length_squared(sub(centre, v)))
        };
        let better = |one: Point, other: Point| select(reach(one) < reach(other), one, other);
        let centre = better(
            better(scale(u, 0.5), scale(v, 0.5)),
            better(scale(add(u, v), 0.5), scale(add(u, v), 1.0 / 3.0)),
        );
        let (from_origin, normal) = (add(sub(a, origin), centre), normalized(accurate_cross(u, v)));
        Self {
            centre: by_axis(|axis| from_origin[axis] as f32),
            radius: Real::sqrt(reach(centre)) as f32 * (1.0 + 16.0 * f32::EPSILON),
            normal: by_axis(|axis| normal[axis] as f32),
            padding: 0,
        }
    }

    /// Whether all of it is surely more than a squared distance from a point. It takes no square root.
    #[inline(always)]
    pub fn is_beyond(&self, point: [f32; 3], squared: f32) -> bool {
        let offset = sub(point, self.centre);
        let (to_centre, radius) = (length_squared(offset), self.radius * self.radius);
        let height = 0f32.at_least(dot(offset, self.normal).abs() - 8.0 * f32::EPSILON * self.radius);
        let squared = Real::mul_add(32.0 * f32::EPSILON, to_centre, squared);
        let (within_plane, excess) = (squared - height * height, to_centre - radius - squared);
        (within_plane < 0.0)
            | (excess > 0.0) & (excess * excess > 4.0 * radius * within_plane + f32::MIN_POSITIVE)
    }
}

/// By face. One of `singles` and `doubles` is empty.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Faces<'a> {
    pub singles: SliceMut<'a, SingleFace>,
    pub doubles: SliceMut<'a, DoubleFace>,
    pub discs: SliceMut<'a, Disc>,
    /// The number of each one's group, or none.
    pub groups: Slice<'a, u32>,
}

impl Faces<'_> {
    /// A face of a mesh that `R` can hold.
    #[inline(always)]
    pub fn load<R: Real>(&self, face: u32) -> ([[R; 3]; 3], Order) {
        if size_of::<R>() == 4 || self.doubles.is_empty() {
            let SingleFace { corners, order, .. } = self.singles.load(face);
            (by_axis(|corner| by_axis(|axis| R::from(corners[corner][axis]))), order)
        } else {
            let DoubleFace { corners, order, .. } = self.doubles.load(face);
            (by_axis(|corner| by_axis(|axis| R::from_f64(corners[corner][axis]))), order)
        }
    }
}

impl Source for Faces<'_> {
    #[inline(always)]
    fn live(&self, capacity: u32) -> (u32, bool) {
        (capacity, false)
    }

    #[inline(always)]
    fn leaf(&self, face: u32) -> (Leaf, bool) {
        (Leaf { bounds: Aabb::round(self.corners(face)), id: face, ..Leaf::ABSENT }, false)
    }

    #[inline(always)]
    fn corners(&self, face: u32) -> [Point; 2] {
        let [a, b, c] = self.load::<f64>(face).0;
        [by_axis(|axis| a[axis].min(b[axis]).min(c[axis])), by_axis(|axis| a[axis].max(b[axis]).max(c[axis]))]
    }

    #[inline(always)]
    fn group_key(&self, face: u32) -> u32 {
        self.groups.load(face)
    }
}

/// One index is a vertex, and a face too.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct LoadFaces<'a> {
    pub given: Table<'a>,
    pub indices: Slice<'a, [u32; 3]>,
    /// The vertex that each was welded to, or none if no two were.
    pub welds: Slice<'a, u32>,
    /// One number, which is set if any have since parted.
    pub is_torn: SliceMut<'a, u32>,
    pub vertices: SliceMut<'a, Point>,
    pub faces: Faces<'a>,
    pub status: Reporter<'a>,
}

impl Kernel for LoadFaces<'_> {
    const GRAIN: u32 = 2048;

    #[inline(always)]
    fn run(&self, index: u32) {
        if index < self.given.rows() {
            let position = self.given.position(index);
            self.vertices.store(index, position);
            if !is_finite(position) {
                self.status.skip(index);
            }
            if !self.welds.is_empty() {
                let other = self.given.position(self.welds.load(index));
                if (position[0] != other[0]) | (position[1] != other[1]) | (position[2] != other[2]) {
                    self.is_torn.store(0u32, 1);
                }
            }
        }
        if (index as usize) < self.indices.len() {
            let indices = self.indices.load(index);
            let given @ [a, b, c] = by_axis(
                #[inline(always)]
                |corner| self.given.position(indices[corner]),
            );
            let (sorted, [first, second, third]) = triangle::sorted(given);
            let corners = by_axis(|corner| {
                select(is_finite(a) & is_finite(b) & is_finite(c), sorted[corner], [f64::NAN; 3])
            });
            let (order, faces) = (Order(first | second << 2 | third << 4), &self.faces);
            if faces.doubles.is_empty() {
                let corners = by_axis(|corner| by_axis(|axis| corners[corner][axis] as f32));
                faces.singles.store(index, SingleFace { corners, order, padding: [0; 2] });
            } else {
                faces.doubles.store(index, DoubleFace { corners, order, padding: 0 });
            }
            faces.discs.store(index, Disc::round(corners, self.given.position(0)));
        }
    }
}
