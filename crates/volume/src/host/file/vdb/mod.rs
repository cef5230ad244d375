//! OpenVDB's `.vdb` files: a header and metadata, and then for each grid its name, type and offsets, its metadata and
//! transform, its tree's masks and tiles, and last its leaves' values. The tree has the shape of NanoVDB's.

mod read;
mod transform;
mod tree;
mod values;
mod write;

pub(super) use read::read_grids;
pub(super) use write::file_of;

use crate::GridType;

pub(super) const MAGIC: [u8; 8] = *b" BDV\0\0\0\0";

/// Grids of one name are told apart by a number after this character.
const NAME_END: char = '\x1e';

/// The bits that say how a grid is compressed.
const ZIP: u32 = 1;
const ACTIVE_MASK: u32 = 2;
const BLOSC: u32 = 4;

const TREE_TYPES: [(&str, GridType); 6] = [
    ("Tree_float_5_4_3", GridType::F32),
    ("Tree_double_5_4_3", GridType::F64),
    ("Tree_int32_5_4_3", GridType::I32),
    ("Tree_int64_5_4_3", GridType::I64),
    ("Tree_vec3s_5_4_3", GridType::Vec3f),
    ("Tree_vec3d_5_4_3", GridType::Vec3d),
];
