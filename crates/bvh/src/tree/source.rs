//! What trees are built over.

use broadleaf_device::KernelArg;
use broadleaf_device::math::by_axis;

use crate::Aabb;

#[derive(Clone, Copy)]
pub struct Leaf {
    pub bounds: Aabb,
    pub labels: [i32; 2],
    pub id: u32,
    /// Leaves that share one do not pair up.
    pub vertices: [u32; 3],
}

impl Leaf {
    pub const ABSENT: Self =
        Self { bounds: Aabb::EMPTY, labels: [i32::MAX, i32::MIN], id: 0, vertices: [0; 3] };
}

/// Items, each of which becomes a leaf.
pub trait Source: KernelArg {
    /// How many leaves of a tree with this capacity are live, and whether their count had to be clamped.
    fn live(&self, capacity: u32) -> (u32, bool);

    /// The item of each number below that. Those at one place keep this order.
    #[inline(always)]
    fn item(&self, number: u32) -> u32 {
        number
    }

    /// A leaf, and whether its input was invalid.
    fn leaf(&self, item: u32) -> (Leaf, bool);

    /// The lowest and highest corner of a leaf's box, with all their digits.
    fn corners(&self, item: u32) -> [[f64; 3]; 2];

    /// What groups are sorted by.
    fn group_key(&self, item: u32) -> u32;

    /// The point that an item is sorted by, or NaN.
    #[inline(always)]
    fn centre(&self, item: u32) -> [f32; 3] {
        self.leaf(item).0.bounds.centre()
    }

    /// The same with all its digits.
    #[inline(always)]
    fn exact_centre(&self, item: u32) -> [f64; 3] {
        let [min, max] = self.corners(item);
        by_axis(|axis| 0.5 * min[axis] + 0.5 * max[axis])
    }
}
