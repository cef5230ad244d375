//! Arrays that may be left out, and points with the arrays that go with them.

use broadleaf::cells::Particles;
use broadleaf::device::Input;
use broadleaf::neighbors::Cloud;
use pyo3::prelude::*;

use crate::error::Result;
use crate::records::record;
use crate::stream::Stream;
use crate::view::{View, optional};

pub type Optional = Option<Py<View>>;

pub fn input<'a>(array: &'a Optional, Stream(stream): &Stream) -> Result<Input<'a>> {
    optional(array.as_ref().map(Py::get), stream)
}

record! {
    /// Points, and the arrays that go with them. Each structure uses those that it knows.
    Points {
        #[pyo3(get)]
        positions: Py<View>,
        mask: Optional = None,
        count: Optional = None,
        #[pyo3(get)]
        offsets: Optional = None,
        /// The groups of a hash grid, or the environments of a cell grid.
        groups: Optional = None,
        nearest_eight: bool = false,
        faces: Optional = None,
        skip_invalid: bool = false,
    }
}

impl Points {
    pub fn on(&self, stream: &Stream) -> Result<broadleaf::volume::Points<'_>> {
        let points = broadleaf::volume::Points::new(self.positions.get().input(stream)?)
            .mask(input(&self.mask, stream)?)
            .count(input(&self.count, stream)?)
            .offsets(input(&self.offsets, stream)?);
        let points = if self.skip_invalid { points.skip_invalid() } else { points };
        Ok(match self.faces {
            Some(_) => points.surface(input(&self.faces, stream)?),
            None if self.nearest_eight => points.nearest_eight(),
            None => points,
        })
    }

    pub fn particles(&self, stream: &Stream) -> Result<Particles<'_>> {
        Ok(Particles::new(self.on(stream)?).environments(input(&self.groups, stream)?))
    }

    pub fn cloud(&self, stream: &Stream) -> Result<Cloud<'_>> {
        let cloud = Cloud::new(self.positions.get().input(stream)?)
            .mask(input(&self.mask, stream)?)
            .groups(input(&self.groups, stream)?)
            .count(input(&self.count, stream)?);
        Ok(if self.skip_invalid { cloud.skip_invalid() } else { cloud })
    }
}
