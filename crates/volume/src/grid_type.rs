//! The kinds of grid.

use broadleaf_device::{Element, ScalarType};

/// What a grid holds for each voxel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GridType {
    /// An index for each active voxel.
    OnIndex,
    /// An index for each of the 512 voxels of every leaf.
    Index,
    /// `i32` values.
    I32,
    /// `u32` values.
    U32,
    /// `i64` values.
    I64,
    /// `f32` values.
    F32,
    /// `f64` values.
    F64,
    /// `[f32; 3]` values.
    Vec3f,
    /// `[f64; 3]` values.
    Vec3d,
    /// `[f32; 4]` values.
    Vec4f,
    /// `[f64; 4]` values.
    Vec4d,
}

/// The type and the number of a value's components.
type Components = (ScalarType, u32);

impl GridType {
    /// Each type, its number in a grid's header, its name, and its components.
    const ALL: [(Self, u32, &'static str, Option<Components>); 11] = [
        (Self::OnIndex, 20, "OnIndex", None),
        (Self::Index, 19, "Index", None),
        (Self::I32, 4, "int32", Some((ScalarType::I32, 1))),
        (Self::U32, 10, "uint32", Some((ScalarType::U32, 1))),
        (Self::I64, 5, "int64", Some((ScalarType::I64, 1))),
        (Self::F32, 1, "float", Some((ScalarType::F32, 1))),
        (Self::F64, 2, "double", Some((ScalarType::F64, 1))),
        (Self::Vec3f, 6, "Vec3f", Some((ScalarType::F32, 3))),
        (Self::Vec3d, 7, "Vec3d", Some((ScalarType::F64, 3))),
        (Self::Vec4f, 17, "Vec4f", Some((ScalarType::F32, 4))),
        (Self::Vec4d, 18, "Vec4d", Some((ScalarType::F64, 4))),
    ];

    /// NanoVDB's name for it, such as `float` or `OnIndex`.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    /// Whether voxels have indices and no values.
    pub fn is_index(self) -> bool {
        matches!(self, Self::OnIndex | Self::Index)
    }

    /// The type and the number of a value's components, or `None` for an index grid.
    pub fn components(self) -> Option<(ScalarType, u32)> {
        Self::ALL[self as usize].3
    }

    pub(crate) fn code(self) -> u32 {
        Self::ALL[self as usize].1
    }

    pub(crate) fn from_code(code: u32) -> Option<Self> {
        Self::ALL.iter().find(|known| known.1 == code).map(|known| known.0)
    }
}

/// What a grid's values mean, which tells other programs how to draw and filter them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GridClass {
    /// Nothing is said of them.
    #[default]
    Unknown,
    /// Signed distances in a band round a surface, and minus the background inside it.
    LevelSet,
    /// Densities.
    FogVolume,
    /// Vectors whose components lie on the voxels' faces.
    Staggered,
}

impl GridClass {
    /// In the order of their numbers in a grid's header.
    pub const ALL: [Self; 4] = [Self::Unknown, Self::LevelSet, Self::FogVolume, Self::Staggered];

    /// OpenVDB's name for it, such as `level set`.
    pub fn name(self) -> &'static str {
        ["unknown", "level set", "fog volume", "staggered"][self as usize]
    }

    /// The class of that name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|class| class.name() == name)
    }
}

/// A type of value that a grid can store.
pub trait Value: Element + sealed::Sealed {
    /// The grid that stores it.
    const GRID_TYPE: GridType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! values {
    ($($type:ty => $name:ident),*) => {$(
        impl sealed::Sealed for $type {}
        impl Value for $type {
            const GRID_TYPE: GridType = GridType::$name;
        }
    )*};
}
values!(
    i32 => I32, u32 => U32, i64 => I64, f32 => F32, f64 => F64,
    [f32; 3] => Vec3f, [f64; 3] => Vec3d, [f32; 4] => Vec4f, [f64; 4] => Vec4d
);
