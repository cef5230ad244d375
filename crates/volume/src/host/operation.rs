//! Topology operations.

use broadleaf_algorithms::require;
use broadleaf_device::{Input, Stream};

use super::capacity::check_ceiling;
use super::guess::{Guess, fan_out};
use super::identity::Identity;
use super::stages::{Build, Derivation, Source};
use super::tiles::tile_items;
use crate::coord::LEAF;
use crate::shapes::{Derived, Element, Rule};
use crate::{BoundingBox, Contents, Counts, Grids, Result, Transform, VolumeOptions};

/// The furthest offset, and the largest factor.
const MOST: i32 = 1024;
const EVERYWHERE: BoundingBox = BoundingBox { min: [i32::MIN; 3], max: [i32::MAX; 3] };

/// Which voxels are neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connectivity {
    /// The 6 that share a face.
    Faces = 1,
    /// The 18 that share an edge.
    Edges = 2,
    /// The 26 that share a corner.
    Corners = 3,
}

/// A new set of voxels from each member's set S of active voxels, for [`Volume::apply`](crate::Volume::apply),
/// [`VolumeBatch::apply`](crate::VolumeBatch::apply) and [`Grids::rebuild_from`]. Offsets and factors go up to 1,024.
///
/// Voxels that would leave the range of `i32` are an error or, in a graph, are dropped and flagged.
#[derive(Clone)]
pub struct Operation<'a> {
    rule: Rule,
    element: Element,
    factors: [i32; 3],
    bounds: BoundingBox,
    mask: Input<'a>,
    other: Option<&'a Grids>,
    /// Whether the origin moves back by half a voxel.
    is_dual: bool,
}

impl<'a> Operation<'a> {
    fn of(rule: Rule) -> Self {
        Self {
            rule,
            element: Element::single([0; 3]),
            factors: [1; 3],
            bounds: EVERYWHERE,
            mask: Input::absent(),
            other: None,
            is_dual: false,
        }
    }

    /// S plus every offset in `[min, max]³`.
    pub fn pad(min: i32, max: i32) -> Self {
        Self { element: Element { min: [min; 3], max: [max; 3], reach: i32::MAX }, ..Self::of(Rule::SPREAD) }
    }

    /// The voxels whose sum with every offset in `[min, max]³` is in S.
    pub fn pad_excluding_border(min: i32, max: i32) -> Self {
        Self { rule: Rule::SHRINK, ..Self::pad(min, max) }
    }

    /// The corners of the voxels: `pad(0, 1)`, with the origin moved back by half a voxel. A second dual
    /// moves it back again.
    pub fn dual() -> Self {
        Self { is_dual: true, ..Self::pad(0, 1) }
    }

    /// `pad_excluding_border(0, 1)`, with the origin of [`dual`](Self::dual).
    pub fn dual_excluding_border() -> Self {
        Self { rule: Rule::SHRINK, ..Self::dual() }
    }

    /// Adds the voxels within `steps` steps of S.
    pub fn dilate(steps: u32, connectivity: Connectivity) -> Self {
        let steps = steps.min(i32::MAX as u32) as i32;
        let reach = steps.saturating_mul(connectivity as i32);
        Self { element: Element { min: [-steps; 3], max: [steps; 3], reach }, ..Self::of(Rule::SPREAD) }
    }

    /// Removes the voxels within `steps` steps of one that is not in S.
    pub fn erode(steps: u32, connectivity: Connectivity) -> Self {
        Self { rule: Rule::SHRINK, ..Self::dilate(steps, connectivity) }
    }

    /// `floor(ijk / factors)`, in larger voxels that cover the same space.
    pub fn coarsen(factors: [u32; 3]) -> Self {
        Self { factors: factors.map(|factor| factor.min(i32::MAX as u32) as i32), ..Self::of(Rule::COARSEN) }
    }

    /// `factors * ijk + [0, factors)`, in smaller voxels that cover the same space.
    pub fn refine(factors: [u32; 3]) -> Self {
        Self { rule: Rule::REFINE, ..Self::coarsen(factors) }
    }

    /// [`refine`](Self::refine) of the voxels that [`prune`](Self::prune) would keep.
    pub fn refine_masked(factors: [u32; 3], mask: impl Into<Input<'a>>) -> Self {
        Self { mask: mask.into(), ..Self::refine(factors) }
    }

    /// The voxels of either, member by member. The members' transforms must agree.
    pub fn union(other: &'a Grids) -> Self {
        Self { other: Some(other), ..Self::of(Rule::CLIP) }
    }

    /// The voxels of both, as for [`union`](Self::union).
    pub fn intersection(other: &'a Grids) -> Self {
        Self { rule: Rule::INTERSECT, ..Self::union(other) }
    }

    /// The voxels that are not in `other`, as for [`union`](Self::union).
    pub fn difference(other: &'a Grids) -> Self {
        Self { rule: Rule::SUBTRACT, ..Self::union(other) }
    }

    /// The voxels whose entry, by voxel index, is not zero. Where the source is rebuildable or a selection,
    /// the mask may be longer than the live count; a shorter one is an error. The voxels of a loaded grid's
    /// constant tiles have no index, and so are left out.
    pub fn prune(mask: impl Into<Input<'a>>) -> Self {
        Self { mask: mask.into(), ..Self::of(Rule::CLIP) }
    }

    /// The voxels inside a box.
    pub fn clip(bounds: BoundingBox) -> Self {
        Self { bounds, ..Self::of(Rule::CLIP) }
    }

