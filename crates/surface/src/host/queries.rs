//! A surface's queries, and their results.

use broadleaf_algorithms::{Reporter, require};
use broadleaf_bvh::Rays;
use broadleaf_device::math::Real;
use broadleaf_device::{Buffer, Element, Input, ScalarType, Slice, SliceMut, Stream, Table};

use super::surface::rows_of_three;
use crate::queries::{Asked, CastRays, FindClosest, Found, Reals, Wind};
use crate::{Result, Surface};

/// The points that are asked about, as rows of three floats. Anything that is an [`Input`] converts to it.
#[derive(Clone)]
pub struct Queries<'a> {
    points: Input<'a>,
    groups: Input<'a>,
    max_distance: f64,
}

impl<'a> Queries<'a> {
    /// Points that see all faces, at any distance.
    pub fn at(points: impl Into<Input<'a>>) -> Self {
        Self { points: points.into(), groups: Input::absent(), max_distance: f64::INFINITY }
    }

    /// Limits each point to the faces of one group.
    pub fn groups(self, groups: impl Into<Input<'a>>) -> Self {
        Self { groups: groups.into(), ..self }
    }

    /// Looks no further than this for a closest point.
    pub fn max_distance(self, max_distance: f64) -> Self {
        Self { max_distance, ..self }
    }

    fn rows(&self) -> Result<usize> {
        Ok(self.points.table()?.rows() as usize)
    }
}

impl<'a, T: Into<Input<'a>>> From<T> for Queries<'a> {
    fn from(points: T) -> Self {
        Self::at(points)
    }
}

/// Each query's closest point. A miss has an infinite distance, face -1, and zeros. A buffer that is empty is not filled.
#[derive(Debug)]
pub struct Closest<R: Real> {
    /// Where it is.
    pub points: Buffer<[R; 3]>,
    /// How far it is.
    pub distances: Buffer<R>,
    /// The lowest face that has it.
    pub faces: Buffer<i32>,
    /// The weights of that face's vertices.
    pub barycentric: Buffer<[R; 3]>,
}

/// Each ray's first hit, with misses and empty buffers as in [`Closest`].
#[derive(Debug)]
pub struct Hits<R: Real> {
    /// In lengths of the direction.
    pub distances: Buffer<R>,
    /// The face.
    pub faces: Buffer<i32>,
    /// The weights of its vertices.
    pub barycentric: Buffer<[R; 3]>,
    /// See [`SurfacePoint::normal`](crate::SurfacePoint::normal).
    pub normals: Buffer<[R; 3]>,
}

fn wanted<'a, T: Element>(name: &str, results: &'a Buffer<T>, rows: u32) -> Result<SliceMut<'a, T>> {
    require!(
        results.is_empty() || results.len() == rows as usize,
        "{name} has {} rows, for {rows} queries",
        results.len()
    );
    Ok(results.slice_mut())
}

impl<'a> Reals<'a> {
    fn none() -> Self {
        Self { singles: SliceMut::empty(), doubles: SliceMut::empty() }
    }

    fn of<R: Real, T: Element>(name: &str, results: &'a Buffer<T>, rows: u32) -> Result<Self> {
        let results = wanted(name, results, rows)?;
        Ok(if size_of::<R>() == 4 {
            Self { singles: results.cast(), ..Self::none() }
        } else {
            Self { doubles: results.cast(), ..Self::none() }
        })
    }
}

impl<'a> Found<'a> {
    fn none() -> Self {
        Self {
            distances: Reals::none(),
            faces: SliceMut::empty(),
            barycentric: Reals::none(),
            vectors: Reals::none(),
        }
    }

    fn of<R: Real>(
        distances: &'a Buffer<R>,
        faces: &'a Buffer<i32>,
        [barycentric, vectors]: [&'a Buffer<[R; 3]>; 2],
        rows: u32,
    ) -> Result<Self> {
        Ok(Self {
            distances: Reals::of::<R, _>("distances", distances, rows)?,
            faces: wanted("faces", faces, rows)?,
            barycentric: Reals::of::<R, _>("barycentric", barycentric, rows)?,
            vectors: Reals::of::<R, _>("points or normals", vectors, rows)?,
        })
    }
}

impl Surface {
    /// Runs the launches of one query, between the checks that they share.
    fn run(&self, stream: &Stream, groups: Table<'_>, launches: impl FnOnce() -> Result<()>) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        require!(
            groups.is_absent() || self.group_ids().is_some(),
            "the surface has no groups, so its queries take none"
        );
        let _alone = self.trees.exclusively();
        if !stream.is_capturing()? {
            self.trees.monitor.check_input(stream)?;
            self.query_monitor.check_input(stream)?;
        }
        launches()?;
        Ok(self.query_monitor.settle(stream, true)?)
    }

