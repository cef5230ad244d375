//! Tables of text with a row for each point: XYZ, CSV and their kin.

mod cells;
mod layout;
mod marks;
mod names;

use cells::{Cells, SEPARATORS, SPACES, comment, is_blank, number};
use layout::{Layout, Line, is_plain_row, names_in};
use marks::Marks;
use names::{AXES, is_summary};

use crate::Place;
use crate::collector::Collector;
use crate::error::Fault;
use crate::source::Source;
use crate::text::quoted;

/// The layout is worked out from so many lines, not counting comments and blank ones.
const LINES_AHEAD: usize = 100;

/// The most lines that a quoted cell may span.
const LINES_OF_A_ROW: usize = 100;

/// A line takes up to 16 bytes for each of its own once it is split, and no table has lines near this long.
const LONGEST_LINE: usize = 1 << 20;

pub(crate) fn read(source: &mut Source, out: &mut Collector) -> Result<(), Fault> {
    if let Some(at) = source.peek(256)?.iter().position(|&byte| byte == 0) {
        return Err(Place::Byte(at as u64).fault("this is not text, or is UTF-16 without a byte-order mark"));
    }
    let Ahead { lines, named_in_comment, hashed_rows } = look_ahead(source)?;
    let Some(layout) = Layout::find(&lines, named_in_comment.as_ref())? else {
        return hashed_rows.first().map_or(Ok(()), |line| Err(row_or_comment(line.place, &line.text)));
    };
    let mut rows = Rows { layout, cells: Cells::default(), unclosed: None, marks: Marks::default() };
    for line in hashed_rows.iter().chain(&lines[rows.layout.first_row..]) {
        rows.add_line(line.place, &line.text, out)?;
    }
    while let Some((place, text)) = next_line(source)? {
        rows.add_line(place, text, out)?;
    }
    rows.finish(out.vertex_count())
}

fn next_line(source: &mut Source) -> Result<Option<(Place, &[u8])>, Fault> {
    match source.line()? {
        Some((place, text)) if text.len() > LONGEST_LINE => Err(place.fault(format!(
            "the line has {} bytes, and a row of a table may have {LONGEST_LINE}",
            text.len()
        ))),
        // Joining files leaves their byte-order marks in the middle.
        line => {
            Ok(line.map(|(place, text)| (place, text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text))))
        }
    }
}

struct Ahead {
    lines: Vec<Line>,
    /// The last comment above the rows that names the axes, as NumPy and CloudCompare write a header.
    named_in_comment: Option<Line>,
    /// The comments that the layout may yet show to be rows.
    hashed_rows: Vec<Line>,
}

fn look_ahead(source: &mut Source) -> Result<Ahead, Fault> {
    let (mut lines, mut named, mut has_row, mut is_quoted) = (Vec::new(), None, false, false);
    let (mut hashed_rows, mut bytes, mut hashed_bytes) = (Vec::new(), 0, 0);
    while lines.len() < LINES_AHEAD
        && bytes < LONGEST_LINE
        && let Some((place, text)) = next_line(source)?
    {
        let has_odd_quotes = text.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
        // The line that closes a cell of several lines may look like anything.
        if is_quoted && has_odd_quotes || comment(text).is_none() && !is_blank(text) {
            (has_row, is_quoted) = (has_row || is_plain_row(text), is_quoted != has_odd_quotes);
            bytes += text.len();
            lines.push(Line { place, text: text.into() });
        } else if let Some(text) = comment(text).filter(|text| !has_row && names_in(text, SPACES).is_some()) {
            named = Some(Line { place, text: text.into() });
        } else if hashed_bytes < LONGEST_LINE
            && SEPARATORS.iter().any(|&mark| hashed_row(text, mark).is_some())
        {
            hashed_bytes += text.len();
            hashed_rows.push(Line { place, text: text.into() });
        }
    }
    Ok(Ahead { lines, named_in_comment: named, hashed_rows })
}

/// The cells of a comment that is also a label, such as `#7` or `#ff0000`, with three numbers among what follows.
fn hashed_row(text: &[u8], separator: u8) -> Option<Cells> {
    matches!(text.trim_ascii_start(), [b'#', next, ..] if next.is_ascii_alphanumeric())
        .then(|| Cells::of(text, separator))
        .filter(|cells| cells.number_count() >= 3)
}

