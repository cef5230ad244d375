//! Convolution, pooling, sampling with any basis, and the voxels along rays.

use std::collections::BTreeMap;

use broadleaf::device::ScalarType::{self, F64, I32};
use broadleaf::learning::{self, Basis, Basis::*, Format, Pooling::*, RayBundle, Window};
use pyo3::prelude::*;

use crate::error::{Result, detached};
use crate::pairs::room;
use crate::points::Points;
use crate::records::chosen;
use crate::shared::Shared;
use crate::stream::Stream;
use crate::view::View;
use crate::volume::Volume;

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Features(learning::Features);

#[pymethods]
impl Features {
    /// The first axis is the rows. An array of 16-bit integers holds the bits of floats.
    #[new]
    fn new(view: &View, name: &str, is_bfloat: bool) -> Result<Self> {
        let format = match view.scalar {
            ScalarType::F64 => Format::Float64,
            ScalarType::F32 => Format::Float32,
            _ if is_bfloat => Format::BFloat16,
            _ => Format::Float16,
        };
        Ok(Self(learning::Features::of_bytes(
            view.contiguous(name)?,
            format,
            view.shape.iter().skip(1).product(),
        )?))
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct KernelMap(Shared<learning::KernelMap>);

#[pymethods]
impl KernelMap {
    /// Without a coarse grid, it is the fine one.
    #[new]
    fn new(
        fine: &Volume,
        coarse: Option<&Volume>,
        size: [u32; 3],
        stride: [u32; 3],
        is_centred: bool,
    ) -> Result<Self> {
        let window =
            if is_centred { Window::convolution(size, stride) } else { Window::pooling(size, stride) };
        detached(|| {
            let (fine, coarse) = (fine.grids()?, coarse.map(Volume::grids).transpose()?);
            Ok(Self(Shared::new(learning::KernelMap::new(&fine, coarse.as_ref().unwrap_or(&fine), window)?)))
        })
    }

    #[staticmethod]
    fn reached(
        stream: &Stream,
        grid: &Volume,
        size: [u32; 3],
        stride: [u32; 3],
        is_transposed: bool,
    ) -> Result<Volume> {
        let reach = if is_transposed { Window::fine_grid } else { Window::coarse_grid };
        detached(|| grid.query(|grids| Ok(reach(&Window::convolution(size, stride), stream, grids)?.into())))
    }

    #[staticmethod]
    fn watch_version(stream: &Stream, grid: &Volume, noted: &View, compares: bool) -> Result<()> {
        let watch = if compares { learning::expect_version } else { learning::note_version };
        detached(|| grid.query(|grids| Ok(watch(stream, grids, &noted.contiguous("version")?.cast()?)?)))
    }

    fn convolve(
        &self,
        stream: &Stream,
        input: &Features,
        weights: &Features,
        bias: Option<&Features>,
        is_transposed: bool,
        out: &Features,
    ) -> Result<()> {
        let call = if is_transposed {
            learning::KernelMap::convolve_transposed
        } else {
            learning::KernelMap::convolve
        };
        let bias = bias.map(|bias| &bias.0);
        detached(|| Ok(call(&mut *self.0.lock()?, stream, &input.0, &weights.0, bias, &out.0)?))
    }

    fn weight_gradient(
        &self,
        stream: &Stream,
        fine: &Features,
        coarse: &Features,
        out: &Features,
    ) -> Result<()> {
        detached(|| Ok(self.0.lock()?.weight_gradient(stream, &fine.0, &coarse.0, &out.0)?))
    }

    /// Without a mode, it upsamples.
    fn pool(
        &self,
        stream: &Stream,
        mode: Option<&str>,
        input: &Features,
        winners: Option<&View>,
        out: &Features,
    ) -> Result<()> {
        detached(|| {
            let winners = winners.map(|view| Result::Ok(view.contiguous("winners")?.cast()?)).transpose()?;
            let (mut map, winners) = (self.0.lock()?, winners.as_ref());
            let Some(mode) = mode else { return Ok(map.upsample(stream, &input.0, winners, &out.0)?) };
            let pooling = chosen(
                mode,
                &[("sum", Sum), ("mean", Mean), ("mean of active", MeanOfActive), ("max", Max)],
            )?;
            Ok(map.pool(stream, pooling, &input.0, winners, &out.0)?)
        })
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Sampler {
    volume: Py<Volume>,
    points: Py<Points>,
    basis: Basis,
}

impl Sampler {
    fn with(
        &self,
        stream: &Stream,
        body: impl FnOnce(learning::Sampler<'_>) -> learning::Result<()> + Send,
    ) -> Result<()> {
        detached(|| {
            self.volume.get().query(|grids| {
                Ok(body(learning::Sampler::new(grids, self.points.get().on(stream)?, self.basis))?)
            })
        })
    }
}

#[pymethods]
impl Sampler {
    #[new]
    fn new(volume: Py<Volume>, points: Py<Points>, mode: &str) -> Result<Self> {
        let basis =
            chosen(mode, &[("nearest", Nearest), ("trilinear", Trilinear), ("quadratic", Quadratic)])?;
        Ok(Self { volume, points, basis })
    }

    fn sample(&self, stream: &Stream, features: &Features, out: &Features) -> Result<()> {
        self.with(stream, |sampler| sampler.sample(stream, &features.0, &out.0))
    }

    fn splat(&self, stream: &Stream, values: &Features, drops: bool, out: &Features) -> Result<()> {
        self.with(stream, |sampler| {
            if drops {
                sampler.splat_dropping(stream, &values.0, &out.0)
            } else {
                sampler.splat(stream, &values.0, &out.0)
            }
        })
    }

    fn point_gradients(
        &self,
        stream: &Stream,
        features: &Features,
        values: &Features,
        out: &Features,
    ) -> Result<()> {
        self.with(stream, |sampler| sampler.point_gradients(stream, &features.0, &values.0, &out.0))
    }
}

room!(RayLists(learning::RayLists) {
    #[new]
    fn new(stream: &Stream, rays: usize) -> Result<Self> {
        detached(|| Ok(Self(Shared::new(learning::RayLists::new(stream, rays)?))))
    }

    fn find(
        &self,
        stream: &Stream,
        volume: &Volume,
        origins: &Points,
        directions: &View,
        length: f64,
        joins: bool,
    ) -> Result<()> {
        let find = if joins {
            learning::RayLists::segments_along_rays
        } else {
            learning::RayLists::voxels_along_rays
        };
        detached(|| {
            let (rays, mut lists) = (
                RayBundle::new(origins.on(stream)?, directions.input(stream)?).max_distance(length),
                self.0.lock()?,
            );
            volume.query(|grids| Ok(find(&mut lists, stream, grids, &rays)?))
        })
    }

    /// With a stream it waits, and leaves out the spare room.
    fn arrays(&self, stream: Option<&Stream>) -> Result<BTreeMap<&str, View>> {
        detached(|| {
            let lists = self.0.lock()?;
            let used = 0..stream.map_or(Ok(lists.times().len()), |stream| lists.stored(stream))?;
            Ok(BTreeMap::from([
                ("offsets", View::of(lists.offsets(), I32)?),
                ("times", View::of(&lists.times().range(used.clone())?, F64)?),
                ("voxels", View::of(&lists.items().range(used)?, I32)?),
            ]))
        })
    }
});
