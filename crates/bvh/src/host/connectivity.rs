//! The checks and the numbering of groups that all kinds of mesh need.

use broadleaf_algorithms::require;

use crate::Result;

/// Fails, and names the first, if a primitive has a vertex that does not exist.
pub fn expect_vertices<const N: usize>(noun: &str, primitives: &[[u32; N]], vertices: usize) -> Result<()> {
    for (at, &vertex) in primitives.as_flattened().iter().enumerate() {
        require!(
            (vertex as usize) < vertices,
            "{noun} {} has vertex {vertex}, and there are {vertices} vertices",
            at / N
        );
    }
    Ok(())
}

/// The groups of a mesh, which are numbered in the order of their ids.
pub struct VertexGroups {
    /// In rising order.
    pub ids: Vec<i32>,
    /// Each vertex's number.
    pub numbers: Vec<u32>,
}

impl VertexGroups {
    /// Fails if a primitive of one of these named kinds spans two groups.
    pub fn new<const N: usize>(
        given: &[i32],
        vertices: usize,
        kinds: [(&str, impl Iterator<Item = [u32; 3]>); N],
    ) -> Result<Self> {
        require!(given.len() == vertices, "there are {} groups for {vertices} vertices", given.len());
        for (noun, primitives) in kinds {
            for (index, primitive) in primitives.enumerate() {
                let [a, b, c] = primitive.map(|vertex| given[vertex as usize]);
                require!(
                    a == b && b == c,
                    "{noun} {index} spans groups {a} and {}",
                    if a == b { c } else { b }
                );
            }
        }
        let mut ids = given.to_vec();
        ids.sort_unstable();
        ids.dedup();
        let numbers = given.iter().map(|id| ids.partition_point(|other| other < id) as u32).collect();
        Ok(Self { ids, numbers })
    }

    /// The bits that a group's number needs.
    pub fn bits(&self) -> u32 {
        self.ids.len().next_power_of_two().ilog2()
    }
}
