//! The owner of a surface.

use std::fmt;
use std::iter::once;

use broadleaf_algorithms::{Flags, Monitor, Subject, require};
use broadleaf_bvh::tree::{Labels, Trees};
use broadleaf_bvh::{QueryOrder, VertexGroups, expect_vertices};
use broadleaf_device::{Buffer, Device, Input, ScalarType, Sorter, Stream, Table};
use broadleaf_geometry::Point;

use super::topology::{Boundaries, starts, welds};
use crate::faces::{Disc, DoubleFace, Faces, LoadFaces, SingleFace};
use crate::outline::{FitOutline, LONGEST, Outlines, Span};
use crate::{Result, SurfaceView};

const VERTEX: Subject = Subject { item: "vertex", fault: "is not finite" };
const QUERY: Subject = Subject { item: "query", fault: "is not finite, or has a group outside i32" };

/// What a surface's builds and queries have skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SurfaceStatus {
    /// The vertices that were not finite in the last build, whose faces it left out.
    pub skipped: u32,
    /// The lowest index among those.
    pub first_skipped: Option<u32>,
    /// Whether any build has skipped one since the status was reset.
    pub ever_skipped: bool,
    /// Whether any query has been invalid since then.
    pub ever_invalid_query: bool,
}

/// A triangle mesh whose faces are fixed and whose vertices may move. Rebuilds, refits and the `_into` queries are capturable.
///
/// A direct call waits, and fails if a vertex or a query is not finite. In a graph that shows in the [`status`](Self::status).
pub struct Surface {
    pub(super) trees: Trees,
    pub(super) query_monitor: Monitor,
    /// For queries without groups, and with.
    pub(super) query_orders: [QueryOrder; 2],
    group_ids: Option<Vec<i32>>,
    indices: Buffer<[u32; 3]>,
    vertices: Buffer<Point>,
    singles: Buffer<SingleFace>,
    doubles: Buffer<DoubleFace>,
    discs: Buffer<Disc>,
    face_groups: Buffer<u32>,
    ids: Buffer<i32>,
    first_leaves: Buffer<u32>,
    welds: Buffer<u32>,
    is_torn: Buffer<u32>,
    edges: Buffer<[u32; 2]>,
    spans: Buffer<Span>,
    first_edges: Buffer<u32>,
}

/// Checks an array of rows of three floats.
pub(super) fn rows_of_three<'a>(stream: &Stream, name: &str, input: &'a Input<'_>) -> Result<Table<'a>> {
    let table = input.table()?;
    require!(table.columns() == 3, "the {name} must have 3 columns, not {}", table.columns());
    require!(table.rows() == 0 || table.scalar().is_float(), "the {name} must be f32 or f64");
    Ok(input.resolve(stream)?)
}

impl Surface {
    /// The kernels of a build. See `Stream::expect_kernels`.
    #[doc(hidden)]
    pub const KERNELS: &str = "LoadFaces FaceKeys SortCrowdedFaces FitFaces FitOutline";

