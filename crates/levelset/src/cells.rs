//! The cells between eight voxels, and the triangles that marching cubes puts in them.
//!
//! Corner `4 x + 2 y + z` is at that offset from the lowest. A cell's *case* has a bit for each corner that is inside.

use broadleaf_device::math::{by_axis, by_eight};
use broadleaf_device::{Lanes, Place, SliceMut, field};
use broadleaf_volume::Coord;
use bytemuck::{Pod, Zeroable};

/// What a link holds where there is no leaf: the side of the surface that the whole place is on.
pub(crate) const OUTSIDE: u32 = u32::MAX;
pub(crate) const INSIDE: u32 = u32::MAX - 1;

/// The voxel that is `by` steps away.
#[inline(always)]
pub(crate) fn moved(voxel: Coord, step: [i32; 3], by: i32) -> Coord {
    by_axis(|axis| voxel[axis].wrapping_add(by * step[axis]))
}

/// The step out of a cube through one of its six sides.
#[inline(always)]
pub(crate) fn step_through(side: i32) -> [i32; 3] {
    by_axis(|axis| if axis as i32 == side / 2 { side % 2 * 2 - 1 } else { 0 })
}

/// What the cells of a leaf need.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Sides {
    /// The voxels that are inside: for each x, bit `8 y + z`.
    pub inside: [u64; 8],
    /// By corner, the number of this leaf and of the seven that its last cells reach into.
    pub links: [u32; 8],
}

impl Sides {
    /// Fills in those of a leaf from a mask for each of its 16 rows, and a link for each corner.
    #[inline(always)]
    pub fn store(
        lanes: Lanes,
        sides: Place<'_, Self>,
        row: impl Fn(u32) -> u32,
        link: impl Fn([i32; 3]) -> u32,
    ) {
        for number in 0..16 {
            let bits = row(number);
            lanes.for_each_below(1, |_| field!(sides, inside).cast::<[u32; 16]>().at(number).store(bits));
        }
        lanes.for_each_below(
            8,
            #[inline(always)]
            |lane| {
                let corner = lane.index() as i32;
                field!(sides, links).at(lane.index()).store(link([corner >> 2, corner >> 1 & 1, corner & 1]));
            },
        );
    }
}

/// The 64 cells at one x of a leaf: for each corner, those in which it is inside.
#[derive(Clone, Copy)]
pub(crate) struct Plane([u64; 8]);

impl Plane {
    #[inline(always)]
    pub fn of(sides: &SliceMut<'_, Sides>, leaf: u32, x: u32) -> Self {
        const FIRST_Z: u64 = 0x0101_0101_0101_0101;
        let links = field!(sides.at(leaf), links);
        let at = |x: u32| {
            let plane = |corner: u32| match links.at(x / 8 * 4 + corner).load() {
                OUTSIDE => 0,
                INSIDE => u64::MAX,
                leaf => field!(sides.at(leaf), inside).at(x % 8).load(),
            };
            let next_z = |own: u64, beyond: u64| (own & !FIRST_Z) >> 1 | (beyond & FIRST_Z) << 7;
            let (own, beyond_y) = (plane(0), plane(2));
            let (shifted, shifted_beyond) = (next_z(own, plane(1)), next_z(beyond_y, plane(3)));
            [own, shifted, own >> 8 | beyond_y << 56, shifted >> 8 | shifted_beyond << 56]
        };
        let ([a, b, c, d], [e, f, g, h]) = (at(x), at(x + 1));
        Self([a, b, c, d, e, f, g, h])
    }

    /// The cells that the surface passes through.
    #[inline(always)]
    pub fn crossed(&self) -> u64 {
        let [a, b, c, d, e, f, g, h] = self.0;
        (a | b | c | d | e | f | g | h) & !(a & b & c & d & e & f & g & h)
    }

    /// For each axis, the voxels whose edge along it is crossed.
    #[inline(always)]
    pub fn edges(&self) -> [u64; 3] {
        [self.0[0] ^ self.0[4], self.0[0] ^ self.0[2], self.0[0] ^ self.0[1]]
    }

