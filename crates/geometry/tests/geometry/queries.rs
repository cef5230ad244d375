//! Sample queries from Wang et al. 2021, "A Large Scale Benchmark and an Inclusion-Based Algorithm for
//! Continuous Collision Detection".

use std::array::from_fn;
use std::fs;
use std::path::Path;

use broadleaf_geometry::{DEFAULT_MAX_ITERATIONS, Point, Primitives, time_of_impact};
use broadleaf_testkit::{Outcome, data};

/// Counted with ipctk 1.6.1: `AdditiveCCD().edge_edge_ccd` or `point_triangle_ccd`, with default
/// arguments, on each query's eight points in the file's order. It misses no true hit.
const IPCTK_FALSE_HITS: usize = 341;

struct Query {
    kind: Primitives,
    start: [Point; 4],
    end: [Point; 4],
    collides: bool,
}

fn read(file: &Path, kind: Primitives) -> Outcome<Vec<Query>> {
    // Each fraction is a double over a power of two, so parsing and dividing are exact.
    let row = |line: &str| line.split(',').map(str::parse).collect::<Result<Vec<f64>, _>>();
    let rows = fs::read_to_string(file)?.lines().map(row).collect::<Result<Vec<_>, _>>()?;
    // The files put the point before the triangle.
    let rotation = usize::from(kind == Primitives::TrianglePoint);
    let points = |rows: &[Vec<f64>]| {
        from_fn(|slot| {
            let row = &rows[(slot + rotation) % 4];
            from_fn(|axis| row[2 * axis] / row[2 * axis + 1])
        })
    };
    let query = |rows: &[Vec<f64>]| Query {
        kind,
        start: points(&rows[..4]),
        end: points(&rows[4..]),
        collides: rows[0][6] == 1.0,
    };
    Ok(rows.chunks(8).map(query).collect())
}

#[test]
fn no_hit_is_missed_and_few_are_false() -> Outcome {
    let Some(root) = data("ccd-queries") else { return Ok(()) };
    let mut queries = Vec::new();
    for scene in fs::read_dir(root)? {
        let scene = scene?.path();
        if !scene.is_dir() {
            continue;
        }
        for (folder, kind) in
            [("edge-edge", Primitives::EdgeEdge), ("vertex-face", Primitives::TrianglePoint)]
        {
            for file in fs::read_dir(scene.join(folder))? {
                queries.extend(read(&file?.path(), kind)?);
            }
        }
    }
    assert_eq!((queries.len(), queries.iter().filter(|query| query.collides).count()), (2324, 264));

    let mut false_hits = 0;
    for Query { kind, start, end, collides } in queries {
        let impact = time_of_impact(kind, start, end, 0.0, 1.0, DEFAULT_MAX_ITERATIONS);
        assert!(impact.is_some() || !collides, "missed {kind:?} from {start:?} to {end:?}");
        assert!(impact.is_none_or(|impact| !impact.is_capped), "capped {kind:?} from {start:?} to {end:?}");
        false_hits += usize::from(impact.is_some() && !collides);
    }
    assert!(false_hits * 10 <= IPCTK_FALSE_HITS * 11, "{false_hits} false hits");
    Ok(())
}
