//! The groups of a mesh, which are numbered in the order of their ids.

use broadleaf_algorithms::require;
use broadleaf_bvh::tree::Labels;

use super::topology::Topology;
use crate::Result;

pub(crate) struct Groups {
    /// In rising order.
    pub ids: Vec<i32>,
    /// Each vertex's number.
    pub numbers: Vec<u32>,
}

impl Groups {
    pub fn new(given: &[i32], topology: &Topology) -> Result<Self> {
        let vertices = topology.ranges[0].len();
        require!(given.len() == vertices, "there are {} groups for {vertices} vertices", given.len());
        for (kind, noun) in [(2, "face"), (1, "edge")] {
            for (index, primitive) in topology.of_kind(kind).iter().enumerate() {
                let [a, b, c] = primitive.vertices.map(|vertex| given[vertex as usize]);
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

    /// Those of a number.
    pub fn bits(&self) -> u32 {
        self.ids.len().next_power_of_two().ilog2()
    }
}

/// Each primitive's lowest and highest label, and what they mean. A label is a group's number above a filter's class.
pub(crate) fn labels(
    topology: &Topology,
    groups: Option<&Groups>,
    classes: Option<Vec<Option<u32>>>,
) -> (Vec<[i32; 2]>, Labels) {
    let class_bits = 31 - groups.map_or(0, Groups::bits);
    let meaning = Labels {
        are_groups: groups.is_some(),
        are_exclusive: classes.is_some(),
        class_bits: class_bits as u16,
    };
    let highest = (1u32 << class_bits) - 1;
    let label = |vertices: [u32; 3]| {
        let group = groups.map_or(0, |groups| groups.numbers[vertices[0] as usize] << class_bits);
        let class = |vertex: u32| classes.as_ref().and_then(|classes| classes[vertex as usize]);
        match vertices.map(class) {
            [Some(a), Some(b), Some(c)] if a == b && b == c && a <= highest => [group | a; 2],
            _ => [group, group | highest],
        }
        .map(u32::cast_signed)
    };
    let labelled = topology.primitives.iter().filter(|_| meaning.exist());
    (labelled.map(|primitive| label(primitive.vertices)).collect(), meaning)
}
