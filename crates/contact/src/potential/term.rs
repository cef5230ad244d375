//! A term of a potential: two closest features, and the geometry of their distance.

use broadleaf_device::{KernelArg, Place, Slice, SliceMut, field};
use broadleaf_geometry::Point;
use broadleaf_geometry::vector::{
    Vector, accurate_cross, add, cross, dot, length, normalized, perpendicular_part, scale, select, sub,
};
use bytemuck::{Pod, Zeroable};

/// A value for each of a term's four slots.
pub use broadleaf_device::math::by_four as by_slot;

/// The value of a slot that is known only at run time.
#[inline(always)]
pub fn of_slot([a, b, c, d]: [f64; 4], slot: u32) -> f64 {
    let choose = core::hint::select_unpredictable;
    choose(slot < 2, choose(slot == 0, a, b), choose(slot == 2, c, d))
}

/// Slots 0 and 2 are on the first primitive, and slot 1 is on the second. Slot 3 is on a face, or else on the second edge.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Term {
    /// A slot that is not used repeats the first.
    pub vertices: [u32; 4],
    /// The two primitives, numbered as in [`MeshTables`](crate::potential::active::MeshTables).
    pub items: [u32; 2],
    /// How many of the slots are used.
    pub slots: u16,
    /// The directions in which the closest points can slide: none between vertices, one along slots 0 and 2, or two.
    pub freedoms: u16,
    pub is_face: u32,
    pub weight: f64,
    /// The squared cross product below which two edges are mollified, if these are. Else zero.
    pub threshold: f64,
}

/// The offset between a term's closest points is its distance times its normal, and is also the sum of the slots' positions times
/// their shares.
#[derive(Clone, Copy)]
pub struct Gap {
    pub distance: f64,
    /// Orthonormal. The normal is first, and the directions of sliding follow it.
    pub frame: [Vector; 3],
    pub shares: [f64; 4],
    /// How the shares change as the offset slides a unit along each tangent. Zero where it cannot.
    pub slides: [[f64; 4]; 2],
    /// From slot 0 to slot 2, and to slot 3 from the start of its own primitive.
    pub edges: [Vector; 2],
}

#[inline(always)]
fn any_perpendicular([x, y, z]: Vector) -> Vector {
    normalized(select(x.abs() > z.abs(), [-y, x, 0.0], [0.0, -z, y]))
}

impl Term {
    #[inline(always)]
    pub fn gap(&self, positions: &Slice<'_, Point>) -> Gap {
        let [origin, other, second, last] = by_slot(
            #[inline(always)]
            |slot| positions.load(self.vertices[slot]),
        );
        let is_face = self.is_face != 0;
        let (offset, edges) =
            (sub(origin, other), [sub(second, origin), sub(last, select(is_face, origin, other))]);
        let (edge_length, along) = (length(edges[0]), normalized(edges[0]));

        let (normal, tangent, distance);
        let mut slides = [[0.0; 4]; 2];
        if self.freedoms == 2 {
            let plane = normalized(accurate_cross(edges[0], edges[1]));
            (normal, distance) = (scale(plane, 1f64.copysign(dot(plane, offset))), dot(plane, offset).abs());
        } else {
            // Twice, since across a narrow gap the first difference is mostly rounding.
            let apart = if self.freedoms == 1 {
                perpendicular_part(perpendicular_part(offset, along), along)
            } else {
                offset
            };
            (normal, distance) = (normalized(apart), length(apart));
        }
        if self.freedoms == 0 {
            tangent = any_perpendicular(normal);
        } else {
            (tangent, slides[0]) = (along, [-1.0 / edge_length, 0.0, 1.0 / edge_length, 0.0]);
        }
        let frame = [normal, tangent, cross(normal, tangent)];
        if self.freedoms == 2 {
            let (own, start) = (1.0 / dot(edges[1], frame[2]), f64::from(self.is_face));
            let (ends, shear) = ([-start, start - 1.0, 0.0, 1.0], dot(edges[1], tangent));
            slides[1] = by_slot(
                #[inline(always)]
                |slot| own * (ends[slot] - shear * slides[0][slot]),
            );
        }
        let slid = [dot(offset, frame[1]), dot(offset, frame[2])];
        let shares = by_slot(
            #[inline(always)]
            |slot| [1.0, -1.0, 0.0, 0.0][slot] - slid[0] * slides[0][slot] - slid[1] * slides[1][slot],
        );
        Gap { distance, frame, shares, slides, edges }
    }

