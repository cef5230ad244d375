//! The folder that `-o` names: particles and grids for each frame, and the list that ParaView opens.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use broadleaf::{Fluid, Stream};

use super::scene::FRAME_TIME;
use super::{Particles, Scene, grids, surfaces, vtk};
use crate::outputs;

const LIST: &str = "fluid.pvd";
/// Whoever gives a new folder one of these extensions expects a file.
const FILE_EXTENSIONS: [&str; 13] =
    ["nvdb", "vdb", "vtu", "vtk", "pvd", "gif", "png", "mp4", "npy", "npz", "ply", "obj", "csv"];
/// The list is kept about this fresh, so that a run can be looked at while it goes on or after it was stopped.
const LIST_INTERVAL: Duration = Duration::from_secs(1);

pub struct Series {
    folder: PathBuf,
    frames: u32,
    written: u32,
    /// Whether each frame also gets the mesh of its water.
    has_surfaces: bool,
    listed_at: Option<Instant>,
}

fn particles_name(frame: u32) -> String {
    format!("particles_{frame:04}.vtu")
}

fn grids_name(frame: u32) -> String {
    format!("grids_{frame:04}.nvdb")
}

fn surface_name(frame: u32, environment: Option<usize>) -> String {
    format!("surface{}_{frame:04}.ply", environment.map_or(String::new(), |number| format!("_{number}")))
}

impl Series {
    /// Makes the folder if there is none.
    pub fn create(folder: &Path, frames: u32, has_surfaces: bool) -> Result<Self> {
        let name = folder.display();
        ensure!(folder.is_dir() || !folder.exists(), "{name}: this is a file, and -o needs a folder");
        let is_named_as =
            |extension| folder.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
        ensure!(
            folder.is_dir() || !FILE_EXTENSIONS.into_iter().any(is_named_as),
            "{name}: this is a file's name, and -o writes a folder of frames; --gif writes an animation"
        );
        fs::create_dir_all(folder).with_context(|| format!("{name}: cannot make this folder"))?;
        Ok(Self { folder: folder.to_owned(), frames, has_surfaces, written: 0, listed_at: None })
    }

    pub fn list_path(&self) -> PathBuf {
        self.folder.join(LIST)
    }

    /// The file of this run, if any, that has the same name as `other`, and so might be it.
    pub fn file_named_as(&self, other: &Path) -> Option<PathBuf> {
        let name = other.file_name()?.to_str()?;
        let mut numbers = name.rsplit(['_', '.']).skip(1).map(str::parse::<u32>);
        let (frame, environment) =
            (numbers.next()?.ok()?, numbers.next()?.ok().map(|number| number as usize));
        let is_ours =
            grids_name(frame) == name || self.has_surfaces && surface_name(frame, environment) == name;
        (is_ours && (1..=self.frames).contains(&frame)).then(|| self.folder.join(name))
    }

    pub fn add(
        &mut self,
        stream: &Stream,
        fluid: &Fluid,
        scene: &Scene,
        particles: &Particles,
    ) -> Result<()> {
        let frame = self.written + 1;
        outputs::write(&self.folder.join(particles_name(frame)), |file| {
            vtk::write_particles(file, particles)
        })?;
        grids::save(stream, fluid, scene, &self.folder.join(grids_name(frame)))?;
        if self.has_surfaces {
            surfaces::save(stream, scene, particles, |environment| {
                self.folder.join(surface_name(frame, environment))
            })?;
        }
        self.written = frame;
        if frame == self.frames || self.listed_at.is_none_or(|time| time.elapsed() >= LIST_INTERVAL) {
            let frames = (1..=frame).map(|frame| (f64::from(frame) * FRAME_TIME, particles_name(frame)));
            outputs::write(&self.list_path(), |file| vtk::write_series(file, frames))?;
            self.listed_at = Some(Instant::now());
        }
        Ok(())
    }
}
