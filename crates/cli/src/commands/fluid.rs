//! `broadleaf fluid`: a scene of water, its animation and its frames.

use std::path::PathBuf;

use anyhow::{Context, Result};
use broadleaf::io::output::check_extension;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use crate::device::Resources;
use crate::flow::{Scene, SceneKind, Series, Simulation, Solid, check_size};
use crate::picture::Film;
use crate::report::{Report, counted};
use crate::{console, outputs};

/// The scenes' water is about this wide.
const LARGEST_VOXEL: f64 = 10.0;

#[derive(clap::Args)]
pub struct Fluid {
    /// What to simulate
    #[arg(long, default_value = "bowl")]
    scene: SceneKind,

    /// The edge of a cell. A scene is 20 long, and a cell starts with 8 particles
    #[arg(long, value_name = "H", default_value = "0.5", value_parser = parse_voxel_size, allow_negative_numbers = true)]
    voxel_size: f64,

    /// How many frames of 1/60 s to simulate
    #[arg(long, value_name = "N", default_value = "240", value_parser = parse_count, allow_negative_numbers = true)]
    frames: u32,

    /// Simulate N environments at once: the plain scene, and variations of it
    #[arg(long, value_name = "N", default_value = "1", value_parser = parse_count, allow_negative_numbers = true)]
    envs: u32,

    /// Add a solid: a PLY, OBJ, STL or OFF mesh, or a .vdb or .nvdb level set
    #[arg(long, value_name = "FILE")]
    collider: Option<PathBuf>,

    /// Draw the frames in this GIF file
    #[arg(long, value_name = "FILE")]
    gif: Option<PathBuf>,

    /// Write each frame to this folder: particles for ParaView, and .nvdb grids
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,

    /// Also write each frame's surface there, as a PLY mesh
    #[arg(long, requires = "output")]
    surface: bool,

    #[command(flatten)]
    resources: Resources,
}

fn parse_voxel_size(text: &str) -> Result<f64> {
    let size = text.parse().ok().filter(|size| *size > 0.0 && *size <= LARGEST_VOXEL);
    size.with_context(|| format!("expected a positive number of at most {LARGEST_VOXEL}, such as 0.25"))
}

fn parse_count(text: &str) -> Result<u32> {
    let count = text.parse().ok().filter(|count| *count > 0);
    count.with_context(|| format!("expected a whole number from 1 to {}", u32::MAX))
}

impl Fluid {
    pub fn run(&self) -> Result<Report> {
        let scene = Scene { kind: self.scene, voxel_size: self.voxel_size, environments: self.envs };
        let (stream, mut stages) = self.resources.start()?;
        check_size(&scene, &stream.device(), self.output.is_some())?;
        let solid = self
            .collider
            .as_ref()
            .map(|path| Solid::open(&stream, path, &self.resources.limit, self.voxel_size))
            .transpose()?;
        let mut series = self.prepare_outputs()?;
        let film = self.gif.as_ref().map(|_| {
            stages.run("draw", "Drawing the container", || Film::new(&stream, &scene, solid.as_ref()))
        });
        let mut film = film.transpose()?;
        let mut simulation =
            stages.run("build", "Placing the particles", || Simulation::new(&stream, &scene, solid))?;

        for _ in self.progress().wrap_iter(0..self.frames) {
            simulation.advance_frame(&stream)?;
            if series.is_none() && film.is_none() {
                continue;
            }
            let particles = simulation.live_particles(&stream)?;
            if let Some(series) = &mut series {
                series.add(&stream, &simulation.fluid, &scene, &particles)?;
            }
            if let Some(film) = &mut film {
                film.add(&particles)?;
            }
        }
        if let Some((film, path)) = film.zip(self.gif.as_ref()) {
            film.save(path)?;
        }
        warn(&scene, &simulation);

        let (particles, status) = (scene.particle_count() as u64, simulation.status);
        let (removed, centre) =
            (simulation.buried + status.removed, simulation.live_particles(&stream)?.centre_of_mass());
        let json = json!({
            "particles": particles,
            "frames": self.frames,
            "step_ms": simulation.step_ms(),
            "max_divergence": simulation.max_divergence,
            "centre_of_mass": centre,
            "steps": status.steps,
            "substeps": status.substeps,
            "unconverged": status.unconverged,
            "removed": removed,
        });
        let mut report = self.resources.report(&stream, json);
        let environments = counted(self.envs, "environment");
        report.row(
            "particles",
            format!("{} in {environments}, {} removed", HumanCount(particles), HumanCount(removed)),
        );
        let steps = counted(status.steps, "step");
        report.row("frames", format!("{} in {steps} of {:.2} ms", self.frames, simulation.step_ms()));
        report.row(
            "pressure",
            format!(
                "{:.0} iterations a step, divergence at most {:.1e}",
                status.total_iterations as f64 / status.steps as f64,
                simulation.max_divergence
            ),
        );
        report.row(
            "centre of mass",
            centre.map_or("none: no particle is left".into(), |at| format!("{at:.3?}")),
        );
        report.wrote(series.map(|series| series.list_path()).iter().chain(&self.gif));
        Ok(report)
    }

    /// The folder comes first, since the animation may be inside it.
    fn prepare_outputs(&self) -> Result<Option<Series>> {
        if let Some(gif) = &self.gif {
            check_extension(gif, "gif").with_context(|| gif.display().to_string())?;
        }
        let series = self
            .output
            .as_ref()
            .map(|folder| Series::create(folder, self.frames, self.surface))
            .transpose()?;
        let list = series.as_ref().map(Series::list_path);
        let grids =
            series.as_ref().zip(self.collider.as_ref()).and_then(|(series, path)| series.file_named_as(path));
        let outputs = [(self.gif.as_ref(), "gif"), (list.as_ref(), "pvd"), (grids.as_ref(), "nvdb ply")];
        outputs::check(self.collider.as_deref().as_slice(), &outputs)?;
        Ok(series)
    }

    fn progress(&self) -> ProgressBar {
        let style = ProgressStyle::with_template("Frame {pos} of {len} {bar:30} {elapsed}, about {eta} left");
        ProgressBar::new(self.frames.into())
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear)
    }
}

fn warn(scene: &Scene, simulation: &Simulation) {
    let status = simulation.status;
    for (count, cause) in
        [(simulation.buried, "started inside the collider"), (status.removed, "escaped from the container")]
    {
        if count > 0 {
            console::warn(format!("removed {} that {cause}", counted(count, "particle")));
        }
    }
    if status.unconverged > 0 {
        let solves = counted(status.substeps * u64::from(scene.environments), "pressure solve");
        let failed = HumanCount(status.unconverged);
        console::warn(format!("{failed} of {solves} did not converge, so the water may have lost volume"));
    }
}
