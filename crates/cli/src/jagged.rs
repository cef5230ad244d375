//! Several files as one jagged array.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use broadleaf::io::{Positions, read_mesh, read_points};

pub struct Jagged {
    /// In `f32` if every file is.
    pub positions: Positions,
    pub offsets: Vec<u32>,
    /// Indices into all the positions. A line is a triangle with no area.
    pub faces: Vec<[u32; 3]>,
}

impl Jagged {
    pub fn read(paths: &[&Path], with_faces: bool) -> Result<Self> {
        let mut all = Self { positions: Positions::F32(Vec::new()), offsets: vec![0], faces: Vec::new() };
        for path in paths {
            let first = all.positions.len() as u32;
            let own = if with_faces {
                let mesh = read_mesh(path)?;
                let faces = mesh.triangles.into_iter().chain(mesh.edges.into_iter().map(|[a, b]| [a, b, b]));
                let before = all.faces.len();
                all.faces.extend(faces.map(|face| face.map(|vertex| vertex.wrapping_add(first))));
                ensure!(
                    all.faces.len() > before,
                    "{}: there are no triangles or lines, so it has no surface",
                    path.display()
                );
                mesh.vertices
            } else {
                read_points(path)?
            };
            all.positions = match (all.positions, own) {
                (earlier, own) if earlier.is_empty() => own,
                (Positions::F32(mut earlier), Positions::F32(own)) => {
                    earlier.extend(own);
                    Positions::F32(earlier)
                }
                (earlier, own) => {
                    let mut earlier = earlier.into_f64();
                    earlier.extend(own.into_f64());
                    Positions::F64(earlier)
                }
            };
            let total =
                i32::try_from(all.positions.len()).ok().context("the inputs have more than 2^31 points")?;
            all.offsets.push(total as u32);
        }
        Ok(all)
    }
}
