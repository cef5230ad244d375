//! What a volume and a batch both are.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use broadleaf_algorithms::{Monitor, require};
use broadleaf_device::{Buffer, Device, Stream};

use super::identity::Identity;
use super::metadata::{Metadatum, is_derived};
use super::storage::Storage;
use super::workspace::Workspace;
use crate::batch_view::{SelectSpans, Span};
use crate::{BatchView, Counts, Error, Flags, GridType, Result, Status, Transform, Value};

/// NanoVDB grids of one type in one buffer. [`Volume`](crate::Volume) and [`VolumeBatch`](crate::VolumeBatch)
/// dereference to it, and so share its methods.
///
/// A member's voxels are numbered in NanoVDB's order: by upper node, lower node, leaf and voxel, each by
/// signed x, then y, then z. Indices start at 0 and run on through the members.
pub struct Grids {
    pub(crate) identity: Identity,
    pub(crate) storage: Storage,
    /// Present exactly when it can be rebuilt.
    pub(crate) workspace: Option<Workspace>,
}

impl Grids {
    /// A handle on the same memory that cannot rebuild it, for bindings that must let go of a lock.
    #[doc(hidden)]
    pub fn snapshot(&self) -> Self {
        Self { identity: self.identity.clone(), storage: self.storage.clone(), workspace: None }
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.storage.grid.device()
    }

    /// The number of members: 1 for a volume.
    pub fn member_count(&self) -> usize {
        self.identity.transforms.len()
    }

    /// Each member's name.
    pub fn names(&self) -> &[String] {
        &self.identity.names
    }

    /// Each member's metadata. Like its name, it outlasts rebuilds, and is saved in both kinds of file.
    pub fn metadata(&self) -> &[BTreeMap<String, Metadatum>] {
        &self.identity.metadata
    }

    /// Sets an entry of every member's metadata, or with `None` removes it.
    pub fn set_metadata(&mut self, key: &str, value: Option<Metadatum>) -> Result<()> {
        require!(
            !key.is_empty() && !is_derived(key),
            "{key:?} cannot be set as metadata, since a file takes it from the grid"
        );
        require!(
            value.as_ref().is_none_or(|value| value.bytes.len() <= u32::MAX as usize),
            "a value of metadata must be under 4 GiB"
        );
        for metadata in Arc::make_mut(&mut self.identity.metadata) {
            match &value {
                Some(value) => metadata.insert(key.into(), value.clone()),
                None => metadata.remove(key),
            };
        }
        Ok(())
    }

    /// Each member's map between index space and world space.
    pub fn transforms(&self) -> &[Transform] {
        &self.identity.transforms
    }

    /// What a grid holds for each voxel.
    pub fn grid_type(&self) -> GridType {
        self.identity.contents.grid_type
    }

    /// The value outside the grids. Fails unless they store `T`.
    pub fn background<T: Value>(&self) -> Result<T> {
        self.expect_values::<T>()?;
        Ok(bytemuck::pod_read_unaligned(
            &bytemuck::bytes_of(&self.identity.contents.background)[..size_of::<T>()],
        ))
    }

    /// Whether it can be rebuilt.
    pub fn is_rebuildable(&self) -> bool {
        self.workspace.is_some()
    }

    /// Whether its voxels were given as integer coordinates or as a box, and so did not depend on the transform.
    #[doc(hidden)]
    pub fn is_from_coords(&self) -> bool {
        self.identity.is_from_coords
    }

    /// Whether it is a selection of a rebuildable batch, whose capacity says nothing of its own voxels.
    #[doc(hidden)]
    pub fn follows_a_batch(&self) -> bool {
        self.storage.selection.is_some() && self.storage.policy.is_some()
    }

    /// The room that all members share. For exact size these are the counts; for a selection of a rebuildable
    /// batch, a bound on them.
    pub fn capacity(&self) -> Counts {
        self.storage.capacity
    }

    /// The overflow flags of the levels whose capacity never grows by itself.
    pub fn fixed_levels(&self) -> Flags {
        self.storage.policy.map_or(Flags::OVERFLOW, |policy| policy.fixed)
    }

