//! Small vectors and matrices, and the narrow phase: distances, times of impact and exact intersection tests, in `f64`.
//!
//! Every function is pure, never panics, and gives the same bits on a CPU and a GPU. All are inlined, so
//! that they use the caller's instruction set; a kernel stays small by calling each from one place.
//! In 2D, pass z = 0.
#![cfg_attr(target_arch = "nvptx64", no_std)]

mod determinant;
mod difference;
mod distance;
mod impact;
mod intersection;
pub mod matrix;
mod orientation;
mod sweep;
pub mod triangle;
mod turning;
pub mod vector;

pub use distance::distance_squared;
pub use impact::{DEFAULT_MAX_ITERATIONS, Impact, may_have_impact, time_of_impact};
pub use intersection::{segment_meets_triangle, segments_meet_2d};
pub use sweep::Sweep;

/// A position in space.
pub type Point = [f64; 3];

/// What four points stand for. The first primitive starts at index 0, the second ends at index 3, and
/// unused slots repeat a neighbour.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitives {
    /// `[a, a, b, b]`
    PointPoint,
    /// `[e0, e1, p, p]`
    EdgePoint,
    /// `[a0, a1, b0, b1]`
    EdgeEdge,
    /// `[t0, t1, t2, p]`
    TrianglePoint,
}

impl Primitives {
    /// From the number of vertices of each.
    #[inline(always)]
    pub fn with_corners(corners: [u32; 2]) -> Self {
        match corners {
            [1, _] => Self::PointPoint,
            [2, 1] => Self::EdgePoint,
            [2, _] => Self::EdgeEdge,
            _ => Self::TrianglePoint,
        }
    }
}
