//! Building and rebuilding the grids of level sets.

use std::ops::DerefMut;

use broadleaf_algorithms::{Kept, Subject, require, with_headroom};
use broadleaf_bvh::Bvh;
use broadleaf_device::{Sorter, Stream};
use broadleaf_surface::Surface;
use broadleaf_volume::{Canvas, Counts, Drawing, Grids, Transform, Volume, VolumeBatch, VolumeOptions};

use super::scratch::{DraftMemory, MOST_LEAVES, SphereMemory};
use super::stages::{Plan, Stages};
use crate::build::{Draft, DrawKept, WriteKept};
use crate::solid::DrawSolid;
use crate::{Band, Isosurface, LevelSetOptions, Recipe, Result};

/// A [`Volume`] or a [`VolumeBatch`].
pub trait Members: DerefMut<Target = Grids> + Sized {
    #[doc(hidden)]
    fn drawn(
        stream: &Stream,
        drawing: &Drawing<'_>,
        transforms: &[Transform],
        options: &VolumeOptions,
    ) -> Result<Self>;
}

impl Members for Volume {
    fn drawn(
        stream: &Stream,
        drawing: &Drawing<'_>,
        transforms: &[Transform],
        options: &VolumeOptions,
    ) -> Result<Self> {
        require!(transforms.len() == 1, "the input has {} members, so it needs a batch", transforms.len());
        Self::from_drawing(stream, drawing, options)
    }
}

impl Members for VolumeBatch {
    fn drawn(
        stream: &Stream,
        drawing: &Drawing<'_>,
        transforms: &[Transform],
        options: &VolumeOptions,
    ) -> Result<Self> {
        Self::from_drawing(stream, drawing, transforms, options)
    }
}

/// The scratch of a level set's builds, for a caller that keeps the grids itself. [`LevelSet`](crate::LevelSet) holds both.
#[derive(Default)]
#[doc(hidden)]
pub struct Builder {
    drafts: Kept<DraftMemory>,
    /// The leaves that the last direct build asked for.
    needed: usize,
    balls: Kept<SphereMemory>,
}

const REDISTANCE_KERNELS: &str = "FindSigns Widen Redistance";
const COMMIT_KERNELS: &str = "Sift DrawKept WriteKept FillInside Summarize";
const FACE_KERNELS: &str = "MarkFaces SpanHoles FaceDistances FaceSigns";

fn expect_fitting(leaves: usize) -> Result<()> {
    let voxels = Counts::LIMIT.voxels;
    require!(
        leaves <= MOST_LEAVES,
        "the band needs over {leaves} leaves of 512 voxels, and a volume holds {voxels} voxels; use larger voxels"
    );
    Ok(())
}

impl Builder {
    /// The kernels that build a surface and then its level set. See `Stream::expect_kernels`.
    pub const MESH_KERNELS: [&str; 5] =
        [Surface::KERNELS, Sorter::KERNELS, FACE_KERNELS, Grids::KERNELS, COMMIT_KERNELS];

    /// Fills a draft, and gives it to `commit`. If it `waits`, the draft grows until it fits, and invalid input is an error.
    fn with_draft<T>(
        &mut self,
        stream: &Stream,
        plan: &Plan<'_>,
        half_width: f32,
        mut room: usize,
        waits: bool,
        commit: impl FnOnce(Draft<'_>, &Drawing<'_>) -> Result<T>,
    ) -> Result<T> {
        let Self { drafts, needed, balls } = self;
        let skips_invalid = matches!(plan, Plan::Spheres { skips_invalid: true, .. });
        let subject = match plan {
            Plan::Faces { .. } => Subject {
                item: "triangle",
                fault: "is not finite, or its band is outside the range of int32",
            },
            Plan::Spheres { .. } => Subject {
                item: "particle",
                fault: "is not finite, has a radius that is not positive, or is outside the range of int32",
            },
            _ => Subject { item: "voxel", fault: "is not a number, or is outside the range of int32" },
        };
        let own: &[_] = match plan {
            Plan::Faces { .. } => &[FACE_KERNELS],
            Plan::Spheres { .. } => &[
                Bvh::KERNELS,
                Sorter::KERNELS,
                "PlaceSpheres MarkSpheres SphereDistances",
                REDISTANCE_KERNELS,
            ],
            _ => &["MarkLeaves Adopt Combine Blur", REDISTANCE_KERNELS],
        };
        stream.expect_kernels(&[own, &[Grids::KERNELS, COMMIT_KERNELS]].concat());
        room = room.max(with_headroom(*needed as u64) as usize).clamp(1024, MOST_LEAVES);
        loop {
            let memory = drafts.with_room(stream, [room, room], DraftMemory::new)?;
            let mut fits = || -> Result<bool> {
                if !waits {
                    return Ok(true);
                }
                let tally = memory.tally.get(stream, 0)?;
                subject.refuse(&tally.skipped.unless_skipping(skips_invalid))?;
                *needed = tally.count as usize;
                expect_fitting(*needed)?;
                // Marking stops soon after the table fills, so such a count says little.
                room = (if 2 * *needed > 3 * memory.capacity() {
                    4 * *needed
                } else {
                    with_headroom(*needed as u64) as usize
                })
                .min(MOST_LEAVES);
                Ok(*needed <= memory.capacity())
            };
            let mut stages = Stages::begin(stream, &memory, half_width)?;
            stages.mark(plan, balls)?;
            if !fits()? {
                continue;
            }
            stages.fill(plan, balls, waits)?;
            // Filling may add leaves or find invalid values, except from a mesh.
            if matches!(plan, Plan::Faces { .. }) || fits()? {
                let (draft, leaves) = (stages.draft, memory.capacity());
                let draw =
                    |canvas: Canvas<'_>| Ok(stream.launch_threads(leaves, DrawKept { draft, canvas })?);
                return commit(draft, &Drawing { draw: &draw, skips_invalid });
            }
        }
    }

