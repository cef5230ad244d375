//! A file of known length, read through a small window as bytes or as lines.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use crate::error::Fault;
use crate::positions::Columns;
use crate::{Place, Positions};

/// Small enough to stay in the cache between being read and being decoded.
const WINDOW: usize = 1 << 18;

pub(crate) struct Source {
    file: File,
    window: Vec<u8>,
    /// The first byte of the window that has not been consumed.
    cursor: usize,
    /// The bytes of the file that have not reached the window.
    unread: u64,
    offset: u64,
    lines_read: u64,
}

impl Source {
    /// Opens a file. A byte-order mark is dropped, and UTF-16 becomes UTF-8.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        let (mut window, mut unread) = (Vec::new(), metadata.len());
        if !metadata.is_file() {
            // A pipe has no length to check a header against until it has all been read.
            file.read_to_end(&mut window)?;
            unread = 0;
        }
        let mut source = Self { file, window, cursor: 0, unread, offset: 0, lines_read: 0 };
        match Encoding::for_bom(source.peek(3)?) {
            Some((encoding, length)) if encoding == UTF_8 => _ = source.consume(length),
            Some((encoding, _)) => {
                source.window = encoding.decode(source.peek(usize::MAX)?).0.as_bytes().into()
            }
            None => {}
        }
        Ok(source)
    }

    pub fn remaining(&self) -> u64 {
        self.unread + self.buffered().len() as u64
    }

    /// The place of the next byte.
    pub fn byte_place(&self) -> Place {
        Place::Byte(self.offset)
    }

    /// The place of the line that was read last.
    pub fn line_place(&self) -> Place {
        Place::Line(self.lines_read)
    }

    /// The next `count` bytes, or as many as there are, without consuming them.
    #[inline]
    pub fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        if self.buffered().len() < count {
            self.refill(count)?;
        }
        let buffered = self.buffered();
        Ok(&buffered[..count.min(buffered.len())])
    }

    /// Consumes exactly `count` bytes. A count beyond the end is refused before anything is allocated.
    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&[u8], Fault> {
        let remaining = self.remaining();
        if count as u64 > remaining {
            let cause =
                format!("the file is cut short: {count} more bytes are needed, and {remaining} remain");
            return Err(self.byte_place().fault(cause));
        }
        self.peek(count)?;
        Ok(self.consume(count))
    }

    /// Consumes `count` rows, and appends their coordinates. The stride must not be zero.
    pub fn take_rows(&mut self, count: usize, columns: &Columns, into: &mut Positions) -> Result<(), Fault> {
        let rows_at_once = WINDOW.div_ceil(columns.stride);
        for first in (0..count).step_by(rows_at_once) {
            let rows = rows_at_once.min(count - first);
            into.extend(self.take(rows * columns.stride)?, rows, columns);
        }
        Ok(())
    }

    /// Consumes a line that ends in LF, CRLF or CR, and gives its place and its text without the ending.
    pub fn line(&mut self) -> io::Result<Option<(Place, &[u8])>> {
        let mut length = 0;
        loop {
            let unseen = &self.buffered()[length..];
            let found = unseen.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            length += found.unwrap_or(unseen.len());
            if found.is_some() || self.unread == 0 {
                break;
            }
            self.refill(length + 1)?;
        }
        let ending = match self.peek(length + 2)?[length..] {
            [] if length == 0 => return Ok(None),
            [] => 0,
            [b'\r', b'\n'] => 2,
            _ => 1,
        };
        self.lines_read += 1;
        Ok(Some((self.line_place(), &self.consume(length + ending)[..length])))
    }

    #[inline]
    fn buffered(&self) -> &[u8] {
        &self.window[self.cursor..]
    }

    #[inline]
    fn consume(&mut self, count: usize) -> &[u8] {
        let start = self.cursor;
        self.cursor += count;
        self.offset += count as u64;
        &self.window[start..self.cursor]
    }

    #[cold]
    fn refill(&mut self, count: usize) -> io::Result<()> {
        if self.unread == 0 {
            return Ok(());
        }
        self.window.drain(..self.cursor);
        self.cursor = 0;
        let more = self.unread.min((count - self.window.len()).max(WINDOW) as u64);
        self.window.try_reserve(more as usize)?;
        if (&self.file).take(more).read_to_end(&mut self.window)? as u64 != more {
            return Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the file shrank while it was being read",
            ));
        }
        self.unread -= more;
        Ok(())
    }
}
