//! A mesh's groups and its boundary, which are worked out once, on the host.

use broadleaf_geometry::Point;
use bytemuck::Zeroable;

use crate::outline::{LEVELS, LONGEST, SPANS, Span, span_at};

/// The lowest vertex of the same group at the very same place, for each vertex; or none if that is always itself.
pub(super) fn welds(vertices: &[Point], group_of: impl Fn(u32) -> u32) -> Vec<u32> {
    // Adding zero makes both zeros alike.
    let key =
        |(vertex, position): (u32, &Point)| (group_of(vertex), position.map(|c| (c + 0.0).to_bits()), vertex);
    let mut keys: Vec<_> = (0..).zip(vertices).map(key).collect();
    keys.sort_unstable();
    let (mut welds, mut places) = (vec![0; vertices.len()], 0);
    for together in keys.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        together.iter().for_each(|&(_, _, vertex)| welds[vertex as usize] = together[0].2);
        places += 1;
    }
    if places == vertices.len() { Vec::new() } else { welds }
}

/// The first of each group's items, and then the end, from each item's group.
pub(super) fn starts(groups: usize, items: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut starts = vec![0; groups + 1];
    items.for_each(|group| starts[group as usize + 1] += 1);
    (0..groups).for_each(|group| starts[group + 1] += starts[group]);
    starts
}

/// The sides that no other face has the other way round, sorted.
fn boundary(faces: impl Iterator<Item = [u32; 3]>) -> Vec<[u32; 2]> {
    let sides = faces.flat_map(|[a, b, c]| [[a, b], [b, c], [c, a]]).filter(|[a, b]| a != b);
    let mut keys: Vec<_> =
        sides.map(|[a, b]| u64::from(a.min(b)) << 33 | u64::from(a.max(b)) << 1 | u64::from(a > b)).collect();
    keys.sort_unstable();
    let mut edges = Vec::new();
    for same in keys.chunk_by(|a, b| a >> 1 == b >> 1) {
        let (low, high) = ((same[0] >> 33) as u32, (same[0] >> 1) as u32);
        let surplus: isize = same.iter().map(|key| if key & 1 == 0 { 1 } else { -1 }).sum();
        edges.extend(std::iter::repeat_n(
            if surplus > 0 { [low, high] } else { [high, low] },
            surplus.unsigned_abs(),
        ));
    }
    edges.sort_unstable();
    edges
}

/// A boundary has as many edges into a vertex as out of it, so a walk along it can end only where it began.
fn loops(edges: &[[u32; 2]], vertices: usize) -> Vec<Vec<[u32; 2]>> {
    let mut next = starts(vertices, edges.iter().map(|edge| edge[0]));
    let (ends, mut loops) = (next[1..].to_vec(), Vec::new());
    for &[first, _] in edges {
        let (mut path, mut vertex) = (Vec::new(), first as usize);
        while next[vertex] < ends[vertex] && (path.is_empty() || vertex != first as usize) {
            let edge = edges[next[vertex] as usize];
            path.push(edge);
            next[vertex] += 1;
            vertex = edge[1] as usize;
        }
        loops.extend((!path.is_empty()).then_some(path));
    }
    loops
}

/// Halves them again and again along their longest extent, so that those in a row are near each other.
fn gather(loops: &mut [Vec<[u32; 2]>], vertices: &[Point]) {
    if loops.len() <= 2 {
        return;
    }
    let along = |path: &[[u32; 2]], axis: usize| vertices[path[0][0] as usize][axis];
    let extents = [0, 1, 2].map(|axis| {
        let places = || loops.iter().map(|path| along(path, axis));
        places().fold(f64::MIN, f64::max) - places().fold(f64::MAX, f64::min)
    });
    let (axis, half) =
        ((0..3).max_by(|&a, &b| extents[a].total_cmp(&extents[b])).unwrap_or(0), loops.len() / 2);
    loops.select_nth_unstable_by(half, |a, b| along(a, axis).total_cmp(&along(b, axis)));
    let (lower, upper) = loops.split_at_mut(half);
    gather(lower, vertices);
    gather(upper, vertices);
}

/// See [`crate::outline::Outlines`].
#[derive(Default)]
pub(super) struct Boundaries {
    pub edges: Vec<[u32; 2]>,
    pub spans: Vec<Span>,
    pub starts: Vec<u32>,
}

impl Boundaries {
    /// Adds the boundary of these faces. It starts a new longest span.
    pub fn push(
        &mut self,
        faces: impl Iterator<Item = [u32; 3]>,
        vertices: &[Point],
        groups: usize,
        group_of: impl Fn(u32) -> u32,
    ) {
        let mut loops = loops(&boundary(faces), vertices.len());
        let group_of = |path: &[[u32; 2]]| group_of(path[0][0]);
        loops.sort_by_key(|path| group_of(path));
        loops.chunk_by_mut(|a, b| group_of(a) == group_of(b)).for_each(|loops| gather(loops, vertices));

        let first = self.edges.len().next_multiple_of(LONGEST as usize);
        self.edges.resize(first, [0; 2]);
        self.edges.extend(loops.iter().flatten());
        let own = &self.edges[first..];
        self.starts
            .extend(starts(groups, own.chunks(1).map(group_of)).iter().map(|start| start + first as u32));
        self.spans.resize(self.edges.len().div_ceil(LONGEST as usize) * SPANS as usize, Span::zeroed());
        for level in 1..=LEVELS {
            let len = 1 << (3 * level);
            for (start, run) in (first..).step_by(len).zip(own.chunks_exact(len)) {
                // Every path but the first and the last is a whole loop.
                let chord = |path: &[[u32; 2]]| [path[0][0], path[path.len() - 1][1]];
                let mut chords = run.chunk_by(|a, b| a[1] == b[0]).map(chord);
                let ends = [chords.next(), chords.next_back()];
                self.spans[span_at(level, start as u32) as usize].chords =
                    ends.map(|chord| chord.unwrap_or([run[0][0]; 2]));
            }
        }
    }
}
