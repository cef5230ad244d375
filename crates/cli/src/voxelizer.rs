//! One file to one volume. Points go through a chunk at a time, so memory follows the voxels and not the file.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use broadleaf::device::math::is_finite;
use broadleaf::io::{Mesh, Positions, ReadOptions};
use broadleaf::volume::{Contents, GridType, Points};
use broadleaf::{Operation, Stream, Transform, Volume, VolumeOptions};

/// 48 MiB of `f64` points: enough to keep a GPU busy, and to dwarf the cost of starting a build.
const CHUNK_POINTS: usize = 1 << 21;

pub struct Voxelizer<'a> {
    pub stream: &'a Stream,
    pub reading: ReadOptions,
    pub transform: Transform,
    pub tiles: bool,
    pub tally: Tally,
}

/// Sums over all the files so far.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub points: u64,
    /// Points, or the triangles of surfaces.
    pub skipped: u64,
    pub reading_time: Duration,
}

/// Scanners mark a missing return with NaN or a huge number, so a few skipped points are ordinary. When the range of
/// voxels takes most of the finite ones, the voxel size is wrong and the volume would not stand for the file.
fn check_losses(items: &str, count: u64, skipped: u64, not_finite: u64) -> Result<()> {
    let (kept, too_far) = (count.saturating_sub(skipped), skipped.saturating_sub(not_finite));
    ensure!(
        too_far <= kept,
        "{too_far} of the {count} {items} are more than 2^31 voxels from the origin; \
         give a larger --voxel-size, or move them nearer"
    );
    ensure!(kept > 0 || count == 0, "none of the {count} {items} is finite");
    Ok(())
}

impl Voxelizer<'_> {
    pub fn surface(&mut self, path: &Path) -> Result<Volume> {
        let start = Instant::now();
        let Mesh { vertices, triangles: mut faces, edges, .. } = self.reading.read_mesh(path)?;
        self.tally.reading_time += start.elapsed();
        // A line is a triangle with no area.
        faces.extend(edges.into_iter().map(|[a, b]| [a, b, b]));
        ensure!(
            !faces.is_empty(),
            "{}: there are no triangles or lines, so it has no surface",
            path.display()
        );
        let before = self.tally.skipped;
        let volume = self.build(&vertices, Some(&faces)).with_context(|| self.describe(path))?;
        let not_finite = if self.tally.skipped == before {
            0
        } else {
            let vertices = vertices.into_f64();
            faces
                .iter()
                .filter(|face| !face.iter().all(|&corner| is_finite(vertices[corner as usize])))
                .count()
        };
        check_losses("triangles", faces.len() as u64, self.tally.skipped - before, not_finite as u64)
            .with_context(|| self.describe(path))?;
        Ok(volume)
    }

    pub fn points(&mut self, path: &Path) -> Result<Volume> {
        let (mut parts, mut resumed) = (Vec::new(), Instant::now());
        let (Tally { points, skipped, .. }, mut not_finite) = (self.tally, 0);
        self.reading.clone().read_chunks(path, CHUNK_POINTS, |chunk| {
            self.tally.reading_time += resumed.elapsed();
            let before = self.tally.skipped;
            let added = self.build(chunk, None).and_then(|part| self.add(&mut parts, part));
            if self.tally.skipped > before {
                not_finite +=
                    chunk.clone().into_f64().iter().filter(|&&point| !is_finite(point)).count() as u64;
            }
            resumed = Instant::now();
            added.with_context(|| self.describe(path))
        })?;
        self.tally.reading_time += resumed.elapsed();
        check_losses("points", self.tally.points - points, self.tally.skipped - skipped, not_finite)
            .and_then(|()| self.unite(parts))
            .with_context(|| self.describe(path))
    }

    fn describe(&self, path: &Path) -> String {
        format!("{} at voxel size {:?}", path.display(), self.transform.voxel_size()[0])
    }

    fn options(&self) -> VolumeOptions {
        VolumeOptions::new(self.transform).contents(if self.tiles {
            Contents::tiles()
        } else {
            Contents::voxels()
        })
    }

    fn build(&mut self, positions: &Positions, faces: Option<&Vec<[u32; 3]>>) -> Result<Volume> {
        let converted;
        let points = match positions {
            Positions::F32(points) => Points::new(points),
            Positions::F64(points) => Points::new(points),
            other => {
                converted = other.clone().into_f64();
                Points::new(&converted)
            }
        };
        let points = faces.into_iter().fold(points.skip_invalid(), Points::surface);
        let volume = Volume::from_points(self.stream, points, &self.options())?;
        self.tally.points += positions.len() as u64;
        self.tally.skipped += u64::from(volume.status(self.stream)?.skipped);
        Ok(volume)
    }

    /// Keeps each part more than twice the size of the next. All of them then take less than twice the memory
    /// of the result, and a leaf goes through a logarithmic number of unions.
    fn add(&self, parts: &mut Vec<Volume>, mut part: Volume) -> Result<()> {
        while let Some(last) = parts.pop_if(|last| last.grid().len() <= 2 * part.grid().len()) {
            part = last.apply(self.stream, &Operation::union(&part))?;
        }
        parts.push(part);
        Ok(())
    }

    fn unite(&mut self, mut parts: Vec<Volume>) -> Result<Volume> {
        let Some(mut whole) = parts.pop() else { return self.build(&Positions::F64(Vec::new()), None) };
        while let Some(part) = parts.pop() {
            whole = part.apply(self.stream, &Operation::union(&whole))?;
        }
        if !self.tiles || whole.grid_type() == GridType::Index {
            return Ok(whole);
        }
        // A union is a grid of voxels, so whole leaves are made again from its own.
        let leaves = whole.leaves(self.stream)?;
        drop(whole);
        Ok(Volume::from_points(self.stream, &leaves, &self.options())?)
    }
}
