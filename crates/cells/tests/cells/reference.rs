//! Checking a whole grid against plain sets. A part is named by its environment and twice its centre.

use std::collections::{BTreeMap, BTreeSet};

use broadleaf_cells::{CellGrid, Part, Relation};
use broadleaf_device::Stream;
use broadleaf_testkit::Outcome;
use broadleaf_volume::{Coord, Transform, VolumeOptions};

type Name = (i32, [i64; 3]);

pub fn unit() -> VolumeOptions {
    VolumeOptions::new(Transform::uniform(1.0).unwrap())
}

pub fn rows<const N: usize>(stream: &Stream, grid: &CellGrid, relation: Relation) -> Outcome<Vec<[i32; N]>> {
    Ok(grid.table(stream, relation)?.cast()?.to_vec(stream)?)
}

fn moved((environment, centre): Name, by: [i64; 3]) -> Name {
    (environment, [0, 1, 2].map(|axis| centre[axis] + by[axis]))
}

fn sign(bit: usize) -> i64 {
    2 * (bit & 1) as i64 - 1
}

fn side_direction(side: usize) -> [i64; 3] {
    [0, 1, 2].map(|axis| if axis == side / 2 { sign(side) } else { 0 })
}

/// Checks that each part has one number, each number one part, and its position.
fn name_parts<const N: usize>(
    stream: &Stream,
    grid: &CellGrid,
    cells: &[Name],
    (part, relation): (Part, Relation),
    direction: impl Fn(usize) -> [i64; 3],
) -> Outcome<Vec<Name>> {
    let mut numbers = BTreeMap::new();
    for (&cell, row) in cells.iter().zip(rows::<N>(stream, grid, relation)?) {
        for (at, number) in row.into_iter().enumerate() {
            assert_eq!(*numbers.entry(moved(cell, direction(at))).or_insert(number), number, "{part:?}");
        }
    }
    let names: BTreeMap<_, _> = numbers.iter().map(|(&name, &number)| (number, name)).collect();
    assert!(names.keys().copied().eq(0..numbers.len() as i32), "{part:?}");
    let centres: Vec<_> = names.values().map(|name| name.1.map(|twice| twice as f64 / 2.0)).collect();
    assert_eq!(grid.positions::<f64>(stream, part)?.to_vec(stream)?, centres, "{part:?}");
    Ok(names.into_values().collect())
}

/// The grid's transform must be the identity.
pub fn check(stream: &Stream, grid: &CellGrid, expected: impl IntoIterator<Item = (i32, Coord)>) -> Outcome {
    let name = |(environment, coord): (i32, Coord)| (environment, coord.map(|c| 2 * i64::from(c)));
    let environments = rows::<1>(stream, grid, Relation::CellEnvironments)?.into_flattened();
    let cells: Vec<Name> =
        environments.into_iter().zip(rows(stream, grid, Relation::CellCoords)?).map(name).collect();
    let expected: BTreeSet<Name> = expected.into_iter().map(name).collect();
    assert_eq!((cells.len(), &cells.iter().copied().collect()), (expected.len(), &expected));

    let corner = |at: usize| [sign(at >> 2), sign(at >> 1), sign(at)];
    let edge = |at: usize| {
        [[0, sign(at >> 1), sign(at)], [sign(at >> 1), 0, sign(at)], [sign(at >> 1), sign(at), 0]][at / 4]
    };
    let vertices = name_parts::<8>(stream, grid, &cells, (Part::Vertex, Relation::CellVertices), corner)?;
    let edges = name_parts::<12>(stream, grid, &cells, (Part::Edge, Relation::CellEdges), edge)?;
    let faces = name_parts::<6>(stream, grid, &cells, (Part::Face, Relation::CellFaces), side_direction)?;

    for (&edge, [low, high]) in edges.iter().zip(rows(stream, grid, Relation::EdgeVertices)?) {
        let along = edge.1.map(|twice| 1 - (twice & 1));
        assert_eq!(
            [vertices[low as usize], vertices[high as usize]],
            [moved(edge, along.map(|c| -c)), moved(edge, along)]
        );
    }
    let (mut boundary, corners) = (Vec::new(), rows::<4>(stream, grid, Relation::FaceVertices)?);
    for (number, [inner, outer]) in rows(stream, grid, Relation::FaceCells)?.into_iter().enumerate() {
        let (face, inner) = (faces[number], cells[inner as usize]);
        let normal = [0, 1, 2].map(|axis| face.1[axis] - inner.1[axis]);
        assert!(face.0 == inner.0 && (0..6).any(|side| side_direction(side) == normal));
        if expected.contains(&moved(face, normal)) {
            assert_eq!((cells[outer as usize], normal.iter().sum()), (moved(face, normal), 1i64));
        } else {
            assert_eq!(outer, -1);
            boundary.push([number as i32]);
        }
        let arms = corners[number]
            .map(|vertex| [0, 1, 2].map(|axis| vertices[vertex as usize].1[axis] - face.1[axis]));
        for turn in 0..4 {
            let (a, b) = (arms[turn], arms[(turn + 1) % 4]);
            let cross = [0, 1, 2]
                .map(|axis| a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3]);
            assert_eq!(cross, normal.map(|c| 2 * c));
        }
    }
    assert_eq!(rows(stream, grid, Relation::BoundaryFaces)?, boundary);
    Ok(())
}

pub fn random_cells(rng: &mut broadleaf_testkit::Rng, count: usize, reach: i32) -> Vec<Coord> {
    // Round the origin, and round corners of the other kinds of node.
    let centre = [0, 0, 128, -4096][rng.usize(0..4)];
    (0..count).map(|_| [(); 3].map(|()| centre + rng.i32(-reach..reach))).collect()
}

pub fn alone(cells: &[Coord]) -> impl Iterator<Item = (i32, Coord)> {
    cells.iter().map(|&cell| (0, cell))
}
