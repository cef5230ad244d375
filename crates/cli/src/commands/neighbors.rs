//! `broadleaf neighbors`: the pairs of points within a radius, or each point's nearest.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use broadleaf::device::math::Real;
use broadleaf::io::Positions;
use broadleaf::neighbors::{Cloud, GridOptions, Query};
use broadleaf::{HashGrid, PairList, Stream};
use serde_json::json;

use crate::device::Resources;
use crate::npz::{self, NamedArray};
use crate::report::{Report, counted};
use crate::stages::Stages;
use crate::{console, outputs};

#[derive(clap::Args)]
pub struct Neighbors {
    /// A PLY, OBJ, STL, OFF, NPY, LAS, LAZ, XYZ, CSV, TXT, PTS or ASC file
    input: PathBuf,

    /// Points at most this far apart are neighbours
    #[arg(long, value_name = "R", value_parser = parse_radius, allow_negative_numbers = true)]
    radius: f64,

    /// Also find each point's K nearest neighbours within the radius
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..))]
    k: Option<u32>,

    /// The lengths of a periodic box. A length of 0 leaves that axis open
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_periods, allow_hyphen_values = true)]
    periodic: Option<[f64; 3]>,

    /// Write the sorted pairs, or with --k the nearest indices and distances, to this .npz file
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten)]
    resources: Resources,
}

fn parse_radius(text: &str) -> Result<f64> {
    let radius = text.parse().ok().filter(|radius: &f64| *radius > 0.0 && radius.is_normal());
    radius.context("expected a positive, finite number")
}

fn parse_periods(text: &str) -> Result<[f64; 3]> {
    let length = |part: &str| part.trim().parse().ok().filter(|at: &f64| *at >= 0.0 && at.is_finite());
    let lengths: Option<Vec<_>> = text.split(',').map(length).collect();
    lengths
        .and_then(|lengths| lengths.try_into().ok())
        .context("expected three lengths that are not negative, such as 10,10,0")
}

impl Neighbors {
    pub fn run(&self) -> Result<Report> {
        outputs::check(&[&self.input], &[(self.output.as_ref(), "npz")])?;
        let (stream, mut stages) = self.resources.start()?;
        let positions = stages
            .run("read", "Reading points", || self.resources.limit.options().read_points(&self.input))?;
        let points = positions.len() as u64;
        let (grid, skipped) = stages.run("build", "Building the grid", || self.build(&stream, positions))?;
        if skipped > 0 {
            let (name, all) = (self.input.display(), counted(points, "point"));
            ensure!(u64::from(skipped) < points, "{name}: no point is finite, among {all}");
            console::warn(format!("{name}: skipped {skipped} of {all}: not finite"));
        }

        let pairs = self.pairs(&stream, &grid, &mut stages)?;
        let nearest = match self.k {
            Some(k) if grid.is_double() => Some(self.nearest::<f64>(&stream, &grid, k, &mut stages)?),
            Some(k) => Some(self.nearest::<f32>(&stream, &grid, k, &mut stages)?),
            None => None,
        };

        let json = json!({
            "points": points,
            "skipped": skipped,
            "pairs": pairs,
            "nearest": nearest,
        });
        let mut report = self.resources.report(&stream, json);
        report.row("input", format!("{}, {skipped} skipped", counted(points, "point")));
        report.row("pairs", format!("{} within {:?}", counted(pairs, "pair"), self.radius));
        if let Some((k, found)) = self.k.zip(nearest) {
            report.row("nearest", format!("{}, up to {k} a point", counted(found, "neighbour")));
        }
        report.wrote(&self.output);
        Ok(report.timed(&stages))
    }

    /// Also returns the number of points that were skipped.
    fn build(&self, stream: &Stream, positions: Positions) -> Result<(HashGrid, u32)> {
        let options = GridOptions::new(self.radius).periodic(self.periodic.unwrap_or_default());
        let grid = match positions {
            Positions::F32(points) => HashGrid::new(stream, Cloud::new(&points).skip_invalid(), &options),
            other => HashGrid::new(stream, Cloud::new(&other.into_f64()).skip_invalid(), &options),
        }?;
        let skipped = grid.status(stream)?.skipped;
        Ok((grid, skipped))
    }

    /// Gives their number. They are stored only if they are to be saved, so counting needs no memory.
    fn pairs(&self, stream: &Stream, grid: &HashGrid, stages: &mut Stages) -> Result<u64> {
        let output = self.output.as_ref().filter(|_| self.k.is_none());
        let mut pairs = if output.is_some() { PairList::new(stream) } else { PairList::counting(stream) }?;
        let status = stages.run("pairs", "Finding pairs", || {
            grid.pairs(stream, self.radius, &mut pairs)?;
            pairs.status(stream)
        })?;
        if let Some(path) = output {
            stages.run("save", "Saving the pairs", || {
                pairs.sort(stream)?;
                npz::save(path, &[NamedArray::indices("pairs", &pairs.to_vec(stream)?)])
            })?;
        }
        Ok(status.found)
    }

    /// Gives the number of neighbours in all rows together.
    fn nearest<R: Real>(&self, stream: &Stream, grid: &HashGrid, k: u32, stages: &mut Stages) -> Result<u64> {
        let (indices, distances) = stages.run("nearest", "Finding the nearest", || -> Result<_> {
            let (indices, distances) = grid.nearest::<R>(stream, &Query::own(self.radius), k)?;
            Ok((indices.to_vec(stream)?, distances))
        })?;
        if let Some(path) = &self.output {
            stages.run("save", "Saving the neighbours", || {
                let (distances, columns) = (distances.to_vec(stream)?, k as usize);
                let arrays = [
                    NamedArray::new("indices", &indices, columns),
                    NamedArray::new("distances", &distances, columns),
                ];
                npz::save(path, &arrays)
            })?;
        }
        Ok(indices.iter().filter(|&&index| index >= 0).count() as u64)
    }
}