    /// The result's transform, given the source's.
    pub fn transform(&self, source: &Transform) -> Result<Transform> {
        self.check_sizes()?;
        let shift: fn(f64) -> f64 = match self.rule {
            Rule::COARSEN => |factor| (factor - 1.0) / 2.0,
            Rule::REFINE => |factor| (1.0 - factor) / (2.0 * factor),
            _ if self.is_dual => |_| -0.5,
            _ => return Ok(*source),
        };
        let factors = self.factors.map(f64::from);
        let scaled = |entry: f64, axis: usize| {
            if self.rule == Rule::REFINE { entry / factors[axis] } else { entry * factors[axis] }
        };
        let matrix = source.matrix().map(|row| [0, 1, 2].map(|axis| scaled(row[axis], axis)));
        Transform::affine(matrix, source.index_to_world(factors.map(shift)))
    }

    fn check_sizes(&self) -> Result<()> {
        let (min, max) = (self.element.min[0], self.element.max[0]);
        require!(
            -MOST <= min && min <= max && max <= MOST,
            "offsets must rise within -{MOST} to {MOST}, and these run from {min} to {max}"
        );
        require!(
            self.factors.iter().all(|factor| (1..=MOST).contains(factor)),
            "factors must be from 1 to {MOST}, not {:?}",
            self.factors
        );
        Ok(())
    }

    pub(crate) fn on<'b>(&'b self, stream: &Stream, source: &'b Grids) -> Result<Derivation<'b>> {
        self.check_sizes()?;
        let (other, mask) = (self.other.unwrap_or(source), self.mask.table()?);
        Transform::expect_alike("the two operands", source.transforms(), other.transforms())?;
        let (is_known, voxels) =
            (source.storage.policy.is_none() && source.storage.selection.is_none(), source.capacity().voxels);
        let fits = mask.columns() == 1 && !mask.scalar().is_float() && (!is_known || mask.rows() == voxels);
        require!(
            mask.is_absent() || fits,
            "the mask must be one integer or boolean for each of the {voxels} voxels"
        );
        if !mask.is_absent() {
            source.refuse_rows_of_batch(stream, "mask", mask.rows() as usize)?;
        }
        let Self { rule, element, factors, bounds, .. } = *self;
        if rule == Rule::REFINE && is_known && mask.is_absent() && !source.storage.is_foreign {
            let voxels = factors.iter().fold(voxels, |voxels, &factor| voxels.saturating_mul(factor as u32));
            check_ceiling(Counts { voxels, ..source.capacity() }, None)?;
        }
        let mask = self.mask.resolve(stream)?;
        let view = source.members(stream)?;
        let derived = Derived {
            source: view,
            other: self.other.map_or(Ok(view), |other| other.members(stream))?,
            mask,
            bounds,
            factors,
            rule,
            element,
        };
        let draws_both =
            rule == Rule::CLIP || rule == Rule::INTERSECT && source.storage.total_tile_voxels(1) > 0;
        let second = self.other.filter(|_| draws_both).map(|other| other.capacity().leaves);
        let tiles = tile_items(&derived, source, self.other)?;
        Ok(Derivation {
            derived,
            leaves: source.capacity().leaves,
            fan_out: fan_out(&derived, LEAF),
            second,
            tiles,
        })
    }

    /// [`Grids::check`] for each operand.
    pub(crate) fn check_operands(&self, stream: &Stream, source: &Grids) -> Result<()> {
        source.check(stream)?;
        self.other.map_or(Ok(()), |other| other.check(stream))
    }

    pub(crate) fn transforms(&self, source: &Grids) -> Result<Vec<Transform>> {
        // Most batches repeat one transform.
        let mut transforms: Vec<Transform> = Vec::with_capacity(source.member_count());
        for (member, given) in source.transforms().iter().enumerate() {
            let is_repeat = member > 0 && source.transforms()[member - 1] == *given;
            transforms.push(if is_repeat { transforms[member - 1] } else { self.transform(given)? });
        }
        Ok(transforms)
    }
}

impl Grids {
    pub(crate) fn derive(&self, stream: &Stream, operation: &Operation<'_>) -> Result<Self> {
        stream.refuse_capture("creating a volume")?;
        operation.check_operands(stream, self)?;
        let derivation = operation.on(stream, self)?;
        let (source, guess) = (Source::Derived(derivation), Guess::of(&derivation, self, operation.other));
        stream.expect_kernels(&[Self::KERNELS, source.kernels()]);
        // A GPU draws while the host makes the result's headers.
        let build = Build { stream, identity: &self.identity, source, waits: true, inherits: false };
        let workspace = build.sketch_in_new_scratch(guess.counts)?;

        let (transforms, names) = (operation.transforms(self)?, self.identity.names.clone());
        let header =
            |(&transform, name): (&Transform, &String)| VolumeOptions::new(transform).name(name).header();
        let headers = transforms.iter().zip(names.iter()).map(header).collect::<Result<Vec<_>>>()?;
        let identity = Identity {
            is_from_coords: self.is_from_coords() && operation.other.is_none_or(Self::is_from_coords),
            ..Identity::new(stream, &headers, names, Contents::voxels(), self.identity.is_batch)?
        };
        let build = Build { identity: &identity, ..build };
        let (storage, workspace) = build.size_from_guess(derivation, guess, workspace)?;
        build.write(&storage, &workspace, None)?;
        Ok(Self { identity, storage, workspace: None })
    }
}
