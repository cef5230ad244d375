//! The owner of a collision mesh.

use std::fmt;

use broadleaf_algorithms::{Subject, require};
use broadleaf_bvh::VertexGroups;
use broadleaf_bvh::tree::{MOST_BLOCKS, Trees};
use broadleaf_device::{Arena, Buffer, Device, Sorter, Stream};

use super::filter::CompiledFilter;
use super::labels::labels;
use super::topology::Topology;
use crate::mesh::*;
use crate::{BuildStatus, Filter, Motion, PairType, Result};

/// A mesh's connectivity, and how to search it. By default it is a cloud of loose vertices.
#[derive(Clone, Debug, Default)]
pub struct MeshOptions<'a> {
    faces: &'a [[u32; 3]],
    edges: Option<&'a [[u32; 2]]>,
    groups: Option<&'a [i32]>,
    filter: Option<Filter>,
    pair_types: Option<&'a [PairType]>,
    is_exact: bool,
    is_brute_force: bool,
}

impl<'a> MeshOptions<'a> {
    /// No edges, faces or filter.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the triangles. Unless edges are given, they are [`edges_of`](crate::edges_of) these.
    pub fn faces(self, faces: &'a [[u32; 3]]) -> Self {
        Self { faces, ..self }
    }

    /// Sets all edges. A step or a search for intersections needs the faces' sides among them.
    pub fn edges(self, edges: &'a [[u32; 2]]) -> Self {
        Self { edges: Some(edges), ..self }
    }

    /// Gives each vertex a group, any `i32`. Groups never meet, and each has a step of its own. No edge or face may span two.
    pub fn groups(self, groups: &'a [i32]) -> Self {
        Self { groups: Some(groups), ..self }
    }

    /// Drops the pairs that do not pass, from every search.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter: Some(filter), ..self }
    }

    /// Builds only the trees that these types of pair need.
    pub fn pair_types(self, pair_types: &'a [PairType]) -> Self {
        Self { pair_types: Some(pair_types), ..self }
    }

    /// Also requires the `f64` boxes to overlap, as IPC Toolkit's `BruteForce` does. That gives fewer
    /// candidates far from the origin. The default is the `f32` boxes of its `LBVH`.
    pub fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    /// Tests every pair and builds no trees. The answers are the same.
    pub fn brute_force(self) -> Self {
        Self { is_brute_force: true, ..self }
    }
}

/// Vertices, edges and faces in 2D or 3D, whose connectivity is fixed and whose positions change.
///
/// Two primitives that share a vertex index never make a pair. A direct build waits, and fails if a vertex
/// is not finite. In a graph that shows in the [`status`](Self::status): the vertex's primitives are then
/// left out of searches, and the step is 0. With groups, the others keep their [own steps](Self::step_sizes).
pub struct CollisionMesh {
    pub(crate) topology: Topology,
    pub(crate) dimension: u32,
    pub(crate) filter: Option<CompiledFilter>,
    /// In rising order.
    group_ids: Option<Vec<i32>>,
    /// The last that was given.
    radius: f64,
    pub(crate) is_exact: bool,
    pub(crate) is_brute_force: bool,
    /// For vertices, edges and faces, the number of their tree.
    pub(crate) tree_of: [Option<usize>; 3],
    pub(crate) trees: Trees,
    pub(crate) memory: Memory,
}

pub(crate) struct Memory {
    pub primitives: Buffer<Primitive>,
    pub paths: Buffer<Path>,
    boxes: Buffer<VertexBox>,
    pub radius: Buffer<f64>,
    pub step: Buffer<StepState>,
    pub earliest: Buffer<Earliest>,
    labels: Buffer<[i32; 2]>,
    /// See [`GroupArrays`].
    group_numbers: Buffer<u32>,
    active: Buffer<u8>,
    failed: Buffer<u8>,
    /// These two have an item for each group, or one.
    pub bounds: Buffer<u64>,
    pub sizes: Buffer<f64>,
}

impl Memory {
    pub fn groups(&self) -> GroupArrays<'_> {
        GroupArrays {
            numbers: self.group_numbers.slice(),
            active: self.active.slice_mut(),
            failed: self.failed.slice_mut(),
        }
    }
}

impl CollisionMesh {
    /// The kernels of a build. See `Stream::expect_kernels`.
    #[doc(hidden)]
    pub const KERNELS: &str = "LoadVertices MeshKeys SortCrowdedMesh FitMesh";

