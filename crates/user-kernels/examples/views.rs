//! Times kernels that go through the views, a thread a query, beside the library's calls on the same input.

mod timing;

use broadleaf_contact::{Boxes, Bvh, PairList, Rays};
use broadleaf_device::{Buffer, Device, Stream};
use broadleaf_sampling::{Field, Interpolation};
use broadleaf_testkit::{Outcome, Rng, cube, data};
use broadleaf_user_kernels::{CountHits, CountOverlaps, SampleGrid};
use broadleaf_volume::{Contents, Points, Transform, Volume, VolumeOptions};
use timing::time_ms;

type Point = [f32; 3];

fn sampling(stream: &Stream, name: &str, points: &[Point]) -> Outcome {
    let (points, found) = (Buffer::from_slice(stream, points)?, Buffer::zeros(stream, points.len())?);
    let options = VolumeOptions::new(Transform::uniform(1.0)?).contents(Contents::values(1.0f32));
    let volume = Volume::from_points(stream, Points::new(&points).nearest_eight(), &options)?;
    let field = Field::stored(&volume)?;
    let call = time_ms(stream, |stream| {
        Ok(field.sample_into(stream, &points, Interpolation::Trilinear, &found)?)
    })?;
    for (way, has_accessor, reads) in [
        ("an accessor and a directory", true, 8 * points.len()),
        ("an accessor", true, 0),
        ("eight lookups", false, 0),
    ] {
        let view = time_ms(stream, |stream| {
            let grid = volume.values_for(stream, reads)?;
            let kernel =
                SampleGrid { grid, points: points.slice(), samples: found.slice_mut(), has_accessor };
            Ok(stream.launch(points.len(), kernel)?)
        })?;
        println!("| Trilinear, by {way} | {name} | {view:.3} | {call:.3} |");
    }
    Ok(())
}

fn searches(stream: &Stream, rng: &mut Rng, count: usize) -> Outcome {
    let frame =
        data("cloth-ball/frames").ok_or("no data")?.read_dir()?.flatten().map(|file| file.path()).min();
    let mesh = broadleaf_io::read_mesh(frame.ok_or("no frames")?)?;
    let vertices: Vec<Point> =
        mesh.vertices.into_f64().iter().map(|vertex| vertex.map(|c| c as f32)).collect();
    let by_axis = |value: &mut dyn FnMut(usize) -> f32| [0, 1, 2].map(value);
    let extreme = |points: &[Point], pick: fn(f32, f32) -> f32| {
        by_axis(&mut |axis| points.iter().map(|point| point[axis]).fold(f32::NAN, pick))
    };
    let [lower, upper]: [Vec<Point>; 2] = [f32::min, f32::max].map(|pick| {
        mesh.triangles
            .iter()
            .map(|face| extreme(&face.map(|corner| vertices[corner as usize]), pick))
            .collect()
    });
    let (bvh, [low, high]) = (
        Bvh::new(stream, Boxes::new(&lower, &upper))?,
        [f32::min, f32::max].map(|pick| extreme(&vertices, pick)),
    );

    let faces: Vec<_> = (0..count).map(|_| rng.usize(..lower.len())).collect();
    let boxes = [&lower, &upper].map(|corners| faces.iter().map(|&face| corners[face]).collect::<Vec<_>>());
    let origins =
        (0..count).map(|_| by_axis(&mut |axis| low[axis] + rng.f32() * (high[axis] - low[axis]))).collect();
    let (mut pairs, found) = (PairList::counting(stream)?, Buffer::zeros(stream, count)?);
    for (name, [first, second]) in [("Boxes", boxes), ("Rays", [origins, cube(rng, count, 2.0)])] {
        let (given, other) = (Buffer::from_slice(stream, &first)?, Buffer::from_slice(stream, &second)?);
        let (tree, first, second, counts) = (bvh.view(), given.slice(), other.slice(), found.slice_mut());
        let (view, call) = match name {
            "Boxes" => (
                time_ms(stream, |stream| {
                    Ok(stream.launch(count, CountOverlaps { tree, first, second, counts })?)
                })?,
                time_ms(stream, |stream| {
                    Ok(bvh.query_boxes(stream, Boxes::new(&given, &other), &mut pairs)?)
                })?,
            ),
            _ => (
                time_ms(stream, |stream| {
                    Ok(stream.launch(count, CountHits { tree, first, second, counts })?)
                })?,
                time_ms(stream, |stream| {
                    Ok(bvh.query_rays(stream, Rays::new(&given, &other), &mut pairs)?)
                })?,
            ),
        };
        println!("| {name}, {} hits | cloth-ball | {view:.3} | {call:.3} |", pairs.status(stream)?.found);
    }
    Ok(())
}

fn main() -> Outcome {
    let (stream, mut rng) = (Stream::new(&Device::auto()?)?, Rng::new());
    let mut points = cube(&mut rng, 4_000_000, 500_000f32.cbrt());
    println!("| Query | Workload | Through the view, ms | The call, ms |\n|---|---|---|---|");
    sampling(&stream, "cube-4M", &points)?;
    points.sort_by_key(|point| point.map(|c| (c + 0.5).floor() as i32));
    sampling(&stream, "sorted-4M", &points)?;
    searches(&stream, &mut rng, 1_000_000)
}
