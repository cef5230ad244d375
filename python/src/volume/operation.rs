//! Topology operations, by name.

use broadleaf::volume::{self, BoundingBox, Connectivity, Coord, Grids};
use pyo3::prelude::*;

use crate::error::{Result, invalid};
use crate::points::{Optional, input};
use crate::records::record;
use crate::stream::Stream;

record! {
    /// Each operation reads the fields that its Python method has as parameters.
    Operation {
        name: String,
        lowest: Option<Coord> = None,
        highest: Option<Coord> = None,
        exclude_border: bool = false,
        steps: u32 = 0,
        connectivity: u32 = 26,
        factors: Option<[u32; 3]> = None,
        mask: Optional = None,
    }
}

impl Operation {
    pub fn on<'a>(&'a self, stream: &Stream, other: Option<&'a Grids>) -> Result<volume::Operation<'a>> {
        use volume::Operation as Is;
        let connectivity = match self.connectivity {
            6 => Connectivity::Faces,
            18 => Connectivity::Edges,
            26 => Connectivity::Corners,
            other => return Err(invalid(format!("connectivity must be 6, 18 or 26, not {other}"))),
        };
        let (min, max) = (self.lowest.unwrap_or_default(), self.highest.unwrap_or_default());
        let (factors, mask) = (self.factors.unwrap_or([1; 3]), input(&self.mask, stream)?);
        Ok(match (self.name.as_str(), other) {
            ("pad", _) if self.exclude_border => Is::pad_excluding_border(min[0], max[0]),
            ("pad", _) => Is::pad(min[0], max[0]),
            ("dual", _) if self.exclude_border => Is::dual_excluding_border(),
            ("dual", _) => Is::dual(),
            ("dilate", _) => Is::dilate(self.steps, connectivity),
            ("erode", _) => Is::erode(self.steps, connectivity),
            ("coarsen", _) => Is::coarsen(factors),
            ("refine", _) => Is::refine_masked(factors, mask),
            ("union", Some(other)) => Is::union(other),
            ("intersection", Some(other)) => Is::intersection(other),
            ("difference", Some(other)) => Is::difference(other),
            ("prune", _) => Is::prune(mask),
            ("clip", _) => Is::clip(BoundingBox { min, max }),
            (name, _) => return Err(invalid(format!("wrong arguments for the operation {name:?}"))),
        })
    }
}
