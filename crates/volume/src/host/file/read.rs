//! Finding the grids in a file, none of whose numbers is trusted.

use broadleaf_algorithms::require;
use broadleaf_device::Stream;

use super::segment::{Record, SegmentHeader};
use super::source::Source;
use super::{Codec, vdb};
use crate::host::blind::{MOST_NAME_BYTES, text_in};
use crate::host::error::abridged;
use crate::host::import::{Budget, check_version, is_grid_magic, is_our_version, verify_checksum};
use crate::layout::{GridHeader, MAGIC, ROOT};
use crate::{Error, LoadOptions, Result, Volume};

const FILE_MAGIC: u64 = u64::from_le_bytes(*b"NanoVDB2");
const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// A grid whose bytes have yet to be read.
struct Listed {
    name: String,
    size: u64,
    codec: Codec,
}

/// The grids that the options ask for, and the names that the file lists up to the last of them.
pub fn read_grids(
    stream: &Stream,
    source: &mut Source<'_>,
    options: &LoadOptions,
) -> Result<(Vec<Volume>, Vec<String>)> {
    refuse_other_formats(source.look(LFS_POINTER.len())?)?;
    if source.look(vdb::MAGIC.len())? == vdb::MAGIC {
        return vdb::read_grids(stream, &source.take_rest(options.budget())?, options);
    }
    let (mut volumes, mut names, mut budget) = (Vec::new(), Vec::new(), options.budget());
    while !source.look(1)?.is_empty() {
        for Listed { name, size, codec } in list_next(source, budget)? {
            let place =
                |error: Error| error.within(format_args!("grid {} ({})", names.len(), abridged(&name)));
            if options.name.as_ref().is_none_or(|wanted| may_be_named(&name, wanted)) {
                let bytes = codec.decode(source, size, &mut budget).map_err(place)?;
                let volume = Volume::import(stream, &bytes, &mut budget).map_err(place)?;
                // It comes second, since a broken tree has an error that says more.
                verify_checksum(&bytes, budget).map_err(place)?;
                match &options.name {
                    None => volumes.push(volume),
                    Some(wanted) if *wanted == name || wanted == volume.name() => {
                        return Ok((vec![volume], names));
                    }
                    Some(_) => {}
                }
            } else {
                codec.skip(source, size).map_err(place)?;
            }
            names.push(name);
        }
    }
    Ok((volumes, names))
}

/// Bare grids, and Warp's records, list as much of a long name as fits a header in whole characters.
fn may_be_named(listed: &str, wanted: &str) -> bool {
    let start = listed.trim_end_matches(char::REPLACEMENT_CHARACTER);
    listed == wanted
        || wanted.len() > MOST_NAME_BYTES && start.len() > MOST_NAME_BYTES - 4 && wanted.starts_with(start)
}

fn refuse_other_formats(start: &[u8]) -> Result<()> {
    require!(!start.is_empty(), Malformed, "the file is empty");
    require!(
        start != LFS_POINTER,
        Malformed,
        "this is a Git LFS pointer and not the file; run `git lfs pull`"
    );
    require!(!start.starts_with(&[0x1f, 0x8b]), Unsupported, "this is a gzip file; decompress it first");
    Ok(())
}

/// Lists the grids of a segment, or one bare grid.
fn list_next(source: &mut Source<'_>, budget: Budget) -> Result<Vec<Listed>> {
    let (at, magic) = (source.position, source.peek::<u64>("the magic number")?);
    require!(
        is_grid_magic(magic) || magic == FILE_MAGIC,
        Malformed,
        "not a NanoVDB or OpenVDB file: there is no magic number at byte {at}"
    );
    if magic == FILE_MAGIC || magic == MAGIC && is_segment(source)? {
        return list_segment(source, budget);
    }
    let header: GridHeader = source.peek("a grid's header")?;
    require!(
        header.size >= ROOT as u64,
        Malformed,
        "the grid at byte {at} claims only {} bytes",
        header.size
    );
    let name = text_in(&header.name, format_args!("the name of the grid at byte {at}"))?;
    Ok(vec![Listed { name, size: header.size, codec: Codec::None }])
}

/// The oldest magic number starts both. Where a segment has its version and codec, a grid has its checksum.
fn is_segment(source: &mut Source<'_>) -> Result<bool> {
    let segment: SegmentHeader = source.peek("the header")?;
    Ok(is_our_version(segment.version) && Codec::from_code(segment.codec).is_some()
        || !source.peek::<GridHeader>("a grid's header").is_ok_and(|grid| is_our_version(grid.version)))
}

/// The names must fit the budget, but are not charged to it, since the grids have them again.
fn list_segment(source: &mut Source<'_>, mut budget: Budget) -> Result<Vec<Listed>> {
    let header: SegmentHeader = source.read("the header")?;
    check_version(header.version)?;
    let codec = Codec::from_code(header.codec)
        .ok_or_else(|| Error::Malformed(format!("the header names an unknown codec, {}", header.codec)))?;
    let mut listed = Vec::new();
    for _ in 0..header.grid_count {
        let record: Record = source.read("a grid's record")?;
        let (at, length) = (source.position, record.name_length.into());
        source.expect_more(length, "a grid's name")?;
        budget.spend(length, "a grid's name")?;
        let name =
            text_in(&source.take(length, "a grid's name")?, format_args!("the grid name at byte {at}"))?;
        listed.push(Listed { name, size: record.grid_size, codec });
    }
    Ok(listed)
}
