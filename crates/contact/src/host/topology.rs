//! A mesh's connectivity, which is worked out once, on the host.

use std::ops::Range;

use broadleaf_algorithms::{pack, require, unpack};
use broadleaf_bvh::expect_vertices;
use broadleaf_bvh::tree::LOOSE;
use broadleaf_device::Sorter;

use crate::Result;
use crate::mesh::Primitive;

fn edge_key([a, b]: [u32; 2]) -> u64 {
    pack([a.min(b), a.max(b)])
}

fn sides([a, b, c]: [u32; 3]) -> impl Iterator<Item = u64> {
    [[a, b], [b, c], [c, a]].into_iter().filter(|[a, b]| a != b).map(edge_key)
}

fn sorted_once(keys: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut keys: Vec<_> = keys.collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// The edges of triangles as `[low, high]`, sorted by high and then low, as IPC Toolkit's `edges` gives them.
pub fn edges_of(faces: &[[u32; 3]]) -> Vec<[u32; 2]> {
    sorted_once(faces.iter().copied().flat_map(sides)).into_iter().map(unpack).collect()
}

pub(crate) struct Topology {
    /// The vertices, then the edges, then the faces.
    pub primitives: Vec<Primitive>,
    pub ranges: [Range<usize>; 3],
    pub has_loose: [bool; 2],
    /// A side of a face that is not among the given edges.
    pub missing_edge: Option<[u32; 2]>,
}

impl Topology {
    pub fn new(vertices: usize, edges: Option<&[[u32; 2]]>, faces: &[[u32; 3]]) -> Result<Self> {
        expect_vertices("edge", edges.unwrap_or_default(), vertices)?;
        expect_vertices("face", faces, vertices)?;
        let derived = edges_of(faces);
        let given = edges.map(|edges| sorted_once(edges.iter().copied().map(edge_key)));
        let missing_edge = given.and_then(|given| {
            derived.iter().copied().find(|&side| given.binary_search(&edge_key(side)).is_err())
        });
        let is_loose = |edge| {
            edges.is_some() && derived.binary_search_by_key(&edge_key(edge), |&side| edge_key(side)).is_err()
        };
        let edges = edges.unwrap_or(&derived);
        let total = vertices + edges.len() + faces.len();
        require!(
            total <= Sorter::LIMIT,
            "a mesh can have {} vertices, edges and faces, not {total}",
            Sorter::LIMIT
        );

        let mut primitives = Vec::with_capacity(total);
        primitives.extend((0..vertices as u32).map(|id| Primitive { vertices: [id; 3], id: id | LOOSE }));
        for (id, &[a, b]) in (0..).zip(edges) {
            primitives[a as usize].id = a;
            primitives[b as usize].id = b;
            primitives
                .push(Primitive { vertices: [a, b, b], id: if is_loose([a, b]) { id | LOOSE } else { id } });
        }
        primitives.extend((0..).zip(faces).map(|(id, &vertices)| Primitive { vertices, id }));
        let ranges = [0..vertices, vertices..total - faces.len(), total - faces.len()..total];
        let has_loose = [0, 1]
            .map(|kind| primitives[ranges[kind].clone()].iter().any(|primitive| primitive.id & LOOSE != 0));
        Ok(Self { primitives, ranges, has_loose, missing_edge })
    }

    pub fn of_kind(&self, kind: usize) -> &[Primitive] {
        &self.primitives[self.ranges[kind].clone()]
    }

    /// For each vertex, the lowest vertex that edges and faces connect it to.
    pub fn components(&self) -> Vec<u32> {
        fn root(parents: &mut [u32], mut vertex: u32) -> u32 {
            while parents[vertex as usize] != vertex {
                parents[vertex as usize] = parents[parents[vertex as usize] as usize];
                vertex = parents[vertex as usize];
            }
            vertex
        }
        let vertices = 0..self.ranges[0].end as u32;
        let mut parents: Vec<_> = vertices.clone().collect();
        for &Primitive { vertices: [first, second, third], .. } in &self.primitives[self.ranges[0].end..] {
            for other in [second, third] {
                let (a, b) = (root(&mut parents, first), root(&mut parents, other));
                parents[a.max(b) as usize] = a.min(b);
            }
        }
        vertices.map(|vertex| root(&mut parents, vertex)).collect()
    }
}
