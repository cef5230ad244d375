//! The cells and faces that each kind of input gives.

use broadleaf_cells::Particles;
use broadleaf_cells::adaptive::{AdaptiveCounts, AdaptiveGrid, AdaptiveOptions, Grading, Relation};
use broadleaf_device::{Graph, Stream};
use broadleaf_testkit::{Outcome, Rng, assert_fails, cpu_stream, on_both_devices};
use broadleaf_volume::{Contents, Coord, Points, Volume, VolumeOptions};

use crate::reference::*;

on_both_devices!(
    a_hierarchy_is_tiled_and_graded,
    environments_and_masks_share_nothing,
    a_field_refines_and_carves,
    eight_levels_meet_at_one_side,
    scattered_cells_outgrow_the_first_guess,
    cells_reach_the_ends_of_the_range,
    empty_input_gives_an_empty_grid,
    bad_input_names_its_cause,
);

fn graded(grading: Grading) -> AdaptiveOptions {
    AdaptiveOptions::new().grading(grading)
}

fn counts_of(grid: &AdaptiveGrid) -> [u32; 3] {
    let AdaptiveCounts { cells, faces, boundary_faces, .. } = grid.counts();
    [cells, faces, boundary_faces]
}

fn a_hierarchy_is_tiled_and_graded(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(1);
    for (level_count, may_overlap) in [(1, false), (2, true), (3, false), (4, true), (5, false), (5, true)] {
        let seeds = random_cells(&mut rng, level_count, may_overlap);
        let volume = |level: i32| {
            let of_level = seeds.iter().filter(|seed| seed.level == level);
            volume_of(stream, &of_level.map(|seed| seed.coord.map(|at| at >> level)).collect::<Vec<_>>())
        };
        let volumes = (0..level_count).map(volume).collect::<Outcome<Vec<_>>>()?;
        for grading in GRADINGS {
            let grid = AdaptiveGrid::from_hierarchy(stream, &Vec::from_iter(&volumes), &graded(grading))?;
            check(stream, &grid, &seeds, grading)?;
        }
    }
    Ok(())
}

fn environments_and_masks_share_nothing(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(2);
    let mut seeds = Vec::new();
    for environment in [0, 1, 3] {
        seeds.extend(random_cells(&mut rng, 4, true).into_iter().map(|cell| Cell { environment, ..cell }));
    }
    rng.shuffle(&mut seeds);
    let mask: Vec<bool> = seeds.iter().map(|_| rng.f32() < 0.9).collect();
    // Any point of a cell names it, and what is masked out may be invalid.
    let points: Vec<_> = seeds
        .iter()
        .map(|seed| seed.coord.map(|at| (at + rng.i32(0..1 << seed.level)) as f32 + 0.25))
        .collect();
    let levels: Vec<_> =
        seeds.iter().zip(&mask).map(|(seed, &is_on)| if is_on { seed.level } else { 9 }).collect();
    let ids: Vec<_> = seeds.iter().map(|seed| seed.environment).collect();
    let kept: Vec<_> = seeds.iter().zip(&mask).filter_map(|(&seed, &is_on)| is_on.then_some(seed)).collect();
    for grading in GRADINGS {
        let particles = Particles::new(Points::new(&points).mask(&mask)).environments(&ids);
        let options = graded(grading).environment_count(5);
        check(
            stream,
            &AdaptiveGrid::from_points(stream, particles, &levels, 4, &unit(), &options)?,
            &kept,
            grading,
        )?;
    }
    Ok(())
}

