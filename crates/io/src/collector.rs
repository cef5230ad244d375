//! Where a parser puts what it reads: into one mesh, or into chunks that are passed on, within the size limit.

use std::io;

use crate::error::Fault;
use crate::positions::Columns;
use crate::scalar::Scalar;
use crate::source::{Source, WINDOW};
use crate::{Mesh, Place, Positions, polygon};

/// How much of a file the caller will use.
pub(crate) enum Wanted<'a> {
    Points,
    Mesh,
    /// The points, so many at a time. The function says whether to go on.
    Chunks(usize, &'a mut dyn FnMut(&Positions) -> bool),
}

/// What a run of vertex indices describes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Polygon,
    Polyline,
    Strip,
}

pub(crate) struct Collector<'a> {
    wanted: Wanted<'a>,
    mesh: Mesh,
    /// The vertices so far, with those that were passed on.
    vertex_count: u64,
    /// The size of everything so far.
    bytes: u64,
    max_bytes: u64,
}

impl<'a> Collector<'a> {
    pub fn new(wanted: Wanted<'a>, max_bytes: u64) -> Self {
        let vertices = Positions::F64(Vec::new());
        let mesh = Mesh { vertices, triangles: Vec::new(), edges: Vec::new(), polygons: Vec::new() };
        Self { wanted, mesh, vertex_count: 0, bytes: 0, max_bytes }
    }

    pub fn wants_faces(&self) -> bool {
        matches!(self.wanted, Wanted::Mesh)
    }

    pub fn vertex_count(&self) -> u64 {
        self.vertex_count
    }

    /// Declares the types of the coordinates, before the first vertex. They are `f64` otherwise.
    pub fn set_precision(&mut self, scalars: [Scalar; 3]) {
        if scalars == [Scalar::F32; 3] {
            self.mesh.vertices = Positions::F32(Vec::new());
        }
    }

    /// Fails at once if so many more vertices would pass the limit.
    pub fn allow(&self, count: u64) -> Result<(), Fault> {
        self.total_with(count.saturating_mul(self.mesh.vertices.row_size() as u64)).map(drop)
    }

    /// Also makes room for them. The caller has checked that the file is long enough to hold them.
    pub fn expect(&mut self, count: u64) -> Result<(), Fault> {
        self.allow(count)?;
        self.mesh.vertices.reserve(count.min(self.room() as u64) as usize)?;
        #[cfg(target_os = "linux")]
        self.mesh.vertices.ask_for_huge_pages();
        Ok(())
    }

    /// How many vertices can be added at once, which is never 0.
    #[inline]
    pub fn room(&self) -> usize {
        match self.wanted {
            Wanted::Chunks(size, _) => size - self.mesh.vertices.len(),
            _ => usize::MAX,
        }
    }

    #[inline]
    pub fn push(&mut self, position: [f64; 3]) -> Result<(), Fault> {
        self.add(1, |vertices| vertices.push(position))
    }

    /// Adds `count` binary rows, no more than there is [`room`](Self::room) for.
    pub fn extend(&mut self, bytes: &[u8], count: usize, columns: &Columns) -> Result<(), Fault> {
        self.add(count, |vertices| vertices.extend(bytes, count, columns))
    }

    /// Consumes `count` binary rows, and adds their coordinates.
    pub fn take_rows(
        &mut self,
        source: &mut Source,
        mut count: usize,
        columns: &Columns,
    ) -> Result<(), Fault> {
        while count > 0 {
            let rows = WINDOW.div_ceil(columns.stride).min(count).min(self.room());
            self.extend(source.take(rows * columns.stride)?, rows, columns)?;
            count -= rows;
        }
        Ok(())
    }

    /// The parser sees to it that each corner is a vertex by the end of the file.
    pub fn connect(&mut self, shape: Shape, corners: &[u32], place: Place) -> Result<(), Fault> {
        match (shape, corners) {
            (Shape::Strip, _) => {
                // Every other triangle turns the other way, and those that repeat a vertex only join strips.
                for (at, &[a, b, c]) in corners.array_windows().enumerate() {
                    if a != b && b != c && a != c {
                        self.connect(
                            Shape::Polygon,
                            &if at % 2 == 0 { [a, b, c] } else { [b, a, c] },
                            place,
                        )?;
                    }
                }
            }
            (_, [] | [_]) => {
                return Err(
                    place.fault(format!("a face or line needs at least 2 vertices, not {}", corners.len()))
                );
            }
            (Shape::Polyline, _) | (Shape::Polygon, [_, _]) => {
                self.spend::<[u32; 2]>(corners.len() - 1)?;
                self.mesh.edges.try_reserve(corners.len() - 1)?;
                self.mesh.edges.extend(corners.array_windows::<2>());
            }
            (Shape::Polygon, [hub, rim @ ..]) => {
                self.spend::<[u32; 3]>(rim.len() - 1)?;
                let Mesh { triangles, polygons, .. } = &mut self.mesh;
                let first = triangles.len();
                triangles.try_reserve(rim.len() - 1)?;
                triangles.extend(rim.array_windows().map(|&[from, to]| [*hub, from, to]));
                if rim.len() > 2 {
                    polygons.try_reserve(1)?;
                    polygons.push(first..triangles.len());
                }
            }
        }
        Ok(())
    }

    /// A face may come before its vertices, so polygons stay fans until now.
    pub fn finish(mut self) -> Result<Mesh, Fault> {
        if self.wants_faces() && self.vertex_count > i32::MAX as u64 {
            return Err(Fault::unsupported("a mesh cannot have more than 2^31 - 1 vertices"));
        }
        self.pass_on()?;
        polygon::mend_fans(&mut self.mesh)?;
        Ok(self.mesh)
    }

    #[inline]
    fn add(&mut self, count: usize, append: impl FnOnce(&mut Positions)) -> Result<(), Fault> {
        self.bytes = self.total_with((count * self.mesh.vertices.row_size()) as u64)?;
        self.mesh.vertices.reserve(count)?;
        append(&mut self.mesh.vertices);
        self.vertex_count += count as u64;
        if self.room() == 0 { self.pass_on() } else { Ok(()) }
    }

    fn pass_on(&mut self) -> Result<(), Fault> {
        if let Wanted::Chunks(_, accept) = &mut self.wanted
            && !self.mesh.vertices.is_empty()
        {
            if !accept(&self.mesh.vertices) {
                // This only unwinds the parser: the caller has its own error to report.
                return Err(Fault::Io(io::ErrorKind::Interrupted.into()));
            }
            self.mesh.vertices.clear();
        }
        Ok(())
    }

    fn spend<T>(&mut self, count: usize) -> Result<(), Fault> {
        self.bytes = self.total_with((count * size_of::<T>()) as u64)?;
        Ok(())
    }

    #[inline]
    fn total_with(&self, more: u64) -> Result<u64, Fault> {
        let (needed, limit) = (self.bytes.saturating_add(more), self.max_bytes);
        if needed > limit { Err(Fault::TooLarge { needed, limit }) } else { Ok(needed) }
    }
}
