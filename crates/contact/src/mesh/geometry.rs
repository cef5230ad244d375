//! A mesh's vertices and primitives, and their boxes. The boxes are IPC Toolkit's, bit for bit.

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::{by_axis, is_finite};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, Table};
use broadleaf_geometry::Point;
use broadleaf_geometry::vector::{max, min};
use bytemuck::{Pod, Zeroable};

use broadleaf_bvh::Aabb;
use broadleaf_bvh::tree::{Leaf, Source};

/// Where a vertex starts and ends. Both are NaN if either was not finite.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Path {
    pub start: Point,
    pub end: Point,
}

impl Path {
    /// The box along one axis, under the `f64` rule.
    #[inline(always)]
    pub fn range(start: f64, end: f64, radius: f64) -> [f64; 2] {
        [(start.min(end) - radius).next_down(), (start.max(end) + radius).next_up()]
    }

    /// The same for a primitive, or without a radius that of its start. Rounding keeps order, so the range of the extreme
    /// positions is the union of the vertices' ranges.
    #[inline(always)]
    pub fn range_of(
        paths: &Slice<'_, Self>,
        vertices: [u32; 3],
        axis: usize,
        radius: Option<f64>,
    ) -> [f64; 2] {
        let (numbers, mut range) = (paths.cast::<f64>(), [f64::INFINITY, f64::NEG_INFINITY]);
        let mut add = |vertex: u32| {
            let number = |offset: usize| numbers.load(6 * vertex as usize + offset + axis);
            let (start, end) = (number(0), number(if radius.is_some() { 3 } else { 0 }));
            // These take a GPU fewer instructions than `f64::min`, and in this order they drop NaN too.
            range = [min(end, min(start, range[0])), max(end, max(start, range[1]))];
        };
        _ = (add(vertices[0]), add(vertices[1]), add(vertices[2]));
        Self::range(range[0], range[1], radius.unwrap_or(0.0))
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct VertexBox {
    bounds: Aabb,
    is_parked: u32,
    padding: u32,
}

/// A vertex, edge or face. A vertex or an edge repeats its last index.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Primitive {
    pub vertices: [u32; 3],
    /// Among those of its kind, with `LOOSE`.
    pub id: u32,
}

/// All are empty for a mesh without groups.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct GroupArrays<'a> {
    /// Each vertex's group.
    pub numbers: Slice<'a, u32>,
    /// By group, whether the last build took it in.
    pub active: SliceMut<'a, u8>,
    /// Whether it then had a vertex that was not finite. They are cleared before each build.
    pub failed: SliceMut<'a, u8>,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct LoadVertices<'a> {
    pub start: Table<'a>,
    pub end: Table<'a>,
    pub mask: Table<'a>,
    pub groups: GroupArrays<'a>,
    pub paths: SliceMut<'a, Path>,
    pub boxes: SliceMut<'a, VertexBox>,
    pub status: Reporter<'a>,
    /// One number, where later stages read the radius of the build that ran last.
    pub stored_radius: SliceMut<'a, f64>,
    pub radius: f64,
}

impl Kernel for LoadVertices<'_> {
    const GRAIN: u32 = 4096;

    #[inline(always)]
    fn run(&self, vertex: u32) {
        if vertex == 0 {
            self.stored_radius.store(0u32, self.radius);
        }
        let mut path = Path { start: self.start.position(vertex), end: self.end.position(vertex) };
        let (is_sound, mut is_parked) = (is_finite(path.start) & is_finite(path.end), false);
        if !self.groups.numbers.is_empty() {
            let group = self.groups.numbers.load(vertex);
            is_parked = !self.mask.is_absent() && self.mask.integers(group) == [0];
            self.groups.active.store(group, (!is_parked).into());
            if !is_sound && !is_parked {
                self.groups.failed.store(group, 1);
            }
        }
        if !is_sound {
            if !is_parked {
                self.status.skip(vertex);
            }
            path = Path { start: [f64::NAN; 3], end: [f64::NAN; 3] };
        }
        // To the nearest and then always a step outward, which is not the same as rounding outward.
        let ranges = by_axis(|axis| Path::range(path.start[axis], path.end[axis], self.radius));
        let bounds = Aabb {
            min: by_axis(|axis| (ranges[axis][0] as f32).next_down()),
            max: by_axis(|axis| (ranges[axis][1] as f32).next_up()),
        };
        self.paths.store(vertex, path);
        self.boxes.store(vertex, VertexBox { bounds, is_parked: is_parked.into(), padding: 0 });
    }
}

