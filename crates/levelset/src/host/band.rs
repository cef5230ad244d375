//! Asking about grids that are level sets.

use broadleaf_algorithms::{Subject, require};
use broadleaf_bvh::Rays;
use broadleaf_device::math::Real;
use broadleaf_device::{Buffer, Stream};
use broadleaf_geometry::vector::dot;
use broadleaf_volume::{GridClass, GridType, Grids};

use crate::rays::Trace;
use crate::solid::MeasureFaces;
use crate::{Contour, Isosurface, LevelSetOptions, Result};

/// The size of a solid, as that of its mesh.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Measures {
    /// What the surface encloses.
    pub volume: f64,
    /// The area of the surface.
    pub area: f64,
}

/// Where each ray first passes the surface. A miss has an infinite distance, a ray that is not finite has NaN, and both have a normal of
/// zeros. A buffer that is empty is not filled.
#[derive(Debug)]
pub struct RayHits<R: Real> {
    /// In lengths of the direction.
    pub distances: Buffer<R>,
    /// They point outward.
    pub normals: Buffer<[R; 3]>,
}

/// Grids that are known to be level sets: of floats, with cubic voxels of one size and a positive background.
#[derive(Clone, Copy)]
pub struct Band<'a> {
    pub(super) grids: &'a Grids,
    voxel_size: f64,
    background: f32,
}

impl<'a> Band<'a> {
    /// Checks the grids, which must say that they are level sets.
    pub fn of(grids: &'a Grids) -> Result<Self> {
        let band = Self::of_any_class(grids)?;
        require!(
            grids.classes().iter().all(|&class| class == GridClass::LevelSet),
            "the grid's class is not that of a level set"
        );
        Ok(band)
    }

    /// The band of float grids, whether or not their class says that they are level sets.
    #[doc(hidden)]
    pub fn of_any_class(grids: &'a Grids) -> Result<Self> {
        require!(
            grids.grid_type() == GridType::F32,
            "a level set is a grid of float, not of {}",
            grids.grid_type().name()
        );
        let (background, voxel_size) = (
            grids.background::<f32>()?,
            grids.transforms().first().map_or(1.0, |first| first.voxel_size()[0]),
        );
        require!(
            background > 0.0 && background.is_finite(),
            "a level set's background is the half width of its band, which cannot be {background}"
        );
        for transform in grids.transforms() {
            let rows = transform.matrix().map(|row| row.map(|entry| entry / voxel_size));
            let is_cubic =
                (0..9).all(|at| (dot(rows[at / 3], rows[at % 3]) - f64::from(at % 4 == 0)).abs() < 1e-6);
            require!(
                is_cubic,
                "a level set needs cubic voxels of one size, and these are {:?}",
                transform.voxel_size()
            );
        }
        Ok(Self { grids, voxel_size, background })
    }

    /// The edge of a voxel.
    pub fn voxel_size(&self) -> f64 {
        self.voxel_size
    }

    /// The value outside the band.
    pub fn background(&self) -> f32 {
        self.background
    }

    /// How many voxels the band reaches each way.
    pub fn half_width(&self) -> f64 {
        // To the digits that the background has, so that a band of 3 voxels says so.
        (f64::from(self.background) / self.voxel_size * 1e5).round() / 1e5
    }

    /// The options of a level set like this one, of exact size.
    pub fn options(&self) -> LevelSetOptions {
        let name = self.grids.names().first().cloned().unwrap_or_default();
        let transforms = if self.grids.member_count() > 0 {
            self.grids.transforms().to_vec()
        } else {
            broadleaf_volume::Transform::uniform(1.0).into_iter().collect()
        };
        LevelSetOptions { transforms, half_width: self.half_width(), capacity: None, name }
    }

