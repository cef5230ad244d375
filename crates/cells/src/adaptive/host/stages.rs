//! The stages of a build. The host waits only for the counts that size the next arrays.

use broadleaf_algorithms::{KeySet, Scanner, require};
use broadleaf_device::{Arena, Buffer, Stream};
use broadleaf_volume::{Transform, ValueView};

use super::seeds::SeedMemory;
use crate::adaptive::cube::Roots;
use crate::adaptive::draft::{Draft, Node};
use crate::adaptive::faces::{DivideSides, ListBoundary, WriteFaces};
use crate::adaptive::numbering::{GatherLevel, WriteForest};
use crate::adaptive::shaping::{CarveHoles, GradeLevel, PlantSeeds, RefineLevel};
use crate::adaptive::{AdaptiveGrid, AdaptiveOptions, Grading, Result};

const FEWEST_SLOTS: usize = 1 << 10;
/// They take 2.7 GB, and hold the nodes of about 350 million cells.
const MOST_SLOTS: usize = 1 << 26;
const MOST_INDICES: u32 = i32::MAX as u32;

struct Scratch {
    keys: Buffer<u64>,
    nodes: Buffer<Node>,
    /// Each root's cells, and its nodes.
    sizes: [Scanner; 2],
    /// Whether the set is full, the cells and the nodes, so that one wait gives all three.
    tally: Buffer<u32>,
}

impl Scratch {
    fn new(stream: &Stream, roots: usize, slots: usize) -> Result<Self> {
        Ok(Arena::zeroed(stream, |arena| {
            Ok(Self {
                keys: arena.take(slots)?,
                nodes: arena.take(slots + roots)?,
                sizes: [Scanner::take(arena, roots)?, Scanner::take(arena, roots)?],
                tally: arena.take(3)?,
            })
        })?)
    }

    fn draft<'a>(&'a self, roots: Roots<'a>) -> Draft<'a> {
        let is_full = self.tally.slice_mut().range(0..1);
        Draft { roots, set: KeySet::over(self.keys.slice_mut()), nodes: self.nodes.slice_mut(), is_full }
    }

    /// Waits, and gives the numbers of cells and of nodes, or `None` if the set was too small.
    fn count(&self, stream: &Stream, draft: Draft<'_>) -> Result<Option<[u32; 2]>> {
        let sizes = self.sizes.each_ref().map(Scanner::view);
        for level in 1..=draft.roots.level + 1 {
            stream.launch(draft.candidates(level), GatherLevel { draft, sizes, level })?;
        }
        for (at, scanner) in (1..).zip(&self.sizes) {
            scanner.run(stream)?;
            self.tally.range(at..at + 1)?.copy_from(stream, &scanner.total()?)?;
        }
        let tally = self.tally.to_vec(stream)?;
        Ok((tally[0] == 0).then_some([tally[1], tally[2]]))
    }
}

/// With a field, the seeds are only the roots.
pub(super) fn build(
    stream: &Stream,
    seeds: &SeedMemory,
    field: Option<ValueView<'_, f32>>,
    finest: &Transform,
    options: &AdaptiveOptions,
) -> Result<AdaptiveGrid> {
    let (grid, root_level) = (seeds.roots(stream, finest)?, seeds.root_level);
    let root_count =
        if grid.volume().is_rebuildable() { grid.counts(stream)?.cells as usize } else { grid.capacity() };
    let roots = Roots { grid: grid.view(), level: root_level };
    let mut slots = guess_slots(root_count, root_level, field.is_none().then_some(seeds.len()));
    let (scratch, [cells, nodes]) = loop {
        let scratch = Scratch::new(stream, root_count, slots)?;
        let draft = scratch.draft(roots);
        match field {
            Some(field) => refine(stream, draft, field, options.samples)?,
            None => plant(stream, draft, seeds)?,
        }
        grade(stream, draft, options.grading)?;
        if let Some(counts) = scratch.count(stream, draft)? {
            break (scratch, counts);
        }
        require!(slots < MOST_SLOTS, "the grid is too fine: its split cells overflow {MOST_SLOTS} slots");
        slots = MOST_SLOTS.min(4 * slots);
    };
    let grid = AdaptiveGrid {
        root_links: Buffer::for_overwrite(stream, root_count)?,
        branches: Buffer::for_overwrite(stream, nodes as usize)?,
        cells: Buffer::for_overwrite(stream, cells as usize)?,
        root_level,
        roots: grid,
        faces: Buffer::empty(stream)?,
        boundary: Buffer::empty(stream)?,
    };
    let (forest, sizes) = (grid.view().forest, scratch.sizes.each_ref().map(Scanner::view));
    stream.launch(scratch.nodes.len(), WriteForest { draft: scratch.draft(forest.roots), sizes, forest })?;
    drop(scratch);
    add_faces(stream, grid)
}

