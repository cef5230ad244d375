//! The memory and the launches that pack environments.

use broadleaf_algorithms::require;
use broadleaf_device::{Arena, Buffer, Stream};
use broadleaf_volume::Coord;

use crate::Result;
use crate::environments::*;

const MOST_ENVIRONMENTS: u32 = 1 << 24;

pub(crate) struct Packer {
    state: Buffer<PackingState>,
    pub extents: Buffer<Extent>,
    proposed: Buffer<Placement>,
    /// Where the environments are in the volume as it stands.
    pub accepted: Buffer<Placement>,
    pub voxels: Buffer<Coord>,
    pub mask: Buffer<u8>,
}

impl Packer {
    pub fn new(stream: &Stream, environments: u32) -> Result<Self> {
        require!(
            (1..=MOST_ENVIRONMENTS).contains(&environments),
            "a grid has from 1 to {MOST_ENVIRONMENTS} environments, not {environments}"
        );
        let count = environments as usize;
        Ok(Arena::zeroed(stream, |arena| {
            Ok(Self {
                state: arena.take(1)?,
                extents: arena.take(count)?,
                proposed: arena.take(count)?,
                accepted: arena.take(count)?,
                voxels: arena.take(0)?,
                mask: arena.take(0)?,
            })
        })?)
    }

    pub fn environments(&self) -> u32 {
        self.extents.len() as u32
    }

    pub fn view(&self) -> Packing<'_> {
        Packing {
            state: self.state.slice_mut(),
            extents: self.extents.slice_mut(),
            proposed: self.proposed.slice_mut(),
        }
    }

    /// Gives the particles' voxels in the packed volume, and the mask of those that have one.
    pub fn pack(
        &mut self,
        stream: &Stream,
        particles: ParticleSource<'_>,
    ) -> Result<(Buffer<Coord>, Buffer<u8>)> {
        let rows = particles.points.positions.rows() as usize;
        if self.mask.len() < rows {
            (self.voxels, self.mask) =
                Arena::on_first_use(stream, |arena| Ok((arena.take(rows)?, arena.take(rows)?)))?;
        }
        let (packing, voxels, mask) = (self.view(), self.voxels.range(0..rows)?, self.mask.range(0..rows)?);
        stream.launch_threads(rows, BoundEnvironments { particles, packing })?;
        stream.launch(
            rows,
            PackParticles { particles, packing, voxels: voxels.slice_mut(), mask: mask.slice_mut() },
        )?;
        Ok((voxels, mask))
    }
}