/// Its items are the vertices, then the edges, then the faces.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct MeshSource<'a> {
    pub primitives: Slice<'a, Primitive>,
    pub boxes: Slice<'a, VertexBox>,
    pub paths: Slice<'a, Path>,
    /// By item; empty without groups or a filter.
    pub labels: Slice<'a, [i32; 2]>,
    /// One number: how far every box is inflated.
    pub radius: Slice<'a, f64>,
    pub first_edge: u32,
    pub first_face: u32,
    /// The low bits of a label that are not its group.
    pub class_bits: u32,
    /// Whether only the starts are to be bounded.
    pub at_start: bool,
}

impl Source for MeshSource<'_> {
    #[inline(always)]
    fn live(&self, capacity: u32) -> (u32, bool) {
        (capacity, false)
    }

    #[inline(always)]
    fn leaf(&self, item: u32) -> (Leaf, bool) {
        let Primitive { vertices, id } = self.primitives.load(item);
        let (mut bounds, mut labels) = (self.bounds(vertices), [0; 2]);
        if !self.labels.is_empty() {
            labels = self.labels.load(item);
            if self.boxes.load(vertices[0]).is_parked != 0 {
                bounds = Aabb::EMPTY;
            }
        }
        (Leaf { bounds, labels, id, vertices }, false)
    }

    /// The corners of a primitive's box in `f64`, before any rounding.
    #[inline(always)]
    fn corners(&self, item: u32) -> [[f64; 3]; 2] {
        let (vertices, radius) = (self.primitives.load(item).vertices, self.radius.load(0u32));
        let ranges = by_axis(
            #[inline(always)]
            |axis| {
                Path::range_of(&self.paths, vertices, axis, if self.at_start { None } else { Some(radius) })
            },
        );
        [by_axis(|axis| ranges[axis][0]), by_axis(|axis| ranges[axis][1])]
    }

    /// Each tree's leaves stay together.
    #[inline(always)]
    fn group_key(&self, item: u32) -> u32 {
        let kind = u32::from(item >= self.first_edge) + u32::from(item >= self.first_face);
        kind << (31 - self.class_bits) | self.labels.load(item)[0] as u32 >> self.class_bits
    }

    /// A parked primitive keeps its place in the order, for the refit that may wake it.
    #[inline(always)]
    fn centre(&self, item: u32) -> [f32; 3] {
        self.bounds(self.primitives.load(item).vertices).centre()
    }

    /// The mean of the starts, which takes far fewer reads than the box and sorts as well.
    #[inline(always)]
    fn exact_centre(&self, item: u32) -> [f64; 3] {
        let (vertices, starts) = (self.primitives.load(item).vertices, self.paths.cast::<[f64; 3]>());
        let [a, b, c] = by_axis(|corner| starts.load(2 * vertices[corner] as usize));
        by_axis(|axis| (a[axis] + b[axis] + c[axis]) * (1.0 / 3.0))
    }
}

impl MeshSource<'_> {
    #[inline(always)]
    fn bounds(&self, vertices: [u32; 3]) -> Aabb {
        let [a, b, c] = by_axis(
            #[inline(always)]
            |corner| match !self.at_start {
                true => self.boxes.load(vertices[corner]).bounds,
                // Rounding keeps order, so boxes that touch still do.
                false => {
                    let start = self.paths.load(vertices[corner]).start.map(|c| c as f32);
                    Aabb { min: start, max: start }
                }
            },
        );
        let (less, more) =
            (|a: f32, b: f32| if b < a { b } else { a }, |a: f32, b: f32| if b > a { b } else { a });
        let mut bounds = Aabb {
            min: by_axis(|axis| less(less(a.min[axis], b.min[axis]), c.min[axis])),
            max: by_axis(|axis| more(more(a.max[axis], b.max[axis]), c.max[axis])),
        };
        if a.min[0].is_nan() | b.min[0].is_nan() | c.min[0].is_nan() {
            bounds = Aabb::EMPTY;
        }
        bounds
    }
}