    /// The surface at a distance from its own, which must be within the band.
    pub fn contour(&self, level: f64) -> Result<Contour<'a>> {
        let background = self.background;
        require!(
            level.abs() < background.into(),
            "the level {level} is outside the band, which reaches {background}; offset the level set instead"
        );
        Contour::stored(self.grids, level)
    }

    /// Waits, and gives each member's volume and area.
    pub fn measures(&self, stream: &Stream) -> Result<Vec<Measures>> {
        const RUN: u32 = 64;
        let mesh = Isosurface::<f64>::new(stream, &self.contour(0.0)?)?;
        let (offsets, mut runs) = (mesh.offsets(stream)?, Vec::new());
        for pair in offsets.windows(2) {
            let (first, end) = (pair[0], pair[1].faces);
            runs.extend(
                (first.faces..end)
                    .step_by(RUN as usize)
                    .map(|face| [face, end.min(face + RUN), first.vertices]),
            );
        }
        let (runs, sums) = (Buffer::from_slice(stream, &runs)?, Buffer::for_overwrite(stream, runs.len())?);
        let (vertices, faces) = mesh.buffers();
        stream.launch(
            runs.len(),
            MeasureFaces {
                vertices: vertices.slice(),
                faces: faces.slice(),
                runs: runs.slice(),
                sums: sums.slice_mut(),
            },
        )?;
        let mut sums = sums.to_vec(stream)?.into_iter();
        let add = |sum: Measures, [volume, area]: [f64; 2]| Measures {
            volume: sum.volume + volume,
            area: sum.area + area,
        };
        let runs = offsets.windows(2).map(|pair| (pair[1].faces - pair[0].faces).div_ceil(RUN) as usize);
        Ok(runs.map(|runs| sums.by_ref().take(runs).fold(Measures::default(), add)).collect())
    }

    /// Where each ray first passes the surface, from either side. In a batch, a ray's group is the number of its member.
    pub fn cast_rays<R: Real>(&self, stream: &Stream, rays: &Rays<'_>) -> Result<RayHits<R>> {
        let rows = rays.rows()?;
        let hits = RayHits {
            distances: Buffer::for_overwrite(stream, rows)?,
            normals: Buffer::for_overwrite(stream, rows)?,
        };
        self.cast_rays_into(stream, rays, &hits).map(|()| hits)
    }

    /// [`cast_rays`](Self::cast_rays) into the caller's buffers. Capturable. A direct call waits, and fails for a ray that is not finite.
    pub fn cast_rays_into<R: Real>(&self, stream: &Stream, rays: &Rays<'_>, out: &RayHits<R>) -> Result<()> {
        let (([origins, directions, members], length), rows) = (rays.tables(stream)?, rays.rows()?);
        require!(origins.columns() == 3, "the origins must have 3 columns, not {}", origins.columns());
        require!(
            !members.is_absent() || self.grids.member_count() == 1,
            "the rays of a batch need groups, which are its members"
        );
        require!(
            [out.distances.len(), out.normals.len()].iter().all(|len| [0, rows].contains(len)),
            "the results must have a row for each of the {rows} rays"
        );
        let (grids, distances, normals) =
            (self.grids.members(stream)?, out.distances.slice_mut(), out.normals.slice_mut());
        let kernel = Trace { grids, origins, directions, members, length, distances, normals };
        let monitor = self.grids.monitor();
        if !stream.is_capturing()? {
            self.grids.check(stream)?;
        }
        match size_of::<R>() {
            4 => stream.launch(rows, kernel.cast::<f32>()),
            _ => stream.launch(rows, kernel.cast::<f64>()),
        }?;
        Ok(monitor.about(Subject { item: "ray", fault: "is not finite" }).settle(stream, true)?)
    }
}

impl<'a, R: Real> Trace<'a, R> {
    /// The same kernel with its float named, since only `f32` and `f64` themselves can be launched.
    fn cast<S: Real>(self) -> Trace<'a, S> {
        let Self { grids, origins, directions, members, length, distances, normals } = self;
        Trace {
            grids,
            origins,
            directions,
            members,
            length,
            distances: distances.cast(),
            normals: normals.cast(),
        }
    }
}