    fn write(stream: &Stream, draft: Draft<'_>, grids: &mut Grids, waits: bool) -> Result<()> {
        let band = Band::of(grids)?;
        let (voxel_size, background) = (band.voxel_size() as f32, band.background());
        stream.launch_blocks(
            draft.leaves.len(),
            WriteKept { draft, grids: grids.members(stream)?, voxel_size, background },
        )?;
        grids.fill_inside(stream)?;
        if waits { grids.check(stream) } else { Ok(()) }
    }

    fn room_for(stream: &Stream, recipe: &Recipe<'_>, waits: bool) -> Result<usize> {
        if waits {
            recipe.operands().iter().try_for_each(|operand| operand.check(stream))?;
        }
        let leaves: u64 = recipe.operands().iter().map(|operand| u64::from(operand.capacity().leaves)).sum();
        Ok(with_headroom(leaves) as usize)
    }

    fn build_plan<G: Members>(
        &mut self,
        stream: &Stream,
        plan: &Plan<'_>,
        room: usize,
        transforms: &[Transform],
        options: &LevelSetOptions,
    ) -> Result<G> {
        let of_volume = options.of_volume()?;
        let grids =
            self.with_draft(stream, plan, options.half_width as f32, room, true, |draft, drawing| {
                let mut grids = G::drawn(stream, drawing, transforms, &of_volume)?;
                Self::write(stream, draft, &mut grids, true).map(|()| grids)
            })?;
        if !grids.is_rebuildable() {
            *self = Self { needed: self.needed, ..Self::default() };
        }
        Ok(grids)
    }

    /// New grids. Not capturable.
    pub fn build<G: Members>(
        &mut self,
        stream: &Stream,
        recipe: &Recipe<'_>,
        options: &LevelSetOptions,
    ) -> Result<G> {
        stream.refuse_capture("creating a level set")?;
        options.background()?;
        let members = recipe.members()?;
        require!(members <= 1 << 15, "a batch can have 32768 members, not {members}");
        let transforms = options.transforms_of(members);
        let plan = Plan::of(stream, recipe, &transforms, options.half_width as f32)?;
        self.build_plan(stream, &plan, Self::room_for(stream, recipe, true)?, &transforms, options)
    }

    /// See [`LevelSet::rebuild`](crate::LevelSet::rebuild).
    pub fn rebuild(
        &mut self,
        stream: &Stream,
        grids: &mut Grids,
        recipe: &Recipe<'_>,
        may_wait: bool,
    ) -> Result<()> {
        let waits = may_wait && !stream.is_capturing()?;
        stream.device().expect_same(&grids.device())?;
        require!(
            grids.is_rebuildable(),
            "the level set has exact size; make it rebuildable, or reserve capacity first"
        );
        let options = Band::of(grids)?.options();
        options.background()?;
        let (half_width, room) = (
            options.half_width as f32,
            Self::room_for(stream, recipe, waits)?.max(grids.capacity().leaves as usize),
        );
        let plan = Plan::of(stream, recipe, grids.transforms(), half_width)?;
        self.with_draft(stream, &plan, half_width, room, waits, |draft, drawing| {
            grids.redraw(stream, drawing, waits)?;
            Self::write(stream, draft, grids, waits)
        })
    }
}

/// Building other grids from a level set.
impl Band<'_> {
    /// An index grid of the voxels that are inside, at any depth. Not capturable.
    pub fn solid_voxels<G: Members>(&self, stream: &Stream) -> Result<G> {
        self.grids.check(stream)?;
        let (grids, room, like) = (self.grids.members(stream)?, self.grids.capacity(), self.options());
        let items = room.leaves.max(room.tile_items(grids.member_count())) as usize;
        let drawing = |canvas: Canvas<'_>| Ok(stream.launch_threads(items, DrawSolid { grids, canvas })?);
        G::drawn(
            stream,
            &Drawing::new(&drawing),
            self.grids.transforms(),
            &VolumeOptions::new(like.transforms[0]).name(like.name),
        )
    }

    /// The exact distances to its mesh, on other voxels. Not capturable.
    pub fn resample<G: Members>(&self, stream: &Stream, options: &LevelSetOptions) -> Result<G> {
        let (mesh, members) =
            (Isosurface::<f64>::new(stream, &self.contour(0.0)?)?, self.grids.member_count());
        let transforms = options.transforms_of(members);
        require!(
            transforms.len() == members,
            "the level sets have {members} and {} members",
            transforms.len()
        );
        let (mut vertices, mut groups) = (mesh.vertices(stream)?.to_vec(stream)?, Vec::new());
        for (member, pair) in mesh.offsets(stream)?.windows(2).enumerate() {
            let own = &mut vertices[pair[0].vertices as usize..pair[1].vertices as usize];
            own.iter_mut().for_each(|vertex| *vertex = transforms[member].world_to_index(*vertex));
            groups.resize(pair[1].vertices as usize, member as i32);
        }
        let surface =
            Surface::with_groups(stream, &vertices, &mesh.faces(stream)?.to_vec(stream)?, Some(&groups))?;
        let plan = Plan::faces(stream, &surface, Some(members), ([0.0; 3], 1.0))?;
        Builder::default().build_plan(stream, &plan, 0, &transforms, options)
    }
}
