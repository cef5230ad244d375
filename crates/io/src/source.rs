//! A file of known length, read through a small window as bytes or as lines.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs::{Decoder, Encoding, UTF_8};

use crate::error::{Fault, Place};

/// Small enough to stay in the cache between being read and being decoded.
pub(crate) const WINDOW: usize = 1 << 18;

trait Bytes: Read + Seek {}
impl<T: Read + Seek> Bytes for T {}

pub(crate) struct Source {
    file: Box<dyn Bytes>,
    length: u64,
    /// Turns UTF-16 into UTF-8 on its way into the window.
    decoder: Option<Decoder>,
    window: Vec<u8>,
    /// The first byte of the window that has not been consumed.
    cursor: usize,
    /// The bytes of the file that have not reached the window.
    unread: u64,
    offset: u64,
    lines_read: u64,
    max_bytes: u64,
}

impl Source {
    pub fn open(path: &Path, max_bytes: u64) -> Result<Self, Fault> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let (file, length): (Box<dyn Bytes>, _) = if metadata.is_file() {
            (Box::new(file), metadata.len())
        } else {
            // A pipe has no length to check a header against until it has all been read.
            let mut contents = Vec::new();
            let length = file.take(max_bytes.saturating_add(1)).read_to_end(&mut contents)? as u64;
            if length > max_bytes {
                return Err(Fault::TooLarge { needed: length, limit: max_bytes });
            }
            (Box::new(io::Cursor::new(contents)), length)
        };
        let window = Vec::new();
        Ok(Self {
            file,
            length,
            decoder: None,
            window,
            cursor: 0,
            unread: length,
            offset: 0,
            lines_read: 0,
            max_bytes,
        })
    }

    /// Drops a byte-order mark at the start. After that of UTF-16, the text is given as UTF-8.
    pub fn follow_byte_order_mark(&mut self) -> Result<(), Fault> {
        match Encoding::for_bom(self.peek(3)?) {
            Some((encoding, length)) if encoding == UTF_8 => _ = self.consume(length),
            Some((encoding, _)) => {
                self.decoder = Some(encoding.new_decoder_with_bom_removal());
                self.window.clear();
                self.unread = self.length;
            }
            None => {}
        }
        Ok(())
    }

    /// The length of the whole file.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// In UTF-16 text this is only a bound on the number of characters.
    pub fn remaining(&self) -> u64 {
        self.unread + self.buffered().len() as u64
    }

    pub fn offset(&self) -> u64 {
        self.offset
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
    pub fn peek(&mut self, count: usize) -> Result<&[u8], Fault> {
        while self.buffered().len() < count && self.unread > 0 {
            self.refill(count)?;
        }
        let buffered = self.buffered();
        Ok(&buffered[..count.min(buffered.len())])
    }

    /// Consumes exactly `count` bytes. A count beyond the end is refused before anything is allocated.
    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&[u8], Fault> {
        if count as u64 > self.remaining() || self.peek(count)?.len() < count {
            return Err(cut_short(self.offset, count as u64, self.remaining()));
        }
        Ok(self.consume(count))
    }

    /// Appends `count` bytes from anywhere in the file, and consumes nothing.
    pub fn copy_at(&mut self, offset: u64, count: u64, into: &mut Vec<u8>) -> Result<(), Fault> {
        let held = self.length.saturating_sub(offset);
        if count > held || offset > self.length {
            return Err(cut_short(offset, count, held));
        }
        self.allow(count)?;
        copy(&mut *self.file, offset, count, into)
    }

    /// [`copy_at`](Self::copy_at) into new memory.
    pub fn bytes_at(&mut self, offset: u64, count: u64) -> Result<Vec<u8>, Fault> {
        let mut bytes = Vec::new();
        self.copy_at(offset, count, &mut bytes).map(|()| bytes)
    }

    /// Consumes a line that ends in LF, CRLF or CR, and gives its place and its text without the ending.
    pub fn line(&mut self) -> Result<Option<(Place, &[u8])>, Fault> {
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
    fn refill(&mut self, count: usize) -> Result<(), Fault> {
        self.allow(count as u64)?;
        self.window.drain(..self.cursor);
        self.cursor = 0;
        let more = self.unread.min((count - self.window.len()).max(WINDOW) as u64);
        let (start, kept) = (self.length - self.unread, self.window.len());
        copy(&mut *self.file, start, more, &mut self.window)?;
        self.unread -= more;
        if let Some(decoder) = &mut self.decoder {
            let encoded = self.window.split_off(kept);
            let room = decoder.max_utf8_buffer_length(encoded.len()).unwrap_or(usize::MAX);
            self.window.try_reserve(room)?;
            self.window.resize(kept + room, 0);
            let (_, _, written, _) =
                decoder.decode_to_utf8(&encoded, &mut self.window[kept..], self.unread == 0);
            self.window.truncate(kept + written);
        }
        Ok(())
    }

    /// A line or a block that is larger than the window is held whole, so the size limit applies to it.
    fn allow(&self, needed: u64) -> Result<(), Fault> {
        if needed > self.max_bytes.max(2 * WINDOW as u64) {
            return Err(Fault::TooLarge { needed, limit: self.max_bytes });
        }
        Ok(())
    }
}

fn copy(file: &mut dyn Bytes, offset: u64, count: u64, into: &mut Vec<u8>) -> Result<(), Fault> {
    into.try_reserve(count as usize)?;
    file.seek(SeekFrom::Start(offset))?;
    if file.take(count).read_to_end(into)? as u64 != count {
        return Err(
            io::Error::new(io::ErrorKind::UnexpectedEof, "the file shrank while it was being read").into()
        );
    }
    Ok(())
}

#[cold]
fn cut_short(offset: u64, needed: u64, held: u64) -> Fault {
    Place::Byte(offset)
        .fault(format!("the file is cut short: {needed} more bytes are needed, and {held} remain"))
}
