//! A potential's second derivatives.

use broadleaf_algorithms::{DeviceList, require};
use broadleaf_device::{Buffer, Input, Stream};

use super::memory::{Assembly, Law, LinkMemory};
use crate::potential::assembly::{ListEntries, MarkBlocks, MultiplyTerms, PlaceBlocks, PlaceRows};
use crate::potential::curvature::{Curvature, Links};
use crate::potential::friction::FrictionLinks;
use crate::potential::summands::Blocks;
use crate::potential::{MollifiedLinks, PlainLinks, Potential, Result};

/// What is done to the eigenvalues of each term's Hessian.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Eigenvalues {
    /// Negative ones become zero, so that the sum is positive semidefinite.
    #[default]
    Clamped,
    /// They stay as they are.
    Exact,
}

/// A symmetric matrix as block-sparse rows, with a row and a column of blocks for each vertex.
///
/// A row's columns rise, and a block's numbers are rows first. It grows and overflows as every [`DeviceList`] does.
#[derive(derive_more::Deref, derive_more::DerefMut)]
pub struct Hessian {
    /// Its columns are the blocks and their column indices.
    #[deref]
    #[deref_mut]
    list: DeviceList,
    offsets: Buffer<u32>,
    dimension: usize,
}

impl Hessian {
    /// An empty one that suits this potential.
    pub fn new(stream: &Stream, potential: &Potential) -> Result<Self> {
        let [vertices, dimension] = potential.shape();
        let list =
            DeviceList::of_columns(stream, None, [8 * dimension * dimension, 4])?.calling_items("blocks");
        Ok(Self { list, offsets: Buffer::zeros(stream, vertices + 1)?, dimension })
    }

    /// The rows and the columns of a block: 2 or 3.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// Each row's first block, and then the number of blocks.
    pub fn offsets(&self) -> &Buffer<u32> {
        &self.offsets
    }

    /// Each block's column, and spare room.
    pub fn columns(&self) -> Buffer<u32> {
        self.list.column(1)
    }

    /// Each block's 9 numbers, or 4 in 2D, and spare room.
    pub fn blocks(&self) -> Buffer<f64> {
        self.list.column(0)
    }
}

impl Potential {
    /// Fails if there are no derivatives, and else gives the memory for the links.
    fn prepare_links(&self, stream: &Stream) -> Result<&LinkMemory> {
        self.expect_derivatives(stream)?;
        stream.on_first_use(&self.memory.links, |stream| {
            Ok(LinkMemory {
                links: Buffer::for_overwrite(stream, self.capacity())?,
                products: Buffer::for_overwrite(stream, self.capacity())?,
            })
        })
    }

    /// The kernels do nothing if the links are those of this update already, so products after the first are cheap.
    fn links<'a>(&'a self, stream: &Stream, memory: &'a LinkMemory, kind: Eigenvalues) -> Result<Links<'a>> {
        let links = Links { terms: self.view(), links: memory.links.slice_mut() };
        let curvature = if kind == Eigenvalues::Clamped { Curvature::CLAMPED } else { Curvature::EXACT };
        match self.law {
            Law::Barrier(barrier) => {
                stream.expect_kernels(&["PlainLinks MollifiedLinks Announce"]);
                let warps = self.capacity().div_ceil(32);
                stream.launch_blocks(warps, PlainLinks { links, barrier, curvature })?;
                stream.launch_blocks(warps, MollifiedLinks { links, barrier, curvature })?;
            }
            Law::Friction { threshold } => {
                let kernel =
                    FrictionLinks { links, lagged: self.memory.lagged.slice(), threshold, curvature };
                stream.launch_counted(self.capacity(), self.memory.term_count(), kernel)?;
            }
        }
        self.announce(stream, curvature).map(|()| links)
    }

    /// The Hessian. It fails where [`gradient`](Self::gradient) does, as do its product and its diagonal.
    pub fn hessian(&mut self, stream: &Stream, eigenvalues: Eigenvalues) -> Result<Hessian> {
        let mut hessian = Hessian::new(stream, self)?;
        self.hessian_into(stream, eigenvalues, &mut hessian).map(|()| hessian)
    }

