//! Topology operations, by name.

use broadleaf::volume::{BoundingBox, Connectivity, Grids, Operation};
use pyo3::prelude::*;

use super::Volume;
use crate::error::{Result, invalid};
use crate::stream::Stream;
use crate::view::{View, optional};

/// Its name, its numbers, its mask and its second operand.
#[derive(FromPyObject)]
pub struct Named(String, Vec<i32>, Option<Py<View>>, Option<Py<Volume>>);

impl Named {
    pub fn other(&self) -> Result<Option<Grids>> {
        self.3.as_ref().map(|other| other.get().grids()).transpose()
    }

    pub fn on<'a>(&'a self, Stream(stream): &Stream, other: Option<&'a Grids>) -> Result<Operation<'a>> {
        let mask = optional(self.2.as_ref().map(Py::get), stream)?;
        let connectivity = |neighbours| match neighbours {
            6 => Ok(Connectivity::Faces),
            18 => Ok(Connectivity::Edges),
            26 => Ok(Connectivity::Corners),
            _ => Err(invalid(format!("connectivity must be 6, 18 or 26, not {neighbours}"))),
        };
        Ok(match (self.0.as_str(), &self.1[..], other) {
            ("pad", &[min, max, 0], _) => Operation::pad(min, max),
            ("pad", &[min, max, _], _) => Operation::pad_excluding_border(min, max),
            ("dual", &[0], _) => Operation::dual(),
            ("dual", _, _) => Operation::dual_excluding_border(),
            ("dilate", &[steps, neighbours], _) => Operation::dilate(steps as u32, connectivity(neighbours)?),
            ("erode", &[steps, neighbours], _) => Operation::erode(steps as u32, connectivity(neighbours)?),
            ("coarsen", &[x, y, z], _) => Operation::coarsen([x, y, z].map(i32::cast_unsigned)),
            ("refine", &[x, y, z], _) => Operation::refine_masked([x, y, z].map(i32::cast_unsigned), mask),
            ("union", _, Some(other)) => Operation::union(other),
            ("intersection", _, Some(other)) => Operation::intersection(other),
            ("difference", _, Some(other)) => Operation::difference(other),
            ("prune", _, _) => Operation::prune(mask),
            ("clip", &[a, b, c, x, y, z], _) => {
                Operation::clip(BoundingBox { min: [a, b, c], max: [x, y, z] })
            }
            (name, ..) => return Err(invalid(format!("wrong arguments for the operation {name:?}"))),
        })
    }
}