    /// The kernels of a step. See `Stream::expect_kernels`.
    #[doc(hidden)]
    pub const STEP_KERNELS: &str = "TreeStep FinishStep";

    /// Checks the connectivity, and builds for the first positions. Not capturable.
    pub fn new<'a>(
        stream: &Stream,
        motion: impl Into<Motion<'a>>,
        options: &MeshOptions<'_>,
    ) -> Result<Self> {
        stream.refuse_capture("creating a collision mesh")?;
        stream.expect_kernels(&[Self::KERNELS, Sorter::KERNELS]);
        let motion = motion.into();
        let (vertices, dimension) = motion.shape()?;
        let MeshOptions { edges, faces, ref filter, pair_types, is_exact, is_brute_force, .. } = *options;
        let topology = Topology::new(vertices, edges, faces)?;
        let filter =
            filter.as_ref().map(|filter| CompiledFilter::new(stream, filter, &topology)).transpose()?;
        let (mut tree_of, mut ranges) = ([None; 3], Vec::new());
        for (kind, range) in topology.ranges.iter().enumerate() {
            let mut wanted = pair_types.unwrap_or(&PairType::ALL).iter().flat_map(|wanted| wanted.kinds());
            if wanted.any(|wanted| wanted == kind) && !is_brute_force {
                tree_of[kind] = Some(ranges.len());
                ranges.push(range.clone());
            }
        }
        let kinds = [("face", 2), ("edge", 1)]
            .map(|(noun, kind)| (noun, topology.of_kind(kind).iter().map(|primitive| primitive.vertices)));
        let groups = options.groups.map(|given| VertexGroups::new(given, vertices, kinds)).transpose()?;
        let classes = options.filter.as_ref().map(|filter| filter.classes(&topology));
        let (labels, meaning) = labels(&topology, groups.as_ref(), classes);
        // A group's key has its kind of primitive too.
        let group_bytes = groups.as_ref().map_or(0, |groups| (groups.bits() as usize + 2).div_ceil(8));
        let subject = Subject { item: "vertex", fault: "is not finite" };
        let trees = Trees::new(stream, ranges, meaning, group_bytes, is_exact, subject)?;
        let (group_ids, group_numbers) = groups.map(|groups| (groups.ids, groups.numbers)).unzip();
        let (group_count, group_numbers) =
            (group_ids.as_ref().map_or(0, Vec::len), group_numbers.unwrap_or_default());
        let memory = Arena::zeroed(stream, |arena| {
            Ok(Memory {
                primitives: arena.take(topology.primitives.len())?,
                paths: arena.take(vertices)?,
                boxes: arena.take(vertices)?,
                radius: arena.take(1)?,
                step: arena.take(1)?,
                earliest: arena.take(MOST_BLOCKS)?,
                labels: arena.take(labels.len())?,
                group_numbers: arena.take(group_numbers.len())?,
                active: arena.take(group_count)?,
                failed: arena.take(group_count)?,
                bounds: arena.take(group_count.max(1))?,
                sizes: arena.take(group_count.max(1))?,
            })
        })?;
        memory.primitives.write(stream, &topology.primitives)?;
        memory.labels.write(stream, &labels)?;
        memory.group_numbers.write(stream, &group_numbers)?;
        let mut mesh = Self {
            topology,
            dimension,
            filter,
            group_ids,
            radius: 0.0,
            is_exact,
            is_brute_force,
            tree_of,
            trees,
            memory,
        };
        mesh.rebuild(stream, motion)?;
        Ok(mesh)
    }

    /// Takes new positions, which it copies, and rebuilds its trees in place. Capturable.
    pub fn rebuild<'a>(&mut self, stream: &Stream, motion: impl Into<Motion<'a>>) -> Result<()> {
        self.build(stream, &motion.into(), true)
    }

    /// [`rebuild`](Self::rebuild) without sorting. The answers are the same, but come more slowly once the
    /// vertices have moved far.
    pub fn refit<'a>(&mut self, stream: &Stream, motion: impl Into<Motion<'a>>) -> Result<()> {
        self.build(stream, &motion.into(), false)
    }

    fn build(&mut self, stream: &Stream, motion: &Motion<'_>, sorts: bool) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        let (found, expected) = (motion.shape()?, (self.vertex_count(), self.dimension));
        require!(found == expected, "the mesh's positions have shape {expected:?}, not {found:?}");
        let Memory { paths, boxes, radius, .. } = &self.memory;
        let [start, end] = motion.resolve(stream)?;
        let groups = self.memory.failed.len() as u32;
        require!(
            self.group_ids.is_some() || motion.mask.table()?.is_absent(),
            "only a mesh with groups takes a mask"
        );
        let mask = motion.mask.resolve_integers(stream, "mask", groups)?;
        self.radius = motion.radius.unwrap_or(self.radius);
        let kernel = LoadVertices {
            start,
            end,
            mask,
            groups: self.memory.groups(),
            paths: paths.slice_mut(),
            boxes: boxes.slice_mut(),
            status: self.trees.monitor.reporter(),
            stored_radius: radius.slice_mut(),
            radius: self.radius,
        };
        let _alone = self.trees.exclusively();
        if groups > 0 {
            self.memory.failed.clear(stream)?;
        }
        stream.launch(paths.len(), kernel)?;
        if sorts && self.trees.capacity() > 0 {
            self.trees.sort(stream, self.source(), self.dimension == 2, None)?;
        }
        self.trees.fit(stream, self.source(), None)?;
        Ok(self.trees.monitor.settle(stream, true)?)
    }

    pub(crate) fn source(&self) -> MeshSource<'_> {
        MeshSource {
            primitives: self.memory.primitives.slice(),
            boxes: self.memory.boxes.slice(),
            paths: self.memory.paths.slice(),
            labels: self.memory.labels.slice(),
            radius: self.memory.radius.slice(),
            first_edge: self.topology.ranges[1].start as u32,
            first_face: self.topology.ranges[2].start as u32,
            class_bits: self.trees.labels.class_bits.into(),
            at_start: false,
        }
    }

    /// The distinct ids of its groups in rising order, which is that of masks and of results by group.
    pub fn group_ids(&self) -> Option<&[i32]> {
        self.group_ids.as_deref()
    }

    /// On the device, for each group: 1 if the last build took it in, and 0 if it was parked.
    #[doc(hidden)]
    pub fn active_groups(&self) -> &Buffer<u8> {
        &self.memory.active
    }

    /// On the device, for each group: 1 if a vertex of it was not finite in the last build.
    pub fn failed_groups(&self) -> &Buffer<u8> {
        &self.memory.failed
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.memory.step.device()
    }

    /// 2 or 3.
    pub fn dimension(&self) -> u32 {
        self.dimension
    }

    /// The number of vertices.
    pub fn vertex_count(&self) -> usize {
        self.topology.ranges[0].len()
    }

    /// The edges, given or derived, in the order that pairs refer to.
    pub fn edges(&self) -> Vec<[u32; 2]> {
        self.topology.of_kind(1).iter().map(|edge| [edge.vertices[0], edge.vertices[1]]).collect()
    }

    /// The faces.
    pub fn faces(&self) -> Vec<[u32; 3]> {
        self.topology.of_kind(2).iter().map(|face| face.vertices).collect()
    }

    /// On the device, each vertex's start and end in the last build. Both are NaN if either was not finite.
    pub fn paths(&self) -> Buffer<[[f64; 3]; 2]> {
        self.memory.paths.cast().expect("a path is two points")
    }

    /// On the device, the place of each vertex's group among the [ids](Self::group_ids). It is empty without groups.
    pub(crate) fn group_numbers(&self) -> &Buffer<u32> {
        &self.memory.group_numbers
    }

    /// Waits, and gives the start and end positions of the last build, and its radius. In 2D, z is 0.
    pub fn motion(&self, stream: &Stream) -> Result<(Vec<[[f64; 3]; 2]>, f64)> {
        self.trees.monitor.check_input(stream)?;
        Ok((self.paths().to_vec(stream)?, self.memory.radius.get(stream, 0)?))
    }

    /// Waits, and says which vertices were not finite.
    pub fn status(&self, stream: &Stream) -> Result<BuildStatus> {
        self.trees.status(stream)
    }

    /// Clears what the status keeps of earlier builds.
    pub fn reset_status(&self, stream: &Stream) -> Result<()> {
        Ok(self.trees.monitor.reset(stream)?)
    }

    /// Waits, and checks that in its trees every parent is exactly the union of its children.
    pub fn validate(&self, stream: &Stream) -> Result<()> {
        self.trees.validate(stream)
    }
}

impl fmt::Debug for CollisionMesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [vertices, edges, faces] = self.topology.ranges.each_ref().map(|range| range.len());
        write!(
            f,
            "CollisionMesh({}D, {vertices} vertices, {edges} edges, {faces} faces on {})",
            self.dimension,
            self.device()
        )
    }
}
