//! Packing environments into one volume: side by side along x, each in leaves of its own.

use broadleaf_algorithms::Rejects;
use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, SliceMut, Table, field};
use broadleaf_volume::{Coord, Flags, PointSource, VolumeView};
use bytemuck::{Pod, Zeroable};

/// The leaves from 0 to the end of the range of coordinates.
const ROW: u32 = 1 << 28;

/// Particles as a kernel sees them.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ParticleSource<'a> {
    /// Their positions, mask and count.
    pub points: PointSource<'a>,
    /// Absent if all are in environment 0.
    pub(crate) environments: Table<'a>,
    pub(crate) environment_count: u32,
}

impl ParticleSource<'_> {
    /// The environment and voxel of a particle that is live, enabled and valid.
    #[inline(always)]
    pub fn read(&self, particle: u32) -> Option<(u32, Coord)> {
        let (_, voxel) = self.points.live_voxel(particle)?;
        let [environment] =
            if self.environments.is_absent() { [0] } else { self.environments.integers(particle) };
        (0..self.environment_count.into()).contains(&environment).then_some((environment as u32, voxel))
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Placement {
    /// Whole leaves, to be added with wrapping.
    pub offset: Coord,
    /// Where along the row it starts, in leaves. The next starts there too if this one takes no room.
    pub first_leaf: u32,
}

/// An environment's box, in a form that grows by maxima from zero: the complement of its least biased
/// coordinates, and then its greatest.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Extent {
    /// All are zero until it has a particle, and none is after that.
    sides: [u32; 6],
    /// Whether the last packing gave it room. This outlives the box.
    pub is_placed: u32,
    padding: u32,
}

const BIAS: u32 = 1 << 31;

impl Extent {
    /// Its first leaf, and the leaves that it takes along x with the gap after it.
    #[inline(always)]
    fn span(&self) -> (Coord, u32) {
        let first = by_axis(|axis| (!self.sides[axis] ^ BIAS) as i32 & !7);
        let end = (u64::from(self.sides[3]) + 1) / 8 + 1;
        (first, if self.sides[0] == 0 { 0 } else { (end - u64::from(!self.sides[0] / 8)) as u32 })
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct PackingState {
    arrivals: u32,
    skipped: Rejects,
    unplaced: u32,
    skips_invalid: u32,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Packing<'a> {
    pub state: SliceMut<'a, PackingState>,
    pub extents: SliceMut<'a, Extent>,
    /// The grid takes these over once its volume has accepted the particles.
    pub proposed: SliceMut<'a, Placement>,
}

impl Packing<'_> {
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn absent() -> Self {
        Self { state: SliceMut::empty(), extents: SliceMut::empty(), proposed: SliceMut::empty() }
    }

    #[inline(always)]
    pub fn is_absent(&self) -> bool {
        self.state.is_empty()
    }

    /// Adds what went wrong in packing to the status of the rebuild that followed it.
    #[inline(always)]
    pub fn report(&self, volume: &VolumeView<'_>) {
        if !self.is_absent() {
            let PackingState { skipped, unplaced, skips_invalid, .. } = self.state.load(0u32);
            volume.status().amend(Flags::UNPLACED.when(unplaced != 0), skipped, skips_invalid != 0);
        }
    }
}

/// A thread bounds this many particles together, since an environment's are often listed together.
const STRETCH: u32 = 8;
const SCOUTS: u32 = 32;

/// Only the leaves matter, so a side moves a leaf at a time, which spares most atomics.
#[inline(always)]
fn sides_of(voxel: Coord) -> [u32; 6] {
    let [x, y, z] = by_axis(|axis| voxel[axis] as u32 ^ BIAS);
    [!x | 7, !y | 7, !z | 7, x | 6, y | 7, z | 7]
}

#[inline(always)]
fn grow(extent: Place<'_, Extent>, sides: [u32; 6]) {
    let seen = extent.load();
    let grow = |side: usize| {
        if sides[side] > seen.sides[side] {
            field!(extent, sides).at(side).fetch_max(sides[side]);
        }
    };
    _ = (grow(0), grow(1), grow(2), grow(3), grow(4), grow(5));
}

/// Its work items are runs of as many particles as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct BoundEnvironments<'a> {
    pub particles: ParticleSource<'a>,
    pub packing: Packing<'a>,
}

