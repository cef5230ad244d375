//! Trilinear sampling, its gradients and its transpose.

use std::cell::RefCell;

use broadleaf_device::Stream;
use broadleaf_sampling::Interpolation::{Nearest, Trilinear};
use broadleaf_sampling::{Field, FieldMut, Missing, Stencil, zero_channels};
use broadleaf_testkit::{Outcome, Rng, assert_fails, on_both_devices};
use broadleaf_volume::{Contents, Points, Transform, Volume};

use crate::scene::*;

on_both_devices!(
    channels_match_tent_functions,
    stored_vectors_blend_with_the_background,
    gradients_match_finite_differences,
    splatting_is_the_transpose,
    points_left_out_or_invalid_get_the_background,
    the_last_voxels_are_reached_and_nothing_wraps,
    wrong_arrays_are_refused
);

fn channels_match_tent_functions(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(1);
    for scene in Scene::both(stream, 1, Contents::voxels())? {
        let (rows, probes) = (random_rows::<5>(&mut rng, scene.voxels.len()), scene.probes(&mut rng));
        let at =
            |probe| [0, 1, 2, 3, 4].map(|channel| scene.trilinear(probe, 0.0, |index| rows[index][channel]));
        let expected: Vec<_> = probes.index.iter().copied().flat_map(at).collect();
        let samples =
            Field::channels(&scene.batch, &rows)?.sample::<f64>(stream, probes.points(), Trilinear)?;
        assert_close(&samples.to_vec(stream)?, &expected, 1e-10);

        let singles: Vec<_> = rows.iter().map(|row| row.map(|number| number as f32)).collect();
        let field = Field::channels(&scene.batch, &singles)?;
        assert_close(
            &field.sample::<f32>(stream, probes.points(), Trilinear)?.to_vec(stream)?,
            &expected,
            1e-6,
        );
        let world: Vec<_> = probes.world.iter().map(|position| position.map(|c| c as f32)).collect();
        let samples = field.sample::<f32>(stream, Points::new(&world).offsets(&probes.offsets), Trilinear)?;
        assert_close(&samples.to_vec(stream)?, &expected, 5e-3);
    }
    Ok(())
}

fn stored_vectors_blend_with_the_background(stream: &Stream) -> Outcome {
    let (mut rng, background) = (Rng::with_seed(2), [1.0f64, -2.0, 3.0]);
    for scene in Scene::both(stream, 2, Contents::values(background))? {
        let (rows, probes) = (random_rows::<3>(&mut rng, scene.voxels.len()), scene.probes(&mut rng));
        FieldMut::stored(&scene.batch)?.inject_from(stream, &Field::channels(&scene.batch, &rows)?)?;
        let at =
            |probe| [0, 1, 2].map(|part| scene.trilinear(probe, background[part], |index| rows[index][part]));
        let expected: Vec<_> = probes.index.iter().copied().flat_map(at).collect();
        let samples = Field::stored(&scene.batch)?.sample::<f64>(stream, probes.points(), Trilinear)?;
        assert_close(&samples.to_vec(stream)?, &expected, 1e-10);
    }
    Ok(())
}

fn gradients_match_finite_differences(stream: &Stream) -> Outcome {
    let (mut rng, step) = (Rng::with_seed(3), 1e-4);
    for scene in Scene::both(stream, 3, Contents::voxels())? {
        let (rows, probes) = (random_rows::<2>(&mut rng, scene.voxels.len()), scene.probes(&mut rng));
        let field = Field::channels(&scene.batch, &rows)?;
        let moved = |axis: usize, by: f64| -> Outcome<Vec<f64>> {
            let mut world = probes.world.clone();
            world.iter_mut().for_each(|position| position[axis] += by);
            Ok(field
                .sample(stream, Points::new(&world).offsets(&probes.offsets), Trilinear)?
                .to_vec(stream)?)
        };
        let (samples, gradients) = field.sample_with_gradients::<f64>(stream, probes.points())?;
        assert_eq!(samples.to_vec(stream)?, moved(0, 0.0)?);
        let gradients = gradients.to_vec(stream)?;
        for axis in 0..3 {
            let pairs = moved(axis, step)?.into_iter().zip(moved(axis, -step)?);
            let expected: Vec<_> = pairs.map(|(ahead, behind)| (ahead - behind) / (2.0 * step)).collect();
            assert_close(
                &gradients.iter().map(|gradient| gradient[axis]).collect::<Vec<_>>(),
                &expected,
                1e-6,
            );
        }

        let singles: Vec<_> = rows.iter().map(|row| row.map(|number| number as f32)).collect();
        let (_, coarse) =
            Field::channels(&scene.batch, &singles)?.sample_with_gradients::<f32>(stream, probes.points())?;
        assert_close(coarse.to_vec(stream)?.as_flattened(), gradients.as_flattened(), 1e-4);
    }
    Ok(())
}

