use broadleaf_contact::{Boxes, Bvh, PairList, Rays};
use broadleaf_device::{Buffer, Graph, Quad, Stream};
use broadleaf_neighbors::{GridOptions, HashGrid};
use broadleaf_sampling::{Field, Interpolation};
use broadleaf_surface::Surface;
use broadleaf_testkit::{Outcome, Rng, assert_fails, cube, on_both_devices};
use broadleaf_user_kernels::{
    CountHits, CountOverlaps, NearestBox, Particles, PushOut, SampleGrid, SampleMembers, SphDensities,
    SphForces, Splat,
};
use broadleaf_volume::{
    BoundingBox, Capacity, Contents, Error, Transform, Volume, VolumeBatch, VolumeOptions,
};

on_both_devices!(
    a_kernel_casts_rays,
    a_kernel_sums_over_neighbors_whatever_the_cell_size,
    a_kernel_pushes_particles_out_of_a_moving_surface,
    a_kernel_meets_the_boxes_that_the_searches_do,
    an_accessor_reads_the_corners_that_lookups_do,
    a_kernel_samples_the_members_of_a_selection,
    a_kernel_follows_the_rebuild_before_it_and_stands_still_after_an_overflow
);

fn a_kernel_follows_the_rebuild_before_it_and_stands_still_after_an_overflow(stream: &Stream) -> Outcome {
    let (points, leaves) = (Buffer::from_slice(stream, &[[0.0f32; 3]; 3])?, Buffer::zeros(stream, 1)?);
    let options = VolumeOptions::new(Transform::uniform(0.5)?)
        .contents(Contents::values(0.25f32))
        .capacity(Capacity::new().leaves(2));
    let mut volume = Volume::from_points(stream, &points, &options)?;
    let step = Graph::capture(stream, |stream| {
        volume.rebuild(stream, &points)?;
        let splat = Splat { density: volume.values()?, points: points.slice(), leaves: leaves.slice_mut() };
        Ok::<_, Error>(stream.launch(3, splat)?)
    })?;
    for xs in [[-4.0, 9.0, 9.1], [0.0, 9.0, 20.0]] {
        points.write(stream, &xs.map(|x| [x, 0.0, 0.0]))?;
        step.launch(stream)?;
        let density = volume.lookup::<f32>(stream, &[[-8, 0, 0], [18, 0, 0], [0, 0, 0]])?;
        assert_eq!((density.to_vec(stream)?, leaves.get(stream, 0)?), (vec![1.25, 2.25, 0.25], 2));
    }
    Ok(())
}

fn a_kernel_casts_rays(stream: &Stream) -> Outcome {
    let row: Vec<_> = (0..3000).map(|at| [3000.0 - at as f32, 0.0, 0.0]).collect();
    let tree = Bvh::new(stream, Boxes::new(&row, &row))?;
    let origins = Buffer::from_slice(stream, &[[-5.0, 0.0, 0.0], [2000.5, 0.0, 0.0], [0.0, 1.0, 0.0]])?;
    let nearest = Buffer::zeros(stream, 3)?;
    stream.launch(
        3,
        NearestBox { tree: tree.view(), origins: origins.slice(), nearest: nearest.slice_mut() },
    )?;
    assert_eq!(nearest.to_vec(stream)?, [2999, 999, -1]);
    Ok(())
}

fn a_kernel_samples_the_members_of_a_selection(stream: &Stream) -> Outcome {
    let transforms = [Transform::uniform(0.5)?, Transform::uniform(2.0)?];
    let bounds = BoundingBox { min: [-2; 3], max: [2; 3] };
    let batch = VolumeBatch::from_box(stream, bounds, &transforms, &VolumeOptions::new(transforms[0]))?
        .select(stream, &[1, 0])?;
    let ramp: Vec<_> = (0..)
        .zip(batch.voxels(stream)?.to_vec(stream)?)
        .map(|(index, [x, _, z])| (100 * (index / 125) + x + 4 * z) as f32)
        .collect();
    let (channel, samples) = (Buffer::from_slice(stream, &ramp)?, Buffer::zeros(stream, 2)?);
    let position = [0.25, 0.125, -0.5];
    stream.launch(
        2,
        SampleMembers {
            batch: batch.members(stream)?,
            channel: channel.slice(),
            samples: samples.slice_mut(),
            position,
        },
    )?;
    assert_eq!(samples.to_vec(stream)?, [[-0.875, 0.5, 0.0, 2.0], [96.5, 2.0, 0.0, 8.0]]);
    Ok(())
}

fn a_kernel_meets_the_boxes_that_the_searches_do(stream: &Stream) -> Outcome {
    let (mut rng, mut pairs) = (Rng::with_seed(0), PairList::new(stream)?);
    let lower = cube(&mut rng, 5000, 20.0);
    let upper: Vec<_> = lower.iter().map(|corner| corner.map(|c| c + 1.0)).collect();
    let (lower, upper) = (Buffer::from_slice(stream, &lower)?, Buffer::from_slice(stream, &upper)?);
    let (bvh, found) = (Bvh::new(stream, Boxes::new(&lower, &upper))?, Buffer::zeros(stream, 5000)?);
    let (tree, first, second, counts) = (bvh.view(), lower.slice(), upper.slice(), found.slice_mut());
    for are_rays in [false, true] {
        if are_rays {
            bvh.query_rays(stream, Rays::new(&lower, &upper), &mut pairs)?;
            stream.launch(5000, CountHits { tree, first, second, counts })?;
        } else {
            bvh.query_boxes(stream, Boxes::new(&lower, &upper), &mut pairs)?;
            stream.launch(5000, CountOverlaps { tree, first, second, counts })?;
        }
        let mut expected = vec![0; 5000];
        pairs.to_vec(stream)?.into_iter().for_each(|[query, _]| expected[query as usize] += 1);
        assert!(found.to_vec(stream)? == expected && expected.iter().sum::<u32>() > 10_000);
    }
    Ok(())
}

