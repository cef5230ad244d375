//! The view, from a kernel outside the crate. It has no PTX, so it runs on the CPU.

use broadleaf_cells::{CellView, Face};
use broadleaf_device::{Buffer, Kernel, KernelArg, SliceMut, kernels};
use broadleaf_testkit::{Outcome, cpu_stream};
use broadleaf_volume::Flags;

use crate::reference::build;

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
struct CountCells<'a> {
    grid: CellView<'a>,
    by_vertex: SliceMut<'a, u32>,
}

impl Kernel for CountCells<'_> {
    fn run(&self, cell: u32) {
        for vertex in self.grid.cell_vertices(cell) {
            self.by_vertex.at(vertex).fetch_add(1);
        }
    }
}

kernels! { static KERNELS = ""; per_index: [CountCells]; per_block: []; }

#[test]
fn a_kernel_runs_over_the_live_cells() -> Outcome {
    let stream = &cpu_stream();
    let ((_, grid), by_vertex) = (build(stream, &[[0, 0, 0], [1, 0, 0]])?, Buffer::zeros(stream, 12)?);
    let (view, counts) = (grid.view(), grid.device_counts()?);
    let kernel = CountCells { grid: view, by_vertex: by_vertex.slice_mut() };
    stream.launch_counted(grid.capacity().cells as usize, counts.slice(), kernel)?;
    assert_eq!(by_vertex.to_vec(stream)?, [1, 1, 1, 1, 2, 2, 2, 2, 1, 1, 1, 1]);
    assert_eq!((view.cell_coord(1), view.vertex_at([2, 1, 1])), ([1, 0, 0], Some(11)));
    assert_eq!(view.face(view.cell_face(1, 0)), Face { inner: 0, outer: Some(1), side: 1 });
    assert_eq!((view.counts().faces, view.flags()), (11, Flags::NONE));
    Ok(())
}