    /// Replaces the blocks of `out`.
    pub fn hessian_into(
        &mut self,
        stream: &Stream,
        eigenvalues: Eigenvalues,
        out: &mut Hessian,
    ) -> Result<()> {
        let (shape @ [vertices, dimension], capacity) = (self.shape(), 16 * self.capacity());
        require!(
            [out.offsets.len() - 1, out.dimension] == shape,
            "that Hessian was made for a mesh of another shape"
        );
        stream.device().expect_same(&self.device())?;
        stream.device().expect_same(&out.offsets.device())?;
        let (memory, terms, link_memory) = (&self.memory, self.view(), self.prepare_links(stream)?);
        let Assembly { entries, scanner, starts, summer } =
            stream.on_first_use(&memory.assembly, |stream| Assembly::new(stream, capacity, vertices))?;

        let _alone = self.monitor.memory().exclusively();
        let links = self.links(stream, link_memory, eigenvalues)?;
        let kernel = ListEntries {
            terms,
            incidences: memory.incidences.sorted.slice(),
            keys: entries.keys.slice_mut().cast(),
        };
        stream.launch_counted(capacity / 4, memory.tally.field_slice(|tally| &tally.incidences), kernel)?;
        entries.sort(stream, memory.tally.field_slice(|tally| &tally.entries))?;

        let (sorted, before, count) = (entries.sorted.slice(), scanner.sums().slice(), out.list.count());
        let offsets = out.offsets.slice_mut();
        out.list.fill(stream, &[&self.monitor], |list| {
            let kernel = MarkBlocks { terms, entries: sorted, blocks: scanner.view() };
            stream.launch_counted(capacity, entries.live(), kernel)?;
            scanner.run_with(stream, entries.live(), list)?;
            let words = list.words();
            let split = list.capacity() as usize * 2 * dimension * dimension;
            let (columns, starts) = (words.range(split..words.len()), starts.slice_mut());
            let kernel = PlaceBlocks { terms, entries: sorted, before, columns, starts };
            stream.launch_counted(capacity, entries.live(), kernel)?;
            let kernel = PlaceRows { first_entries: entries.starts.slice(), before, offsets, starts };
            stream.launch(vertices + 1, kernel)?;
            let summand = Blocks::<false> { links, entries: sorted, out: words.cast() };
            summer.sum(stream, [*starts, count.slice()], capacity, summand)
        })
    }

    /// The Hessian times a vector, with no assembly.
    pub fn hessian_product<'a>(
        &mut self,
        stream: &Stream,
        eigenvalues: Eigenvalues,
        vector: impl Into<Input<'a>>,
    ) -> Result<Buffer<f64>> {
        let product = Buffer::for_overwrite(stream, self.shape().iter().product())?;
        self.hessian_product_into(stream, eigenvalues, vector, &product).map(|()| product)
    }

    /// Writes it. `out` may be the vector itself.
    pub fn hessian_product_into<'a>(
        &mut self,
        stream: &Stream,
        eigenvalues: Eigenvalues,
        vector: impl Into<Input<'a>>,
        out: &Buffer<f64>,
    ) -> Result<()> {
        self.expect_out(stream, out, self.shape().iter().product())?;
        let vector = vector.into();
        let vector = self.resolve(stream, "vector", &vector)?;
        let memory = self.prepare_links(stream)?;
        let _alone = self.monitor.memory().exclusively();
        let links = self.links(stream, memory, eigenvalues)?;
        let kernel = MultiplyTerms { links, vector, products: memory.products.slice_mut() };
        stream.launch_counted(self.capacity(), self.memory.term_count(), kernel)?;
        self.sum_by_vertex(stream, &memory.products, out)
    }

    /// Each vertex's diagonal block, with no assembly.
    pub fn hessian_diagonal(&mut self, stream: &Stream, eigenvalues: Eigenvalues) -> Result<Buffer<f64>> {
        let [vertices, dimension] = self.shape();
        let blocks = Buffer::for_overwrite(stream, vertices * dimension * dimension)?;
        self.hessian_diagonal_into(stream, eigenvalues, &blocks).map(|()| blocks)
    }

    /// Writes them.
    pub fn hessian_diagonal_into(
        &mut self,
        stream: &Stream,
        eigenvalues: Eigenvalues,
        out: &Buffer<f64>,
    ) -> Result<()> {
        let [vertices, dimension] = self.shape();
        self.expect_out(stream, out, vertices * dimension * dimension)?;
        let memory = self.prepare_links(stream)?;
        let _alone = self.monitor.memory().exclusively();
        let (links, entries) =
            (self.links(stream, memory, eigenvalues)?, self.memory.incidences.sorted.slice());
        let summand = Blocks::<true> { links, entries, out: out.slice_mut() };
        self.memory.summer.sum(stream, self.by_vertex(), entries.len(), summand)
    }
}
