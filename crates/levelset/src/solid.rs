//! The solid that a level set bounds: its voxels, its volume and its area.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, Slice, SliceMut};
use broadleaf_geometry::Point;
use broadleaf_geometry::vector::{cross, dot, length, sub};
use broadleaf_volume::{BatchView, Canvas};

use crate::cells::moved;

/// Draws the voxels that are negative. Its work items are runs of as many leaves, and then items of tiles, as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct DrawSolid<'a> {
    pub grids: BatchView<'a>,
    pub canvas: Canvas<'a>,
}

impl BlockKernel for DrawSolid<'_> {
    type Shared = ();
    const THREADS: u32 = 64;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Self { grids, canvas }, totals) = (self, self.grids.first(self.grids.member_count()));
        block.share(
            totals.leaves,
            #[inline(always)]
            |leaf| {
                let (member, cube) = grids.leaf(leaf);
                let values = grids.place::<[f32; 512]>(cube.offset);
                let plane = |x: u32| {
                    (0..64).fold(0, |bits, bit| bits | u64::from(values.at(64 * x + bit).load() < 0.0) << bit)
                };
                if (0..8).any(|x| plane(x) != 0) {
                    canvas.add(member, cube.origin, plane);
                }
            },
        );
        block.share(
            totals.tile_items(grids.member_count()),
            #[inline(always)]
            |item| {
                grids.for_each_tile(
                    item,
                    #[inline(always)]
                    |member, tile| {
                        let side =
                            if grids.place::<f32>(tile.offset).load() < 0.0 { tile.side / 8 } else { 0 };
                        if side > 16 {
                            // No volume has room for the voxels of a whole upper node.
                            return canvas.report(Default::default(), 1 << 27);
                        }
                        for leaf in 0..side * side * side {
                            let within = [leaf / side / side, leaf / side % side, leaf % side];
                            canvas.add(member, moved(tile.origin, within, 8), |_| u64::MAX);
                        }
                    },
                );
            },
        );
    }
}

/// Sums runs of faces, by the divergence theorem. An index is a run.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct MeasureFaces<'a> {
    pub vertices: Slice<'a, Point>,
    pub faces: Slice<'a, [u32; 3]>,
    /// Each run's first face and its end, and the vertex that its member is measured from.
    pub runs: Slice<'a, [u32; 3]>,
    /// Volumes and areas.
    pub sums: SliceMut<'a, [f64; 2]>,
}

impl Kernel for MeasureFaces<'_> {
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, run: u32) {
        let ([first, end, apex], mut volume, mut area) = (self.runs.load(run), 0.0, 0.0);
        for face in first..end {
            let indices = self.faces.load(face);
            let [a, b, c] = by_axis(|corner| self.vertices.load(indices[corner]));
            let normal = cross(sub(b, a), sub(c, a));
            volume += dot(normal, sub(a, self.vertices.load(apex))) / 6.0;
            area += length(normal) / 2.0;
        }
        self.sums.store(run, [volume, area]);
    }
}
