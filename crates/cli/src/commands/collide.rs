//! `broadleaf collide`: the candidate pairs and the collision-free step between two frames of a mesh.

use std::path::PathBuf;

use anyhow::{Context, Result};
use broadleaf::contact::{MeshOptions, Motion, PairType, Step};
use broadleaf::{Buffer, CollisionMesh, PairList, Stream};
use serde_json::{Value, json};

use crate::device::Resources;
use crate::frames::Frames;
use crate::npz::{self, NamedArray};
use crate::outputs;
use crate::report::{Report, counted};

#[derive(clap::Args)]
pub struct Collide {
    /// The mesh at the start of the step: a PLY, OBJ, STL or OFF file
    t0: PathBuf,

    /// The same mesh at its end. Without it, the mesh stands still
    t1: Option<PathBuf>,

    /// Widen every box by this much. It is at least half the minimum distance
    #[arg(long, value_name = "R", default_value_t = 0.0, value_parser = parse_length, allow_negative_numbers = true)]
    inflate: f64,

    /// Keep primitives more than this far apart
    #[arg(long, value_name = "D", default_value_t = 0.0, value_parser = parse_length, allow_negative_numbers = true)]
    min_distance: f64,

    /// Join the vertices that are within this distance of each other, to close seams and cracks
    #[arg(long, value_name = "D", value_parser = parse_length, allow_negative_numbers = true)]
    weld: Option<f64>,

    /// Compare boxes in f64, as IPC Toolkit's BruteForce does, and not in f32, as its LBVH does
    #[arg(long)]
    exact: bool,

    /// Find all six types of pair, and not only the two that a step needs
    #[arg(long)]
    all_types: bool,

    /// Write the sorted pairs, and the edges and faces that they refer to, to this .npz file
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten)]
    resources: Resources,
}

fn parse_length(text: &str) -> Result<f64> {
    let length = text.parse().ok().filter(|length: &f64| *length >= 0.0 && length.is_finite());
    length.context("expected a number that is not negative")
}

impl Collide {
    pub fn run(&self) -> Result<Report> {
        outputs::check(&[&self.t0, self.t1.as_ref().unwrap_or(&self.t0)], &[(self.output.as_ref(), "npz")])?;
        let (stream, mut stages) = self.resources.start()?;
        let Frames { start, end, edges, faces } = stages.run("read", "Reading the mesh", || {
            Frames::read(&self.resources.limit.options(), self.weld, &self.t0, self.t1.as_deref())
        })?;
        let options = MeshOptions::new().edges(&edges).faces(&faces);
        let options = if self.exact { options.exact() } else { options };
        let motion = Motion::between(&start, &end).inflated(self.inflate.max(self.min_distance / 2.0));
        let mut mesh =
            stages.run("build", "Building the trees", || CollisionMesh::new(&stream, motion, &options))?;

        let types =
            if self.all_types { &PairType::ALL[..] } else { &[PairType::EdgeEdge, PairType::FaceVertex] };
        let find = |&pair_type| self.candidates(&stream, &mesh, pair_type);
        let found: Vec<_> = stages
            .run("candidates", "Finding candidates", || types.iter().map(find).collect::<Result<_>>())?;
        let step = stages.run("step", "Finding the step", || mesh.max_step(&stream, self.min_distance))?;
        if let Some(path) = &self.output {
            let mut arrays: Vec<_> =
                found.iter().map(|(name, _, pairs)| NamedArray::indices(name, pairs)).collect();
            arrays.extend([NamedArray::indices("edges", &edges), NamedArray::indices("faces", &faces)]);
            stages.run("save", "Saving the pairs", || npz::save(path, &arrays))?;
        }

        let mut crossing = PairList::counting(&stream)?;
        stages.run("intersections", "Looking for intersections", || {
            mesh.intersections(&stream, &mut crossing)
        })?;
        let intersections = crossing.status(&stream)?.found;
        let explanation = self.explain(&stream, &mesh, &step, &edges)?;
        let counts: Value = found.iter().map(|&(name, count, _)| (name, count)).collect();
        let json = json!({
            "vertices": start.len(),
            "edges": edges.len(),
            "faces": faces.len(),
            "candidates": counts,
            "step": step.size,
            "limiting_pair": step.limiting_pair.map(|(pair_type, ids)| json!({"type": pair_type.name(), "ids": ids})),
            "capped_pairs": step.capped_pairs,
            "intersections": intersections,
            "explanation": explanation,
        });
        let mut report = self.resources.report(&stream, json);
        let sizes = [(start.len(), "vertex"), (edges.len(), "edge"), (faces.len(), "triangle")];
        report.row("mesh", sizes.map(|(count, noun)| counted(count as u64, noun)).join(", "));
        for &(name, count, _) in &found {
            report.row(name, counted(count, "candidate"));
        }
        report.row("step", format!("{:?}: {explanation}", step.size));
        if intersections > 0 {
            let pairs = counted(intersections, "pair");
            report.row(
                "note",
                format!("{pairs} of an edge and a triangle already cross, which no step undoes"),
            );
        }
        report.wrote(&self.output);
        Ok(report.timed(&stages))
    }

    /// Their type's name, their number and, if they are to be saved, the pairs.
    fn candidates(
        &self,
        stream: &Stream,
        mesh: &CollisionMesh,
        pair_type: PairType,
    ) -> Result<(&'static str, u64, Vec<[u32; 2]>)> {
        let mut pairs =
            if self.output.is_some() { PairList::new(stream) } else { PairList::counting(stream) }?;
        mesh.candidates(stream, pair_type, &mut pairs)?;
        if self.output.is_some() {
            pairs.sort(stream)?;
        }
        Ok((pair_type.name(), pairs.status(stream)?.found, pairs.to_vec(stream)?))
    }

    fn explain(
        &self,
        stream: &Stream,
        mesh: &CollisionMesh,
        step: &Step,
        edges: &[[u32; 2]],
    ) -> Result<String> {
        let Some((pair_type, [first, second])) = step.limiting_pair else {
            return Ok("nothing limits it".into());
        };
        let pair = match pair_type {
            PairType::VertexVertex => format!("vertices {first} and {second}"),
            PairType::EdgeVertex => format!("edge {first} and vertex {second}"),
            PairType::EdgeEdge => format!("edges {first} and {second}"),
            _ => format!("triangle {first} and vertex {second}"),
        };
        if step.size > 0.0 {
            return Ok(format!("it is limited by {pair}"));
        }
        let distance = Buffer::zeros(stream, 1)?;
        mesh.distances(stream, pair_type, &[[first, second]], &distance)?;
        let is_loose = pair_type != PairType::EdgeEdge && !edges.as_flattened().contains(&second);
        let cause = match is_loose {
            true => format!(
                "vertex {second} is on no edge or triangle, so removing unreferenced vertices may help"
            ),
            false => "if they are meant to be joined, weld their vertices with --weld".into(),
        };
        let (distance, limit) = (distance.get(stream, 0)?, self.min_distance);
        Ok(format!(
            "{pair} start {distance:?} apart, which is within the minimum distance of {limit:?}; {cause}"
        ))
    }
}
