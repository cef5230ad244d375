//! The kernels behind a volume's array queries. The work items of those that take points are runs of a point a thread.

use core::cell::Cell;

use broadleaf_device::math::set_bits;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, ScalarType, SliceMut, Table};

use crate::coord::{Coord, LEAF};
use crate::points::PointSource;
use crate::{BatchView, Precision};

/// A query is a chain of three or four reads, so its speed goes by how many threads are resident. The kernels for
/// [plain](PointSource::is_plain) points fit few registers.
const PLAIN_REGISTERS: u32 = 48;

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct IndexOf<'a, const IS_PLAIN: bool> {
    pub volume: BatchView<'a>,
    pub points: PointSource<'a>,
    pub indices: SliceMut<'a, i32>,
}

impl<const IS_PLAIN: bool> BlockKernel for IndexOf<'_, IS_PLAIN> {
    type Shared = ();
    const REGISTERS: u32 = if IS_PLAIN { PLAIN_REGISTERS } else { 64 };
    const GRAIN: u32 = 8;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Self { volume, points, indices }, grids, live) =
            (self, self.volume.accessor(), self.points.live().0);
        points.report_flaws_once(block, volume.status());
        block.share(
            points.positions.rows(),
            #[inline(always)]
            |point| {
                let index = match points.valid_voxel::<IS_PLAIN>(live, point) {
                    Some((member, voxel)) => grids.select(member).index_of(voxel),
                    None => None,
                };
                indices.store(point, index.map_or(-1, u32::cast_signed));
            },
        );
    }
}

/// Values move as 32-bit words, so one kernel serves every type.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct LookUp<'a, const IS_PLAIN: bool> {
    pub volume: BatchView<'a>,
    pub points: PointSource<'a>,
    pub words: SliceMut<'a, u32>,
    pub is_float: bool,
}

impl<const IS_PLAIN: bool> BlockKernel for LookUp<'_, IS_PLAIN> {
    type Shared = ();
    const REGISTERS: u32 = if IS_PLAIN { PLAIN_REGISTERS } else { 80 };
    const GRAIN: u32 = 8;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Self { volume, points, .. }, grids, live) = (self, self.volume.accessor(), self.points.live().0);
        let words = volume.layout.value_size as usize / 4;
        let background =
            volume.spans.load(0u32).start as usize + crate::layout::ROOT + volume.layout.background as usize;
        points.report_flaws_once(block, volume.status());
        block.share(
            points.positions.rows(),
            #[inline(always)]
            |point| {
                let (value, poison) = match points.valid_voxel::<IS_PLAIN>(live, point) {
                    Some((member, voxel)) => (grids.select(member).value_offset(voxel).0, 0),
                    // With all bits set, a float of either size is NaN.
                    None => (
                        background,
                        if self.is_float && points.is_not_finite::<IS_PLAIN>(live, point) {
                            u32::MAX
                        } else {
                            0
                        },
                    ),
                };
                let copy = |word: usize| {
                    self.words.store(
                        point as usize * words + word,
                        poison | volume.place::<u32>(value + 4 * word).load(),
                    )
                };
                if words == 1 { copy(0) } else { (0..words).for_each(copy) }
            },
        );
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Store<'a, const IS_PLAIN: bool> {
    pub volume: BatchView<'a>,
    pub points: PointSource<'a>,
    pub values: Table<'a>,
    /// The type of the grid's components.
    pub scalar: ScalarType,
}

impl<const IS_PLAIN: bool> Store<'_, IS_PLAIN> {
    /// Returns false for an integer that the grid's type cannot hold.
    #[inline(always)]
    fn store(&self, point: u32, offset: usize) -> bool {
        let Self { volume: BatchView { grid, .. }, values, scalar, .. } = self;
        if values.scalar() == *scalar && scalar.size() == 4 && values.columns() == 1 {
            grid.at_byte(offset).store(values.row::<u32, 1>(point));
            return true;
        }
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

impl<const IS_PLAIN: bool> BlockKernel for Store<'_, IS_PLAIN> {
    type Shared = ();
    const REGISTERS: u32 = if IS_PLAIN { PLAIN_REGISTERS } else { 80 };
    const GRAIN: u32 = 8;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Self { volume, points, .. }, grids, live) = (self, self.volume.accessor(), self.points.live().0);
        let changed = Cell::new(u32::MAX);
        points.report_flaws_once(block, volume.status());
        block.share(
            points.positions.rows(),
            #[inline(always)]
            |point| {
                let Some((member, voxel)) = points.voxel_among::<IS_PLAIN>(live, point) else { return };
                let (offset, in_leaf) = match voxel {
                    Some(voxel) => grids.select(member).value_offset(voxel),
                    None => (0, false),
                };
                if in_leaf && changed.replace(member) != member {
                    volume.member(member).drop_statistics();
                }
                if !(in_leaf && self.store(point, offset)) {
                    volume.status().lose(point);
                }
            },
        );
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
        // A GPU's thread takes one plane of a leaf, and a CPU's all eight.
        const PARTS: u32 = if cfg!(target_arch = "nvptx64") { 8 } else { 1 };
        block.share(
            self.volume.totals().leaves * PARTS,
            #[inline(always)]
            |item| {
                let (member, leaf) = self.volume.locate_leaf(item / PARTS);
                let (volume, before) = (self.volume.member(member), self.volume.first(member).voxels);
                let origin = LEAF.origin(volume.read(volume.leaf_offset(leaf)));
                for x in (0..8 / PARTS).map(|plane| (item * (8 / PARTS) + plane) % 8) {
                    let (bits, first) = volume.leaf_plane(leaf, x);
                    for (index, bit) in (before + first..).zip(set_bits(bits)) {
                        self.coords.store(index, LEAF.slot_origin(origin, x * 64 + bit));
                    }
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

impl BlockKernel for Convert<'_> {
    type Shared = ();
    const REGISTERS: u32 = 64;
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (points, rows) = (&self.points, self.points.positions.rows());
        if points.are_plain_floats() && points.live().0 == rows && !self.in_double {
            let ((positions, transform), converted) =
                (points.plain_floats(), self.converted.cast::<[f32; 3]>());
            return match self.to_world {
                true => block.share(
                    rows,
                    #[inline(always)]
                    |row| converted.store(row, transform.index_to_world(positions.load(row))),
                ),
                false => block.share(
                    rows,
                    #[inline(always)]
                    |row| converted.store(row, transform.world_to_index(positions.load(row))),
                ),
            };
        }
        block.share(
            rows,
            #[inline(always)]
            |row| {
                let position = points.positions.floats(row);
                if self.in_double {
                    self.convert(row, position)
                } else {
                    self.convert(row, position.map(|c| c as f32))
                }
            },
        );
    }
}

/// Writes the member of each voxel. It runs once for each voxel index.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ListMembers<'a> {
    pub grids: BatchView<'a>,
    pub members: SliceMut<'a, i32>,
}

impl Kernel for ListMembers<'_> {
    #[inline(always)]
    fn run(&self, index: u32) {
        self.grids.report_if_stale(index);
        let member = broadleaf_device::math::last_where(self.grids.member_count(), |member| {
            self.grids.first(member).voxels <= index
        });
        self.members.store(index, if index < self.grids.totals().voxels { member as i32 } else { -1 });
    }
}
