//! Reading input points as voxels.

use broadleaf_device::{Block, KernelArg, ScalarType, Table};

use crate::{Coord, Transform};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PointSource<'a> {
    pub positions: Table<'a>,
    pub mask: Table<'a>,
    pub count: Table<'a>,
    pub transform: Transform,
}

impl PointSource<'_> {
    /// How many leading points are live, and whether the count had to be clamped to the array.
    #[inline(always)]
    pub fn live(&self) -> (u32, bool) {
        let rows = self.positions.rows();
        if self.count.is_absent() {
            return (rows, false);
        }
        let [count] = self.count.integers(0);
        let live = count.clamp(0, rows.into());
        (live as u32, live != count)
    }

    #[inline(always)]
    pub fn is_enabled(&self, point: u32) -> bool {
        self.mask.is_absent() || self.mask.integers(point) != [0]
    }

    /// Integers are voxel coordinates, and floats are world positions. `None` if the point is invalid.
    #[inline(always)]
    pub fn voxel(&self, point: u32) -> Option<Coord> {
        match self.positions.scalar() {
            ScalarType::F32 => self.transform.voxel_at::<f32>(self.positions.row(point)),
            ScalarType::I32 => Some(self.positions.row(point)),
            ScalarType::F64 => self.transform.voxel_at::<f64>(self.positions.row(point)),
            _ => {
                let [x, y, z] = self.positions.integers(point).map(|c| i32::try_from(c).ok());
                Some([x?, y?, z?])
            }
        }
    }

    /// [`Block::share_staged`] over the voxels of the live and enabled points; an invalid one gives `None`.
    #[inline(always)]
    pub fn stage_voxels<T: Copy>(
        &self,
        block: Block,
        prepare: impl Fn(Option<Coord>) -> Option<T>,
        apply: impl Fn(T),
    ) {
        let live = self.live().0;
        // The commonest input gets a loop without tests of its type, strides, mask and transform.
        if let Some(rows) = self.positions.packed_rows::<f32, 3>()
            && self.mask.is_absent()
            && self.transform.is_diagonal
        {
            let transform = Transform { is_diagonal: true, ..self.transform };
            return block.share_staged(
                live,
                #[inline(always)]
                |point| prepare(transform.voxel_at(rows.load(point))),
                apply,
            );
        }
        block.share_staged(
            live,
            #[inline(always)]
            |point| if self.is_enabled(point) { prepare(self.voxel(point)) } else { None },
            apply,
        );
    }

    /// The voxel of a point that is enabled and valid.
    #[inline(always)]
    pub fn enabled_voxel(&self, point: u32) -> Option<Coord> {
        if self.is_enabled(point) { self.voxel(point) } else { None }
    }

    /// The voxel of a point that is live, enabled and valid.
    #[inline(always)]
    pub fn live_voxel(&self, point: u32) -> Option<Coord> {
        if point < self.live().0 { self.enabled_voxel(point) } else { None }
    }
}
