//! Rays against the surface on which a level set's trilinear values are zero.

use broadleaf_device::math::{Real, by_axis, is_finite};
use broadleaf_device::{Kernel, KernelArg, SliceMut, Table};
use broadleaf_geometry::Point;
use broadleaf_geometry::matrix::{apply, apply_transposed};
use broadleaf_geometry::vector::{add, add_scaled, normalized, sub};
use broadleaf_volume::{BatchView, Stretch, ValueAccessor, VolumeView};

#[inline(always)]
fn trilinear([a, b, c, d, e, f, g, h]: [f32; 8], [x, y, z]: [f32; 3]) -> f32 {
    let between = |from: f32, to: f32, share: f32| Real::mul_add(to - from, share, from);
    between(between(between(a, b, z), between(c, d, z), y), between(between(e, f, z), between(g, h, z), y), x)
}

/// The first share of the way between two places in a cell at which the value has changed sides.
#[inline(always)]
fn first_change(corners: [f32; 8], [from, to]: [[f32; 3]; 2], was_inside: bool) -> Option<f32> {
    let at = |share: f32| trilinear(corners, add_scaled(from, share, sub(to, from)));
    let has_changed = |share: f32| (at(share) < 0.0) != was_inside;
    // Along a line the value is a cubic, which is monotonic between the zeros of its derivative.
    let [p, q, r, s] = [at(0.0), at(1.0 / 3.0), at(2.0 / 3.0), at(1.0)];
    let (a, b, c) = (
        13.5 * (s - p + 3.0 * (q - r)),
        9.0 * (2.0 * p - 5.0 * q + 4.0 * r - s),
        s - 5.5 * p + 9.0 * q - 4.5 * r,
    );
    let stable = -0.5 * (b + Real::sqrt(0f32.at_least(b * b - 4.0 * a * c)).copysign(b));
    let (one, other) = (0f32.at_least(stable / a).at_most(1.0), 0f32.at_least(c / stable).at_most(1.0));
    let (first, second) = (one.at_most(other), one.at_least(other));
    let (mut low, mut high) = match () {
        _ if (p < 0.0) != was_inside => return Some(0.0),
        _ if has_changed(first) => (0.0, first),
        _ if has_changed(second) => (first, second),
        _ if (s < 0.0) != was_inside => (second, 1.0),
        _ => return None,
    };
    for _ in 0..20 {
        let middle = 0.5 * (low + high);
        (low, high) = if has_changed(middle) { (low, middle) } else { (middle, high) };
    }
    Some(0.5 * (low + high))
}

/// The gradient in index space, by differences a voxel wide, which unlike the cell's own is continuous.
#[inline(always)]
fn gradient(values: &ValueAccessor<'_, f32>, at: Point) -> Point {
    let mut sum = [0.0; 3];
    for side in 0..6 {
        let step = by_axis(|axis| if axis == side / 2 { (side % 2) as f64 - 0.5 } else { 0.0 });
        let (place, lowest) = (add(at, step), by_axis(|axis| Real::floor(at[axis] + step[axis])));
        let corners = values.corners(by_axis(|axis| lowest[axis] as i32));
        let value = trilinear(corners, by_axis(|axis| (place[axis] - lowest[axis]) as f32));
        sum = add_scaled(sum, value.into(), step);
    }
    sum
}

/// For a kernel: where a ray first passes the surface of a float level set, from either side, in lengths of its direction, and the
/// outward normal there. It passes over a constant tile in one step.
#[inline(always)]
pub fn cast_ray(
    level_set: &VolumeView<'_>,
    origin: Point,
    direction: Point,
    length: f64,
) -> Option<(f64, Point)> {
    let inverse = level_set.transform().inverse::<f64>();
    let (start, way) = (level_set.transform().world_to_index(origin), apply(&inverse, direction));
    let (values, position) = (level_set.accessor().values::<f32>(), |t: f64| add_scaled(start, t, way));
    let (mut side, mut hit) = (None, None);
    level_set.walk_ray(
        start,
        way,
        length,
        #[inline(always)]
        |Stretch { cube, lowest, times: [t, until] }| {
            let corners @ [a, b, c, d, e, f, g, h] =
                if cube.is_leaf { values.corners(lowest) } else { [level_set.read(cube.offset); 8] };
            let within = |t: f64| {
                by_axis(|axis| ((position(t)[axis] - f64::from(lowest[axis])) as f32).clamp(0.0, 1.0))
            };
            let was_inside = *side.get_or_insert_with(
                #[inline(always)]
                || trilinear(corners, within(t)) < 0.0,
            );
            let is_any_inside =
                a.at_most(b).at_most(c.at_most(d)).at_most(e.at_most(f).at_most(g.at_most(h))) < 0.0;
            let is_all_inside =
                a.at_least(b).at_least(c.at_least(d)).at_least(e.at_least(f).at_least(g.at_least(h))) < 0.0;
            if (is_any_inside != was_inside || is_all_inside != was_inside)
                && let Some(share) = first_change(corners, [within(t), within(until)], was_inside)
            {
                hit = Some(t + f64::from(share) * (until - t));
            }
            hit.is_none()
        },
    );
    let hit = hit?;
    Some((hit, normalized(apply_transposed(&inverse, gradient(&values, position(hit))))))
}

/// Casts a ray for each index. A result whose array is empty is not written.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Trace<'a, R> {
    pub grids: BatchView<'a>,
    pub origins: Table<'a>,
    pub directions: Table<'a>,
    /// Absent for a lone volume.
    pub members: Table<'a>,
    pub length: f64,
    pub distances: SliceMut<'a, R>,
    pub normals: SliceMut<'a, [R; 3]>,
}

impl<R: Real> Kernel for Trace<'_, R> {
    const REGISTERS: u32 = 128;
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, ray: u32) {
        self.grids.report_if_stale(ray);
        let (origin, direction) = (self.origins.position(ray), self.directions.position(ray));
        let member = if self.members.is_absent() { 0 } else { self.members.integers::<1>(ray)[0] };
        let is_valid = is_finite(origin) & is_finite(direction);
        if !is_valid {
            self.grids.status().refuse_query(ray);
        }
        let (mut distance, mut normal) = (if is_valid { f64::INFINITY } else { f64::NAN }, [0.0; 3]);
        if is_valid
            && (0..self.grids.member_count().into()).contains(&member)
            && let Some(hit) = cast_ray(&self.grids.member(member as u32), origin, direction, self.length)
        {
            (distance, normal) = hit;
        }
        if !self.distances.is_empty() {
            self.distances.store(ray, R::from_f64(distance));
        }
        if !self.normals.is_empty() {
            self.normals.store(ray, by_axis(|axis| R::from_f64(normal[axis])));
        }
    }
}
