//! The search that suits any grid and any radius.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Lanes, field};
use broadleaf_geometry::vector::sub;

use crate::HashGridView;
use crate::cells::{NARROW, bucket_of};
use crate::screen::Screen;
use crate::unit_cell::{Shift, dot};
use crate::view::{Probe, retain};

/// The box of cells that a search reads, and how it tests their entries.
#[derive(Clone, Copy)]
struct Sweep {
    probe: Probe,
    screen: Screen,
    buckets: u32,
    /// Its first cell within a period, and that period.
    first: [u32; 3],
    first_image: Shift,
    sides: [u32; 3],
    can_screen: bool,
    /// Whether rows may share buckets, so that each must pass over the points of the others.
    checks_cells: bool,
    /// Whether the whole table is read as one row.
    is_whole: bool,
}

impl HashGridView<'_> {
    /// The squared distance to one image of an entry. Images are counted from the first period.
    #[inline(always)]
    fn squared_to_image(&self, probe: &Probe, slot: u32, image: Shift) -> f64 {
        let (lattice, point) = (self.lattices.of(probe.group), self.entry(slot).0);
        let place = lattice.place(point);
        let shift = by_axis(|axis| image[axis].wrapping_sub(place[axis].0 as i32));
        let mut offset = sub(point, probe.centre);
        if let Some(unit) = lattice.unit {
            offset = unit.shifted(offset, by_axis(|axis| shift[axis].into()));
        }
        dot(offset, offset)
    }

    /// Gives `found` each run of hits, and the image that it is in. With `EVERY_IMAGE` a point comes once for each image within
    /// the radius, and else once.
    #[inline(always)]
    pub(crate) fn search_any<const EVERY_IMAGE: bool>(
        &self,
        probe: Probe,
        mut found: impl FnMut(u32, u32, Shift),
    ) {
        let (lattice, header) = (self.lattices.of(probe.group), self.header.at(0u32));
        let (group, radius) =
            (if self.groups.is_empty() { 0 } else { probe.group }, probe.radius.min(f64::MAX / 8.0));
        let (buckets, (first, sides)) = (field!(header, buckets).load(), lattice.reach(probe.centre, radius));
        let (split, turns) = (lattice.split(first), lattice.turns());
        let (wrapped, anchor) = (lattice.wrapped(probe.centre, split), field!(header, anchor).load());
        let centre @ [x, y, z] = sub(wrapped, anchor);
        let slack = f64::from(f32::EPSILON) * (x.abs() + y.abs() + z.abs() + 3.0 * radius)
            + lattice.rounding(probe.centre);

        // Where a point may have several images within reach, each cell is read once and only the exact test is made.
        let has_one_image =
            lattice.unit.is_none_or(|unit| radius + 64.0 * slack + 1e-5 * unit.extent() < unit.inradius());
        let mut is_by_image = EVERY_IMAGE || has_one_image;
        let [x, y, z] = by_axis(|axis| (turns[axis] == 0) | (sides[axis] <= turns[axis].into()));
        let (is_within_a_period, sides) = (
            x & y & z,
            by_axis(|axis| match turns[axis] {
                turn if turn > 0 && !is_by_image => sides[axis].min(turn.into()),
                _ => sides[axis],
            }),
        );
        // In a box that is not narrow, rows may share buckets. One with more cells than the table has buckets reads all at once.
        let is_narrow = sides[0].max(sides[1]).max(sides[2]) <= NARROW;
        let is_whole = !EVERY_IMAGE
            && !is_narrow
            && sides[0] as f64 * sides[1] as f64 * sides[2] as f64 >= buckets.into();
        is_by_image &= !is_whole || lattice.unit.is_none();
        let can_screen = is_by_image && Screen::can_square(radius + slack);
        let sweep = Sweep {
            probe: Probe { radius, group, ..probe },
            screen: Screen::new(centre, radius, slack),
            buckets,
            first: by_axis(|axis| split[axis].1 as u32),
            first_image: by_axis(|axis| split[axis].0 as i32),
            sides: by_axis(|axis| if is_whole { 1 } else { sides[axis] as u32 }),
            can_screen,
            // Rows on either side of a period's end may share buckets too. A test of one image tells them apart.
            checks_cells: !is_whole && !(is_narrow && (can_screen || EVERY_IMAGE || lattice.unit.is_none())),
            is_whole,
        };
        if is_narrow & can_screen & has_one_image & is_within_a_period {
            self.sweep_narrow(sweep, &mut found)
        } else {
            self.sweep_wide::<EVERY_IMAGE>(sweep, &mut found)
        }
    }

    /// The usual sweep, which fits far fewer registers: it passes at most one end of a period along each axis.
    #[inline(always)]
    fn sweep_narrow(&self, sweep: Sweep, found: &mut impl FnMut(u32, u32, Shift)) {
        let Sweep { probe, buckets, first, sides, .. } = sweep;
        let lattice = self.lattices.of(probe.group);
        let within = by_axis(|axis| match lattice.turns()[axis] {
            0 => sides[axis],
            turn => sides[axis].min(turn - first[axis]),
        });
        // The ends cut the box into up to eight parts, each in one image. A part's number has a bit for each axis.
        let [x, y, z] = by_axis(|axis| u32::from(within[axis] < sides[axis]) << axis);
        let (cut, mut part) = (x | y | z, 0u32);
        loop {
            let image = by_axis(|axis| (part >> axis & 1) as i32);
            let [x, first_y, first_z] = by_axis(|axis| if image[axis] == 0 { first[axis] } else { 0 });
            let [width, ys, zs] =
                by_axis(|axis| if image[axis] == 0 { within[axis] } else { sides[axis] - within[axis] });
            let mut screen = sweep.screen;
            if let Some(unit) = lattice.unit.filter(|_| part != 0) {
                screen = screen.beyond(image, field!(unit.0, rounded_periods).load());
            }
            let (image, mut y, mut z) =
                (by_axis(|axis| image[axis].wrapping_add(sweep.first_image[axis])), 0, 0);
            while z < zs {
                let cell = [x, first_y.wrapping_add(y), first_z.wrapping_add(z)];
                self.read_buckets(
                    bucket_of(by_axis(|axis| cell[axis].into()), probe.group, buckets),
                    width,
                    buckets,
                    probe.from,
                    #[inline(always)]
                    |slot, count| {
                        let (mut hits, is_doubtful) = screen.test(*self.rounded, slot, count);
                        if is_doubtful {
                            hits = retain(
                                hits,
                                #[inline(always)]
                                |at| {
                                    screen.is_sure(self.rounded.load(slot + at))
                                        || self.is_near(&probe, slot + at)
                                },
                            );
                        }
                        found(slot, self.of_group(probe.group, slot, hits), image);
                    },
                );
                (y, z) = if y + 1 < ys { (y + 1, z) } else { (0, z + 1) };
            }
            // The next number that has no other bits.
            part = part.wrapping_sub(cut) & cut;
            if part == 0 {
                return;
            }
        }
    }

    /// The exact test, for a radius below half of each period's height.
    #[inline(always)]
    fn is_near(&self, probe: &Probe, slot: u32) -> bool {
        let mut offset = sub(self.entry(slot).0, probe.centre);
        if let Some(unit) = self.lattices.of(probe.group).unit {
            offset = unit.shifted(offset, unit.centring(offset));
        }
        dot(offset, offset) <= probe.radius * probe.radius
    }

    /// Reads the box a row at a time, and ends a row where a period does.
    #[inline(always)]
    fn sweep_wide<const EVERY_IMAGE: bool>(&self, sweep: Sweep, found: &mut impl FnMut(u32, u32, Shift)) {
        let Sweep { probe, buckets, first, sides, can_screen, checks_cells, .. } = sweep;
        let lattice = self.lattices.of(probe.group);
        let (turns, mut step, mut image) = (lattice.turns(), [0u32; 3], [0u32; 3]);
        while step[2] < sides[2] {
            let cell =
                by_axis(|axis| first[axis].wrapping_add(step[axis]).wrapping_sub(image[axis] * turns[axis]));
            let width = (sides[0] - step[0]).min(if turns[0] > 0 { turns[0] - cell[0] } else { u32::MAX });
            let mut screen = sweep.screen;
            if let Some(unit) = lattice.unit.filter(|_| image[0] | image[1] | image[2] != 0) {
                screen =
                    screen.beyond(by_axis(|axis| image[axis] as i32), field!(unit.0, rounded_periods).load());
            }
            let own_image = by_axis(|axis| (image[axis] as i32).wrapping_add(sweep.first_image[axis]));
            self.read_buckets(
                bucket_of(by_axis(|axis| cell[axis].into()), probe.group, buckets),
                if sweep.is_whole { buckets } else { width.min(buckets) },
                buckets,
                probe.from,
                #[inline(always)]
                |slot, count| {
                    let (mut hits, is_doubtful) = match can_screen {
                        true => screen.test(*self.rounded, slot, count),
                        false => (Lanes::first(count), true),
                    };
                    hits = self.of_group(probe.group, slot, hits);
                    if is_doubtful || checks_cells {
                        hits = retain(
                            hits,
                            #[inline(always)]
                            |at| {
                                // Mostly it is one entry that put its whole run in doubt.
                                if !(can_screen && screen.is_sure(self.rounded.load(slot + at))) {
                                    let squared = match EVERY_IMAGE {
                                        true => self.squared_to_image(&probe, slot + at, own_image),
                                        false => self.neighbor(&probe, slot + at).distance_squared,
                                    };
                                    if squared > probe.radius * probe.radius {
                                        return false;
                                    }
                                }
                                !checks_cells || {
                                    let [x, y, z] = lattice.cell(self.entry(slot + at).0);
                                    ((x as u32).wrapping_sub(cell[0]) < width)
                                        & (y as u32 == cell[1])
                                        & (z as u32 == cell[2])
                                }
                            },
                        );
                    }
                    found(slot, hits, own_image);
                },
            );
            let next =
                |axis: usize| image[axis] + u32::from(turns[axis] > 0 && cell[axis] + 1 == turns[axis]);
            (step, image) = match step {
                [x, y, z] if x + width < sides[0] => ([x + width, y, z], [image[0] + 1, image[1], image[2]]),
                [_, y, z] if y + 1 < sides[1] => ([0, y + 1, z], [0, next(1), image[2]]),
                [_, _, z] => ([0, 0, z + 1], [0, 0, next(2)]),
            };
        }
    }
}