/// Round the origin, cells cross the sides of leaves and of both levels above them, and some leaves are missing.
fn an_accessor_reads_the_corners_that_lookups_do(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(1);
    let options = VolumeOptions::new(Transform::uniform(1.0)?).contents(Contents::values(-2.0f32));
    let volume = Volume::from_points(stream, &cube(&mut rng, 60, 32.0), &options)?;
    let voxels = volume.voxels(stream)?;
    volume.store(stream, &voxels, &(0..voxels.len()).map(|_| rng.f32()).collect::<Vec<_>>())?;
    let points = Buffer::from_slice(stream, &cube(&mut rng, 50_000, 36.0))?;
    let expected =
        Field::stored(&volume)?.sample::<f32>(stream, &points, Interpolation::Trilinear)?.to_vec(stream)?;
    // So many reads get a directory.
    let listed = volume.values_for(stream, 1 << 24)?;
    for (grid, has_accessor) in
        [(volume.values()?, false), (volume.values()?, true), (listed, false), (listed, true)]
    {
        let samples = Buffer::zeros(stream, points.len())?;
        stream.launch(
            points.len(),
            SampleGrid { grid, points: points.slice(), samples: samples.slice_mut(), has_accessor },
        )?;
        assert!(samples.to_vec(stream)? == expected);
    }
    Ok(())
}

fn a_kernel_pushes_particles_out_of_a_moving_surface(stream: &Stream) -> Outcome {
    let corners = [[0.0f32, 0.0, 0.0], [4.0, 0.0, 0.0], [0.0, 4.0, 0.0], [0.0, 0.0, 4.0]];
    let vertices = Buffer::from_slice(stream, &corners)?;
    let mut surface = Surface::new(stream, &vertices, &[[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])?;
    let (particles, falls) =
        (Buffer::from_slice(stream, &[[1.0, 2.25, 1.0], [1.0, 9.0, 1.0]])?, Buffer::zeros(stream, 2)?);
    let step = Graph::capture(stream, |stream| {
        surface.refit(stream, &vertices)?;
        let kernel =
            PushOut { surface: surface.view(), particles: particles.slice_mut(), falls: falls.slice_mut() };
        Ok::<_, broadleaf_surface::Error>(stream.launch(2, kernel)?)
    })?;
    vertices.write(stream, &corners.map(|[x, y, z]| [x, y + 2.0, z]))?;
    step.launch(stream)?;
    assert_eq!(particles.to_vec(stream)?, [[1.0, 2.0, 1.0], [1.0, 9.0, 1.0]]);
    assert_eq!(falls.to_vec(stream)?, [0.0, 5.0]);
    Ok(())
}

fn a_kernel_sums_over_neighbors_whatever_the_cell_size(stream: &Stream) -> Outcome {
    let points = cube(&mut Rng::with_seed(3), 1500, 6.0);
    let weight = |a: [f32; 3], b: [f32; 3]| {
        (1.0 - (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f32>()).max(0.0).powi(3)
    };
    let expected: Vec<f32> =
        points.iter().map(|&own| points.iter().map(|&other| weight(own, other)).sum()).collect();
    // A particle's velocity is its position, so viscosity and pressure both act along the offset.
    let force_on = |own: usize| {
        let mut force = [0.0; 3];
        for other in (0..points.len()).filter(|&other| other != own) {
            let offset = [0, 1, 2].map(|axis| points[other][axis] - points[own][axis]);
            let distance = offset.iter().map(|c| c * c).sum::<f32>().sqrt();
            let falloff = (1.0 - distance).max(0.0);
            let share =
                falloff / expected[other] * (1.0 - (expected[own] + expected[other]) * falloff / distance);
            force = [0, 1, 2].map(|axis| force[axis] + share * offset[axis]);
        }
        force
    };
    let (positions, forces) = (Buffer::from_slice(stream, &points)?, Buffer::zeros(stream, points.len())?);
    for cell_size in [0.72, 1.0, 5.0] {
        let grid = HashGrid::new(stream, &positions, &GridOptions::new(cell_size))?;
        let (order, states) = (grid.order(stream)?.to_vec(stream)?, Buffer::zeros(stream, points.len())?);
        let particles = Particles { grid: grid.view_within(1.0)?, states: states.slice_mut() };
        stream.launch(points.len(), SphDensities { particles, velocities: positions.slice() })?;
        for (Quad([x, y, z, found]), index) in states.to_vec(stream)?.into_iter().zip(order) {
            let (point, expected) = (points[index as usize], expected[index as usize]);
            assert!(
                [x, y, z] == point && (found - expected).abs() < 1e-4,
                "{found} is not {expected} in cells of {cell_size}"
            );
        }
        stream.launch(points.len(), SphForces { particles, forces: forces.slice_mut() })?;
        for (own, found) in forces.to_vec(stream)?.into_iter().enumerate() {
            assert!(
                found.into_iter().zip(force_on(own)).all(|(found, expected)| (found - expected).abs() < 1e-3)
            );
        }
        assert_fails!(grid.view_within(1.5 * cell_size), "up to 1.4 cells");
    }
    Ok(())
}
