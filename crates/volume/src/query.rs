//! The kernels behind a volume's array queries.

use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, ScalarType, SliceMut, Table};

use crate::coord::{Coord, LEAF};
use crate::mask::set_bits;
use crate::points::PointSource;
use crate::{Flags, Precision, Transform, VolumeView};

/// One thread of each query looks, so that a stale graph is reported even if it rebuilds nothing.
#[inline(always)]
fn report_if_stale(volume: &VolumeView<'_>, index: u32) {
    if index == 0 {
        volume.flags();
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct IndexOf<'a> {
    pub volume: VolumeView<'a>,
    pub points: PointSource<'a>,
    pub indices: SliceMut<'a, i32>,
}

impl Kernel for IndexOf<'_> {
    #[inline(always)]
    fn run(&self, point: u32) {
        report_if_stale(&self.volume, point);
        let index = self.points.live_voxel(point).and_then(|voxel| self.volume.index_of(voxel));
        self.indices.store(point, index.map_or(-1, |index| index as i32));
    }
}

/// Values move as 32-bit words, so one kernel serves every type.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct LookUp<'a> {
    pub volume: VolumeView<'a>,
    pub points: PointSource<'a>,
    pub words: SliceMut<'a, u32>,
}

impl Kernel for LookUp<'_> {
    #[inline(always)]
    fn run(&self, point: u32) {
        report_if_stale(&self.volume, point);
        let background = crate::layout::ROOT + self.volume.layout.background as usize;
        let value =
            self.points.live_voxel(point).map_or(background, |voxel| self.volume.value_offset(voxel).0);
        let words = self.volume.layout.value_size as usize / 4;
        for word in 0..words {
            self.words.store(point as usize * words + word, self.volume.read(value + 4 * word));
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Store<'a> {
    pub volume: VolumeView<'a>,
    pub points: PointSource<'a>,
    pub values: Table<'a>,
    /// The type of the grid's components.
    pub scalar: ScalarType,
}

impl Store<'_> {
    /// Returns false for an integer that the grid's type cannot hold.
    #[inline(always)]
    fn store(&self, point: u32, offset: usize) -> bool {
        let Self { volume: VolumeView { grid, .. }, values, scalar, .. } = self;
        if scalar.is_float() {
            for component in 0..values.columns() {
                let ([value], at) = (values.column(component).floats(point), component as usize);
                match scalar {
                    ScalarType::F32 => grid.at_byte(offset + 4 * at).store(value as f32),
                    _ => grid.at_byte(offset + 8 * at).store(value),
                }
            }
            return true;
        }
        let [value] = values.integers(point);
        match scalar {
            ScalarType::I32 if i32::try_from(value).is_err() => return false,
            ScalarType::U32 if u32::try_from(value).is_err() => return false,
            ScalarType::I64 => grid.at_byte(offset).store(value),
            _ => grid.at_byte(offset).store(value as u32),
        }
        true
    }
}

impl Kernel for Store<'_> {
    #[inline(always)]
    fn run(&self, point: u32) {
        report_if_stale(&self.volume, point);
        if point >= self.points.live().0 || !self.points.is_enabled(point) {
            return;
        }
        let offset = self.points.voxel(point).and_then(|voxel| self.volume.prepare_store(voxel));
        if !offset.is_some_and(|offset| self.store(point, offset)) {
            self.volume.raise(Flags::INVALID_INPUT);
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ListLeaves<'a> {
    pub volume: VolumeView<'a>,
    pub origins: SliceMut<'a, Coord>,
}

impl Kernel for ListLeaves<'_> {
    #[inline(always)]
    fn run(&self, leaf: u32) {
        report_if_stale(&self.volume, leaf);
        if let Some(origin) = self.volume.leaf_origin(leaf) {
            self.origins.store(leaf, origin);
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ListVoxels<'a> {
    pub volume: VolumeView<'a>,
    pub coords: SliceMut<'a, Coord>,
}

impl BlockKernel for ListVoxels<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        block.once(|| report_if_stale(&self.volume, block.index()));
        block.share(self.volume.counts().leaves * 8, |item| {
            let (leaf, word) = (self.volume.leaf_offset(item / 8), item % 8);
            let (origin, indexed) =
                (LEAF.origin(self.volume.read(leaf)), self.volume.indexed_word(leaf, word));
            for (index, bit) in (indexed.first..).zip(set_bits(indexed.bits)) {
                self.coords.store(index, LEAF.slot_origin(origin, word * 64 + bit));
            }
        });
    }
}

/// Transforms positions in the precision of its output.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Convert<'a> {
    pub positions: Table<'a>,
    pub converted: SliceMut<'a, u8>,
    pub transform: Transform,
    pub to_world: bool,
    pub in_double: bool,
}

impl Convert<'_> {
    #[inline(always)]
    fn convert<R: Precision>(&self, row: u32, position: [R; 3]) {
        let converted = if self.to_world {
            self.transform.index_to_world(position)
        } else {
            self.transform.world_to_index(position)
        };
        self.converted.at_byte(row as usize * size_of::<[R; 3]>()).store(converted);
    }
}

impl Kernel for Convert<'_> {
    #[inline(always)]
    fn run(&self, row: u32) {
        let position = self.positions.floats(row);
        if self.in_double {
            self.convert(row, position)
        } else {
            self.convert(row, position.map(|c| c as f32))
        }
    }
}
