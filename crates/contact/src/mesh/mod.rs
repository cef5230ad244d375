//! The kernels of a collision mesh.

mod filter;
mod geometry;
mod plain;
mod rules;
mod step;

pub(crate) use filter::{Atom, FilterView};
pub(crate) use geometry::{GroupArrays, LoadVertices, MeshSource, Path, Primitive, VertexBox};
pub(crate) use plain::PlainPairs;
pub(crate) use rules::{Candidates, Intersections, Measure, PairRule, Sides};
pub(crate) use step::{Earliest, FinishStep, LimitStep, StepState};
