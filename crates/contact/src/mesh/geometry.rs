//! A mesh's vertices and primitives, and their boxes. The boxes are IPC Toolkit's, bit for bit.

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::{by_axis, is_finite};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, Table};
use broadleaf_geometry::Point;
use bytemuck::{Pod, Zeroable};

use crate::Aabb;
use crate::tree::{Leaf, Source};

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
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct VertexBox {
    bounds: Aabb,
    padding: [u32; 2],
}

/// A vertex, edge or face. A vertex or an edge repeats its last index.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Primitive {
    pub vertices: [u32; 3],
    /// Among those of its kind, with `LOOSE`.
    pub id: u32,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct LoadVertices<'a> {
    pub start: Table<'a>,
    pub end: Table<'a>,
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
        if !(is_finite(path.start) & is_finite(path.end)) {
            self.status.skip(vertex);
            path = Path { start: [f64::NAN; 3], end: [f64::NAN; 3] };
        }
        // To the nearest and then always a step outward, which is not the same as rounding outward.
        let ranges = by_axis(|axis| Path::range(path.start[axis], path.end[axis], self.radius));
        let bounds = Aabb {
            min: by_axis(|axis| (ranges[axis][0] as f32).next_down()),
            max: by_axis(|axis| (ranges[axis][1] as f32).next_up()),
        };
        self.paths.store(vertex, path);
        self.boxes.store(vertex, VertexBox { bounds, padding: [0; 2] });
    }
}

/// Its items are the vertices, then the edges, then the faces.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct MeshSource<'a> {
    pub primitives: Slice<'a, Primitive>,
    pub boxes: Slice<'a, VertexBox>,
    /// Empty, or the paths whose starts alone are to be bounded.
    pub starts: Slice<'a, Path>,
    /// By item; empty if the filter gives none.
    pub labels: Slice<'a, [i32; 2]>,
}

impl Source for MeshSource<'_> {
    #[inline(always)]
    fn live(&self, capacity: u32) -> (u32, bool) {
        (capacity, false)
    }

    #[inline(always)]
    fn leaf(&self, item: u32) -> (Leaf, bool) {
        let Primitive { vertices, id } = self.primitives.load(item);
        let [a, b, c] = by_axis(
            #[inline(always)]
            |corner| match self.starts.is_empty() {
                true => self.boxes.load(vertices[corner]).bounds,
                // Rounding keeps order, so boxes that touch still do.
                false => {
                    let start = self.starts.load(vertices[corner]).start.map(|c| c as f32);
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
        let labels = if self.labels.is_empty() { [0; 2] } else { self.labels.load(item) };
        (Leaf { bounds, labels, id, vertices }, false)
    }
}
