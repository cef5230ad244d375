//! The launches that fill a draft from each kind of recipe.

use std::sync::Arc;

use broadleaf_algorithms::{Kept, require};
use broadleaf_device::Stream;
use broadleaf_surface::Surface;
use broadleaf_volume::{Grids, Transform};

use super::scratch::{DraftMemory, SphereMemory};
use crate::build::*;
use crate::{Band, Particles, Recipe, Result};

/// Each step of an offset makes the distances anew.
const MOST_STEPS: f64 = 1024.0;

/// Round numbers put faces through voxels, where rounding would decide each sign and leave cracks and holes. So signs are taken so
/// many voxels away, in a direction that lies in no likely face, and an offset goes that much further out.
const TIE_BREAK: [f64; 3] = [3.1e-5, 4.3e-5, 5.9e-5];

/// A recipe whose inputs have been checked and are on the device.
#[derive(Clone, Copy)]
pub(super) enum Plan<'a> {
    Faces {
        faces: Faces<'a>,
        is_closed: bool,
    },
    Spheres {
        given: ParticleTables<'a>,
        is_batch: bool,
        skips_invalid: bool,
    },
    /// The union of two operands, which is then negated unless `sign` is 1.
    Combine {
        operands: [Operand<'a>; 2],
        sign: f32,
    },
    /// An operand that is redistanced so many times, each after a filter or at a level.
    Repeat {
        operand: Operand<'a>,
        times: u32,
        blurs: bool,
        level: f32,
    },
    Adopt(Operand<'a>),
}

/// The origin and the voxel size of members that are alike and aligned with the axes.
fn placement(transforms: &[Transform]) -> Result<([f64; 3], f64)> {
    let (origin, size) =
        transforms.first().map_or(([0.0; 3], 1.0), |first| (first.origin(), first.voxel_size()[0]));
    let aligned = Transform::uniform(size)?.with_origin(origin)?;
    require!(
        transforms.iter().all(|own| own.agrees_with(&aligned)),
        "meshes and particles need cubic voxels along the axes, the same in all members"
    );
    Ok((origin, size))
}

impl<'a> Plan<'a> {
    pub fn faces(
        stream: &Stream,
        surface: &'a Surface,
        members: Option<usize>,
        (origin, voxel_size): ([f64; 3], f64),
    ) -> Result<Self> {
        stream.device().expect_same(&surface.device())?;
        if let Some(members) = members {
            let ids = surface.group_ids().unwrap_or(&[-1]);
            require!(
                ids.iter().all(|&id| (0..members as i64).contains(&id.into())),
                "the surface needs groups, with ids from 0 to one less than the {members} members"
            );
        }
        let (count, members) = (surface.face_count() as u32, members.unwrap_or(0) as u32);
        Ok(Self::Faces {
            faces: Faces { surface: surface.view(), origin, voxel_size, count, members },
            is_closed: surface.is_closed(),
        })
    }

    fn spheres(stream: &Stream, particles: &'a Particles<'_>, transforms: &[Transform]) -> Result<Self> {
        let (Particles { points, radius, radii, mask, count, offsets, skips_invalid }, (origin, voxel_size)) =
            (particles, placement(transforms)?);
        let (given, sizes, is_batch) = (points.table()?, radii.table()?, !offsets.table()?.is_absent());
        require!(
            given.columns() == 3 && (given.rows() == 0 || given.scalar().is_float()),
            "particles must be rows of three floats"
        );
        require!(
            !sizes.is_absent() || *radius > 0.0 && radius.is_finite(),
            "the radius must be positive and finite, not {radius}"
        );
        require!(
            sizes.is_absent() || (sizes.rows(), sizes.columns()) == (given.rows(), 1),
            "there must be one radius for each of the {} particles",
            given.rows()
        );
        require!(!is_batch || count.table()?.is_absent(), "particles cannot have both offsets and a count");
        let given = ParticleTables {
            points: points.resolve(stream)?,
            radii: radii.resolve(stream)?,
            mask: mask.resolve_integers(stream, "mask", given.rows())?,
            count: count.resolve_integers(stream, "particle count", 1)?,
            offsets: offsets.resolve_integers(stream, "offsets", transforms.len() as u32 + 1)?,
            radius: *radius,
            origin,
            voxel_size,
        };
        Ok(Self::Spheres { given, is_batch: transforms.len() > 1, skips_invalid: *skips_invalid })
    }

    /// For a result with these transforms and this half width.
    pub fn of(
        stream: &Stream,
        recipe: &'a Recipe<'a>,
        transforms: &[Transform],
        half_width: f32,
    ) -> Result<Self> {
        let members = recipe.members()?;
        require!(
            members == transforms.len(),
            "the input has {members} members, and the level set {}",
            transforms.len()
        );
        let operand = |grids: &'a Grids, sign: f32| {
            let band = Band::of_any_class(grids)?;
            require!(
                grids.member_count() == members,
                "the level sets have {members} and {} members",
                grids.member_count()
            );
            Transform::expect_alike("the level sets", transforms, grids.transforms())
                .map_err(|error| crate::Error::Invalid(format!("{error}; resample one of them")))?;
            let widens = matches!(recipe, Recipe::Redistance(_));
            require!(
                widens || band.half_width() as f32 >= half_width * (1.0 - 1e-5),
                "an operand's band is narrower than the result's; redistance it first"
            );
            Ok(Operand {
                grids: grids.members(stream)?,
                background: band.background(),
                scale: sign / band.voxel_size() as f32,
            })
        };
        let combine = |a, b, [first, second, sign]: [f32; 3]| {
            Ok(Self::Combine { operands: [operand(a, first)?, operand(b, second)?], sign })
        };
        match *recipe {
            Recipe::Surface(surface) => Self::faces(stream, surface, None, placement(transforms)?),
            Recipe::Groups(surface, members) => {
                Self::faces(stream, surface, Some(members), placement(transforms)?)
            }
            Recipe::Particles(ref particles) => Self::spheres(stream, particles, transforms),
            Recipe::Union(a, b) => combine(a, b, [1.0, 1.0, 1.0]),
            Recipe::Intersection(a, b) => combine(a, b, [-1.0, -1.0, -1.0]),
            Recipe::Difference(a, b) => combine(a, b, [-1.0, 1.0, -1.0]),
            Recipe::Offset(grids, distance) => {
                // Both ends of each edge that the new surface crosses must be in the band.
                let (operand, stride) = (operand(grids, 1.0)?, f64::from(half_width) - 1.0);
                let (voxels, most) = (distance * f64::from(operand.scale), MOST_STEPS * stride);
                require!(
                    voxels.abs() <= most,
                    "an offset must be finite and of at most {most} voxels, not {voxels}; resample first"
                );
                let times = (voxels.abs() / stride - 1e-5).ceil().max(f64::from(voxels != 0.0));
                Ok(Self::Repeat {
                    operand,
                    times: times as u32,
                    blurs: false,
                    level: if times == 0.0 { 0.0 } else { (voxels / times + TIE_BREAK[0]) as f32 },
                })
            }
            Recipe::Smooth(grids, times) => {
                require!(
                    f64::from(times) <= MOST_STEPS,
                    "smoothing takes at most {MOST_STEPS} iterations, not {times}"
                );
                Ok(Self::Repeat { operand: operand(grids, 1.0)?, times, blurs: true, level: 0.0 })
            }
            Recipe::Redistance(grids) => {
                Ok(Self::Repeat { operand: operand(grids, 1.0)?, times: 1, blurs: false, level: 0.0 })
            }
            Recipe::Distances(grids) => Ok(Self::Adopt(operand(grids, 1.0)?)),
        }
    }
}

