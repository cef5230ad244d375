//! Finding the grids in a file, none of whose numbers is trusted.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use broadleaf_algorithms::require;
use broadleaf_device::Stream;

use super::tree::TreeReader;
use super::values::Values;
use super::{MAGIC, NAME_END, TREE_TYPES, transform};
use crate::host::error::abridged;
use crate::host::import::Budget;
use crate::host::metadata::{Metadata, Metadatum, Unread, is_derived};
use crate::layout::NodeLayout;
use crate::{Contents, Error, GridClass, LoadOptions, Result, Transform, Volume, VolumeOptions};

const VERSIONS: RangeInclusive<u32> = 222..=225;

/// Reads what comes before a grid's tree: its bits of compression, its metadata and its transform.
fn preamble(unread: &mut Unread<'_>) -> Result<(u32, Metadata, Transform)> {
    Ok((unread.read("a grid's compression")?, unread.metadata()?, transform::read(unread)?))
}

/// A grid that has yet to be read.
struct Listed<'a> {
    name: String,
    tree_type: String,
    unread: Unread<'a>,
    /// For an instance, where the grid is whose tree it shares.
    parent: Option<Unread<'a>>,
}

impl Listed<'_> {
    /// The grid's metadata gains those entries of the file's that it lacks.
    fn read(&mut self, stream: &Stream, of_the_file: &Metadata, budget: &mut Budget) -> Result<Volume> {
        let whole = self.tree_type.strip_suffix("_HalfFloat");
        let known = TREE_TYPES.iter().find(|known| known.0 == whole.unwrap_or(&self.tree_type));
        let Some((grid_type, (scalar, _))) = known.and_then(|known| Some((known.1, known.1.components()?)))
        else {
            return Err(Error::Unsupported(format!(
                "its type is {}, and only float, double, int32, int64, vec3s and vec3d can be read; load another grid by name",
                abridged(&self.tree_type)
            )));
        };
        let (mut compression, mut metadata, transform) = preamble(&mut self.unread)?;
        if let Some(parent) = &mut self.parent {
            (compression, ..) = preamble(parent)?;
        }
        let class =
            metadata.get("class").and_then(Metadatum::as_str).and_then(GridClass::named).unwrap_or_default();
        let contents = Contents::from_bytes(grid_type, &[]);
        let options = VolumeOptions::new(transform).contents(contents).class(class).name(&self.name);
        let header =
            contents.template(options.header().map_err(|error| Error::Malformed(error.to_string()))?).header;
        let values = Values {
            scalar,
            background: Vec::new(),
            compression,
            are_halves: whole.is_some() && scalar.is_float(),
        };
        let unread = self.parent.as_mut().unwrap_or(&mut self.unread);
        let grid = TreeReader { unread, budget, values, layout: NodeLayout::of(grid_type) }.read(header)?;

        let mut volume = Volume::import(stream, &grid, budget)?;
        for (key, value) in of_the_file {
            budget.spend(
                (key.len() + value.type_name.len() + value.bytes.len() + 128) as u64,
                "the metadata",
            )?;
            metadata.entry(key.clone()).or_insert_with(|| value.clone());
        }
        metadata.retain(|key, _| !is_derived(key));
        (volume.identity.names, volume.identity.metadata) = ([self.name.clone()].into(), [metadata].into());
        volume.update_statistics(stream)?;
        Ok(volume)
    }
}

/// The grids that the options ask for, and the names that the file lists up to the last of them.
pub fn read_grids(
    stream: &Stream,
    bytes: &[u8],
    options: &LoadOptions,
) -> Result<(Vec<Volume>, Vec<String>)> {
    let mut unread = Unread { bytes, position: MAGIC.len() };
    let [version, _library_major, _library_minor]: [u32; 3] = unread.read("the header")?;
    require!(
        VERSIONS.contains(&version),
        Unsupported,
        "OpenVDB's file version {version} cannot be read, only {VERSIONS:?}"
    );
    // A file that was written to a stream has no offsets. A UUID follows.
    let has_offsets = unread.take(37, "the header")?[0] != 0;
    let of_the_file = unread.metadata()?;
    let (mut volumes, mut names, mut trees, mut budget) =
        (Vec::new(), Vec::new(), HashMap::new(), options.budget());
    for number in 0..unread.read::<u32>("the number of grids")? {
        let (unique, tree_type, parent) =
            (unread.text("a grid's name")?, unread.text("a grid's type")?, unread.text("a grid's parent")?);
        let [_start, _leaves, end]: [u64; 3] = unread.read("a grid's offsets")?;
        let name = unique.split(NAME_END).next().unwrap_or_default().to_owned();
        let place = |error: Error| error.within(format_args!("grid {number} ({})", abridged(&name)));
        require!(
            parent.is_empty() || trees.contains_key(&parent),
            Malformed,
            "grid {number} shares the tree of a grid that is not there"
        );
        let mut listed =
            Listed { name: name.clone(), tree_type, unread, parent: trees.get(&parent).copied() };
        if parent.is_empty() {
            trees.insert(unique, unread);
        }
        let is_wanted = options.name.as_ref().is_none_or(|wanted| *wanted == name);
        if is_wanted || !has_offsets {
            let volume = listed.read(stream, &of_the_file, &mut budget).map_err(place)?;
            volumes.extend(is_wanted.then_some(volume));
        }
        if is_wanted && options.name.is_some() {
            break;
        }
        unread = listed.unread;
        if has_offsets {
            require!(
                (unread.position as u64..=bytes.len() as u64).contains(&end),
                Malformed,
                "grid {number} claims to end at byte {end}"
            );
            unread.position = end as usize;
        }
        names.push(name);
    }
    Ok((volumes, names))
}
