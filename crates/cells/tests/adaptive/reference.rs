//! What a grid must be, worked out voxel by voxel.

use std::collections::{BTreeSet, HashMap, HashSet};

use broadleaf_cells::Particles;
use broadleaf_cells::adaptive::{AdaptiveGrid, AdaptiveOptions, Grading, Part, Relation};
use broadleaf_device::Stream;
use broadleaf_testkit::{Outcome, Rng};
use broadleaf_volume::{Coord, Transform, Volume, VolumeOptions};

pub const GRADINGS: [Grading; 3] = [Grading::None, Grading::Face, Grading::Vertex];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cell {
    pub environment: i32,
    pub coord: Coord,
    pub level: i32,
}

fn lattice(side: i32) -> impl Iterator<Item = Coord> {
    (0..side.pow(3)).map(move |at| [at / (side * side), at / side % side, at % side])
}

fn plus(coord: Coord, offset: Coord) -> Coord {
    [0, 1, 2].map(|axis| coord[axis] + offset[axis])
}

impl Cell {
    pub fn new(coord: Coord, level: i32) -> Self {
        Self { environment: 0, coord, level }
    }

    pub fn voxels(self) -> impl Iterator<Item = (i32, Coord)> {
        lattice(1 << self.level).map(move |offset| (self.environment, plus(self.coord, offset)))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let level = self.level - 1;
        lattice(2).map(move |at| Self {
            coord: plus(self.coord, at.map(|step| step << level)),
            level,
            ..self
        })
    }

    fn ancestor(self, level: i32) -> Self {
        Self { coord: self.coord.map(|at| at >> level << level), level, ..self }
    }

    fn touches(self, other: Self, grading: Grading) -> bool {
        let overlaps = [0, 1, 2].map(|axis| {
            let (own, theirs) = (self.coord[axis], other.coord[axis]);
            (own + (1 << self.level)).min(theirs + (1 << other.level)) - own.max(theirs)
        });
        let flat = overlaps.iter().filter(|&&overlap| overlap == 0).count();
        self.environment == other.environment
            && overlaps.iter().all(|&overlap| overlap >= 0)
            && (grading == Grading::Vertex || grading == Grading::Face && flat == 1)
    }
}

/// Cells round the origin that leave holes, and that overlap if `may_overlap`.
pub fn random_cells(rng: &mut Rng, level_count: i32, may_overlap: bool) -> Vec<Cell> {
    let top = level_count - 1;
    let mut open: Vec<_> = lattice(2).map(|at| Cell::new(at.map(|step| (step - 1) << top), top)).collect();
    let mut cells = Vec::new();
    while let Some(cell) = open.pop() {
        let is_split = cell.level > 0 && rng.f32() < if cell.level == top { 0.6 } else { 0.22 };
        if is_split {
            open.extend(cell.children());
        }
        if rng.f32() < if !is_split { 0.75 } else { 0.3 * f32::from(may_overlap) } {
            cells.push(cell);
        }
    }
    cells
}

/// The fewest cells that tile the seeds, are no coarser than any of them, and are graded.
pub fn expected(seeds: &[Cell], level_count: i32, grading: Grading) -> BTreeSet<Cell> {
    let above =
        |seed: &Cell| (seed.level + 1..level_count).map(|level| seed.ancestor(level)).collect::<Vec<_>>();
    let overlapped: HashSet<Cell> = seeds.iter().flat_map(above).collect();
    let mut cells: BTreeSet<Cell> = seeds.iter().copied().collect();
    loop {
        let is_too_coarse = |cell: Cell| {
            overlapped.contains(&cell)
                || cell.level > 1
                    && cells.iter().any(|&other| other.level + 1 < cell.level && cell.touches(other, grading))
        };
        let (split, kept): (BTreeSet<Cell>, BTreeSet<Cell>) =
            cells.iter().partition(|&&cell| is_too_coarse(cell));
        if split.is_empty() {
            return kept;
        }
        cells = split.into_iter().flat_map(Cell::children).chain(kept).collect();
    }
}

pub fn unit() -> Transform {
    Transform::uniform(1.0).unwrap()
}

pub fn volume_of(stream: &Stream, voxels: &[Coord]) -> Outcome<Volume> {
    Ok(Volume::from_points(stream, voxels, &VolumeOptions::new(unit()))?)
}

