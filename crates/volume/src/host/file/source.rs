//! Reading a file from start to end. It may be a pipe, whose length is not known.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use broadleaf_algorithms::require;
use bytemuck::{Pod, pod_read_unaligned};

use crate::host::import::{Budget, with_room};
use crate::{Error, Result};

pub struct Source<'a> {
    path: &'a Path,
    reader: BufReader<File>,
    length: Option<u64>,
    /// What has been looked at and not yet taken.
    ahead: Vec<u8>,
    pub position: u64,
}

impl<'a> Source<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::at(path))?;
        let length =
            file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        Ok(Self { path, reader: BufReader::new(file), length, ahead: Vec::new(), position: 0 })
    }

    /// The next bytes, of which there are fewer at the end.
    pub fn look(&mut self, length: usize) -> Result<&[u8]> {
        let missing = length.saturating_sub(self.ahead.len()) as u64;
        self.reader.by_ref().take(missing).read_to_end(&mut self.ahead).map_err(Error::at(self.path))?;
        Ok(&self.ahead[..length.min(self.ahead.len())])
    }

    pub fn peek<T: Pod>(&mut self, what: &str) -> Result<T> {
        let found = self.look(size_of::<T>())?.len();
        self.expect(size_of::<T>() as u64, found as u64, what)?;
        Ok(pod_read_unaligned(&self.ahead[..found]))
    }

    pub fn read<T: Pod>(&mut self, what: &str) -> Result<T> {
        Ok(pod_read_unaligned(&self.take(size_of::<T>() as u64, what)?))
    }

    /// Fails if the file is known to end too soon.
    pub fn expect_more(&self, length: u64, what: &str) -> Result<()> {
        self.expect(length, self.length.map_or(u64::MAX, |end| end.saturating_sub(self.position)), what)
    }

    /// It allocates only for bytes that are there.
    pub fn take(&mut self, length: u64, what: &str) -> Result<Vec<u8>> {
        self.expect_more(length, what)?;
        let mut bytes = with_room(self.length.map_or(0, |_| length as usize))?;
        bytes.extend(self.ahead.drain(..self.ahead.len().min(length as usize)));
        let missing = length - bytes.len() as u64;
        self.reader.by_ref().take(missing).read_to_end(&mut bytes).map_err(Error::at(self.path))?;
        self.expect(length, bytes.len() as u64, what)?;
        self.position += length;
        Ok(bytes)
    }

    /// All that is left, which must be within the limit.
    pub fn take_rest(&mut self, mut budget: Budget) -> Result<Vec<u8>> {
        if let Some(end) = self.length {
            budget.spend(end.saturating_sub(self.position), "the file")?;
            return self.take(end.saturating_sub(self.position), "the file");
        }
        let mut bytes = std::mem::take(&mut self.ahead);
        while let read @ 1.. =
            self.reader.by_ref().take(1 << 20).read_to_end(&mut bytes).map_err(Error::at(self.path))?
        {
            budget.spend(read as u64, "the file")?;
        }
        Ok(bytes)
    }

    pub fn skip(&mut self, length: u64, what: &str) -> Result<()> {
        self.expect_more(length, what)?;
        let early = self.ahead.drain(..self.ahead.len().min(length as usize)).len() as u64;
        let skipped = match self.length {
            Some(_) => self.reader.seek_relative((length - early) as i64).map(|()| length - early),
            None => io::copy(&mut self.reader.by_ref().take(length - early), &mut io::sink()),
        };
        self.expect(length, early + skipped.map_err(Error::at(self.path))?, what)?;
        self.position += length;
        Ok(())
    }

    fn expect(&self, length: u64, left: u64, what: &str) -> Result<()> {
        let at = self.position;
        require!(
            length <= left,
            Malformed,
            "truncated: {what} at byte {at} needs {length} bytes, and {left} are left"
        );
        Ok(())
    }
}
