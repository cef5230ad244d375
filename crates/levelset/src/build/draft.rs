//! The leaves of a level set in the making, in no particular order.

use broadleaf_algorithms::{KeySet, Rejects};
use broadleaf_device::math::{Real, set_bits};
use broadleaf_device::{KernelArg, Lane, LaneRow, Lanes, Place, SliceMut, field};
use broadleaf_volume::Coord;
use bytemuck::{Pod, Zeroable};

use crate::cells::moved;

/// A leaf's values in the grid's order, as rows with a voxel for each lane.
pub(crate) type Rows = [LaneRow<f32>; ROWS as usize];
pub(crate) const ROWS: u32 = 16;

/// The furthest from the origin that a band may reach, in voxels.
pub(crate) const FURTHEST: f64 = 2_147_483_000.0;

/// The least depth of a voxel that is inside, so that two solids which touch leave no sheet of zeros between them.
pub(crate) const LEAST_DEPTH: f32 = 1e-6;

/// The place in its leaf of the voxel of a row and a lane.
#[inline(always)]
pub(crate) fn voxel_at(row: u32, lane: Lane) -> [u32; 3] {
    [row / 2, row % 2 * 4 + lane.index() / 8, lane.index() % 8]
}

#[inline(always)]
pub(crate) fn value_at(rows: Place<'_, Rows>, [x, y, z]: [u32; 3]) -> Place<'_, f32> {
    rows.at(2 * x + y / 4).lane(8 * y + z)
}

/// Sets each row to what `value` gives for it.
#[inline(always)]
pub(crate) fn set_rows(lanes: Lanes, rows: Place<'_, Rows>, value: impl Fn(u32, Lane) -> f32) {
    for row in 0..ROWS {
        lanes.store(
            rows.at(row),
            lanes.each(
                #[inline(always)]
                |lane| value(row, lane),
            ),
        );
    }
}

/// Sets a row to what `value` makes of each number of another row, or of the same one.
#[inline(always)]
pub(crate) fn map_row(
    lanes: Lanes,
    [from, to]: [Place<'_, LaneRow<f32>>; 2],
    value: impl Fn(f32, Lane) -> f32,
) {
    let old = lanes.load(from);
    lanes.store(
        to,
        lanes.each(
            #[inline(always)]
            |lane| value(old.of(lane), lane),
        ),
    );
}

/// The same for each row of a leaf.
#[inline(always)]
pub(crate) fn map_rows(
    lanes: Lanes,
    [from, to]: [Place<'_, Rows>; 2],
    value: impl Fn(f32, u32, Lane) -> f32,
) {
    for row in 0..ROWS {
        map_row(
            lanes,
            [from.at(row), to.at(row)],
            #[inline(always)]
            |old, lane| value(old, row, lane),
        );
    }
}

/// In the rows whose bits are set, keeps the lesser of each value and `value`. That gets the place of the row's first voxel,
/// and the offset from there to the lane's.
#[inline(always)]
pub(crate) fn lower_rows(
    lanes: Lanes,
    least: Place<'_, Rows>,
    rows: u32,
    value: impl Fn([f32; 3], [f32; 3]) -> f32,
) {
    for row in set_bits(rows) {
        let first = [(row / 2) as f32, (row % 2 * 4) as f32, 0.0];
        map_row(
            lanes,
            [least.at(row); 2],
            #[inline(always)]
            |old, lane| {
                let [_, y, z] = voxel_at(0, lane);
                old.at_most(value(first, [0.0, y as i32 as f32, z as i32 as f32]))
            },
        );
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Leaf {
    pub origin: Coord,
    pub member: u32,
    /// For a leaf that has no values yet, whether it is inside.
    pub is_inside: u32,
    /// Whether its values are known to be distances already.
    pub is_exact: u32,
    /// A bit for each x at which the surface passes through a cell whose lowest corner is in this leaf.
    pub is_crossed: u32,
    /// Whether it has an active voxel.
    pub is_kept: u32,
}

impl Leaf {
    /// The origin of the leaf so many leaves away.
    #[inline(always)]
    pub fn beside(&self, step: [i32; 3]) -> Coord {
        moved(self.origin, step, 8)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Tally {
    /// The leaves that were asked for. Far beyond the capacity it is a lower bound.
    pub count: u32,
    /// How many leaves have values. They are the first.
    pub filled: u32,
    /// The leaves that a round of a flood starts from.
    pub front: [u32; 2],
    pub skipped: Rejects,
}

/// A member and a leaf's coordinates do not fit one key, so they are looked up in two steps, as a volume's builder does.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Draft<'a> {
    pub columns: KeySet<'a>,
    pub set: KeySet<'a>,
    /// By slot of the set, one more than the leaf's number. It is 0 until the leaf is listed.
    pub numbers: SliceMut<'a, u32>,
    pub leaves: SliceMut<'a, Leaf>,
    pub values: SliceMut<'a, Rows>,
    pub tally: SliceMut<'a, Tally>,
    pub half_width: f32,
}

const OCCUPIED: u64 = 1 << 63;

#[inline(always)]
fn column_key(member: u32, [x, y, _]: Coord) -> u64 {
    OCCUPIED | u64::from(member) << 48 | u64::from(x as u32 >> 3) << 19 | u64::from(y as u32 >> 13)
}

#[inline(always)]
fn leaf_key(column: u32, [_, y, z]: Coord) -> u64 {
    OCCUPIED | u64::from(column) << 39 | u64::from(y as u32 >> 3 & 1023) << 29 | u64::from(z as u32 >> 3)
}

#[inline(always)]
fn probes(key: u64) -> impl Fn(u32) -> u32 {
    let mixed = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let home = ((mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32;
    move |attempt| home.wrapping_add(attempt)
}

impl<'a> Draft<'a> {
    #[inline(always)]
    pub fn tally(&self) -> Place<'a, Tally> {
        self.tally.at(0u32)
    }

    /// The leaves to work on: all of them, or none if they do not fit.
    #[inline(always)]
    pub fn live(&self) -> u32 {
        let count = field!(self.tally(), count).load();
        if count as usize <= self.leaves.len() { count } else { 0 }
    }

    /// Whether so many leaves were asked for that marking may stop.
    #[inline(always)]
    pub fn is_swamped(&self) -> bool {
        field!(self.tally(), count).load_latest() > self.set.slots() / 4 * 3
    }

    #[inline(always)]
    pub fn skip(&self, item: u32) {
        Rejects::add(field!(self.tally(), skipped), item);
    }

    /// Asks for the leaf at `origin`, and gives its record to the one thread that adds it.
    #[inline(always)]
    pub fn add(&self, member: u32, origin: Coord) -> Option<Place<'a, Leaf>> {
        let gives_up = |attempt: u32| attempt % 16 == 15 && self.is_swamped();
        let key = column_key(member, origin);
        let key = leaf_key(self.columns.insert(key, probes(key), gives_up)?.0, origin);
        let (slot, true) = self.set.insert(key, probes(key), gives_up)? else { return None };
        let number = field!(self.tally(), count).fetch_add(1);
        if number as usize >= self.leaves.len() {
            return None;
        }
        self.leaves.store(number, Leaf { origin, member, ..Leaf::zeroed() });
        self.numbers.store(slot, number + 1);
        Some(self.leaves.at(number))
    }

    /// The number of the leaf at `origin`, if it is among the first `among`.
    #[inline(always)]
    pub fn find(&self, member: u32, origin: Coord, among: u32) -> Option<u32> {
        let key = column_key(member, origin);
        let key = leaf_key(self.columns.find(key, probes(key), self.columns.slots())?, origin);
        let number = self.numbers.load(self.set.find(key, probes(key), self.set.slots())?).wrapping_sub(1);
        (number < among).then_some(number)
    }
}
