//! What a potential has, and what went wrong.

use crate::PairType;
use broadleaf_algorithms::{Flags, require};
use broadleaf_device::Stream;

use crate::potential::runs::{id_in, place_in};
use crate::potential::{Error, Potential, Result};

/// How the last update went, and all those since the status was reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ContactStatus {
    /// What went wrong in the last update.
    pub flags: Flags,
    /// Everything that went wrong since the reset.
    pub sticky: Flags,
    /// The terms of the last update. After an overflow it may be a lower bound.
    pub collisions: u64,
    /// The most terms since the reset.
    pub peak_collisions: u64,
    /// The most candidates of one type since the reset.
    pub peak_candidates: u64,
    /// The vertices that the last update refused.
    pub skipped: u32,
}

/// A term of a potential.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Collision {
    /// Vertex-vertex, edge-vertex, edge-edge or face-vertex.
    pub pair_type: PairType,
    /// The indices of the two primitives.
    pub pair: [u32; 2],
    /// The sum of the weights of the candidates that it stands for.
    pub weight: f64,
}

impl Potential {
    /// Each item's kind, of vertex, edge and face, and its index among those.
    fn primitives(&self, items: [u32; 2]) -> [(usize, u32); 2] {
        items.map(|item| {
            let kind = self.layout.firsts[1..].partition_point(|&first| first <= item);
            (kind, item - self.layout.firsts[kind])
        })
    }

    fn touching(&self, complemented: u64) -> String {
        let [first, second] = self
            .primitives([id_in(!complemented), place_in(!complemented)])
            .map(|(kind, index)| format!("{} {index}", ["vertex", "edge", "face"][kind]));
        format!(
            "{first} and {second} are at or within dmin, where the energy is infinite and has no derivative"
        )
    }

    /// Fails for what went wrong in a graph, unless the status has been read since.
    pub(super) fn check(&self, stream: &Stream) -> Result<()> {
        if !self.monitor.was_deferred() {
            return Ok(());
        }
        let record = self.monitor.peek(stream)?;
        require!(
            !record.unread_flags().intersects(Flags::TOUCHING),
            "in a graph, {}; read status() to go on",
            self.touching(self.settings.get(stream, 0)?.refused)
        );
        if !record.has_unread() {
            return Ok(());
        }
        self.monitor.check(stream, |record, reason| {
            let what = "collisions or more, with their candidates and duplicates";
            Error::Overflow { what, needed: record.needed[0], capacity: self.capacity(), reason }
        })
    }

    /// Unless the stream is capturing, waits, and fails if there are no derivatives.
    pub(super) fn expect_derivatives(&self, stream: &Stream) -> Result<()> {
        if stream.is_capturing()? {
            self.monitor.defer();
            return Ok(());
        }
        self.check(stream)?;
        let tally = self.memory.tally.get(stream, 0)?;
        require!(tally.is_void == 0, "the last update failed, so there are no forces");
        require!(tally.touching == 0, "{}", self.touching(tally.touching));
        Ok(())
    }

    /// Waits, and says how the updates went.
    pub fn status(&self, stream: &Stream) -> Result<ContactStatus> {
        let record = self.monitor.read(stream)?;
        Ok(ContactStatus {
            flags: record.flags,
            sticky: record.sticky,
            collisions: record.needed[0],
            peak_collisions: record.peak[0],
            peak_candidates: record.peak[2],
            skipped: record.skipped.count,
        })
    }

    /// Clears what the status keeps of earlier updates. Capturable.
    pub fn reset_status(&self, stream: &Stream) -> Result<()> {
        Ok(self.monitor.reset(stream)?)
    }

    /// Waits, and copies the terms to the host. Two mollified edges may have several, for different closest features.
    pub fn collisions(&self, stream: &Stream) -> Result<Vec<Collision>> {
        self.check(stream)?;
        let terms =
            self.memory.terms.range(0..self.memory.tally.get(stream, 0)?.terms as usize)?.to_vec(stream)?;
        let collisions = terms.into_iter().map(|term| {
            let [(first_kind, first), (second_kind, second)] = self.primitives(term.items);
            let pair_type = match (first_kind, second_kind) {
                (0, _) => PairType::VertexVertex,
                (1, 0) => PairType::EdgeVertex,
                (1, _) => PairType::EdgeEdge,
                _ => PairType::FaceVertex,
            };
            Collision { pair_type, pair: [first, second], weight: term.weight }
        });
        Ok(collisions.collect())
    }
}