/// Seeds that fill their parents need a node for every seven. A field tells nothing beforehand.
fn guess_slots(roots: usize, root_level: u32, seeds: Option<usize>) -> usize {
    let most_nodes = roots * ((1 << (3 * root_level)) / 7);
    let wanted = seeds.map_or((64 * roots).clamp(1 << 18, 1 << 22), |seeds| (seeds / 2).max(1 << 14));
    wanted.min(2 * most_nodes).clamp(FEWEST_SLOTS, MOST_SLOTS).next_power_of_two()
}

fn plant(stream: &Stream, draft: Draft<'_>, seeds: &SeedMemory) -> Result<()> {
    stream.launch(seeds.len(), PlantSeeds { draft, seeds: seeds.view() })?;
    Ok(stream.launch(draft.nodes.len(), CarveHoles { draft })?)
}

fn refine(stream: &Stream, draft: Draft<'_>, field: ValueView<'_, f32>, samples: u32) -> Result<()> {
    for level in (1..=draft.roots.level + 1).rev() {
        let children = if level > draft.roots.level { 1 } else { 8 };
        stream.launch(draft.candidates(level) * children, RefineLevel { draft, field, level, samples })?;
    }
    Ok(())
}

fn grade(stream: &Stream, draft: Draft<'_>, grading: Grading) -> Result<()> {
    let most_axes = match grading {
        Grading::None => return Ok(()),
        Grading::Face => 1,
        Grading::Vertex => 3,
    };
    for level in 1..draft.roots.level {
        stream.launch(draft.candidates(level), GradeLevel { draft, level, most_axes })?;
    }
    Ok(())
}

fn add_faces(stream: &Stream, grid: AdaptiveGrid) -> Result<AdaptiveGrid> {
    let (cells, forest) = (grid.cells.len(), grid.view().forest);
    let (divisions, counts) =
        Arena::zeroed(stream, |arena| Ok((arena.take(cells)?, Scanner::take(arena, cells)?)))?;
    let sides = DivideSides { forest, divisions: divisions.slice_mut(), counts: counts.view() };
    stream.launch(cells, sides)?;
    counts.run(stream)?;
    let count = counts.total()?.get(stream, 0)?;
    require!(count <= MOST_INDICES, "the grid has more than {MOST_INDICES} faces");

    let faces = Buffer::for_overwrite(stream, count as usize)?;
    let flags = Scanner::new(stream, faces.len())?;
    let is_boundary = flags.view();
    stream.launch(faces.len(), WriteFaces { sides, faces: faces.slice_mut(), is_boundary })?;
    flags.run(stream)?;

    let boundary = Buffer::for_overwrite(stream, flags.total()?.get(stream, 0)? as usize)?;
    stream.launch(
        faces.len(),
        ListBoundary { faces: faces.slice_mut(), is_boundary, boundary: boundary.slice_mut() },
    )?;
    Ok(AdaptiveGrid { faces, boundary, ..grid })
}