struct Rows {
    layout: Layout,
    cells: Cells,
    /// Where a row started whose quotes are still open, and its lines so far.
    unclosed: Option<(Place, usize)>,
    marks: Marks,
}

impl Rows {
    fn add_line(&mut self, place: Place, text: &[u8], out: &mut Collector) -> Result<(), Fault> {
        let (place, earlier_lines) = self.unclosed.take().unwrap_or((place, 0));
        if earlier_lines > 0 {
            self.cells.line.push(b'\n');
        } else if comment(text).is_some() || is_blank(text) || self.layout.header.as_deref() == Some(text) {
            return self.pass_over(place, text);
        } else {
            self.cells.line.clear();
        }
        self.cells.line.extend_from_slice(text);
        if !self.cells.split(self.layout.separator) {
            self.unclosed = Some((place, earlier_lines + 1));
            return if earlier_lines < LINES_OF_A_ROW { Ok(()) } else { Err(unclosed_quote(place)) };
        }
        // A quote that opened by mistake would take whole rows into a cell, up to the next quote.
        if earlier_lines > 0 && self.cells.line.split(|&byte| byte == b'\n').skip(1).any(is_plain_row) {
            return Err(unclosed_quote(place));
        }
        let position = self.position().or_else(|cause| self.position_between_spaces().ok_or(cause));
        let position = position.map_err(|cause| place.fault(cause))?;
        for column in self.layout.columns {
            self.marks.note(self.cells.get(column), place)?;
        }
        out.push(position)
    }

    fn pass_over(&self, place: Place, text: &[u8]) -> Result<(), Fault> {
        let Layout { separator, columns, width, .. } = self.layout;
        let is_row =
            |cells: Cells| cells.len() == width && columns.iter().all(|&column| cells.is_number(column));
        if hashed_row(text, separator).is_some_and(is_row) {
            Err(row_or_comment(place, text))
        } else {
            Ok(())
        }
    }

    fn position(&self) -> Result<[f64; 3], String> {
        let (cells, &Layout { columns, width, extent, ref label, .. }) = (&self.cells, &self.layout);
        // Notes at the end of a row may come and go. If numbers do, the others may have changed columns.
        if cells.len() != width && cells.extent() != extent {
            return Err(format!(
                "the row {} has {} values, and the first has {width}",
                quoted(&cells.line),
                cells.len()
            ));
        }
        if let Some(label) = label.as_ref().filter(|_| cells.is_number(0)) {
            return Err(format!(
                "this row starts with a number, and {label} is not one; correct it, or name the columns in a header"
            ));
        }
        let mut position = [0.0; 3];
        for ((coordinate, column), axis) in position.iter_mut().zip(columns).zip(AXES) {
            *coordinate = number(cells.get(column)).ok_or_else(|| match cells.get(column) {
                [] => format!("{axis} is missing from column {}", column + 1),
                cell => {
                    format!("{} is not a valid number, for {axis} in column {}", quoted(cell), column + 1)
                }
            })?;
        }
        if is_summary(cells.get(0)) {
            return Err(format!(
                "a row named {} may sum up the others; delete it, or rename it if it is a point",
                quoted(cells.get(0))
            ));
        }
        Ok(position)
    }

    /// People mix tabs with spaces.
    #[cold]
    fn position_between_spaces(&mut self) -> Option<[f64; 3]> {
        let is_whole = self.layout.separator == b'\t'
            && self.cells.split(SPACES)
            && self.cells.len() >= self.layout.extent;
        self.position().ok().filter(|_| is_whole && self.cells.extent() == self.layout.extent)
    }

    fn finish(self, count: u64) -> Result<(), Fault> {
        if let Some((place, _)) = self.unclosed {
            return Err(unclosed_quote(place));
        }
        if let Some((place, declared)) = self.layout.declared.filter(|&(_, declared)| declared != count) {
            return Err(
                place.fault(format!("this line declares {declared} points, and the file has {count}"))
            );
        }
        // Semicolons are the separator of the countries that write a decimal comma.
        if self.layout.separator == b';' { Ok(()) } else { self.marks.finish() }
    }
}

fn unclosed_quote(place: Place) -> Fault {
    place.fault("a quote opens in this row and is not closed")
}

fn row_or_comment(place: Place, text: &[u8]) -> Fault {
    place.fault(format!(
        "{} may be a row or a comment; quote its first cell, or put a space after the #",
        quoted(text)
    ))
}