    /// The NanoVDB grids in place, end to end, spare capacity included. A selection gives its whole batch's.
    ///
    /// To give its address to other code, keep a [`hold`](Buffer::hold) on it, so that it does not move.
    /// Only values may be changed through it.
    pub fn grid(&self) -> &Buffer<u8> {
        &self.storage.grid
    }

    /// A view of the members for kernels. Capturable. That of a selection is right until the next rebuild.
    pub fn members(&self, stream: &Stream) -> Result<BatchView<'_>> {
        stream.device().expect_same(&self.device())?;
        if let Some(selection) = &self.storage.selection {
            require!(!self.grid().is_retired(), "the selection is stale: its batch has reserved new memory");
            let kernel = SelectSpans {
                all: selection.all_spans.slice(),
                chosen: selection.stored.slice(),
                spans: self.storage.spans.slice_mut(),
            };
            stream.launch_blocks(1, kernel)?;
        }
        Ok(self.identity.view(&self.storage))
    }

    /// The spans as they are, whatever has failed.
    pub(crate) fn spans(&self, stream: &Stream) -> Result<Vec<Span>> {
        stream.refuse_capture("reading a result on the host")?;
        self.members(stream)?;
        Ok(self.storage.spans.to_vec(stream)?)
    }

    /// Waits, and gives for each member the counts of those before it, and then the totals. These are the
    /// offsets of the members in arrays by voxel or by leaf.
    pub fn offsets(&self, stream: &Stream) -> Result<Vec<Counts>> {
        self.check(stream)?;
        Ok(self.spans(stream)?.iter().map(|span| span.first).collect())
    }

    /// Waits, and gives the live counts of all members together.
    pub fn counts(&self, stream: &Stream) -> Result<Counts> {
        Ok(self.offsets(stream)?[self.member_count()])
    }

    pub(crate) fn expect_values<T: Value>(&self) -> Result<()> {
        let (found, wanted) = (self.grid_type().name(), T::GRID_TYPE.name());
        require!(
            self.grid_type() == T::GRID_TYPE,
            "the grid's type is {found}, so it has no {wanted} values"
        );
        Ok(())
    }

    /// Waits, and says how the builds went.
    ///
    /// Until it is read, a failure in a graph or in a call that did not wait is an error from every call that waits.
    pub fn status(&self, stream: &Stream) -> Result<Status> {
        Ok(self.monitor().read(stream)?.into())
    }

    /// Clears the sticky flags and the peaks.
    pub fn reset_status(&self, stream: &Stream) -> Result<()> {
        Ok(self.monitor().reset(stream)?)
    }

    /// The owner of the status, for work that is built on the grids and reports its failures there.
    #[doc(hidden)]
    pub fn monitor(&self) -> &Monitor {
        &self.identity.monitor
    }

    /// Fails for what has gone wrong since the [`status`](Self::status) was read. It waits only if any work has gone
    /// unwatched.
    pub fn check(&self, stream: &Stream) -> Result<()> {
        let capacity =
            self.storage.selection.as_ref().map_or(self.capacity(), |selection| selection.batch_capacity);
        self.monitor().check(stream, |record, reason| Error::Overflow {
            needed: Counts::of_needs(record.needed),
            capacity,
            reason,
        })
    }

    /// Waits, and checks every grid where it lies: offsets, order, masks, indices and boxes.
    pub fn validate(&self, stream: &Stream) -> Result<()> {
        let (spans, bytes) = (self.spans(stream)?, self.grid().to_vec(stream)?);
        for (member, pair) in spans.windows(2).enumerate() {
            let checked =
                super::validate::check_grid(&bytes[pair[0].start as usize..], !self.storage.is_foreign);
            let counts = checked
                .map_err(|error| error.within(format_args!("member {member}")))?
                .summary
                .counts(&self.identity.layout);
            require!(
                counts == pair[1].first.zip(pair[0].first, |_, next, own| next - own),
                Malformed,
                "member {member} has {counts}, which its offsets do not say"
            );
        }
        Ok(())
    }
}

impl fmt::Debug for Grids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grids")
            .field("members", &self.member_count())
            .field("grid_type", &self.grid_type())
            .field("device", &self.device())
            .field("capacity", &self.capacity())
            .finish_non_exhaustive()
    }
}
