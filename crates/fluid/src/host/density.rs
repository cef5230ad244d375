//! The density of water at rest, from the particles at the start.

use crate::staggered::work::{Contents, Sides};

/// For water that has no inside to measure, such as a few drops or an emitter that has not started.
const USUAL: f32 = 8.0;

/// Among fewer particles a cell, chance leaves so many cells empty that they pass for air, and the measure is too high.
pub(super) const SPARSEST: f32 = 1.5;

/// So many particles that all lie apart are water in cells that are too small for it, and not a few drops.
const MOST_DROPS: f64 = 100.0;

/// An inside has at least this many cells.
const SMALLEST_INSIDE: f64 = 1.5;

/// Each environment's particles a cell, over the vertices that have no air beside them. `contents` count particles, and
/// `environments` is empty if there is one.
///
/// Which vertices are air depends on the answer, so it is refined a few times from the density that the mean particle sees.
pub(super) fn at_rest(
    contents: &[Contents],
    sides: &[Sides],
    environments: &[u32],
    count: usize,
) -> Vec<f32> {
    let environment = |vertex: usize| environments.get(vertex).map_or(0, |&environment| environment as usize);
    let sums = |terms: &dyn Fn(usize) -> [f32; 2]| {
        let mut sums = vec![[0.0; 2]; count];
        for (vertex, [part, whole]) in (0..contents.len()).map(|vertex| (vertex, terms(vertex))) {
            let [parts, wholes] = sums[environment(vertex)];
            sums[environment(vertex)] = [parts + f64::from(part), wholes + f64::from(whole)];
        }
        sums
    };
    let seen = sums(&|vertex| [contents[vertex].water.powi(2), contents[vertex].water]);
    let mut insides = seen.clone();
    // A vertex that is mostly inside a wall has too few particles to tell, and goes with those beside it.
    let is_clear = |vertex: usize| contents.get(vertex).is_none_or(|own| own.room > 0.4);
    // A vertex is judged together with those round it, the more of them the sparser the particles are. By itself, one that
    // chance left short of particles would pass for air, and leaving those out would raise the mean.
    let mut surroundings: Vec<[f32; 2]> = contents.iter().map(|own| [own.water, own.room]).collect();
    let sparsest =
        insides.iter().map(|[particles, cells]| particles / cells).fold(f64::from(USUAL), f64::min);
    for _ in 0..(f64::from(USUAL) / sparsest).ceil().min(8.0) as u32 {
        let spread = |vertex: usize| {
            let open = (0..6).filter(|&side| sides[vertex].opening(side) > 0.0);
            let around = open.map(|side| surroundings.get(sides[vertex].neighbors[side] as usize));
            around.fold(surroundings[vertex], |[water, room], other| {
                let [more_water, more_room] = other.copied().unwrap_or([0.0, surroundings[vertex][1]]);
                [water + more_water, room + more_room]
            })
        };
        surroundings = (0..contents.len()).map(spread).collect();
    }
    for _ in 0..3 {
        let is_fuller = |vertex: usize, share: f64| {
            let Some([water, room]) = surroundings.get(vertex) else { return false };
            let [particles, cells] = insides[environment(vertex)];
            f64::from(*water) * cells > share * f64::from(*room) * particles
        };
        let is_wet = |vertex: usize| is_fuller(vertex, 0.5);
        let is_inside = |vertex: usize| {
            let is_covered = |side: usize| {
                let other = sides[vertex].neighbors[side] as usize;
                // Amid sparse particles, chance also leaves the four cells towards a neighbour empty.
                let is_gap = other >= contents.len() && is_fuller(vertex, 0.6);
                sides[vertex].opening(side) == 0.0 || !is_clear(other) || is_wet(other) || is_gap
            };
            is_clear(vertex) && is_wet(vertex) && (0..6).all(is_covered)
        };
        let counts = |vertex: usize| {
            let roomiest = sides[vertex]
                .neighbors
                .iter()
                .filter_map(|&other| Some((contents.get(other as usize)?.room, other)));
            match roomiest.max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((_, other)) if !is_clear(vertex) => is_inside(other as usize),
                _ => is_inside(vertex),
            }
        };
        insides = sums(&|vertex| {
            if counts(vertex) { [contents[vertex].water, contents[vertex].room] } else { [0.0; 2] }
        });
    }
    let density =
        |&[particles, cells]: &[f64; 2]| (cells >= SMALLEST_INSIDE).then_some((particles / cells) as f32);
    let of_all = density(&insides.iter().fold([0.0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]]));
    // Water with no inside is at least as dense as its fuller vertices, which are those above what the mean particle sees.
    let fuller = sums(&|vertex| {
        let (Contents { water, room, .. }, [squares, particles]) =
            (contents[vertex], seen[environment(vertex)]);
        let is_fuller = f64::from(water) * particles >= 0.99 * squares * f64::from(room);
        if is_clear(vertex) && is_fuller { [water, room] } else { [0.0; 2] }
    });
    let answer = |environment: usize| {
        let ([squares, particles], [water, room]) = (seen[environment], fuller[environment]);
        let scattered = (particles > MOST_DROPS && squares < particles).then(|| (squares / particles) as f32);
        density(&insides[environment]).or(scattered).or(of_all).unwrap_or(USUAL.max((water / room) as f32))
    };
    (0..count).map(answer).collect()
}