    #[inline(always)]
    pub fn triangles(&self, cell: u32) -> Triangles {
        let [a, b, c, d, e, f, g, h] = by_eight(|corner| (self.0[corner] >> cell & 1) << corner);
        Triangles(CASES[(a | b | c | d | e | f | g | h) as usize])
    }
}

/// Their count in the low four bits, and then four bits for the edge of each vertex. They face outward.
#[derive(Clone, Copy)]
pub(crate) struct Triangles(u64);

impl Triangles {
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.0 as u32 & 15
    }

    /// The edge that a vertex of a triangle is on: the offset of its start, and its axis.
    #[inline(always)]
    pub fn edge(self, triangle: u32, vertex: usize) -> ([u32; 3], u32) {
        let edge = (self.0 >> (4 + 12 * triangle + 4 * vertex as u32)) as u32 & 15;
        let start = start_of(edge);
        ([start >> 2, start >> 1 & 1, start & 1], edge / 4)
    }
}

/// An edge is numbered by its axis, and then by its offsets along the other two.
#[inline(always)]
const fn start_of(edge: u32) -> u32 {
    let below = 3 >> (edge / 4);
    (edge & 3 & !below) << 1 | edge & below
}

const fn edge_between(a: u32, b: u32) -> u32 {
    let mut edge = 4 * (2 - (a ^ b).trailing_zeros());
    while start_of(edge) != a & b {
        edge += 1;
    }
    edge
}

const fn share_a_face(a: u32, b: u32) -> bool {
    !(start_of(a) ^ start_of(b)) & 7 & !(4 >> (a / 4)) & !(4 >> (b / 4)) != 0
}

/// For each crossed edge, the next on the surface's outline. Seen from outside a face, the outline runs from where its border enters the
/// solid to where it next leaves. That depends on the face alone, so two cells agree about the face between them.
const fn outline(case: u32) -> [u32; 12] {
    let (mut next, mut face) = ([u32::MAX; 12], 0);
    while face < 6 {
        let (base, u, v) =
            ((face % 2) * (4 >> (face / 2)), 4 >> ((face / 2 + 1) % 3), 4 >> ((face / 2 + 2) % 3));
        let corners = if face % 2 == 1 {
            [base, base | u, base | u | v, base | v]
        } else {
            [base, base | v, base | u | v, base | u]
        };
        let mut from = 0;
        while from < 4 {
            let mut to = from + 1;
            while case >> corners[from] & 1 == 0 && case >> corners[to % 4] & 1 != 0 {
                next[edge_between(corners[from], corners[(from + 1) % 4]) as usize] =
                    edge_between(corners[to % 4], corners[(to + 1) % 4]);
                to += 1;
            }
            from += 1;
        }
        face += 1;
    }
    next
}

/// Each loop of the outline becomes a fan. No diagonal lies in a face, where the next cell could have it too, so the mesh is a manifold.
const fn triangles_of(case: u32) -> u64 {
    let (next, mut packed, mut used, mut apex) = (outline(case), 0, 0u32, 0);
    while apex < 12 {
        if next[apex as usize] != u32::MAX && used >> apex & 1 == 0 {
            let (mut fan, mut members, mut edge, mut is_sound) =
                (packed, 1 << apex | 1 << next[apex as usize], next[apex as usize], true);
            while next[edge as usize] != apex {
                let further = next[edge as usize];
                is_sound &= next[further as usize] == apex || !share_a_face(apex, further);
                fan = (fan | ((apex | edge << 4 | further << 8) as u64) << (4 + 12 * (fan & 15))) + 1;
                (members, edge) = (members | 1 << further, further);
            }
            if is_sound {
                (packed, used) = (fan, used | members);
            }
        }
        apex += 1;
    }
    while apex > 0 {
        apex -= 1;
        assert!(next[apex as usize] == u32::MAX || used >> apex & 1 != 0, "a loop has no such fan");
    }
    packed
}

static CASES: [u64; 256] = {
    let (mut cases, mut case) = ([0; 256], 0);
    while case < 256 {
        cases[case as usize] = triangles_of(case);
        case += 1;
    }
    cases
};
