//! Level sets against plain loops and closed forms. The Python tests have OpenVDB as an oracle.

use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_levelset::{LevelSet, LevelSetOptions, Particles, Rays, Recipe};
use broadleaf_surface::{Queries, Surface};
use broadleaf_testkit::{Outcome, assert_fails, cpu_stream, on_both_devices};
use broadleaf_volume::{Capacity, Flags, Volume};

on_both_devices!(
    a_mesh_with_a_hole_has_its_surfaces_distances,
    operations_match_closed_forms,
    a_replay_keeps_the_contract,
    a_rebuild_skips_particles_or_does_not_wait
);

const CORNERS: [[f64; 3]; 4] = [[1.03, 1.0, 1.0], [1.0, -1.01, -1.0], [-1.0, 1.0, -1.02], [-1.0, -1.0, 1.0]];
const FACES: [[u32; 3]; 4] = [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]];

fn a_mesh_with_a_hole_has_its_surfaces_distances(stream: &Stream) -> Outcome {
    for faces in [&FACES[..], &FACES[1..]] {
        let (options, surface) = (LevelSetOptions::new(0.05)?, Surface::new(stream, &CORNERS, faces)?);
        let solid = LevelSet::from_mesh(stream, &CORNERS, faces, &options)?;
        let voxels = solid.voxels(stream)?.to_vec(stream)?;
        let points: Vec<_> = voxels.iter().map(|voxel| voxel.map(|along| 0.05 * f64::from(along))).collect();
        let exact = surface.signed_distance::<f32>(stream, &Queries::at(&points))?.to_vec(stream)?;
        let values = solid.lookup::<f32>(stream, &voxels)?.to_vec(stream)?;
        let wrong = exact
            .iter()
            .zip(values)
            .filter(|(exact, value)| exact.abs() < 0.149 && (*exact - value).abs() > 1e-5);
        assert!(wrong.count() <= 10 * (4 - faces.len()));
        assert!((solid.measures(stream)?[0].volume / 2.707 - 1.0).abs() < 0.02);
        let on_host = LevelSet::from_mesh(&cpu_stream(), &CORNERS, faces, &options)?;
        assert!(solid.volume().to_bytes(stream)? == on_host.volume().to_bytes(&cpu_stream())?);
    }
    Ok(())
}

fn operations_match_closed_forms(stream: &Stream) -> Outcome {
    let options = LevelSetOptions::new(0.08)?;
    let ball =
        |x: f64| LevelSet::new(stream, &Recipe::Particles(Particles::new(&[[x, 0.0, 0.0]], 1.0)), &options);
    let (a, b): (LevelSet, _) = (ball(0.0)?, ball(1.0)?);
    for (result, volume) in [
        (a.union(stream, &b)?, 9.0 / 4.0),
        (a.intersection(stream, &b)?, 5.0 / 12.0),
        (a.difference(stream, &b)?, 11.0 / 12.0),
        (a.offset(stream, 0.5)?, 4.5),
        (LevelSet::wrap(stream, Volume::from_bytes(stream, &a.volume().to_bytes(stream)?)?)?, 4.0 / 3.0),
        (a.smooth(stream, 1)?.redistance(stream, 5.0)?, 4.0 / 3.0),
        (a.resample(stream, &LevelSetOptions::new(0.06)?)?, 4.0 / 3.0),
    ] {
        result.validate(stream)?;
        assert!(
            (result.measures(stream)?[0].volume / (volume * std::f64::consts::PI) - 1.0).abs() < 0.025,
            "{volume}"
        );
    }
    let (solid, voxels) = (a.solid_voxels(stream)?.counts(stream)?.voxels, a.voxels(stream)?.to_vec(stream)?);
    assert!((f64::from(solid) * 0.08f64.powi(3) - 4.19).abs() < 0.05);
    let stored = LevelSet::from_voxels(stream, &voxels, &a.lookup::<f32>(stream, &voxels)?, &options)?;
    assert_eq!(stored.sample(stream, &[[0.0f32; 3]])?.to_vec(stream)?, [-0.24]);
    let hits = a.cast_rays::<f32>(stream, &Rays::new(&[[0.0f32, 0.0, 9.0]], &[[0.0f32, 0.0, -2.0]]))?;
    assert!((hits.distances.get(stream, 0)? - 4.0).abs() < 1e-4 && hits.normals.get(stream, 0)?[2] > 0.999);
    Ok(())
}

fn a_replay_keeps_the_contract(stream: &Stream) -> Outcome {
    let (vertices, options) = (Buffer::from_slice(stream, &CORNERS)?, LevelSetOptions::new(0.1)?);
    let mut surface = Surface::new(stream, &vertices, &FACES)?;
    let mut solid: LevelSet =
        LevelSet::new(stream, &Recipe::Surface(&surface), &options.clone().rebuildable())?;
    let before = solid.volume().to_bytes(stream)?;
    let large = CORNERS.map(|corner| corner.map(|along| 9.0 * along));
    vertices.write(stream, &large)?;
    let mut replay = |solid: &mut LevelSet| -> Outcome {
        let step = Graph::capture(stream, |stream| {
            surface.rebuild(stream, &vertices)?;
            solid.rebuild(stream, &Recipe::Surface(&surface))
        })?;
        Ok(step.launch(stream)?)
    };
    replay(&mut solid)?;
    assert_fails!(solid.to_mesh::<f32>(stream, 0.0), "in a graph");
    assert!(
        solid.status(stream)?.flags.intersects(Flags::LEAF_OVERFLOW)
            && solid.volume().to_bytes(stream)? == before
    );
    solid.reserve(stream, Capacity::new().leaves(8000).lower_nodes(64))?;
    replay(&mut solid)?;
    assert!(
        solid.volume().to_bytes(stream)?
            == LevelSet::from_mesh(stream, &large, &FACES, &options)?.volume().to_bytes(stream)?
    );
    Ok(())
}

fn a_rebuild_skips_particles_or_does_not_wait(stream: &Stream) -> Outcome {
    let (drops, options) = ([[0.0f32; 3], [f32::NAN; 3]], LevelSetOptions::new(0.1)?.rebuildable());
    let particles = |radius: f64| Particles::new(&drops, radius);
    let mut water: LevelSet =
        LevelSet::new(stream, &Recipe::Particles(particles(0.6).skip_invalid()), &options)?;
    let area = |water: &LevelSet| {
        water.measures(stream).map(|measures| measures[0].area / (4.0 * std::f64::consts::PI))
    };
    assert!((area(&water)? - 0.36).abs() < 0.01);
    assert_fails!(water.rebuild(stream, &Recipe::Particles(particles(0.5))), "not finite");

    water.rebuild_without_waiting(stream, &Recipe::Particles(particles(0.5).skip_invalid()))?;
    assert!((area(&water)? - 0.25).abs() < 0.01 && water.status(stream)?.skipped == 1);
    water.rebuild_without_waiting(stream, &Recipe::Particles(particles(0.5)))?;
    assert_fails!(area(&water), "without a wait");
    Ok(())
}