/// One filling of a draft.
pub(super) struct Stages<'a> {
    stream: &'a Stream,
    memory: &'a DraftMemory,
    pub draft: Draft<'a>,
    /// Which of the two sets of values the draft has.
    current: usize,
}

impl<'a> Stages<'a> {
    pub fn begin(stream: &'a Stream, memory: &'a DraftMemory, half_width: f32) -> Result<Self> {
        Ok(Self { stream, memory, draft: memory.begin(stream, half_width)?, current: 0 })
    }

    /// Few shapes are each shared among several threads, so that they fill the device.
    fn slice_bits(&self, shapes: usize) -> u32 {
        let threads = if self.stream.device().is_cuda() { 1 << 17 } else { 1 << 7 };
        (threads / shapes.max(1)).clamp(1, 1024).ilog2()
    }

    fn balls(&self, kept: &Kept<SphereMemory>, rows: usize, is_batch: bool) -> Result<Arc<SphereMemory>> {
        let make = |stream: &Stream, room| SphereMemory::new(stream, room, is_batch);
        Ok(kept.with_room(self.stream, [rows.max(1), usize::MAX], make)?)
    }

    /// Lists the leaves that the band may reach.
    pub fn mark(&self, plan: &Plan<'_>, balls: &Kept<SphereMemory>) -> Result<()> {
        let (stream, draft) = (self.stream, self.draft);
        let leaves_of = |operand: &Operand<'_>| {
            stream.launch_threads(self.memory.capacity(), MarkLeaves { grids: operand.grids, draft })
        };
        match *plan {
            Plan::Faces { faces, is_closed } => {
                let kernel = Mark { shapes: faces, draft, slice_bits: self.slice_bits(faces.count as usize) };
                stream.launch_blocks(kernel.items() as usize, kernel)?;
                if !is_closed {
                    stream.launch_rounds(
                        self.memory.capacity() / 64,
                        SpanHoles { faces, draft },
                        self.memory.barrier.slice_mut(),
                    )?;
                }
            }
            Plan::Spheres { given, is_batch, .. } => {
                let rows = given.points.rows() as usize;
                let balls = self.balls(balls, rows, is_batch)?;
                let (spheres, indices) =
                    (balls.spheres(rows), rows.max(given.offsets.rows() as usize).max(1));
                stream.launch(indices, PlaceSpheres { given, spheres, draft })?;
                let kernel = Mark { shapes: spheres, draft, slice_bits: self.slice_bits(rows) };
                stream.launch_blocks(kernel.items() as usize, kernel)?;
            }
            Plan::Combine { operands, .. } => operands.iter().try_for_each(leaves_of)?,
            Plan::Repeat { operand, .. } | Plan::Adopt(operand) => leaves_of(&operand)?,
        }
        Ok(())
    }

    /// Gives the marked leaves their values, and finds those to keep.
    pub fn fill(&mut self, plan: &Plan<'_>, balls: &Kept<SphereMemory>, waits: bool) -> Result<()> {
        self.draft.values = self.memory.values(self.stream, 0)?;
        let (stream, draft, leaves) = (self.stream, self.draft, self.memory.capacity());
        let nearest = Trusted { outside: false, inside: false, nearest: true, exact_leaves: false };
        match *plan {
            Plan::Faces { faces, .. } => {
                stream.launch_blocks(leaves, FaceDistances { faces, draft })?;
                let origin = [0, 1, 2].map(|axis| faces.origin[axis] + TIE_BREAK[axis] * faces.voxel_size);
                stream.launch_blocks(leaves, FaceSigns { faces: Faces { origin, ..faces }, draft })?;
            }
            Plan::Spheres { given, is_batch, .. } if given.points.rows() > 0 => {
                let rows = given.points.rows() as usize;
                let balls = self.balls(balls, rows, is_batch)?;
                let (spheres, tree) = (balls.spheres(rows), balls.build_tree(stream, rows, waits)?);
                stream.launch_blocks(leaves, SphereDistances { spheres, tree: tree.view(), draft })?;
                self.redistance(0.0, Trusted { outside: true, ..nearest })?;
            }
            Plan::Spheres { .. } => {}
            Plan::Combine { operands, sign } => {
                stream.launch_blocks(leaves, Combine { operands, draft, sign })?;
                self.redistance(
                    0.0,
                    Trusted { outside: sign > 0.0, inside: sign < 0.0, exact_leaves: true, ..nearest },
                )?;
            }
            Plan::Repeat { operand, times, blurs, level } => {
                stream.launch_blocks(leaves, Combine { operands: [operand; 2], draft, sign: 1.0 })?;
                if level < 0.0 {
                    // Distances inside may be to buried faces, from which the solid must not shrink.
                    self.redistance(0.0, Trusted { outside: true, nearest: false, ..nearest })?;
                }
                for _ in 0..times {
                    (0..if blurs { 3 } else { 0 }).try_for_each(|axis| self.blur(axis))?;
                    self.redistance(level, Trusted { nearest: level != 0.0, ..nearest })?;
                }
            }
            Plan::Adopt(operand) => stream.launch_threads(leaves, Adopt { operand, draft })?,
        }
        Ok(stream.launch_blocks(leaves, Sift { draft: self.draft })?)
    }

    /// The draft as it was, once it has taken the other set of values for the next stage to write.
    fn turn(&mut self) -> Result<Draft<'a>> {
        let before = self.draft;
        self.current = 1 - self.current;
        self.draft.values = self.memory.values(self.stream, self.current)?;
        Ok(before)
    }

    fn blur(&mut self, axis: u32) -> Result<()> {
        let draft = self.turn()?;
        Ok(self
            .stream
            .launch_blocks(self.memory.capacity(), Blur { draft, result: self.draft.values, axis })?)
    }

    fn redistance(&mut self, level: f32, trusted: Trusted) -> Result<()> {
        let (surface, leaves) = (
            Level { draft: self.turn()?, sides: self.memory.sides(self.stream)?, level },
            self.memory.capacity(),
        );
        self.stream.launch_blocks(leaves, FindSigns { surface })?;
        self.stream.launch_threads(leaves, Widen { surface })?;
        Ok(self.stream.launch_blocks(leaves, Redistance { surface, result: self.draft.values, trusted })?)
    }
}
