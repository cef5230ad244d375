//! The kernels that answer arrays of queries, a thread for each. An array of results that is empty is not wanted.

use broadleaf_algorithms::Reporter;
use broadleaf_bvh::Ray;
use broadleaf_device::math::{Real, by_axis, is_finite};
use broadleaf_device::{Crew, Kernel, KernelArg, Slice, SliceMut, Table};
use broadleaf_geometry::Point;

use crate::{SurfacePoint, SurfaceView};

/// Results in either precision. At least one of the two is empty.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Reals<'a> {
    pub singles: SliceMut<'a, f32>,
    pub doubles: SliceMut<'a, f64>,
}

impl Reals<'_> {
    #[inline(always)]
    fn store<R: Real>(&self, at: usize, value: R) {
        if !self.singles.is_empty() {
            self.singles.store(at, value.into() as f32);
        } else if !self.doubles.is_empty() {
            self.doubles.store(at, value.into());
        }
    }

    #[inline(always)]
    fn store_row<R: Real>(&self, row: u32, vector: [R; 3]) {
        if !self.singles.is_empty() {
            self.singles.cast().store(row, by_axis(|axis| vector[axis].into() as f32));
        } else if !self.doubles.is_empty() {
            self.doubles.cast::<Point>().store(row, by_axis(|axis| vector[axis].into()));
        }
    }

    #[inline(always)]
    fn negate(&self, at: u32) {
        if !self.singles.is_empty() {
            self.singles.store(at, 0.0 - self.singles.load(at));
        } else if !self.doubles.is_empty() {
            self.doubles.store(at, 0.0 - self.doubles.load(at));
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Found<'a> {
    pub distances: Reals<'a>,
    pub faces: SliceMut<'a, i32>,
    pub barycentric: Reals<'a>,
    /// The closest points, or the normals of hits.
    pub vectors: Reals<'a>,
}

impl Found<'_> {
    #[inline(always)]
    fn store<R: Real>(
        &self,
        row: u32,
        found: Option<SurfacePoint<R>>,
        is_valid: bool,
        vector: impl Fn(&SurfacePoint<R>) -> [R; 3],
    ) {
        let (distance, zeros) = (R::from(if is_valid { f32::INFINITY } else { f32::NAN }), [R::from(0.0); 3]);
        let found = found.unwrap_or(SurfacePoint {
            face: u32::MAX,
            distance,
            position: zeros,
            barycentric: zeros,
            normal: zeros,
        });
        self.distances.store(row as usize, found.distance);
        if !self.faces.is_empty() {
            self.faces.store(row, found.face as i32);
        }
        self.barycentric.store_row(row, found.barycentric);
        self.vectors.store_row(row, vector(&found));
    }
}

/// The points of queries, or the origins of rays.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Asked<'a> {
    pub points: Table<'a>,
    pub groups: Table<'a>,
    /// Their keys if they were sorted, or none.
    pub order: Slice<'a, u64>,
    /// Absent if an earlier launch has reported those that are invalid.
    pub status: Reporter<'a>,
}

impl Asked<'_> {
    /// Sorted queries are near each other.
    #[inline(always)]
    fn crew(&self) -> Option<Crew> {
        Crew::here().filter(|_| !self.order.is_empty())
    }

    /// A query's row, its point, which is not finite if the query is invalid, and its group.
    #[inline(always)]
    fn read(&self, index: u32, is_valid: bool) -> (u32, Point, Option<i32>) {
        let row = if self.order.is_empty() { index } else { self.order.load(index) as u32 };
        let (mut point, id) = (
            self.points.position(row),
            if self.groups.is_absent() { 0 } else { self.groups.integers::<1>(row)[0] },
        );
        if !is_finite(point) || i64::from(id as i32) != id || !is_valid {
            point[0] = f64::NAN;
            if !self.status.is_absent() {
                self.status.refuse_query(row);
            }
        }
        (row, point, (!self.groups.is_absent()).then_some(id as i32))
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FindClosest<'a> {
    pub surface: SurfaceView<'a>,
    pub asked: Asked<'a>,
    pub found: Found<'a>,
    pub max_distance: f64,
}

impl Kernel for FindClosest<'_> {
    const REGISTERS: u32 = 96;
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, index: u32) {
        let (crew, (row, point, group)) = (self.asked.crew(), self.asked.read(index, true));
        let closest = self.surface.closest_with(crew, point, self.max_distance, group);
        self.found.store(row, closest, is_finite(point), |found| found.position);
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Wind<'a> {
    pub surface: SurfaceView<'a>,
    pub asked: Asked<'a>,
    pub numbers: Reals<'a>,
    pub are_inside: SliceMut<'a, u8>,
    /// The unsigned distances, which it negates for points inside.
    pub distances: Reals<'a>,
}

impl Kernel for Wind<'_> {
    const REGISTERS: u32 = 80;
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, index: u32) {
        let (crew, (row, point, group)) = (self.asked.crew(), self.asked.read(index, true));
        let is_exact = !(self.numbers.singles.is_empty() && self.numbers.doubles.is_empty());
        let number = self.surface.winding(crew, point, group, is_exact);
        self.numbers.store(row as usize, if is_finite(point) { number } else { f64::NAN });
        if !self.are_inside.is_empty() {
            self.are_inside.store(row, u8::from(number.abs() > 0.5));
        }
        if number.abs() > 0.5 {
            self.distances.negate(row);
        }
    }
}

/// `R` can hold both the mesh and the rays.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CastRays<'a, R> {
    pub surface: SurfaceView<'a>,
    pub asked: Asked<'a>,
    pub directions: Table<'a>,
    pub found: Found<'a>,
    /// If these are wanted, any hit will do.
    pub are_occluded: SliceMut<'a, u8>,
    pub length: R,
}

impl<R: Real + KernelArg> Kernel for CastRays<'_, R> {
    const REGISTERS: u32 = if size_of::<R>() == 4 { 80 } else { 128 };
    const GRAIN: u32 = 512;

    #[inline(always)]
    fn run(&self, index: u32) {
        let direction = self.directions.position(index);
        let (row, origin, group) = self.asked.read(index, is_finite(direction));
        let ray = Ray { origin, direction, length: self.length.into() }.cast::<R>();
        let hit = self.surface.cast(ray, group, !self.are_occluded.is_empty());
        if !self.are_occluded.is_empty() {
            self.are_occluded.store(row, u8::from(hit.is_some()));
        }
        self.found.store(row, hit, !origin[0].is_nan(), |found| found.normal);
    }
}
