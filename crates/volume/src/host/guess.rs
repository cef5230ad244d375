//! How much scratch a build starts with.

use super::stages::Derivation;
use super::workspace::NodeRoom;
use crate::coord::{LEAF, LOWER, Level, UPPER};
use crate::shapes::{Derived, Element, Rule};
use crate::{Counts, Grids};

/// Scratch for this many leaves is cheap enough to allocate blindly, and keeps a recount to few parts.
const USUAL_LEAVES: u32 = 1 << 17;
const MOST_FULL_LEAVES: u32 = Counts::LIMIT.voxels / LEAF.slots();

/// More than nearly any result needs. The worst case of a dilation is 27 times its source, which is too much.
#[derive(Clone, Copy)]
pub(crate) struct Guess {
    pub counts: Counts,
    /// Whether no result can need more nodes.
    pub is_bound: bool,
}

/// The most nodes of a level that one such node of the source draws into.
pub(crate) fn fan_out(derived: &Derived<'_>, level: Level) -> u32 {
    let Element { min, max, .. } = derived.moves(derived.rule);
    let across = |axis: usize| match derived.rule {
        Rule::REFINE => derived.factors[axis],
        _ => (max[axis] + level.side() - 1).div_euclid(level.side()) - min[axis].div_euclid(level.side()) + 1,
    };
    (across(0) * across(1) * across(2)) as u32
}

/// The most nodes that an operation can make of so many.
fn worst_case(derived: &Derived<'_>, given: Counts) -> Counts {
    let [leaves, lower_nodes, upper_nodes] = [LEAF, LOWER, UPPER].map(|level| fan_out(derived, level));
    let spread = Counts { voxels: 0, leaves, lower_nodes, upper_nodes };
    let mut worst = given.zip(spread, |_, nodes, spread| nodes.saturating_mul(spread));
    if derived.rule == Rule::REFINE {
        // A voxel becomes a run that starts at a multiple of the factor.
        let across =
            |factor: i32| (0..8).map(|at| (at * factor % 8 + factor + 7) as u32 / 8).fold(0, u32::max);
        worst.leaves =
            worst.leaves.min(derived.factors.map(across).into_iter().fold(given.voxels, u32::saturating_mul));
    }
    worst
}

/// Nodes for members that lie by their origins, and so in all eight upper nodes round it.
pub(crate) fn usual_nodes(members: u32) -> Counts {
    let upper_nodes = (8 * members).min(2048);
    Counts { lower_nodes: 2 * upper_nodes, upper_nodes, ..Counts::default() }
}

impl Guess {
    /// For an operation on `first` and `other`.
    pub fn of(derivation: &Derivation<'_>, first: &Grids, other: Option<&Grids>) -> Self {
        let Derivation { derived, second, tiles, .. } = derivation;
        let (other, none) = (other.unwrap_or(first), Counts::default());
        let sum = |a: Counts, b| a.zip(b, |_, a, b| a.saturating_add(b));
        let given = sum(first.capacity(), second.map_or(none, |_| other.capacity()));
        let in_tiles = |grids: &Grids, items| if items > 0 { grids.storage.tiles_as_nodes() } else { none };
        let expanded = sum(given, sum(in_tiles(first, tiles[0]), in_tiles(other, tiles[1])));
        let worst = worst_case(derived, expanded);

        let (members, leaves) = (first.member_count() as u32, derivation.fan_out);
        // How many times the source the result is likely to be, and a count of leaves that it comes near for certain.
        let (likely, certain) = match derived.rule {
            Rule::REFINE => (f64::from(leaves), if derived.mask.is_absent() { worst.leaves } else { 0 }),
            // A little over the leaves that a lone voxel reaches on average.
            Rule::SPREAD => {
                let width = derived.element.max[0] - derived.element.min[0];
                (1.05 * (1.0 + f64::from(width).max(1.0) / 8.0).powi(3), leaves.saturating_mul(members))
            }
            _ => (2.0, 0),
        };
        let usual = Counts {
            voxels: 0,
            leaves: certain.clamp(USUAL_LEAVES, MOST_FULL_LEAVES),
            lower_nodes: 4096,
            upper_nodes: usual_nodes(members).upper_nodes.max(512),
        };
        let wanted = given
            .zip(usual, |_, given, usual| usual.max((f64::from(given) * likely.min(64.0)) as u32))
            .min(worst);
        let room = NodeRoom::holding(wanted);
        let mut counts =
            Counts { voxels: u32::MAX, upper_nodes: room.uppers, lower_nodes: room.lowers, ..wanted }
                .min(Counts::LIMIT);

        let is_bound = counts.max(worst) == counts;
        if !is_bound {
            counts.leaves = counts.leaves.max(USUAL_LEAVES);
        }
        Self { counts, is_bound }
    }
}
