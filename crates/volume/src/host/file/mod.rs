//! Saving and loading. A `.nvdb` file has segments, each a header, a record for each grid, and the grids.

mod codec;
mod read;
mod segment;
mod source;
mod vdb;

use std::path::Path;

use broadleaf_algorithms::require;
use broadleaf_device::{Device, Stream};
use broadleaf_io::output::{check_extension, write_atomically};

use super::error::abridged;
use crate::{Error, Grids, LoadOptions, Result, Volume, VolumeBatch};
pub use codec::Codec;
use source::Source;

impl Grids {
    /// Waits, and writes the live nodes and the channels of every member to a `.nvdb` file, with checksums, or
    /// valued grids to an OpenVDB `.vdb` file. A name with another extension is refused. A failure leaves an existing file as it was.
    pub fn save(&self, stream: &Stream, path: impl AsRef<Path>, codec: Codec) -> Result<()> {
        Volume::save_all(stream, &[self], path, codec)
    }
}

impl VolumeBatch {
    /// Reads every grid of a file as a member. They must be of one type and background, and have the same channels.
    pub fn load(stream: &Stream, path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(stream, path, &LoadOptions::new())
    }

    /// [`load`](Self::load) for the grids that the options ask for.
    pub fn load_with(stream: &Stream, path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        stream.refuse_capture("creating a volume")?;
        // The members are joined on the host, so that a GPU gets one copy and no launch.
        let host = Stream::new(&Device::cpu())?;
        Self::from_volumes(&host, Volume::load_with(&host, path, options)?)?
            .0
            .uploaded(&host, stream)
            .map(Self)
    }
}

impl Volume {
    /// [`save`](Grids::save) for several volumes and batches, up to 65,535 grids, in one file.
    pub fn save_all(stream: &Stream, volumes: &[&Grids], path: impl AsRef<Path>, codec: Codec) -> Result<()> {
        let (path, count) = (path.as_ref(), volumes.iter().map(|grids| grids.member_count()).sum::<usize>());
        require!(count <= u16::MAX.into(), Invalid, "a file can hold 65,535 grids, not {count}");
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("vdb")) {
            let bytes = vdb::file_of(stream, volumes, codec)?;
            return write_atomically(path, |file| file.write_all(&bytes)).map_err(Error::at(path));
        }
        check_extension(path, "nvdb")
            .map_err(|cause| Error::Invalid(format!("{}: {cause} or .vdb", path.display())))?;
        let mut grids = Vec::new();
        for volume in volumes {
            grids.extend(volume.names().iter().zip(volume.member_bytes(stream)?));
        }
        write_atomically(path, |file| segment::write(file, grids, codec)).map_err(Error::at(path))
    }

    /// Reads a `.nvdb` or `.vdb` file that holds one grid, as a volume of exact size on the stream's device.
    pub fn load(stream: &Stream, path: impl AsRef<Path>) -> Result<Self> {
        Self::load_one(stream, path, &LoadOptions::new())
    }

    /// [`load_with`](Self::load_with) where that must give one grid.
    #[doc(hidden)]
    pub fn load_one(stream: &Stream, path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        let mut volumes = Self::load_with(stream, &path, options)?;
        let (path, count) = (path.as_ref().display(), volumes.len());
        require!(
            count == 1,
            Invalid,
            "{path} holds {count} grids, {}; load one by name, or all",
            listing(volumes.iter().map(Self::name))
        );
        Ok(volumes.remove(0))
    }

    /// Reads the first grid of that name.
    pub fn load_named(stream: &Stream, path: impl AsRef<Path>, name: &str) -> Result<Self> {
        Self::load_one(stream, path, &LoadOptions::new().name(name))
    }

    /// Reads every grid of a file.
    pub fn load_all(stream: &Stream, path: impl AsRef<Path>) -> Result<Vec<Self>> {
        Self::load_with(stream, path, &LoadOptions::new())
    }

    /// Reads the grids that the options ask for. With a name, that is exactly one.
    pub fn load_with(stream: &Stream, path: impl AsRef<Path>, options: &LoadOptions) -> Result<Vec<Self>> {
        let path = path.as_ref();
        let read = read::read_grids(stream, &mut Source::open(path)?, options);
        let (volumes, names) = read.map_err(|error| error.within(path.display()))?;
        if let Some(name) = &options.name {
            let (path, names) = (path.display(), names.iter().map(String::as_str));
            require!(
                !volumes.is_empty(),
                Invalid,
                "{path} has no grid named {name:?}, only {}",
                listing(names)
            );
        }
        Ok(volumes)
    }
}

fn listing<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let first: Vec<_> = names.by_ref().take(20).map(abridged).collect();
    format!("[{}{}]", first.join(", "), names.next().map_or("", |_| ", ..."))
}