fn splatting_is_the_transpose(stream: &Stream) -> Outcome {
    let mut rng = Rng::with_seed(4);
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for contents in [Contents::voxels(), Contents::values([0.0f32; 3])] {
        for scene in Scene::both(stream, 4, contents)? {
            let (batch, probes) = (&scene.batch, scene.probes(&mut rng));
            let (rows, values) = (
                random_rows::<3>(&mut rng, scene.voxels.len()),
                random_rows::<3>(&mut rng, probes.world.len()),
            );
            let samples = Field::channels(batch, &rows)?.sample::<f64>(stream, probes.points(), Trilinear)?;
            let sums = zero_channels::<f64>(stream, batch, 3)?;
            FieldMut::channels(batch, &sums, 3)?.missing(Missing::Drop).splat(
                stream,
                probes.points(),
                &values,
            )?;
            let sums = sums.to_vec(stream)?;
            let forward = dot(&samples.to_vec(stream)?, values.as_flattened());
            assert_close(&[dot(&sums, rows.as_flattened())], &[forward], 1e-11);

            let singles = zero_channels::<f32>(stream, batch, 3)?;
            let target = FieldMut::channels(batch, &singles, 3)?;
            if batch.grid_type().is_index() {
                target.missing(Missing::Drop).splat(stream, probes.points(), &values)?;
            } else {
                FieldMut::stored(batch)?.missing(Missing::Drop).splat(stream, probes.points(), &values)?;
                target.inject_from(stream, &Field::stored(batch)?)?;
            }
            assert_close(&singles.to_vec(stream)?, &sums, 1e-5);
        }
    }
    Ok(())
}

fn points_left_out_or_invalid_get_the_background(stream: &Stream) -> Outcome {
    let background = [1.0f32, 2.0, 3.0, f32::INFINITY];
    let volume =
        Volume::from_points(stream, &[[0; 3]], &unit_voxels().contents(Contents::values(background)))?;
    volume.store(stream, &[[0; 3]], &[[9.0f32; 4]])?;
    let world = [0.0, 0.0, f32::NAN, f32::INFINITY, 3e9, 0.0].map(|x| [x, 0.0, 0.0]);
    let points = Points::new(&world).mask(&[1, 0, 1, 1, 1, 1]).count(&[5]);
    let (field, mut expected) = (Field::stored(&volume)?, [background; 6]);
    (expected[0], expected[2], expected[3]) = ([9.0; 4], [f32::NAN; 4], [f32::NAN; 4]);
    let text = |numbers: &[f32]| format!("{numbers:?}");
    for interpolation in [Nearest, Trilinear] {
        let samples = field.sample::<f32>(stream, points.clone(), interpolation)?;
        assert_eq!(text(&samples.to_vec(stream)?), text(expected.as_flattened()));
    }
    let (_, gradients) = field.sample_with_gradients::<f32>(stream, points.clone())?;
    let slopes = [0.0, f32::NAN, f32::NAN, 0.0, 0.0].map(|slope| [slope; 12]);
    assert_eq!(text(gradients.to_vec(stream)?[4..].as_flattened()), text(slopes.as_flattened()));
    assert_fails!(
        FieldMut::stored(&volume)?.splat(stream, points.clone(), &[[1.0f32; 4]; 6]),
        "75.0% of the weight: point 2 "
    );
    FieldMut::stored(&volume)?.missing(Missing::Drop).splat(stream, points, &[[1.0f32; 4]; 6])?;
    assert_eq!(volume.lookup::<[f32; 4]>(stream, &[[0; 3]])?.to_vec(stream)?, [[10.0; 4]]);
    Ok(())
}

