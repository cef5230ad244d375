//! Turning the lines of a table into records of cells.

use csv_core::{ReadRecordResult, ReaderBuilder};

use crate::error::{Fault, Place};
use crate::text::{integer, real, words};

/// As a separator, this stands for any run of white space.
pub(super) const SPACES: u8 = b' ';

/// In the order that they are tried. A comma comes late, since it may be a decimal comma.
pub(super) const SEPARATORS: [u8; 5] = [b';', b'|', b'\t', b',', SPACES];

/// The most lines that a quoted cell may span.
const LINES_OF_A_RECORD: usize = 100;

/// The text of a line that is a comment. A spreadsheet's errors, such as `#REF!`, only start like one.
pub(super) fn comment(line: &[u8]) -> Option<&[u8]> {
    const ERRORS: [&[u8]; 7] = [b"#N/A", b"#DIV/0!", b"#VALUE!", b"#REF!", b"#NAME?", b"#NUM!", b"#NULL!"];
    let line = line.trim_ascii_start();
    let is_marked = matches!(line, [b'#' | b'%', ..] | [b'/', b'/', ..] | [b'`', b'`', b'`', ..]);
    (is_marked && !ERRORS.iter().any(|error| line.starts_with(error)))
        .then(|| &line[line.iter().take_while(|byte| b"#%/`".contains(byte)).count()..])
}

/// Whether a line has nothing but separators and empty cells.
pub(super) fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|byte| byte.is_ascii_whitespace() || b";|,\"\x1a".contains(byte))
}

/// A row, a header, a title or a comment.
#[derive(Clone)]
pub(super) struct Record {
    pub place: Place,
    pub text: Vec<u8>,
    pub separator: u8,
    /// The cells end to end, and where each of them ends.
    cells: Vec<u8>,
    ends: Vec<usize>,
}

impl Record {
    /// Splits at every separator, quoted or not, which is enough to try one out. A comment loses its mark.
    pub fn split(place: Place, text: &[u8], separator: u8) -> Self {
        let (line, mut cells, mut ends) = (comment(text).unwrap_or(text), Vec::new(), Vec::new());
        let parts = line.split(|&byte| byte == separator || separator == SPACES && byte == b'\t');
        for cell in parts.filter(|cell| separator != SPACES || !cell.is_empty()) {
            cells.extend(cell.iter().filter(|&&byte| byte != b'"'));
            ends.push(cells.len());
        }
        Self { place, text: text.into(), separator, cells, ends }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// A cell, which is empty beyond the end.
    pub fn get(&self, column: usize) -> &[u8] {
        let Some(&end) = self.ends.get(column) else { return &[] };
        self.cells[column.checked_sub(1).map_or(0, |previous| self.ends[previous])..end].trim_ascii()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|column| self.get(column))
    }

    /// A comment may follow the number.
    pub fn number(&self, column: usize) -> Option<f64> {
        let cell = self.get(column);
        real(cell).or_else(|| real(words(cell).next().filter(|_| words(cell).nth(1).is_some_and(is_remark))?))
    }

    pub fn number_count(&self) -> usize {
        (0..self.len()).filter_map(|column| self.number(column)).count()
    }

    pub fn has_numbers(&self, columns: impl IntoIterator<Item = usize>) -> bool {
        columns.into_iter().all(|column| self.number(column).is_some())
    }

    /// The number of cells up to the last that is a number.
    pub fn extent(&self) -> usize {
        (0..self.len()).rposition(|column| self.number(column).is_some()).map_or(0, |last| last + 1)
    }

    /// A whole number that stands alone counts the points that follow it.
    pub fn count(&self) -> Option<u64> {
        self.iter().skip(1).all(<[u8]>::is_empty).then(|| integer(self.get(0)))?
    }
}

fn is_remark(word: &[u8]) -> bool {
    word.starts_with(b"#")
}

/// Gathers lines into records. `csv_core` says where their cells and quotes end.
pub(super) struct Records {
    csv: csv_core::Reader,
    record: Record,
    /// The record as `csv_core` is given it.
    input: Vec<u8>,
    /// The lines so far of a record whose quotes are still open.
    open_lines: usize,
}

impl Records {
    pub fn new(separator: u8) -> Self {
        let (csv, record) = (
            ReaderBuilder::new().delimiter(separator).build(),
            Record::split(Place::Line(0), b"", separator),
        );
        Self { csv, record, input: Vec::new(), open_lines: 0 }
    }

    /// Gives the record that this line completes, if any.
    pub fn add_line(&mut self, place: Place, line: &[u8]) -> Result<Option<&Record>, Fault> {
        let record = &mut self.record;
        if self.open_lines > 0 {
            record.text.push(b'\n');
            let quoted = line.split(|&byte| byte == b'"').next().unwrap_or_default();
            // A quote that opened by mistake would take whole rows into a cell, up to the next quote.
            if self.open_lines > LINES_OF_A_RECORD
                || Record::split(place, quoted, record.separator).number_count() >= 3
            {
                self.finish()?;
            }
        } else if is_blank(line) {
            return Ok(None);
        } else if comment(line).is_some() {
            *record = Record::split(place, line, record.separator);
            return Ok(Some(&self.record));
        } else {
            record.place = place;
            record.text.clear();
        }
        self.record.text.extend_from_slice(line);
        self.remove_padding();
        let Record { cells, ends, .. } = &mut self.record;
        cells.resize(self.input.len(), 0);
        ends.resize(self.input.len(), 0);
        self.csv.reset();
        let (outcome, _, _, count) = self.csv.read_record(&self.input, cells, ends);
        ends.truncate(count);
        self.open_lines = if outcome == ReadRecordResult::Record { 0 } else { self.open_lines + 1 };
        Ok((self.open_lines == 0).then_some(&self.record))
    }

    /// In CSV a space would be a cell of its own, or would keep the quote after it from opening one.
    fn remove_padding(&mut self) {
        let (Record { text, separator, .. }, input) = (&self.record, &mut self.input);
        input.clear();
        if *separator == SPACES {
            for word in words(text) {
                if is_remark(word) && !input.is_empty() && !input.contains(&b'"') {
                    break;
                }
                input.extend_from_slice(word);
                input.push(SPACES);
            }
            input.pop();
        } else if !text.contains(&b'"') {
            input.extend_from_slice(text);
        } else {
            for piece in text.split_inclusive(|&byte| byte == b'"') {
                input.extend_from_slice(piece);
                while input.ends_with(b" \"") {
                    input.swap_remove(input.len() - 2);
                }
            }
        }
        input.push(b'\n');
    }

    pub fn finish(&self) -> Result<(), Fault> {
        match self.open_lines {
            0 => Ok(()),
            _ => Err(self.record.place.fault("a quote opens in this row and is not closed")),
        }
    }
}
