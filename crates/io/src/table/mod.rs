//! Tables of text with a row for each point: XYZ, CSV and their kin.

mod layout;
mod marks;
mod names;
mod record;

use layout::{Layout, Line};
use marks::Marks;
use names::{AXES, is_summary};
use record::{Record, Records, SEPARATORS, SPACES, comment, is_blank};

use crate::collector::Collector;
use crate::error::{Fault, Place};
use crate::source::Source;
use crate::text::quoted;

/// The layout is worked out from so many lines, not counting comments and blank ones.
const LINES_AHEAD: usize = 100;

/// A line takes about 12 bytes for each of its own once it is split, and no table has lines near this long.
const LONGEST_LINE: usize = 1 << 20;

pub(crate) fn read(source: &mut Source, out: &mut Collector) -> Result<(), Fault> {
    if let Some(at) = source.peek(256)?.iter().position(|&byte| byte == 0) {
        return Err(Place::Byte(at as u64).fault("this is not text, or is UTF-16 without a byte-order mark"));
    }
    let ahead = look_ahead(source)?;
    let Some(layout) = Layout::find(&ahead)? else {
        let mut splits =
            ahead.iter().flat_map(|(place, text)| SEPARATORS.map(|mark| Record::split(*place, text, mark)));
        return splits.try_for_each(|record| check_comment(&record, record.has_numbers(1..4)));
    };
    let mut records = Records::new(layout.first_row.separator);
    let mut rows = Rows { scan: layout.declared, scan_start: 0, layout, marks: Marks::default() };
    let mut add_line =
        |place, text: &[u8]| records.add_line(place, text)?.map_or(Ok(()), |record| rows.add(record, out));
    ahead.iter().try_for_each(|(place, text)| add_line(*place, text))?;
    while let Some((place, text)) = next_line(source)? {
        add_line(place, text)?;
    }
    records.finish()?;
    rows.end_scan(out.vertex_count())?;
    // Semicolons are the separator of the countries that write a decimal comma.
    if rows.layout.first_row.separator == b';' { Ok(()) } else { rows.marks.finish() }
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

/// The first lines, with as many of the comments among them as fit the length of one line.
fn look_ahead(source: &mut Source) -> Result<Vec<Line>, Fault> {
    let (mut lines, mut count, mut bytes, mut comment_bytes) = (Vec::new(), 0, 0, 0);
    while count < LINES_AHEAD
        && bytes < LONGEST_LINE
        && let Some((place, text)) = next_line(source)?
    {
        let is_counted = comment(text).is_none() && !is_blank(text);
        *if is_counted { &mut bytes } else { &mut comment_bytes } += text.len() + 1;
        count += usize::from(is_counted);
        if is_counted || comment_bytes < LONGEST_LINE {
            lines.push((place, text.into()));
        }
    }
    Ok(lines)
}

/// Refuses a comment that would be a whole row with a label such as `#7` or `#ff0000`.
fn check_comment(record: &Record, is_row: bool) -> Result<(), Fault> {
    if is_row && matches!(record.text.trim_ascii_start(), [b'#', next, ..] if next.is_ascii_alphanumeric()) {
        let advice = "quote its first cell, or put a space after the #";
        return Err(record
            .place
            .fault(format!("{} may be a row or a comment; {advice}", quoted(&record.text))));
    }
    Ok(())
}

struct Rows {
    layout: Layout,
    /// The latest count of points, and how many points came before it.
    scan: Option<(Place, u64)>,
    scan_start: u64,
    marks: Marks,
}

impl Rows {
    fn add(&mut self, record: &Record, out: &mut Collector) -> Result<(), Fault> {
        let (&Layout { columns, ref first_row, ref header, .. }, place) = (&self.layout, record.place);
        if comment(&record.text).is_some() {
            let is_row =
                record.len() == first_row.len() && !columns.contains(&0) && record.has_numbers(columns);
            return check_comment(record, is_row);
        }
        if place < first_row.place || header.as_ref() == Some(&record.text) {
            return Ok(());
        }
        // A laser scanner's file has a count before each scan. A chemist's has one before each moment in time.
        if let Some(count) = self.scan.and_then(|_| record.count()) {
            self.end_scan(out.vertex_count())?;
            if !columns.contains(&0) {
                return Err(place
                    .fault("a second frame starts here; save the frame that you want in a file of its own"));
            }
            (self.scan, self.scan_start) = (Some((place, count)), out.vertex_count());
            return Ok(());
        }
        let spaced;
        let (row, position) = match self.position(record) {
            Ok(position) => (record, position),
            Err(cause) => {
                // People mix tabs with spaces.
                spaced = Record::split(place, &record.text, SPACES);
                let is_whole = record.separator == b'\t' && spaced.extent() == first_row.extent();
                (&spaced, self.position(&spaced).ok().filter(|_| is_whole).ok_or_else(|| place.fault(cause))?)
            }
        };
        columns.into_iter().try_for_each(|column| self.marks.note(row.get(column), place))?;
        out.push(position)
    }

    fn position(&self, row: &Record) -> Result<[f64; 3], String> {
        let Layout { columns, first_row: first, header, .. } = &self.layout;
        // Notes at the end of a row may come and go. If numbers do, the others may have changed columns.
        if row.len() != first.len() && row.extent() != first.extent() {
            return Err(format!(
                "the row {} has {} values, and the first has {}",
                quoted(&row.text),
                row.len(),
                first.len()
            ));
        }
        if header.is_none() && *columns == [1, 2, 3] && row.number(0).is_some() && first.number(0).is_none() {
            let label = format!("{} on {}", quoted(first.get(0)), first.place);
            return Err(format!(
                "this row starts with a number, and {label} is not one; correct it, or name the columns in a header"
            ));
        }
        let mut position = [0.0; 3];
        for ((coordinate, &column), axis) in position.iter_mut().zip(columns).zip(AXES) {
            *coordinate = row.number(column).ok_or_else(|| match row.get(column) {
                [] => format!("{axis} is missing from column {}", column + 1),
                cell => {
                    format!("{} is not a valid number, for {axis} in column {}", quoted(cell), column + 1)
                }
            })?;
        }
        if is_summary(row.get(0)) {
            let advice = "delete it, or rename it if it is a point";
            return Err(format!("a row named {} may sum up the others; {advice}", quoted(row.get(0))));
        }
        Ok(position)
    }

    fn end_scan(&self, total: u64) -> Result<(), Fault> {
        match (self.scan, total - self.scan_start) {
            (Some((place, declared)), found) if declared != found => {
                Err(place.fault(format!("this line declares {declared} points, and {found} follow it")))
            }
            _ => Ok(()),
        }
    }
}
