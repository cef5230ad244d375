//! Sampling, its transpose, and its gradient by the points.

use broadleaf_algorithms::{Subject, require};
use broadleaf_device::math::Divisor;
use broadleaf_device::{Buffer, SliceMut, Stream};
use broadleaf_volume::{Grids, Points, Result};

use super::features::{Features, Format};
use crate::learning::sample::{POINTS, Sample};

/// The weights of the voxels round a point. They sum to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Basis {
    /// Its own voxel.
    Nearest = 1,
    /// The nearest 8.
    Trilinear = 2,
    /// The 27 round its own, by the quadratic B-spline.
    Quadratic = 3,
}

/// Points on a grid, with a basis. A missing voxel counts as zero. Every call can be captured.
pub struct Sampler<'a> {
    grids: &'a Grids,
    points: Points<'a>,
    basis: Basis,
}

#[derive(Clone, Copy)]
enum Task<'a> {
    Sample,
    Splat { reports_losses: bool },
    Gradients(&'a Buffer<u8>),
}

impl<'a> Sampler<'a> {
    /// Pairs grids with points. It launches nothing.
    pub fn new(grids: &'a Grids, points: impl Into<Points<'a>>, basis: Basis) -> Self {
        Self { grids, points: points.into(), basis }
    }

    /// Writes a row for each point: NaN if it is not finite, and zeros if it is left out.
    pub fn sample(&self, stream: &Stream, at_voxels: &Features, out: &Features) -> Result<()> {
        out.expect("result", at_voxels.format, [self.points.rows()?, at_voxels.channels])?;
        out.expect_apart([at_voxels])?;
        self.run(stream, at_voxels, out, Task::Sample)
    }

    /// The transpose of sampling, into features that have the [type of the sums](Format::of_sums). Weight that finds no voxel is lost.
    /// It adds atomically, so its last bits can differ between runs.
    pub fn splat_dropping(&self, stream: &Stream, at_points: &Features, out: &Features) -> Result<()> {
        self.scatter(stream, at_points, out, false)
    }

    /// The same, but such weight is an error. A direct call waits for that, and a replay reports it in the grid's status.
    pub fn splat(&self, stream: &Stream, at_points: &Features, out: &Features) -> Result<()> {
        if stream.is_capturing()? {
            self.grids.monitor().defer();
            return self.scatter(stream, at_points, out, true);
        }
        self.grids.check(stream)?;
        self.scatter(stream, at_points, out, true)?;
        let point = Subject {
            item: "point",
            fault: "has weight that found no voxel; give the grid more voxels, or drop that weight",
        };
        Ok(self.grids.monitor().about(point).refuse_losses(stream)?)
    }

    fn scatter(
        &self,
        stream: &Stream,
        at_points: &Features,
        out: &Features,
        reports_losses: bool,
    ) -> Result<()> {
        at_points.expect("values", at_points.format, [self.points.rows()?, out.channels])?;
        out.expect("result", at_points.format.of_sums(), [out.rows, at_points.channels])?;
        out.expect_apart([at_points])?;
        self.run(stream, out, at_points, Task::Splat { reports_losses })
    }

    /// For each point, the gradient by its position of the dot product of its row and its sample. `out` has rows of 3, in the type of
    /// the sums. This is the points' gradient in both sampling and splatting.
    pub fn point_gradients(
        &self,
        stream: &Stream,
        at_voxels: &Features,
        at_points: &Features,
        out: &Features,
    ) -> Result<()> {
        at_points.expect(
            "rows at the points",
            at_voxels.format,
            [self.points.rows()?, at_voxels.channels],
        )?;
        out.expect("result", at_voxels.format.of_sums(), [at_points.rows, 3])?;
        out.expect_apart([at_voxels, at_points])?;
        self.run(stream, at_voxels, at_points, Task::Gradients(&out.bytes))
    }

    fn run(&self, stream: &Stream, at_voxels: &Features, at_points: &Features, task: Task<'_>) -> Result<()> {
        require!(
            at_points.bytes.device() == self.grids.device(),
            "the rows at the points are on {}, and the grid on {}",
            at_points.bytes.device(),
            self.grids.device()
        );
        at_voxels.expect_voxels_of(stream, "features", self.grids)?;
        let points = self.grids.resolve(stream, &self.points)?;
        let grids = self.grids.members_for(stream, at_points.rows * (self.basis as usize).pow(3))?;
        let splats = matches!(task, Task::Splat { .. });
        if splats {
            at_voxels.bytes.clear(stream)?;
        }
        let gradients = if let Task::Gradients(out) = task { out.slice_mut() } else { SliceMut::empty() };
        macro_rules! launch {
            ($sum:ty) => {{
                let kernel = Sample::<$sum> {
                    grids,
                    points,
                    at_voxels: at_voxels.view(),
                    at_points: at_points.view(),
                    gradients: gradients.cast(),
                    side: self.basis as u32,
                    channels: Divisor::new(at_points.channels as u32),
                    splats,
                    reports_losses: matches!(task, Task::Splat { reports_losses: true }),
                };
                stream.launch_blocks(at_points.rows.div_ceil(POINTS as usize), kernel)
            }};
        }
        Ok(if at_points.format == Format::Float64 { launch!(f64) } else { launch!(f32) }?)
    }
}