    /// The sum of a vector at each vertex times the shares.
    #[inline(always)]
    pub fn relative(&self, shares: [f64; 4], vectors: &Slice<'_, Vector>) -> Vector {
        let from_first = |slot: usize| {
            scale(sub(vectors.load(self.vertices[slot]), vectors.load(self.vertices[0])), shares[slot])
        };
        add(add(from_first(1), from_first(2)), from_first(3))
    }
}

/// The counts of an update. They start at zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    /// The records that were found, whether or not they fit. Its low half is the count that sorts read.
    pub records: u64,
    /// The complemented bits of the least distance.
    pub nearest: u64,
    /// The complemented items of the lowest pair that is at or within `dmin`.
    pub touching: u64,
    /// Always 0. It and `terms` lie side by side, and so are the start and the end of one run of all terms.
    pub zero: u32,
    pub terms: u32,
    /// The terms that are not mollified, which come first.
    pub plain: u32,
    /// The counts that sorts read: a term has 4 incidences, which are its slots, and 16 entries, which are pairs of them.
    pub incidences: u32,
    pub entries: u32,
    /// Whether it did not fit, and so has no terms.
    pub is_void: u32,
    /// The [`Curvature`](crate::potential::curvature::Curvature) that the links hold.
    pub curvature: u32,
    padding: u32,
}

impl Tally {
    #[inline(always)]
    pub fn set_terms(tally: Place<'_, Self>, terms: u32, plain: u32) {
        field!(tally, terms).store(terms);
        field!(tally, plain).store(plain);
        field!(tally, incidences).store(4 * terms);
        field!(tally, entries).store(16 * terms);
    }
}

/// What outlasts an update.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Settings {
    /// The factor of every sum. Terms leave it out, so it can change without an update.
    pub stiffness: f64,
    pub greatest_stiffness: f64,
    /// The least distance when the stiffness was last adapted.
    pub previous_distance: f64,
    /// The touching pair for which a replay last refused forces, in the form of [`Tally::touching`].
    pub refused: u64,
}

/// A potential's terms, and what is known of each.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Terms<'a> {
    pub tally: SliceMut<'a, Tally>,
    pub settings: SliceMut<'a, Settings>,
    pub terms: SliceMut<'a, Term>,
    pub energies: SliceMut<'a, f64>,
    pub gradients: SliceMut<'a, [Vector; 4]>,
    /// The positions, or for friction the velocities.
    pub points: SliceMut<'a, Point>,
    pub dimension: u32,
}

impl<'a> Terms<'a> {
    #[inline(always)]
    pub fn tally(&self) -> Place<'a, Tally> {
        self.tally.at(0u32)
    }

    #[inline(always)]
    pub fn stiffness(&self) -> f64 {
        field!(self.settings.at(0u32), stiffness).load()
    }

    /// Stores a term, and for each slot a key of its vertex and its place. An unused slot's sorts last.
    #[inline(always)]
    pub fn store(&self, index: u32, term: Term, incidences: &SliceMut<'_, u64>) {
        self.terms.store(index, term);
        by_slot(
            #[inline(always)]
            |slot| {
                let vertex =
                    if slot < term.slots.into() { term.vertices[slot] } else { self.points.len() as u32 };
                let place = 4 * index + slot as u32;
                incidences.store(place, crate::potential::runs::key(vertex, place));
            },
        );
    }
}
