//! The types of pair.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// What the two indices of a pair are, in the order of the name. Of two of a kind, the lower comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum PairType {
    VertexVertex,
    EdgeVertex,
    EdgeEdge,
    FaceVertex,
    EdgeFace,
    FaceFace,
    /// Two vertices that are on no edge.
    LooseVertexVertex,
    /// An edge that is on no face, and a vertex that is on no edge.
    LooseEdgeVertex,
}

use PairType::*;

/// Each type, its name, and its two kinds: 0 for vertices, 1 for edges and 2 for faces.
const TYPES: [(PairType, &str, [usize; 2]); 8] = [
    (VertexVertex, "vv", [0, 0]),
    (EdgeVertex, "ev", [1, 0]),
    (EdgeEdge, "ee", [1, 1]),
    (FaceVertex, "fv", [2, 0]),
    (EdgeFace, "ef", [1, 2]),
    (FaceFace, "ff", [2, 2]),
    (LooseVertexVertex, "loose_vv", [0, 0]),
    (LooseEdgeVertex, "loose_ev", [1, 0]),
];

impl PairType {
    /// The six types that are not limited to loose primitives.
    pub const ALL: [Self; 6] = [VertexVertex, EdgeVertex, EdgeEdge, FaceVertex, EdgeFace, FaceFace];

    /// The types that can limit a step in 2 or 3 dimensions.
    pub fn of_a_step(dimension: u32) -> &'static [Self] {
        if dimension == 2 {
            &[EdgeVertex, LooseVertexVertex]
        } else {
            &[EdgeEdge, FaceVertex, LooseVertexVertex, LooseEdgeVertex]
        }
    }

    /// Its short name, such as `ee` or `loose_vv`, which also parses.
    pub fn name(self) -> &'static str {
        TYPES[self as usize].1
    }

    /// What its two primitives are: 0 for a vertex, 1 for an edge and 2 for a face.
    pub fn kinds(self) -> [usize; 2] {
        TYPES[self as usize].2
    }

    /// The same primitives, loose or not.
    pub(crate) fn general(self) -> Self {
        match self {
            LooseVertexVertex => VertexVertex,
            LooseEdgeVertex => EdgeVertex,
            other => other,
        }
    }
}

impl fmt::Display for PairType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for PairType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        TYPES.iter().find(|known| known.1 == name).map(|known| known.0).ok_or_else(|| {
            Error::Invalid(format!(
                "unknown type of pair {name:?}: expected one of {}",
                TYPES.map(|known| known.1).join(", ")
            ))
        })
    }
}