fn the_last_voxels_are_reached_and_nothing_wraps(stream: &Stream) -> Outcome {
    let coords = [[i32::MIN; 3], [i32::MAX; 3]];
    let volume = Volume::from_points(stream, &coords, &unit_voxels())?;
    let field = Field::channels(&volume, &[8.0f64, 16.0])?;
    assert_eq!(field.sample::<f64>(stream, &coords, Trilinear)?.to_vec(stream)?, [8.0, 16.0]);
    let (low, high) = (f64::from(i32::MIN), f64::from(i32::MAX));
    let world = [low - 0.5, low + 0.5, high - 0.5, high, high + 0.5].map(|c| [c; 3]);
    assert_eq!(field.sample::<f64>(stream, &world, Trilinear)?.to_vec(stream)?, [0.0, 1.0, 2.0, 16.0, 0.0]);
    Ok(())
}

fn wrong_arrays_are_refused(stream: &Stream) -> Outcome {
    let coords = [[0; 3], [1; 3]];
    let volume = Volume::from_points(stream, &coords, &unit_voxels())?;
    assert_fails!(Field::stored(&volume), "has no values");
    assert_fails!(Field::channels(&volume, &[1.0f32])?.sample::<f32>(stream, &coords, Nearest), "1 rows");
    assert_fails!(Field::channels(&volume, &[1, 2])?.sample::<i32>(stream, &coords, Trilinear), "not i32");
    assert_fails!(Field::channels(&volume, &[1, 2])?.sample::<f32>(stream, &coords, Nearest), "must be i32");
    assert_fails!(zero_channels::<f32>(stream, &volume, 0), "channels, not 0");

    let sums = zero_channels::<f32>(stream, &volume, 1)?;
    sums.fill(stream, 7.0)?;
    assert_fails!(
        Field::channels(&volume, &sums)?.sample_into(stream, &[[0; 3]], Nearest, &sums),
        "1 numbers"
    );
    assert_fails!(FieldMut::channels(&volume, &sums, 3), "rows of 3");
    assert_fails!(FieldMut::channels(&volume, &sums, 2)?.splat(stream, &coords, &[[1.0; 2]; 2]), "2 voxels");
    assert_fails!(FieldMut::channels(&volume, &sums, 1)?.cleared()?.splat(stream, &coords, &[1.0]), "(2, 1)");
    assert_eq!(sums.to_vec(stream)?, [7.0; 2]);
    Ok(())
}

#[test]
fn a_stencil_reproduces_a_linear_function() -> Outcome {
    let transform = Transform::affine([[0.0, -2.0, 0.0], [0.5, 0.0, 0.0], [0.0, 1.0, 4.0]], [1.0, 2.0, 3.0])?;
    let linear = |[x, y, z]: [f64; 3]| 2.0 * x - 3.0 * y + 5.0 * z;
    let at_voxel = |voxel: [i32; 3]| linear(transform.index_to_world(voxel.map(f64::from)));
    let position = [-7.3, 0.4, 11.9];
    let stencil = Stencil::at(&transform, position).ok_or("the position is valid")?;
    let values = stencil.gather(at_voxel);
    assert_close(&[stencil.interpolate(values)], &[linear(position)], 1e-12);
    assert_close(&stencil.gradient(values), &[2.0, -3.0, 5.0], 1e-12);
    let sum = RefCell::new(0.0);
    stencil.scatter(3.0, |voxel, share| *sum.borrow_mut() += share * at_voxel(voxel));
    assert_close(&[sum.into_inner()], &[3.0 * linear(position)], 1e-12);
    Ok(())
}
