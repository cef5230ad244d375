//! The labels by which a mesh's searches skip whole subtrees.

use broadleaf_bvh::VertexGroups;
use broadleaf_bvh::tree::Labels;

use super::topology::Topology;

/// Each primitive's lowest and highest label, and what they mean. A label is a group's number above a filter's class.
pub(crate) fn labels(
    topology: &Topology,
    groups: Option<&VertexGroups>,
    classes: Option<Vec<Option<u32>>>,
) -> (Vec<[i32; 2]>, Labels) {
    let class_bits = 31 - groups.map_or(0, VertexGroups::bits);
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
