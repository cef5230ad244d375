//! Splitting a line of a table into cells, and reading a cell as a number.

use std::ops::Range;
use std::str::from_utf8;

use crate::text::uncommented;

/// As a separator, this stands for any run of white space.
pub(super) const SPACES: u8 = b' ';

/// In the order that they are tried. A comma comes late, since it may be a decimal comma.
pub(super) const SEPARATORS: [u8; 5] = [b';', b'|', b'\t', b',', SPACES];

/// A spreadsheet's errors start as a comment does.
const SPREADSHEET_ERRORS: [&[u8]; 7] =
    [b"#N/A", b"#DIV/0!", b"#VALUE!", b"#REF!", b"#NAME?", b"#NUM!", b"#NULL!"];

/// The text of a line that is a comment.
pub(super) fn comment(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii_start();
    let is_marked = matches!(line, [b'#' | b'%', ..] | [b'/', b'/', ..] | [b'`', b'`', b'`', ..]);
    (is_marked && !SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error)))
        .then(|| &line[line.iter().take_while(|byte| b"#%/`".contains(byte)).count()..])
}

/// Whether a line has nothing but separators and empty cells.
pub(super) fn is_blank(line: &[u8]) -> bool {
    line.iter()
        .all(|byte| byte.is_ascii_whitespace() || SEPARATORS.contains(byte) || b"\"\x1a".contains(byte))
}

pub(super) fn number(cell: &[u8]) -> Option<f64> {
    from_utf8(cell).ok()?.parse().ok().or_else(|| with_decimal_comma(cell)).or_else(|| respelled(cell))
}

/// Whole files are written so, which is worth sparing them the allocations of [`respelled`].
fn with_decimal_comma(cell: &[u8]) -> Option<f64> {
    let mut room = [0; 32];
    let copy = room.get_mut(..cell.len())?;
    copy.copy_from_slice(cell);
    *copy.iter_mut().find(|byte| **byte == b',')? = b'.';
    from_utf8(copy).ok()?.parse().ok()
}

/// A number with a decimal comma, a typographic minus, Fortran's exponent or a comment after it.
#[cold]
fn respelled(cell: &[u8]) -> Option<f64> {
    let text = from_utf8(uncommented(cell))
        .ok()
        .filter(|text| text.len() == cell.len() || text.ends_with([' ', '\t']))?;
    text.trim().replacen(',', ".", 1).replace('\u{2212}', "-").replace(['D', 'd'], "e").parse().ok()
}

#[derive(Default)]
pub(super) struct Cells {
    pub line: Vec<u8>,
    /// Without the quotes and the white space round each.
    spans: Vec<Range<usize>>,
}

impl Cells {
    pub fn of(line: &[u8], separator: u8) -> Self {
        let mut cells = Self { line: line.into(), spans: Vec::new() };
        cells.split(separator);
        cells
    }

    /// Splits the line. False if it ends within quotes, so that the last cell goes on in the next line.
    pub fn split(&mut self, separator: u8) -> bool {
        let line = &self.line[..];
        let is_separator = |byte: u8| byte == separator || separator == SPACES && byte.is_ascii_whitespace();
        let is_padding = |byte: u8| byte.is_ascii_whitespace() && (separator == SPACES || byte != separator);
        let find = |from: usize, is_sought: &dyn Fn(u8) -> bool| {
            line[from..].iter().position(|&byte| is_sought(byte)).map_or(line.len(), |found| from + found)
        };
        self.spans.clear();
        let mut next = 0;
        while next <= line.len() {
            let start = find(next, &|byte| !is_padding(byte));
            if separator == SPACES && (start == line.len() || line[start] == b'#' && next > 0) {
                break;
            }
            let mut search = start;
            if line.get(start) == Some(&b'"') {
                // A quote within quotes is doubled, which reads as closing them and opening them again.
                while line.get(search) == Some(&b'"') {
                    search = find(search + 1, &|byte| byte == b'"') + 1;
                }
                if search > line.len() {
                    self.spans.push(start..line.len());
                    return false;
                }
            }
            let end = find(search, &is_separator);
            self.spans.push(bare(line, start..end));
            next = end + 1;
        }
        true
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// A cell, which is empty beyond the end.
    pub fn get(&self, column: usize) -> &[u8] {
        self.spans.get(column).map_or(&[], |span| &self.line[span.clone()])
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|column| self.get(column))
    }

    pub fn is_number(&self, column: usize) -> bool {
        number(self.get(column)).is_some()
    }

    pub fn number_count(&self) -> usize {
        (0..self.len()).filter(|&column| self.is_number(column)).count()
    }

    /// The number of cells up to the last that is a number.
    pub fn extent(&self) -> usize {
        (0..self.len()).rposition(|column| self.is_number(column)).map_or(0, |last| last + 1)
    }
}

fn bare(line: &[u8], span: Range<usize>) -> Range<usize> {
    match line[span.clone()].trim_ascii_end() {
        [b'"', inner @ .., b'"'] => {
            let start = span.start + 1 + inner.len() - inner.trim_ascii_start().len();
            start..start + inner.trim_ascii().len()
        }
        cell => span.start..span.start + cell.len(),
    }
}
