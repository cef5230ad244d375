//! The narrow phase against exact arithmetic, known answers and published queries.

mod distances;
mod exact;
mod impacts;
mod intersections;
mod queries;
mod shapes;