fn a_field_refines_and_carves(stream: &Stream) -> Outcome {
    let value = |[x, y, z]: Coord| match (x + 2).pow(2) + (y - 1).pow(2) + z.pow(2) {
        _ if x + y > 6 => -1.0,
        _ if z < -5 && x < 0 => f32::NAN,
        squared => ((squared as f32).sqrt() - 2.0).abs() / 5.0,
    };
    let roots: Vec<_> = Cell::new([-8; 3], 4).children().collect();
    let voxels: Vec<Coord> = roots.iter().flat_map(|root| root.voxels()).map(|(_, voxel)| voxel).collect();
    let field = Volume::from_points(
        stream,
        &voxels,
        &VolumeOptions::new(unit()).contents(Contents::values(-1.0f32)),
    )?;
    field.store(stream, &voxels, &voxels.iter().map(|&voxel| value(voxel)).collect::<Vec<_>>())?;
    let coarse = VolumeOptions::new(broadleaf_volume::Transform::uniform(8.0)?.with_origin([3.5; 3])?);
    let coarse = Volume::from_points(
        stream,
        &voxels.iter().map(|at| at.map(|at| at >> 3)).collect::<Vec<_>>(),
        &coarse,
    )?;

    // Eight samples along an axis see every voxel.
    let (mut open, mut seeds) = (roots, Vec::new());
    while let Some(cell) = open.pop() {
        let inside = cell.voxels().map(|(_, voxel)| value(voxel)).filter(|&value| value >= 0.0);
        match inside.map(|value| (value * 4.0) as i32).min() {
            Some(level) if level < cell.level => open.extend(cell.children()),
            Some(_) => seeds.push(cell),
            None => {}
        }
    }
    assert!((0..3).all(|level| seeds.iter().any(|seed| seed.level == level)));
    for grading in GRADINGS {
        let grid = AdaptiveGrid::from_field(stream, &coarse, 4, &field, &graded(grading).samples(8))?;
        assert_eq!(*grid.transform(), unit());
        check(stream, &grid, &seeds, grading)?;
    }
    Ok(())
}

fn eight_levels_meet_at_one_side(stream: &Stream) -> Outcome {
    let seeds = [Cell::new([-128, 0, 0], 7), Cell::new([0, 43, 85], 0)];
    let side = 128 * 128;
    assert_eq!(counts_of(&grid_of(stream, &seeds, 8, &graded(Grading::None))?), [2, side + 10, side + 9]);
    for grading in [Grading::Face, Grading::Vertex] {
        let cells = cells_of(stream, &grid_of(stream, &seeds, 8, &graded(grading))?)?;
        assert_eq!(
            cells.into_iter().collect::<std::collections::BTreeSet<_>>(),
            expected(&seeds, 8, grading)
        );
    }
    Ok(())
}

/// Each needs about five nodes. The numbers must depend neither on the device nor on the input's order.
fn scattered_cells_outgrow_the_first_guess(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(3);
    let mut seeds: Vec<_> = (0..5000).map(|_| Cell::new([(); 3].map(|()| rng.i32(-400..400)), 0)).collect();
    let grid = grid_of(stream, &seeds, 8, &graded(Grading::Face))?;
    check(stream, &grid, &seeds, Grading::Face)?;
    rng.shuffle(&mut seeds);
    let cpu = cpu_stream();
    let again = grid_of(&cpu, &seeds, 8, &graded(Grading::Face))?;
    for relation in [Relation::CellCoords, Relation::FaceCells, Relation::FaceSides] {
        assert_eq!(table(stream, &grid, relation)?, table(&cpu, &again, relation)?);
    }
    Ok(())
}

fn cells_reach_the_ends_of_the_range(stream: &Stream) -> Outcome {
    let seeds = [Cell::new([i32::MIN; 3], 0), Cell::new([i32::MAX, i32::MIN, i32::MIN], 0)];
    for level_count in [1, 8] {
        let grid = grid_of(stream, &seeds, level_count, &graded(Grading::Vertex))?;
        assert_eq!((cells_of(stream, &grid)?, counts_of(&grid)), (seeds.to_vec(), [2, 12, 12]));
    }
    Ok(())
}

