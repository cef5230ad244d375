use broadleaf_contact::{CollisionMesh, Filter, MeshOptions, Motion, PairType};
use broadleaf_device::{Buffer, Graph, Stream};
use broadleaf_testkit::{Outcome, Rng, assert_fails, on_both_devices, sorted, usual_or_sanitized};

on_both_devices!(
    each_group_has_the_pairs_and_the_step_that_it_has_alone,
    a_replay_parks_a_group_and_survives_a_bad_one
);

const FACES: u32 = 50;
const VERTICES: u32 = 3 * FACES;

/// Small triangles in a unit cube, and where they move to.
fn soup(rng: &mut Rng) -> [Vec<[f64; 3]>; 2] {
    let centres: Vec<_> = (0..FACES).map(|_| [(); 3].map(|()| rng.f64())).collect();
    let mut near = |point: &[f64; 3], reach: f64| point.map(|c| c + reach * (rng.f64() - 0.5));
    let start: Vec<_> = (0..VERTICES).map(|vertex| near(&centres[vertex as usize / 3], 0.15)).collect();
    let end = start.iter().map(|point| near(point, 0.3)).collect();
    [start, end]
}

fn faces(groups: u32) -> Vec<[u32; 3]> {
    (0..groups * FACES).map(|face| [0, 1, 2].map(|corner| 3 * face + corner)).collect()
}

fn each_group_has_the_pairs_and_the_step_that_it_has_alone(stream: &Stream) -> Outcome {
    let (mut rng, count) = (Rng::with_seed(0), usual_or_sanitized(300, 12));
    let scenes: Vec<_> = (0..count).map(|_| soup(&mut rng)).collect();
    let [start, end] =
        [0, 1].map(|time| scenes.iter().flat_map(|scene| scene[time].clone()).collect::<Vec<_>>());
    // The ids fall, so the order of the results is not that of the vertices.
    let groups: Vec<_> = (0..count * VERTICES).map(|vertex| 1000 - 7 * (vertex / VERTICES) as i32).collect();
    let (all_faces, own_faces) = (faces(count), faces(1));
    let is_static: Vec<_> = (0..count * VERTICES).map(|vertex| vertex % VERTICES < 60).collect();
    for (is_filtered, is_exact) in [(false, false), (true, true)] {
        let options = |faces, vertices: usize| {
            let mut options = MeshOptions::new().faces(faces);
            options = if is_filtered {
                options.filter(Filter::not_both_static(&is_static[..vertices]))
            } else {
                options
            };
            if is_exact { options.exact() } else { options }
        };
        let search = |mesh: &mut CollisionMesh| -> Outcome<_> {
            let mut found = vec![sorted(stream, |pairs| mesh.intersections(stream, pairs))?];
            for pair_type in [PairType::EdgeEdge, PairType::FaceVertex] {
                found.push(sorted(stream, |pairs| mesh.candidates(stream, pair_type, pairs))?);
            }
            Ok((found, mesh.max_step(stream, 0.0)?.size))
        };
        let options_of_all = options(&all_faces, start.len()).groups(&groups);
        let mut mesh = CollisionMesh::new(stream, Motion::between(&start, &end), &options_of_all)?;
        mesh.validate(stream)?;
        let ((found, least), mut expected, mut sizes) = (search(&mut mesh)?, vec![Vec::new(); 3], Vec::new());
        for (group, [start, end]) in (0..).zip(&scenes) {
            let (own, size) = search(&mut CollisionMesh::new(
                stream,
                Motion::between(start, end),
                &options(&own_faces, start.len()),
            )?)?;
            for (kind, [first, second]) in
                [[VERTICES, FACES], [VERTICES; 2], [FACES, VERTICES]].into_iter().enumerate()
            {
                expected[kind].extend(own[kind].iter().map(|[a, b]| [a + group * first, b + group * second]));
            }
            sizes.insert(0, size);
        }
        assert!(found == expected && found.iter().all(|pairs| !pairs.is_empty()));
        assert_eq!(mesh.step_sizes().to_vec(stream)?, sizes);
        assert_eq!(least, sizes.into_iter().fold(1.0, f64::min));
    }
    Ok(())
}

fn a_replay_parks_a_group_and_survives_a_bad_one(stream: &Stream) -> Outcome {
    let ([start, end], faces) = (soup(&mut Rng::with_seed(1)).map(|points| points.repeat(3)), faces(3));
    let mut groups: Vec<_> = (0..3 * VERTICES).map(|vertex| (vertex / VERTICES) as i32).collect();
    let (moved, mask) = (Buffer::from_slice(stream, &end)?, Buffer::from_slice(stream, &[1u8; 3])?);
    let first = Buffer::from_slice(stream, &start)?;
    for options in [MeshOptions::new(), MeshOptions::new().brute_force()] {
        let mut mesh = CollisionMesh::new(
            stream,
            Motion::between(&start, &end),
            &options.faces(&faces).groups(&groups),
        )?;
        let size = mesh.max_step(stream, 0.0)?.size;
        let step = Graph::capture(stream, |stream| {
            mesh.rebuild(stream, Motion::between(&first, &moved).mask(&mask))?;
            mesh.submit_max_step(stream, 0.0)
        })?;
        moved.range(200..201)?.write(stream, &[[f64::NAN; 3]])?;
        mask.write(stream, &[1, 0, 1])?;
        step.launch(stream)?;
        assert!(size > 0.0 && mesh.last_step(stream)?.size == size);
        assert_eq!(mesh.step_sizes().to_vec(stream)?, [size, 0.0, size]);
        let pairs = sorted(stream, |pairs| mesh.candidates(stream, PairType::FaceVertex, pairs))?;
        assert!(!pairs.is_empty() && pairs.iter().all(|[_, vertex]| vertex / VERTICES != 1));

        mask.write(stream, &[1, 1, 1])?;
        step.launch(stream)?;
        assert_eq!(mesh.step_sizes().to_vec(stream)?, [size, 0.0, size]);
        assert_eq!(mesh.failed_groups().to_vec(stream)?, [0, 1, 0]);
        assert_fails!(mesh.last_step(stream), "vertex 200 is not finite");
        assert_eq!((mesh.status(stream)?.skipped, mesh.last_step(stream)?.size), (1, 0.0));

        moved.write(stream, &end)?;
        step.launch(stream)?;
        assert_eq!(mesh.step_sizes().to_vec(stream)?, [size; 3]);
        assert_eq!(mesh.failed_groups().to_vec(stream)?, [0; 3]);
    }
    groups[4] = 9;
    let spanning = MeshOptions::new().faces(&faces).groups(&groups);
    assert_fails!(CollisionMesh::new(stream, &start, &spanning), "face 1 spans groups 0 and 9");
    Ok(())
}
