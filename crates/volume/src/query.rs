//! The kernels behind a volume's array queries.

use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, ScalarType, SliceMut, Table};

use crate::coord::{Coord, LEAF};
use crate::mask::set_bits;
use crate::points::PointSource;
use crate::{BatchView, Precision, VolumeView};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct IndexOf<'a> {
    pub volume: BatchView<'a>,
    pub points: PointSource<'a>,
    pub indices: SliceMut<'a, i32>,
}

impl Kernel for IndexOf<'_> {
    #[inline(always)]
    fn run(&self, point: u32) {
        self.points.report_flaws(self.volume.status(), point);
        let index =
            self.points.live_voxel(point).and_then(|(member, voxel)| self.volume.index_of(member, voxel));
        self.indices.store(point, index.map_or(-1, |index| index as i32));
    }
}

/// Values move as 32-bit words, so one kernel serves every type.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct LookUp<'a> {
    pub volume: BatchView<'a>,
    pub points: PointSource<'a>,
    pub words: SliceMut<'a, u32>,
    pub is_float: bool,
}

impl Kernel for LookUp<'_> {
    #[inline(always)]
    fn run(&self, point: u32) {
        self.points.report_flaws(self.volume.status(), point);
        let background = crate::layout::ROOT + self.volume.layout.background as usize;
        let found = self.points.live_voxel(point);
        let member = self.volume.member(found.map_or(0, |found| found.0));
        let value = found.map_or(background, |(_, voxel)| member.value_offset(voxel).0);
        let words = self.volume.layout.value_size as usize / 4;
        // With all bits set, a float of either size is NaN.
        let poison =
            if self.is_float && found.is_none() && self.points.is_not_finite(point) { u32::MAX } else { 0 };
        for word in 0..words {
            self.words.store(point as usize * words + word, poison | member.read::<u32>(value + 4 * word));
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Store<'a> {
    pub volume: BatchView<'a>,
    pub points: PointSource<'a>,
    pub values: Table<'a>,
    /// The type of the grid's components.
    pub scalar: ScalarType,
}

impl Store<'_> {
    /// Returns false for an integer that the grid's type cannot hold.
    #[inline(always)]
    fn store(&self, VolumeView { grid, .. }: &VolumeView<'_>, point: u32, offset: usize) -> bool {
        let Self { values, scalar, .. } = self;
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
        self.points.report_flaws(self.volume.status(), point);
        let Some(member) = self.points.live_member(point) else { return };
        let volume = self.volume.member(member);
        let offset = self.points.voxel(member, point).and_then(|voxel| volume.prepare_store(voxel));
        if !offset.is_some_and(|offset| self.store(&volume, point, offset)) {
            volume.status().lose(point);
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ListLeaves<'a> {
    pub volume: BatchView<'a>,
    pub origins: SliceMut<'a, Coord>,
}

impl Kernel for ListLeaves<'_> {
    #[inline(always)]
    fn run(&self, leaf: u32) {
        self.volume.report_if_stale(leaf);
        let (member, within) = self.volume.locate_leaf(leaf);
        if let Some(origin) = self.volume.member(member).leaf_origin(within) {
            self.origins.store(leaf, origin);
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ListVoxels<'a> {
    pub volume: BatchView<'a>,
    pub coords: SliceMut<'a, Coord>,
}

impl BlockKernel for ListVoxels<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        block.once(|| self.volume.report_if_stale(block.index()));
        block.share(
            self.volume.totals().leaves * 8,
            #[inline(always)]
            |item| {
                let ((member, leaf), word) = (self.volume.locate_leaf(item / 8), item % 8);
                let volume = self.volume.member(member);
                let (origin, (bits, first)) =
                    (LEAF.origin(volume.read(volume.leaf_offset(leaf))), volume.leaf_plane(leaf, word));
                for (index, bit) in (self.volume.first(member).voxels + first..).zip(set_bits(bits)) {
                    self.coords.store(index, LEAF.slot_origin(origin, word * 64 + bit));
                }
            },
        );
    }
}

/// Transforms positions in the precision of its output.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Convert<'a> {
    pub points: PointSource<'a>,
    pub converted: SliceMut<'a, u8>,
    pub to_world: bool,
    pub in_double: bool,
}

impl Convert<'_> {
    #[inline(always)]
    fn convert<R: Precision>(&self, row: u32, position: [R; 3]) {
        let converted = match self.points.live_member(row).map(|member| self.points.transform_of(member)) {
            Some(transform) if self.to_world => transform.index_to_world(position),
            Some(transform) => transform.world_to_index(position),
            None => [R::from(f32::NAN); 3],
        };
        self.converted.at_byte(row as usize * size_of::<[R; 3]>()).store(converted);
    }
}

impl Kernel for Convert<'_> {
    #[inline(always)]
    fn run(&self, row: u32) {
        let position = self.points.positions.floats(row);
        if self.in_double {
            self.convert(row, position)
        } else {
            self.convert(row, position.map(|c| c as f32))
        }
    }
}