    /// Checks the faces, and builds for the first positions, which are rows of three floats. Not capturable.
    pub fn new<'a>(stream: &Stream, vertices: impl Into<Input<'a>>, faces: &[[u32; 3]]) -> Result<Self> {
        Self::with_groups(stream, vertices, faces, None)
    }

    /// [`new`](Self::new) with a group, any `i32`, for each vertex. A query that names a group sees only that one.
    pub fn with_groups<'a>(
        stream: &Stream,
        vertices: impl Into<Input<'a>>,
        faces: &[[u32; 3]],
        groups: Option<&[i32]>,
    ) -> Result<Self> {
        stream.refuse_capture("creating a surface")?;
        stream.expect_kernels(&[Self::KERNELS, Sorter::KERNELS]);
        let vertices = vertices.into();
        let given = rows_of_three(stream, "vertices", &vertices)?;
        let (count, is_double) = (given.rows() as usize, given.scalar() == ScalarType::F64);
        require!(
            faces.len() <= Sorter::LIMIT / 2,
            "a surface can have {} faces, not {}",
            Sorter::LIMIT / 2,
            faces.len()
        );
        expect_vertices("face", faces, count)?;
        let groups = groups
            .map(|given| VertexGroups::new(given, count, [("face", faces.iter().copied())]))
            .transpose()?;
        let group_of = |vertex: u32| groups.as_ref().map_or(0, |groups| groups.numbers[vertex as usize]);
        let face_groups: Vec<_> = faces.iter().map(|face| group_of(face[0])).collect();
        let ids = groups.as_ref().map_or(&[][..], |groups| &groups.ids);
        let group_bytes = groups.as_ref().map_or(0, |groups| groups.bits().div_ceil(8) as usize);

        let mut surface = Self {
            trees: Trees::new(stream, once(0..faces.len()), Labels::NONE, group_bytes, is_double, VERTEX)?,
            query_monitor: Monitor::new(stream, QUERY)?,
            query_orders: Default::default(),
            group_ids: groups.as_ref().map(|groups| groups.ids.clone()),
            indices: Buffer::from_slice(stream, faces)?,
            vertices: Buffer::for_overwrite(stream, count)?,
            singles: Buffer::for_overwrite(stream, if is_double { 0 } else { faces.len() })?,
            doubles: Buffer::for_overwrite(stream, if is_double { faces.len() } else { 0 })?,
            discs: Buffer::for_overwrite(stream, faces.len())?,
            face_groups: Buffer::from_slice(stream, if group_bytes > 0 { &face_groups } else { &[] })?,
            ids: Buffer::from_slice(stream, ids)?,
            first_leaves: Buffer::from_slice(stream, &starts(ids.len().max(1), face_groups.iter().copied()))?,
            welds: Buffer::empty(stream)?,
            is_torn: Buffer::zeros(stream, 1)?,
            edges: Buffer::empty(stream)?,
            spans: Buffer::empty(stream)?,
            first_edges: Buffer::empty(stream)?,
        };
        surface.build(stream, given, true, true)?;
        surface.find_boundary(stream, faces, group_of)?;
        Ok(surface)
    }

    fn find_boundary(
        &mut self,
        stream: &Stream,
        faces: &[[u32; 3]],
        group_of: impl Fn(u32) -> u32,
    ) -> Result<()> {
        let (vertices, mut boundaries) = (self.vertices.to_vec(stream)?, Boundaries::default());
        let (welds, groups) = (welds(&vertices, &group_of), self.first_leaves.len() - 1);
        let welded =
            |face: &[u32; 3]| face.map(|vertex| welds.get(vertex as usize).copied().unwrap_or(vertex));
        boundaries.push(faces.iter().map(welded), &vertices, groups, &group_of);
        if !welds.is_empty() {
            boundaries.push(faces.iter().copied(), &vertices, groups, &group_of);
        }
        self.welds = Buffer::from_slice(stream, &welds)?;
        self.edges = Buffer::from_slice(stream, &boundaries.edges)?;
        self.spans = Buffer::from_slice(stream, &boundaries.spans)?;
        self.first_edges = Buffer::from_slice(stream, &boundaries.starts)?;
        self.fit_outline(stream)
    }

    /// Takes new positions, which it copies, and rebuilds its tree in place. A direct call with `f64` vertices makes an `f32`
    /// surface an `f64` one, unless a graph relies on it.
    pub fn rebuild<'a>(&mut self, stream: &Stream, vertices: impl Into<Input<'a>>) -> Result<()> {
        self.build(stream, rows_of_three(stream, "vertices", &vertices.into())?, true, true)
    }

    /// [`rebuild`](Self::rebuild) that reports invalid vertices as a replay does.
    pub fn rebuild_without_waiting<'a>(
        &mut self,
        stream: &Stream,
        vertices: impl Into<Input<'a>>,
    ) -> Result<()> {
        self.build(stream, rows_of_three(stream, "vertices", &vertices.into())?, true, false)
    }

    /// [`rebuild`](Self::rebuild) without sorting. The answers are the same, but come more slowly once the vertices have moved far.
    pub fn refit<'a>(&mut self, stream: &Stream, vertices: impl Into<Input<'a>>) -> Result<()> {
        self.build(stream, rows_of_three(stream, "vertices", &vertices.into())?, false, true)
    }

    fn build(&mut self, stream: &Stream, given: Table<'_>, sorts: bool, may_wait: bool) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        require!(
            given.rows() as usize == self.vertex_count(),
            "the surface has {} vertices, not {}",
            self.vertex_count(),
            given.rows()
        );
        if given.scalar() == ScalarType::F64 && !self.is_double() {
            require!(
                !stream.is_capturing()? && !self.trees.nodes.is_held(),
                "a graph relies on this surface of f32 vertices, so it cannot take f64 ones; make it from f64 vertices"
            );
            (self.singles, self.doubles) =
                (Buffer::empty(stream)?, Buffer::for_overwrite(stream, self.face_count())?);
            self.trees.has_origins = true;
        }
        let _alone = self.trees.exclusively();
        if !self.welds.is_empty() {
            self.is_torn.clear(stream)?;
        }
        let kernel = LoadFaces {
            given,
            indices: self.indices.slice(),
            welds: self.welds.slice(),
            is_torn: self.is_torn.slice_mut(),
            vertices: self.vertices.slice_mut(),
            faces: self.faces(),
            status: self.trees.monitor.reporter(),
        };
        stream.launch(self.vertex_count().max(self.face_count()), kernel)?;
        if sorts && self.face_count() > 0 {
            self.trees.sort(stream, self.faces(), false, None)?;
        }
        self.trees.fit(stream, self.faces(), None)?;
        self.fit_outline(stream)?;
        Ok(self.trees.monitor.settle(stream, may_wait)?)
    }

    fn fit_outline(&self, stream: &Stream) -> Result<()> {
        if self.edges.is_empty() {
            return Ok(());
        }
        let kernel =
            FitOutline { outlines: self.view().outlines, groups: self.first_leaves.len() as u32 - 1 };
        Ok(stream.launch_blocks(self.edges.len().div_ceil(LONGEST as usize), kernel)?)
    }

    fn faces(&self) -> Faces<'_> {
        Faces {
            singles: self.singles.slice_mut(),
            doubles: self.doubles.slice_mut(),
            discs: self.discs.slice_mut(),
            groups: self.face_groups.slice(),
        }
    }

    /// A view for kernels.
    pub fn view(&self) -> SurfaceView<'_> {
        let outlines = Outlines {
            edges: self.edges.slice(),
            spans: self.spans.slice_mut(),
            starts: self.first_edges.slice(),
            vertices: self.vertices.slice(),
            is_torn: self.is_torn.slice(),
        };
        SurfaceView {
            tree: self.trees.tree(0),
            faces: self.faces(),
            outlines,
            ids: self.ids.slice(),
            starts: self.first_leaves.slice(),
        }
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.is_torn.device()
    }

    /// Whether its vertices are `f64`.
    pub fn is_double(&self) -> bool {
        self.trees.has_origins
    }

    /// Whether it has no boundary, wherever its vertices move.
    pub fn is_closed(&self) -> bool {
        self.edges.is_empty()
    }

    /// The number of vertices.
    pub fn vertex_count(&self) -> usize {
        self.vertices.len()
    }

    /// The number of faces.
    pub fn face_count(&self) -> usize {
        self.indices.len()
    }

    /// The distinct ids of its groups, in rising order.
    pub fn group_ids(&self) -> Option<&[i32]> {
        self.group_ids.as_deref()
    }

    /// Waits, and gives the positions of the last build.
    pub fn vertices(&self, stream: &Stream) -> Result<Vec<Point>> {
        self.trees.monitor.check_input(stream)?;
        Ok(self.vertices.to_vec(stream)?)
    }

    /// Waits, and says what was not finite.
    pub fn status(&self, stream: &Stream) -> Result<SurfaceStatus> {
        let (build, queries) = (self.trees.status(stream)?, self.query_monitor.read(stream)?);
        Ok(SurfaceStatus {
            skipped: build.skipped,
            first_skipped: build.first_skipped,
            ever_skipped: build.ever_skipped,
            ever_invalid_query: queries.sticky.intersects(Flags::INVALID_INPUT),
        })
    }

    /// Clears what the status keeps of earlier builds and queries.
    pub fn reset_status(&self, stream: &Stream) -> Result<()> {
        Ok(self.trees.monitor.reset(stream).and(self.query_monitor.reset(stream))?)
    }
}

impl fmt::Debug for Surface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Surface({} vertices, {} faces on {})",
            self.vertex_count(),
            self.face_count(),
            self.device()
        )
    }
}