pub fn grid_of(
    stream: &Stream,
    seeds: &[Cell],
    level_count: i32,
    options: &AdaptiveOptions,
) -> Outcome<AdaptiveGrid> {
    let (coords, levels): (Vec<Coord>, Vec<i32>) = seeds.iter().map(|seed| (seed.coord, seed.level)).unzip();
    Ok(AdaptiveGrid::from_points(
        stream,
        Particles::new(&coords),
        &levels,
        level_count as u32,
        &unit(),
        options,
    )?)
}

pub fn table(stream: &Stream, grid: &AdaptiveGrid, relation: Relation) -> Outcome<Vec<i32>> {
    Ok(grid.table(stream, relation)?.to_vec(stream)?)
}

pub fn cells_of(stream: &Stream, grid: &AdaptiveGrid) -> Outcome<Vec<Cell>> {
    let (coords, levels) =
        (table(stream, grid, Relation::CellCoords)?, table(stream, grid, Relation::CellLevels)?);
    let environments = table(stream, grid, Relation::CellEnvironments)?;
    let rows = coords.as_chunks().0.iter().zip(levels).zip(environments);
    Ok(rows.map(|((&coord, level), environment)| Cell { environment, coord, level }).collect())
}

/// Checks the cells, that they tile the seeds, and that the faces tile their sides. The transform must be the unit.
pub fn check(stream: &Stream, grid: &AdaptiveGrid, seeds: &[Cell], grading: Grading) -> Outcome {
    let cells = cells_of(stream, grid)?;
    assert_eq!(
        cells.iter().copied().collect::<BTreeSet<_>>(),
        expected(seeds, grid.level_count() as i32, grading)
    );
    let mut owners = HashMap::new();
    for (index, cell) in cells.iter().enumerate() {
        assert!(cell.voxels().all(|voxel| owners.insert(voxel, index as i32).is_none()), "{cell:?} overlaps");
    }
    let region: HashSet<_> = seeds.iter().flat_map(|seed| seed.voxels()).collect();
    assert!(region.len() == owners.len() && region.iter().all(|voxel| owners.contains_key(voxel)));

    // A unit square is named by a cell's voxel, and the side of it that the square is on.
    let across = |(environment, mut voxel): (i32, Coord), side: i32| {
        voxel[side as usize / 2] += 2 * (side & 1) - 1;
        owners.get(&(environment, voxel)).copied()
    };
    let (mut squares, mut finest) = (HashSet::new(), HashMap::new());
    for (&voxel, &cell) in &owners {
        for side in (0..6).filter(|&side| across(voxel, side) != Some(cell)) {
            let other = across(voxel, side);
            let level = finest.entry((cell, side)).or_insert(cells[cell as usize].level);
            *level = other.map_or(*level, |other| cells[other as usize].level.min(*level));
            if other.is_none() || side & 1 == 1 {
                squares.insert((voxel, side));
            }
        }
    }
    let (pairs, sides) =
        (table(stream, grid, Relation::FaceCells)?, table(stream, grid, Relation::FaceSides)?);
    let (levels, middles) =
        (table(stream, grid, Relation::FaceLevels)?, grid.positions::<f64>(stream, Part::Face)?);
    for (face, middle) in middles.to_vec(stream)?.into_iter().enumerate() {
        let (inner, outer, side, level) = (pairs[2 * face], pairs[2 * face + 1], sides[face], levels[face]);
        assert_eq!(
            level,
            finest[&(inner, side)].min(finest.get(&(outer, side ^ 1)).copied().unwrap_or(level))
        );
        let axis = side as usize / 2;
        let mut lowest = middle.map(|at| (at + 0.5 - f64::from(1 << level) / 2.0) as i32);
        lowest[axis] = (middle[axis] + 0.5) as i32 - (side & 1);
        for offset in lattice(1 << level).filter(|offset| offset[axis] == 0) {
            let voxel = (cells[inner as usize].environment, plus(lowest, offset));
            assert_eq!((owners[&voxel], across(voxel, side).unwrap_or(-1)), (inner, outer));
            assert!(squares.remove(&(voxel, side)), "face {face} overlaps another");
        }
    }
    assert!(squares.is_empty(), "{} squares are in no face", squares.len());
    let boundary: Vec<i32> =
        (0..sides.len() as i32).filter(|&face| pairs[2 * face as usize + 1] < 0).collect();
    assert_eq!(table(stream, grid, Relation::BoundaryFaces)?, boundary);
    Ok(())
}
