//! The convergent set (Li et al. 2023, "Convergent Incremental Potential Contact"). A feature that several primitives share is
//! counted once for each, so records of other weights take out the excess.

use core::convert::identity;

use broadleaf_geometry::Primitives;

use super::Record;
use super::reduce::Recorder;

impl Recorder<'_> {
    #[inline(always)]
    fn add(&self, record: Record) {
        self.store(self.found().fetch_add(1), record);
    }

    /// Whether a pair is active, and no other candidate of this kind has yet led to it.
    #[inline(always)]
    fn claims(&self, kind: Primitives, items: [u32; 2]) -> bool {
        let key = (kind as u64) << 62 | u64::from(items[0]) << 31 | u64::from(items[1]);
        let home = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
        let gives_up = |attempt: u32| attempt >= 8 && self.found().load_latest() > self.records.len() as u64;
        let probe = identity(
            #[inline(always)]
            |attempt| home.wrapping_add(attempt),
        );
        self.is_active(Primitives::EdgePoint, items)
            && !matches!(self.corrected.insert(key, probe, gives_up), Some((_, false)))
    }

    /// Adds the corrections that an active candidate calls for.
    #[inline(always)]
    pub(super) fn correct(&self, kind: Primitives, [first, second]: [u32; 2]) {
        let mesh = &self.mesh;
        let parts = match kind {
            Primitives::PointPoint => 0,
            Primitives::EdgePoint => 2,
            Primitives::EdgeEdge => 4,
            Primitives::TrianglePoint => 6,
        };
        for part in 0..parts {
            let [item, vertex] = match kind {
                Primitives::EdgeEdge if part < 2 => [first, mesh.corner(second, part)],
                Primitives::EdgeEdge => [second, mesh.corner(first, part - 2)],
                _ if part < 3 => [mesh.corner(first, part).max(second), mesh.corner(first, part).min(second)],
                _ => [mesh.side(first, part - 3), second],
            };
            if !self.claims(kind, [item, vertex]) {
                continue;
            }
            if item < mesh.first_edge {
                let weight = self.excess_at(kind, item, vertex) + self.excess_at(kind, vertex, item);
                self.add(Record::of_vertices([item, vertex], weight));
            } else {
                let part = self.part_of_edge(item, vertex);
                let weight = match kind {
                    Primitives::EdgeEdge => self.excess_of_edges(item, part, vertex),
                    _ => self.excess_of_faces(item, vertex),
                };
                self.add(self.on_edge(item, part, vertex, weight));
            }
        }
    }

    /// The weight that corrects `vertex` against the edges or the faces round `shared`.
    #[inline(always)]
    fn excess_at(&self, kind: Primitives, shared: u32, vertex: u32) -> f64 {
        let (mesh, mut others, mut is_adjacent, mut is_interior) = (&self.mesh, 0u32, false, false);
        for place in mesh.around(shared) {
            let edge = mesh.adjacent.load(place);
            let ([start, end], faces) = (mesh.ends(edge), mesh.around(edge));
            let leads_there = start == vertex || end == vertex;
            others += u32::from(!leads_there);
            (is_adjacent, is_interior) =
                (is_adjacent | leads_there, is_interior | (faces.end - faces.start > 1));
        }
        match kind {
            Primitives::EdgePoint => -f64::from(others.saturating_sub(1)) * mesh.weight(0.5, vertex),
            _ if is_interior && !is_adjacent => mesh.weight(0.25, vertex),
            _ => 0.0,
        }
    }

    /// The weight that corrects a vertex against the faces on an edge.
    #[inline(always)]
    fn excess_of_faces(&self, edge: u32, vertex: u32) -> f64 {
        let mut faces = 0u32;
        for place in self.mesh.around(edge) {
            faces += u32::from(self.mesh.adjacent.load(place) != vertex);
        }
        -f64::from(faces.saturating_sub(1)) * self.mesh.weight(0.25, vertex)
    }

    /// The weight that corrects an edge against the edges at a vertex. Each that is mollified gets a record of its own.
    #[inline(always)]
    fn excess_of_edges(&self, edge: u32, part: u32, vertex: u32) -> f64 {
        let (mesh, mut plain) = (&self.mesh, 0);
        let (weight, [start, end]) = (-mesh.weight(0.25, edge), mesh.ends(edge));
        for place in mesh.around(vertex) {
            let other = mesh.adjacent.load(place);
            let [from, to] = mesh.ends(other);
            if (from == start) | (from == end) | (to == start) | (to == end) {
                continue;
            }
            if mesh.are_mollified([edge, other], &self.positions) {
                self.add(Record::of_edges([edge, other], [part, u32::from(to == vertex)], true, weight));
            } else {
                plain += 1;
            }
        }
        f64::from(plain - 1) * weight
    }
}
