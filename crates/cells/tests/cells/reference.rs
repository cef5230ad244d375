//! A brute-force mesh, in which everything is known by its middle, in half voxels.

use std::collections::{BTreeMap, BTreeSet};

use broadleaf_cells::{CellGrid, Entity, Relation};
use broadleaf_device::Stream;
use broadleaf_testkit::Outcome;
use broadleaf_volume::{Capacity, Coord, Points, Transform, Volume, VolumeOptions};

type Middle = [i64; 3];

pub fn build<'a>(stream: &Stream, points: impl Into<Points<'a>>) -> Outcome<(Volume, CellGrid)> {
    let options = VolumeOptions::new(Transform::uniform(1.0)?).rebuildable();
    let volume = Volume::from_points(stream, points, &options)?;
    let grid = CellGrid::new(stream, &volume, Capacity::new())?;
    Ok((volume, grid))
}

pub fn voxels(stream: &Stream, volume: &Volume) -> Outcome<Vec<Coord>> {
    Ok(volume.voxels(stream)?.to_vec(stream)?)
}

fn plus(a: Middle, b: Middle) -> Middle {
    [0, 1, 2].map(|axis| a[axis] + b[axis])
}

/// The middles one step from `middle` along each of the axes, in rising order.
fn around(middle: Middle, axes: impl Fn(usize) -> bool) -> Vec<Middle> {
    let steps = |axis| if axes(axis) { vec![-1, 1] } else { vec![0] };
    let mut found = Vec::new();
    for x in steps(0) {
        for y in steps(1) {
            found.extend(steps(2).into_iter().map(|z| plus(middle, [x, y, z])));
        }
    }
    found
}

/// Checks every table of a grid of unit voxels that should have these cells.
pub fn check(stream: &Stream, grid: &CellGrid, voxels: &[Coord]) -> Outcome {
    let middles = |entity| -> Outcome<Vec<Middle>> {
        let positions = grid.positions::<f64>(stream, entity)?.to_vec(stream)?;
        Ok(positions.into_iter().map(|position| position.map(|c| (2.0 * c) as i64)).collect())
    };
    let list = |relation| -> Outcome<Vec<i32>> { Ok(grid.list(stream, relation)?.to_vec(stream)?) };
    let [cells, vertices, edges, faces] =
        [middles(Entity::Cell)?, middles(Entity::Vertex)?, middles(Entity::Edge)?, middles(Entity::Face)?];
    assert_eq!(cells, voxels.iter().map(|voxel| voxel.map(|c| 2 * i64::from(c))).collect::<Vec<_>>());

    let corners = |&middle: &Middle| around(middle, |axis| middle[axis] % 2 == 0);
    let edges_of = |&cell: &Middle| (0..3).flat_map(|axis| around(cell, |other| other != axis)).collect();
    let faces_of = |&cell: &Middle| (0..3).flat_map(|axis| around(cell, |other| other == axis)).collect();
    type Parts<'a> = &'a dyn Fn(&Middle) -> Vec<Middle>;
    let tables: [(_, _, _, Parts); 5] = [
        (Relation::CellVertices, &cells, &vertices, &corners),
        (Relation::CellEdges, &cells, &edges, &edges_of),
        (Relation::CellFaces, &cells, &faces, &faces_of),
        (Relation::EdgeVertices, &edges, &vertices, &corners),
        (Relation::FaceVertices, &faces, &vertices, &corners),
    ];
    for (relation, rows, targets, parts) in tables {
        let expected: Vec<Middle> = rows.iter().flat_map(parts).collect();
        let found: Vec<Middle> = list(relation)?.into_iter().map(|index| targets[index as usize]).collect();
        assert!(found == expected, "{relation:?} is wrong");
        assert_eq!(targets.len(), expected.iter().collect::<BTreeSet<_>>().len(), "{relation:?}");
    }

    // Vertex order fixes the rest of the numbering, and so makes it the same on every device.
    for (relation, axis_is_odd, own) in
        [(Relation::EdgeVertices, false, &edges), (Relation::FaceVertices, true, &faces)]
    {
        let axis = |middle: &Middle| middle.iter().position(|c| (c % 2 != 0) == axis_is_odd);
        let firsts = list(relation)?.into_iter().step_by(relation.columns());
        assert!(firsts.zip(own.iter().map(axis)).is_sorted(), "{relation:?} is out of order");
    }

    let index: BTreeMap<Middle, i32> = cells.iter().copied().zip(0..).collect();
    let (mut pairs, mut sides, mut boundary) = (Vec::new(), Vec::new(), Vec::new());
    for (&face, number) in faces.iter().zip(0..) {
        let axis = face.iter().position(|c| c % 2 != 0).unwrap();
        let both: Vec<_> =
            around(face, |other| other == axis).iter().map(|at| index.get(at).copied()).collect();
        let present: Vec<i32> = both.iter().copied().flatten().collect();
        pairs.extend([present[0], present.get(1).copied().unwrap_or(-1)]);
        sides.push(2 * axis as i32 + i32::from(both[0].is_some()));
        boundary.extend((present.len() == 1).then_some(number));
    }
    assert!(list(Relation::FaceCells)? == pairs, "the faces' cells are wrong");
    assert!(list(Relation::FaceSides)? == sides, "the faces' sides are wrong");
    assert!(list(Relation::BoundaryFaces)? == boundary, "the boundary is wrong");
    assert_eq!(
        grid.locate::<f32>(stream, voxels)?.0.to_vec(stream)?,
        (0..).take(cells.len()).collect::<Vec<_>>()
    );
    Ok(())
}
