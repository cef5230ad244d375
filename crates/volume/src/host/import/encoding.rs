//! The types that a file can hold, and decoding those that a volume cannot.

use bytemuck::pod_read_unaligned;
use half::f16;

use crate::layout::{LEAF_MASK, LEAF_VOXELS, LeafHead, NodeLayout};
use crate::{Error, GridType, Result};

/// Where what differs between types starts in a leaf.
pub const LEAF_PAYLOAD: usize = LEAF_MASK + 64;
const NARROW_VALUES: usize = size_of::<LeafHead>();
const LEAF_FLAGS: usize = 15;

/// How a file stores a leaf's values. The root and the internal nodes always have the layout of the loaded type.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Plain,
    /// Codes of so many bits, in steps from the leaf's minimum. `None` where each leaf has its own width.
    Quantised(Option<usize>),
    I16,
    U8,
    Half,
    /// A bit for each voxel, at this offset.
    Bits(usize),
    /// An index leaf with a second mask after it, which is scratch space.
    WithSpareMask,
}

#[derive(Clone, Copy)]
pub struct StoredType {
    pub name: &'static str,
    pub loaded: GridType,
    pub encoding: Encoding,
}

impl StoredType {
    pub fn of(code: u32) -> Result<Self> {
        use Encoding::*;
        let (name, loaded, encoding) = match (code, GridType::from_code(code)) {
            (_, Some(plain)) => (plain.name(), plain, Plain),
            (3, _) => ("int16", GridType::I32, I16),
            (8, _) => ("Mask", GridType::U32, Bits(LEAF_MASK)),
            (9, _) => ("Half", GridType::F32, Half),
            (11, _) => ("bool", GridType::U32, Bits(LEAF_PAYLOAD)),
            (12, _) => ("RGBA8", GridType::U32, Plain),
            (13, _) => ("Float4", GridType::F32, Quantised(Some(4))),
            (14, _) => ("Float8", GridType::F32, Quantised(Some(8))),
            (15, _) => ("Float16", GridType::F32, Quantised(Some(16))),
            (16, _) => ("FloatN", GridType::F32, Quantised(None)),
            (21, _) => ("IndexMask", GridType::Index, WithSpareMask),
            (22, _) => ("OnIndexMask", GridType::OnIndex, WithSpareMask),
            (26, _) => ("uint8", GridType::U32, U8),
            (23, _) => return Err(Error::Unsupported("grids of points (PointIndex) cannot be read".into())),
            _ => {
                return Err(Error::Unsupported(format!(
                    "grids of NanoVDB type number {code} cannot be read"
                )));
            }
        };
        Ok(Self { name, loaded, encoding })
    }

    /// Whether the values, and so their statistics, are loaded as they are.
    pub fn is_verbatim(&self) -> bool {
        !self.loaded.is_index() && self.name == self.loaded.name()
    }

    /// `None` where it differs between leaves.
    pub fn leaf_size(&self, layout: &NodeLayout) -> Option<usize> {
        Some(match self.encoding {
            Encoding::Plain => layout.leaf_size as usize,
            Encoding::Quantised(bits) => packed_leaf(bits?),
            Encoding::I16 | Encoding::Half => packed_leaf(16),
            Encoding::U8 => packed_leaf(8),
            Encoding::Bits(LEAF_MASK) => packed_leaf(0),
            Encoding::Bits(_) | Encoding::WithSpareMask => packed_leaf(1),
        })
    }
}

pub const fn packed_leaf(bits_each: usize) -> usize {
    NARROW_VALUES + bits_each * LEAF_VOXELS as usize / 8
}

/// The bits of each code in a leaf that has its own width. The format allows up to 16.
pub fn own_width(leaf: &[u8]) -> usize {
    1 << (leaf[LEAF_FLAGS] >> 5)
}

fn unpacked(packed: &[u8], bits: usize, slot: usize) -> u32 {
    match bits {
        16 => pod_read_unaligned::<u16>(&packed[2 * slot..][..2]).into(),
        _ => u32::from(packed[slot * bits / 8]) >> (slot * bits % 8) & ((1 << bits) - 1),
    }
}

impl Encoding {
    /// Whether a tile's or the background's value has fewer bytes than it is loaded with.
    pub fn is_narrow(self) -> bool {
        matches!(self, Self::I16 | Self::U8 | Self::Half | Self::Bits(_))
    }

    /// The loaded bits of the narrow value at the start of `bytes`.
    pub fn widened(self, bytes: &[u8]) -> u32 {
        match self {
            Self::I16 => i32::from(unpacked(bytes, 16, 0) as i16).cast_unsigned(),
            Self::Half => f16::from_bits(unpacked(bytes, 16, 0) as u16).to_f32().to_bits(),
            Self::Bits(_) => (bytes[0] != 0).into(),
            _ => bytes[0].into(),
        }
    }

    /// The loaded bits of each voxel of a leaf whose loaded type has 32.
    pub fn decoded(self, leaf: &[u8]) -> [u32; LEAF_VOXELS as usize] {
        use std::array::from_fn;
        let values = &leaf[NARROW_VALUES..];
        match self {
            Self::Quantised(bits) => {
                let [minimum, step]: [f32; 2] = pod_read_unaligned(&leaf[LEAF_PAYLOAD..][..8]);
                let bits = bits.unwrap_or_else(|| own_width(leaf));
                from_fn(|slot| (unpacked(values, bits, slot) as f32 * step + minimum).to_bits())
            }
            Self::Bits(start) => from_fn(|slot| unpacked(&leaf[start..], 1, slot)),
            Self::U8 => from_fn(|slot| values[slot].into()),
            Self::I16 | Self::Half => from_fn(|slot| self.widened(&values[2 * slot..])),
            Self::Plain | Self::WithSpareMask => from_fn(|slot| pod_read_unaligned(&values[4 * slot..][..4])),
        }
    }
}