impl BlockKernel for BoundEnvironments<'_> {
    type Shared = ();
    const GRAIN: u32 = 32;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Packing { state, extents, proposed }, (live, is_clamped)) =
            (&self.packing, self.particles.points.live());
        // If all threads began at once, all would find the boxes empty and queue to grow them.
        let spacing = live / (block.count() * SCOUTS);
        block.for_each(
            if spacing > 0 { SCOUTS } else { 0 },
            #[inline(always)]
            |scout| {
                if let Some((environment, voxel)) =
                    self.particles.read((block.index() * SCOUTS + scout) * spacing)
                {
                    grow(extents.at(environment), sides_of(voxel));
                }
            },
        );
        block.share(
            live.div_ceil(STRETCH),
            #[inline(always)]
            |stretch| {
                let mut pending: Option<(u32, [u32; 6])> = None;
                for particle in stretch * STRETCH..live.min((stretch * STRETCH).saturating_add(STRETCH)) {
                    let Some((environment, voxel)) = self.particles.read(particle) else { continue };
                    let mut sides = sides_of(voxel);
                    match pending {
                        Some((earlier, [a, b, c, d, e, f])) if earlier == environment => {
                            let most = |side: usize, earlier: u32| sides[side].max(earlier);
                            sides = [most(0, a), most(1, b), most(2, c), most(3, d), most(4, e), most(5, f)];
                        }
                        Some((earlier, sides)) => grow(extents.at(earlier), sides),
                        None => {}
                    }
                    pending = Some((environment, sides));
                }
                if let Some((environment, sides)) = pending {
                    grow(extents.at(environment), sides);
                }
            },
        );
        if !block.finishes_last(block.count(), field!(state.at(0u32), arrivals)) {
            return;
        }
        let count = extents.len() as u32;
        let width = |environment: u32| extents.load(environment).span().1;
        // If the row is too short, those that want more than an equal share are left out.
        let [wanted] = block.reduce(count, [0], |at| [width(at)], |a, b| [a[0].saturating_add(b[0])]);
        let widest = if wanted <= ROW { ROW } else { ROW / count };
        block.scan(
            count,
            |at| if width(at) <= widest { width(at) } else { 0 },
            #[inline(always)]
            |at, first_leaf| {
                let extent = extents.load(at);
                let ((first, width), start) = (extent.span(), [(first_leaf * 8) as i32, 0, 0]);
                // Moving a box that is wider than the positive range would wrap it round.
                let stays = |axis: usize| {
                    axis > 0 && extent.sides[3 + axis].wrapping_sub(!extent.sides[axis]) >= BIAS
                };
                let offset = by_axis(|axis| {
                    if width == 0 || stays(axis) { 0 } else { start[axis].wrapping_sub(first[axis]) }
                });
                proposed.store(at, Placement { offset, first_leaf });
                extents.store(at, Extent { is_placed: (width <= widest).into(), ..Extent::zeroed() });
            },
        );
        let unplaced = (wanted > ROW).into();
        block.once(|| {
            let skips_invalid = self.particles.points.skips_invalid.into();
            state.store(0u32, PackingState { unplaced, skips_invalid, ..Zeroable::zeroed() });
            if is_clamped {
                Rejects::flag_extent(field!(state.at(0u32), skipped));
            }
        });
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PackParticles<'a> {
    pub particles: ParticleSource<'a>,
    pub packing: Packing<'a>,
    pub voxels: SliceMut<'a, Coord>,
    pub mask: SliceMut<'a, u8>,
}

impl Kernel for PackParticles<'_> {
    #[inline(always)]
    fn run(&self, particle: u32) {
        let Packing { state, extents, proposed } = &self.packing;
        let placed = self
            .particles
            .read(particle)
            .filter(|&(environment, _)| field!(extents.at(environment), is_placed).load() != 0);
        self.mask.store(particle, placed.is_some().into());
        if let Some((environment, voxel)) = placed {
            let offset = proposed.load(environment).offset;
            self.voxels.store(particle, by_axis(|axis| voxel[axis].wrapping_add(offset[axis])));
        } else if self.particles.points.live_member(particle).is_some() {
            Rejects::add(field!(state.at(0u32), skipped), particle);
        }
    }
}