fn empty_input_gives_an_empty_grid(stream: &Stream) -> Outcome {
    let (options, none, one) =
        (graded(Grading::Vertex), volume_of(stream, &[])?, volume_of(stream, &[[0; 3]])?);
    let outside = Volume::from_points(
        stream,
        &[[0; 3]],
        &VolumeOptions::new(unit()).contents(Contents::values(-1.0f32)),
    )?;
    let masked = Particles::new(Points::new(&[[0; 3]]).mask(&[false])).environments(&[1]);
    for grid in [
        AdaptiveGrid::from_hierarchy(stream, &[&none; 4], &options)?,
        AdaptiveGrid::from_field(stream, &none, 4, &outside, &options)?,
        AdaptiveGrid::from_field(stream, &one, 4, &outside, &options)?,
        AdaptiveGrid::from_points(stream, masked, &[0], 4, &unit(), &options.clone().environment_count(2))?,
        grid_of(stream, &[], 4, &options)?,
    ] {
        assert_eq!(counts_of(&grid), [0; 3]);
        check(stream, &grid, &[], Grading::Vertex)?;
        let origin = Particles::new(&[[0.0f32; 3]]);
        let origin = if grid.environment_count().is_some() { origin.environments(&[1]) } else { origin };
        assert_eq!(grid.locate::<f32>(stream, origin)?.0.to_vec(stream)?, [-1]);
    }
    Ok(())
}

fn bad_input_names_its_cause(stream: &Stream) -> Outcome {
    let (plain, one) = (AdaptiveOptions::new(), volume_of(stream, &[[0; 3]])?);
    let several = plain.clone().environment_count(2);
    let hierarchy = |volumes: &[&Volume]| AdaptiveGrid::from_hierarchy(stream, volumes, &plain);
    assert_fails!(hierarchy(&[]), "from 1 to 8 levels, not 0");
    assert_fails!(hierarchy(&[&one; 9]), "from 1 to 8 levels, not 9");
    assert_fails!(
        hierarchy(&[&one, &one, &volume_of(stream, &[[0, 1 << 29, 0]])?]),
        "level 2 must have coordinates"
    );
    let large = Volume::from_points(
        stream,
        &[[0; 3]],
        &VolumeOptions::new(broadleaf_volume::Transform::uniform(2.0)?),
    )?;
    assert_fails!(hierarchy(&[&large, &one]), "starts with its finest volume");
    assert_fails!(AdaptiveGrid::from_hierarchy(stream, &[&one], &several), "only a grid from points");
    assert_fails!(AdaptiveGrid::from_field(stream, &one, 2, &one, &plain), "OnIndex");
    assert_fails!(
        AdaptiveGrid::from_field(stream, &one, 2, &one, &plain.clone().samples(0)),
        "1 to 16 samples"
    );
    assert_fails!(
        Graph::capture(stream, |stream| AdaptiveGrid::from_hierarchy(stream, &[&one], &plain).map(drop)),
        "building an adaptive grid"
    );

    let build = |particles: Particles<'_>, levels: &[i32], options: &AdaptiveOptions| {
        AdaptiveGrid::from_points(stream, particles, levels, 3, &unit(), options)
    };
    let two = || Particles::new(&[[0; 3]; 2]);
    assert_fails!(build(two(), &[0, 3], &plain), "level of point 1 must be from 0 to 2");
    assert_fails!(build(two(), &[-1, -1], &plain), "level of point 0");
    assert_fails!(build(two(), &[0], &plain), "levels must be 2 integers");
    assert_fails!(build(Particles::new(&[[0.0, f32::NAN, 0.0]]), &[0], &plain), "point 0 is not finite");
    assert_fails!(
        build(Points::new(&[[0; 3]]).count(&[2]).into(), &[0], &plain),
        "count must be from 0 to the 1 points"
    );
    assert_fails!(build(two().environments(&[0, 2]), &[0, 0], &several), "environment of point 1");
    assert_fails!(build(two(), &[0, 0], &several), "each point needs one");
    let wide = Particles::new(&[[i32::MIN, 0, 0], [i32::MAX, 0, 0]]).environments(&[0, 0]);
    assert_fails!(AdaptiveGrid::from_points(stream, wide, &[0, 0], 1, &unit(), &several), "too wide");
    Ok(())
}
