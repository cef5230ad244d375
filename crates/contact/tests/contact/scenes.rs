//! Real scenes. The expected values are those of IPC Toolkit 1.6.1.

use broadleaf_contact::PairType::{self, EdgeEdge, FaceVertex};
use broadleaf_contact::{CollisionMesh, MeshOptions, Motion, PairList};
use broadleaf_device::Stream;
use broadleaf_io::{read_mesh, read_points};
use broadleaf_testkit::{Outcome, data, on_both_devices};

use crate::count;

on_both_devices!(scenes_have_their_known_answers, a_2d_scene_has_its_known_answers);

fn counts(stream: &Stream, mesh: &CollisionMesh) -> Outcome<Vec<u64>> {
    PairType::ALL.iter().map(|&pair_type| count(stream, mesh, pair_type)).collect()
}

fn scenes_have_their_known_answers(stream: &Stream) -> Outcome {
    for (folder, frames, candidates, size, starts_free) in [
        (
            "two-cubes",
            ["two-cubes-far", "two-cubes-intersecting"],
            [264, 1688, 4427, 1560, 7490, 3099],
            0.0,
            true,
        ),
        ("cloth-funnel/frames", ["227", "228"], [15, 4532, 33_770, 7319, 80_488, 43_942], 0.039_776, false),
        (
            "armadillo-rollers/frames",
            ["326", "327"],
            [356_662, 2_732_263, 5_068_572, 2_032_089, 7_444_519, 2_719_591],
            3.5154e-5,
            true,
        ),
        (
            "cloth-ball/frames",
            ["cloth_ball92", "cloth_ball93"],
            [84_912, 1_666_926, 5_197_332, 1_655_541, 9_248_220, 3_975_589],
            6.6583e-6,
            false,
        ),
    ] {
        println!("{folder}");
        let Some(path) = data(folder) else { continue };
        let [first, second] = frames.map(|name| path.join(format!("{name}.ply")));
        let (first, end) = (read_mesh(first)?, read_points(second)?.into_f64());
        let (start, options) = (first.vertices.into_f64(), MeshOptions::new().faces(&first.triangles));
        let mut mesh = CollisionMesh::new(stream, Motion::between(&start, &end), &options)?;
        mesh.validate(stream)?;
        assert_eq!(counts(stream, &mesh)?, candidates);
        let step = mesh.max_step(stream, 0.0)?;
        assert!((step.size - size).abs() <= 1e-4 * size, "{step:?}");
        assert_eq!(mesh.max_step(stream, 0.0)?.limiting_pair, step.limiting_pair);
        let mut crossing = PairList::counting(stream)?;
        mesh.intersections(stream, &mut crossing)?;
        assert_eq!(crossing.status(stream)?.found == 0, starts_free);
        if folder.starts_with("armadillo") {
            let exact = CollisionMesh::new(stream, Motion::between(&start, &end), &options.exact())?;
            assert_eq!(
                (count(stream, &exact, EdgeEdge)?, count(stream, &exact, FaceVertex)?),
                (5_068_080, 2_031_902)
            );
        }
    }
    Ok(())
}

fn a_2d_scene_has_its_known_answers(stream: &Stream) -> Outcome {
    let Some(folder) = data("mesh-2D") else { return Ok(()) };
    let rows = |name: &str| -> Outcome<Vec<[f64; 2]>> {
        let row =
            |line: &str| [0, 1].map(|column| line.split(',').nth(column).unwrap().trim().parse().unwrap());
        Ok(std::fs::read_to_string(folder.join(name))?.lines().map(row).collect())
    };
    let edges: Vec<_> = rows("E.csv")?.into_iter().map(|edge| edge.map(|vertex| vertex as u32)).collect();
    let mut mesh = CollisionMesh::new(
        stream,
        Motion::between(&rows("V_t0.csv")?, &rows("V_t1.csv")?),
        &MeshOptions::new().edges(&edges),
    )?;
    assert_eq!(
        (counts(stream, &mesh)?, mesh.max_step(stream, 0.0)?.size),
        (vec![1302, 2158, 675, 0, 0, 0], 0.0)
    );
    Ok(())
}
