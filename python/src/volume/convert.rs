//! A volume's options and results, by name.

use broadleaf::device::ScalarType;
use broadleaf::volume::{self, Contents, Counts, GridType, LoadOptions, Output, Status, VolumeOptions};
use pyo3::prelude::*;

use crate::error::{Result, invalid};
use crate::points::Optional;
use crate::records::{Named, named, record};
use crate::transform::Transform;
use crate::view::{View, type_code};

/// Evaluates `$body` with `$T` as the grid's type of value.
macro_rules! with_value_type {
    ($grid_type:expr, $T:ident => $body:expr) => {{
        use broadleaf::volume::GridType::*;
        $crate::view::with_type!($grid_type, [I32 => i32, U32 => u32, I64 => i64, F32 => f32, F64 => f64,
            Vec3f => [f32; 3], Vec3d => [f64; 3], Vec4f => [f32; 4], Vec4d => [f64; 4]], $T => $body,
            else Err(invalid(format!("the grid's type is {}, so it has no values", $grid_type.name()))))
    }};
}
pub(super) use with_value_type;

record! {
    /// The size given for each level, and whether those may grow.
    Capacity {
        max_voxels: Option<u32> = None,
        max_leaves: Option<u32> = None,
        max_lower_nodes: Option<u32> = None,
        max_upper_nodes: Option<u32> = None,
        #[pyo3(get)]
        grow: bool = false,
    }
}

impl Capacity {
    pub fn capacity(&self) -> volume::Capacity {
        use volume::Capacity as Room;
        let capacity = self
            .max_voxels
            .into_iter()
            .fold(if self.grow { Room::new().growable() } else { Room::new() }, Room::voxels);
        let capacity = self.max_leaves.into_iter().fold(capacity, Room::leaves);
        let capacity = self.max_lower_nodes.into_iter().fold(capacity, Room::lower_nodes);
        self.max_upper_nodes.into_iter().fold(capacity, Room::upper_nodes)
    }
}

record! {
    BuildOptions {
        #[pyo3(get)]
        transform: Py<Transform>,
        whole_leaves: bool,
        /// The type code and the bytes of the background, for a valued grid.
        code: Option<String>,
        background: Vec<u8>,
        capacity: Option<Py<Capacity>>,
        name: String,
        grid_class: String,
        /// For a batch, each member's transform.
        members: Option<Vec<Py<Transform>>>,
    }
}

impl BuildOptions {
    pub fn transforms(&self) -> Option<Vec<broadleaf::Transform>> {
        self.members.as_ref().map(|transforms| transforms.iter().map(|transform| transform.get().0).collect())
    }

    pub fn build(&self) -> Result<VolumeOptions> {
        let contents = match &self.code {
            Some(code) => valued(code, &self.background)?,
            None if self.whole_leaves => Contents::tiles(),
            None => Contents::voxels(),
        };
        let class = volume::GridClass::named(&self.grid_class).ok_or_else(|| {
            invalid(format!(
                "grid_class must be one of {:?}, not {:?}",
                volume::GridClass::ALL.map(volume::GridClass::name),
                self.grid_class
            ))
        })?;
        let options =
            VolumeOptions::new(self.transform.get().0).contents(contents).class(class).name(&self.name);
        Ok(self.capacity.iter().fold(options, |options, room| options.capacity(room.get().capacity())))
    }
}

fn valued(code: &str, bytes: &[u8]) -> Result<Contents> {
    use GridType::*;
    let matches =
        |(scalar, count)| type_code(scalar) == code && scalar.size() * count as usize == bytes.len();
    let grid_type = [I32, U32, I64, F32, F64, Vec3f, Vec3d, Vec4f, Vec4d]
        .into_iter()
        .find(|known| known.components().is_some_and(matches));
    let grid_type = grid_type.ok_or_else(|| {
        invalid("a background must be one int32, uint32 or int64, or 1, 3 or 4 of float32 or float64")
    })?;
    with_value_type!(grid_type, T => Ok(Contents::values(bytemuck::pod_read_unaligned::<T>(bytes))))
}

record! {
    /// Each optional result goes to the array that is given for it, or on request to a new one.
    RebuildOptions {
        point_indices: Optional = None,
        new_point_indices: bool = false,
        carry_map: Optional = None,
        new_carry_map: bool = false,
        keep_values: bool = false,
        wait: bool = true,
    }
}

impl RebuildOptions {
    pub fn options(&self) -> Result<volume::RebuildOptions> {
        use volume::RebuildOptions as Options;
        let output = |given: &Optional, is_new: bool| match given {
            Some(view) => view.get().buffer().map(|buffer| Some(Output::Into(buffer))),
            None => Ok(is_new.then_some(Output::New)),
        };
        let options = output(&self.point_indices, self.new_point_indices)?
            .into_iter()
            .fold(Options::new(), Options::point_indices);
        let options =
            output(&self.carry_map, self.new_carry_map)?.into_iter().fold(options, Options::carry_map);
        let options = if self.keep_values { options.keep_values() } else { options };
        Ok(if self.wait { options } else { options.without_waiting() })
    }
}

pub fn named_rebuilt(py: Python<'_>, rebuilt: volume::Rebuilt) -> Result<Named<'_>> {
    let view = |indices: Option<_>| indices.map(|indices| View::of(&indices, ScalarType::I32)).transpose();
    let status = rebuilt.status.map(|status| named_volume_status(py, status)).transpose()?;
    Ok(
        named!(py, rebuilt.{grew}; status = status, point_indices = view(rebuilt.point_indices)?, carry_map = view(rebuilt.carry_map)?),
    )
}

pub fn named_counts(py: Python<'_>, counts: Counts) -> Result<Named<'_>> {
    Ok(named!(py, counts.{voxels, leaves, lower_nodes, upper_nodes}))
}

pub fn named_volume_status(py: Python<'_>, status: Status) -> Result<Named<'_>> {
    let (needed, peak) = (named_counts(py, status.needed)?, named_counts(py, status.peak)?);
    Ok(
        named!(py, status.{skipped}; flags = status.flags.bits(), sticky = status.sticky.bits(), needed = needed, peak = peak),
    )
}

pub fn load_options(name: Option<String>, max_bytes: Option<u64>) -> LoadOptions {
    max_bytes
        .into_iter()
        .fold(name.into_iter().fold(LoadOptions::new(), LoadOptions::name), LoadOptions::max_bytes)
}