    /// Gives `launches` the points in the order of the curve, so that a warp's threads walk the same nodes.
    fn ask(
        &self,
        stream: &Stream,
        queries: &Queries<'_>,
        launches: impl FnOnce(Asked<'_>) -> broadleaf_device::Result<()>,
    ) -> Result<()> {
        require!(queries.max_distance >= 0.0, "the greatest distance cannot be {}", queries.max_distance);
        let points = rows_of_three(stream, "points", &queries.points)?;
        let groups = queries.groups.resolve_integers(stream, "groups", points.rows())?;
        self.run(stream, groups, || {
            let order = self.query_orders[usize::from(!groups.is_absent())].of(stream, points, groups)?;
            let order = order.as_ref().map_or(Slice::empty(), |order| order.sorted.slice());
            Ok(launches(Asked { points, groups, order, status: self.query_monitor.reporter() })?)
        })
    }

    fn wind<'a>(&'a self, asked: Asked<'a>) -> Wind<'a> {
        Wind {
            surface: self.view(),
            asked,
            numbers: Reals::none(),
            are_inside: SliceMut::empty(),
            distances: Reals::none(),
        }
    }

    /// The closest point to each query. A tie goes to the lowest face.
    pub fn closest<R: Real>(&self, stream: &Stream, queries: &Queries<'_>) -> Result<Closest<R>> {
        let rows = queries.rows()?;
        let found = Closest {
            points: Buffer::for_overwrite(stream, rows)?,
            distances: Buffer::for_overwrite(stream, rows)?,
            faces: Buffer::for_overwrite(stream, rows)?,
            barycentric: Buffer::for_overwrite(stream, rows)?,
        };
        self.closest_into(stream, queries, &found).map(|()| found)
    }

    /// [`closest`](Self::closest) into the caller's buffers.
    pub fn closest_into<R: Real>(
        &self,
        stream: &Stream,
        queries: &Queries<'_>,
        out: &Closest<R>,
    ) -> Result<()> {
        let (rows, max_distance) = (queries.rows()?, queries.max_distance);
        let found = Found::of(&out.distances, &out.faces, [&out.barycentric, &out.points], rows as u32)?;
        self.ask(stream, queries, |asked| {
            stream.launch(rows, FindClosest { surface: self.view(), asked, found, max_distance })
        })
    }

    /// Each query's [winding number](crate::SurfaceView::winding_number).
    pub fn winding_number<R: Real>(&self, stream: &Stream, queries: &Queries<'_>) -> Result<Buffer<R>> {
        let numbers = Buffer::for_overwrite(stream, queries.rows()?)?;
        self.winding_number_into(stream, queries, &numbers).map(|()| numbers)
    }

    /// [`winding_number`](Self::winding_number) into the caller's buffer.
    pub fn winding_number_into<R: Real>(
        &self,
        stream: &Stream,
        queries: &Queries<'_>,
        out: &Buffer<R>,
    ) -> Result<()> {
        let rows = queries.rows()?;
        let numbers = Reals::of::<R, _>("the result", out, rows as u32)?;
        self.ask(stream, queries, |asked| stream.launch(rows, Wind { numbers, ..self.wind(asked) }))
    }

    /// 1 for each query that is [inside](crate::SurfaceView::contains), and else 0.
    pub fn contains(&self, stream: &Stream, queries: &Queries<'_>) -> Result<Buffer<u8>> {
        let are_inside = Buffer::for_overwrite(stream, queries.rows()?)?;
        self.contains_into(stream, queries, &are_inside).map(|()| are_inside)
    }

    /// [`contains`](Self::contains) into the caller's buffer.
    pub fn contains_into(&self, stream: &Stream, queries: &Queries<'_>, out: &Buffer<u8>) -> Result<()> {
        let rows = queries.rows()?;
        let are_inside = wanted("the result", out, rows as u32)?;
        self.ask(stream, queries, |asked| stream.launch(rows, Wind { are_inside, ..self.wind(asked) }))
    }

    /// Each query's distance, which is negative inside, and infinite beyond the queries' limit.
    pub fn signed_distance<R: Real>(&self, stream: &Stream, queries: &Queries<'_>) -> Result<Buffer<R>> {
        let distances = Buffer::for_overwrite(stream, queries.rows()?)?;
        self.signed_distance_into(stream, queries, &distances).map(|()| distances)
    }

    /// [`signed_distance`](Self::signed_distance) into the caller's buffer.
    pub fn signed_distance_into<R: Real>(
        &self,
        stream: &Stream,
        queries: &Queries<'_>,
        out: &Buffer<R>,
    ) -> Result<()> {
        stream.expect_kernels(&["FindClosest Wind"]);
        let (rows, max_distance) = (queries.rows()?, queries.max_distance);
        let distances = Reals::of::<R, _>("the result", out, rows as u32)?;
        self.ask(stream, queries, |asked| {
            let found = Found { distances, ..Found::none() };
            stream.launch(rows, FindClosest { surface: self.view(), asked, found, max_distance })?;
            let asked = Asked { status: Reporter::absent(), ..asked };
            stream.launch(rows, Wind { distances, ..self.wind(asked) })
        })
    }

    /// Each ray's first hit, from either side. No ray slips between faces that share an edge or a vertex.
    pub fn cast_rays<R: Real>(&self, stream: &Stream, rays: &Rays<'_>) -> Result<Hits<R>> {
        let rows = rays.rows()?;
        let hits = Hits {
            distances: Buffer::for_overwrite(stream, rows)?,
            faces: Buffer::for_overwrite(stream, rows)?,
            barycentric: Buffer::for_overwrite(stream, rows)?,
            normals: Buffer::for_overwrite(stream, rows)?,
        };
        self.cast_rays_into(stream, rays, &hits).map(|()| hits)
    }

    /// [`cast_rays`](Self::cast_rays) into the caller's buffers.
    pub fn cast_rays_into<R: Real>(&self, stream: &Stream, rays: &Rays<'_>, out: &Hits<R>) -> Result<()> {
        let found =
            Found::of(&out.distances, &out.faces, [&out.barycentric, &out.normals], rays.rows()? as u32)?;
        self.cast(stream, rays, found, SliceMut::empty())
    }

    /// 1 for each ray that hits anything, and else 0.
    pub fn occluded(&self, stream: &Stream, rays: &Rays<'_>) -> Result<Buffer<u8>> {
        let are_occluded = Buffer::for_overwrite(stream, rays.rows()?)?;
        self.occluded_into(stream, rays, &are_occluded).map(|()| are_occluded)
    }

    /// [`occluded`](Self::occluded) into the caller's buffer.
    pub fn occluded_into(&self, stream: &Stream, rays: &Rays<'_>, out: &Buffer<u8>) -> Result<()> {
        self.cast(stream, rays, Found::none(), wanted("the result", out, rays.rows()? as u32)?)
    }

    fn cast(
        &self,
        stream: &Stream,
        rays: &Rays<'_>,
        found: Found<'_>,
        are_occluded: SliceMut<'_, u8>,
    ) -> Result<()> {
        let ([points, directions, groups], length) = rays.tables(stream)?;
        require!(points.columns() == 3, "the origins must have 3 columns, not {}", points.columns());
        let (surface, rows) = (self.view(), points.rows() as usize);
        let asked = Asked { points, groups, order: Slice::empty(), status: self.query_monitor.reporter() };
        let is_double =
            self.is_double() || [points, directions].iter().any(|table| table.scalar() == ScalarType::F64);
        self.run(stream, groups, || {
            Ok(if is_double {
                stream.launch(rows, CastRays { surface, asked, directions, found, are_occluded, length })
            } else {
                let length = length as f32;
                stream.launch(rows, CastRays { surface, asked, directions, found, are_occluded, length })
            }?)
        })
    }
}
