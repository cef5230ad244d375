//! Checking trees on the host.

use broadleaf_algorithms::require;
use broadleaf_device::Stream;

use super::forest::Trees;
use crate::Result;
use crate::tree::fit::in_parent;
use crate::tree::{LOOSE, Node, Shape, WIDTH};

/// The least or greatest of the values that are numbers, or NaN.
fn extreme(values: &[f32], row: usize) -> f32 {
    values.iter().copied().fold(f32::NAN, if row < 3 { f32::min } else { f32::max })
}

fn is_same(a: f32, b: f32) -> bool {
    a == b || a.is_nan() && b.is_nan()
}

impl Trees {
    /// Every parent and octet is exactly the union of its children, and no leaf is there twice.
    pub fn validate(&self, stream: &Stream) -> Result<()> {
        let (nodes, items) = (self.nodes.to_vec(stream)?, self.items.to_vec(stream)?);
        for shape in self.stored_shapes.to_vec(stream)? {
            let node = |level, index| &nodes[shape.node(level, index) as usize];
            for level in 0..=shape.top {
                let live = Shape::nodes_over(shape.live, level);
                for index in 0..live.next_multiple_of(WIDTH) {
                    let own = (index < live).then(|| node(level, index));
                    let parent = (level < shape.top).then(|| node(level + 1, index / WIDTH));
                    let fits = self.summarises(own, parent, (index % WIDTH) as usize);
                    require!(fits, "node {index} of level {level} does not match its children");
                }
            }
            let mut seen = vec![false; shape.capacity as usize];
            for position in 0..shape.live {
                let (packet, lane) = (position / WIDTH, (position % WIDTH) as usize);
                if !node(0, packet).bounds[0].0[lane].is_nan() {
                    let id = items[(shape.first_packet + packet) as usize].ids.0[lane] & !LOOSE;
                    let is_new = seen.get_mut(id as usize).is_some_and(|seen| !std::mem::replace(seen, true));
                    require!(is_new, "leaf {id} is there twice, or is out of range");
                }
            }
        }
        Ok(())
    }

    fn summarises(&self, node: Option<&Node>, parent: Option<&Node>, lane: usize) -> bool {
        let bounds_fit = (0..6).all(|row| {
            let values = node.map_or(&[][..], |node| &node.bounds[row].0);
            let octets = node.iter().flat_map(|node| node.octets[row]);
            values.chunks(8).zip(octets).all(|(eight, octet)| is_same(extreme(eight, row), octet))
                && parent.is_none_or(|parent| {
                    let origins = [node.unwrap_or(parent).origin, parent.origin];
                    is_same(in_parent(extreme(values, row), row as u32, origins), parent.bounds[row].0[lane])
                })
        });
        let labels_fit = node.zip(parent).filter(|_| self.labels.exist()).is_none_or(|(node, parent)| {
            let [lowest, highest] = parent.labels.map(|row| Some(row.0[lane]));
            node.labels[0].0.into_iter().min() == lowest && node.labels[1].0.into_iter().max() == highest
        });
        bounds_fit && labels_fit
    }
}
