//! Working out a table's separator and columns from its first lines, or saying why they are in doubt.

use super::names::{AXES, Names, are_shuffled_axes, is_unit};
use super::record::{Record, Records, SEPARATORS, SPACES, comment};
use crate::error::{Fault, Place};
use crate::text::quoted;

const NAME_THEM: &str = "name the columns in a header, with x, y and z among them";

pub(super) type Line = (Place, Vec<u8>);

pub(super) struct Layout {
    pub columns: [usize; 3],
    pub first_row: Record,
    /// The header, which comes again where files were joined.
    pub header: Option<Vec<u8>>,
    /// The number of points that a line before them declares.
    pub declared: Option<(Place, u64)>,
}

impl Layout {
    /// Gives `None` if there are no rows.
    pub fn find(lines: &[Line]) -> Result<Option<Self>, Fault> {
        let separator = separator_of(lines);
        // Runs of tabs either enclose empty cells or line up the columns.
        let has_runs = separator == b'\t'
            && lines.iter().any(|(_, text)| text.trim_ascii_end().windows(2).any(|two| two == b"\t\t"));
        Self::with(separator, lines)
            .or_else(|fault| if has_runs { Self::with(SPACES, lines).map_err(|_| fault) } else { Err(fault) })
    }

    fn with(separator: u8, lines: &[Line]) -> Result<Option<Self>, Fault> {
        let (mut records, mut sample, mut comments) = (Records::new(separator), Vec::new(), Vec::new());
        for (place, text) in lines {
            if let Some(record) = records.add_line(*place, text)? {
                if comment(&record.text).is_some() { &mut comments } else { &mut sample }
                    .push(record.clone());
            }
        }
        if sample.len() < 2 {
            records.finish()?;
        }
        // A chemist's file has a count, one free line, and atoms. The free line may hold anything, numbers too.
        let is_atom = |row: &Record| row.number(0).is_none() && row.has_numbers(1..4);
        if let [count, free, atom, ..] = &sample[..]
            && count.count().is_some()
            && is_atom(atom)
            && !(is_atom(free) && free.len() == atom.len())
            && Names::find(free).is_none_or(|names| names.width != atom.len() && names.columns.is_sorted())
        {
            sample.remove(1);
        }
        let mut above_rows = sample.iter().take_while(|record| !record.has_numbers(0..3)).enumerate();
        match above_rows.find_map(|(at, record)| Some((at, Names::find(record)?))) {
            Some((at, names)) => Self::under_header(&sample, at, names),
            None if sample.is_empty() => Ok(None),
            None => Self::without_header(&sample, &comments).map(Some),
        }
    }

    fn under_header(sample: &[Record], at: usize, names: Names) -> Result<Option<Self>, Fault> {
        let has_units = |row: &&Record| names.columns.iter().all(|columns| is_unit(row.get(columns[0])));
        let (header, below) = (&sample[at], &sample[at + 1..]);
        let (count, rows) = match &below[below.iter().take_while(has_units).count()..] {
            [] => return Ok(None),
            [count, rows @ ..] if count.count().is_some() && !rows.is_empty() => (Some(count), rows),
            rows => (names.is_declared.then(|| &sample[0]), rows),
        };
        Ok(Some(Self {
            columns: named_columns(header, names, rows)?,
            first_row: rows[0].clone(),
            header: Some(header.text.clone()),
            declared: count.and_then(declared_by),
        }))
    }

    fn without_header(sample: &[Record], comments: &[Record]) -> Result<Self, Fault> {
        let Some(at) = sample.iter().position(|row| row.has_numbers(0..3) || row.has_numbers(1..4)) else {
            let Record { place, text, .. } =
                sample.iter().find(|row| row.text.iter().any(u8::is_ascii_digit)).unwrap_or(&sample[0]);
            return Err(place.fault(format!(
                "{} is not three numbers, nor a header that names x, y and z",
                quoted(text)
            )));
        };
        let (titles, mut rows) = sample.split_at(at);
        let (row, labels) = (&rows[0], usize::from(rows[0].number(0).is_none()));
        let mut columns = [labels, labels + 1, labels + 2];
        titles.iter().try_for_each(|title| check_title(title, row, columns))?;
        // NumPy and CloudCompare write the header as a comment. One that has the axes first adds nothing, nor does
        // one with more words than three bare columns.
        let is_prose = |names: &Names| {
            names.columns == [[0], [1], [2]] && names.width != row.len() || row.len() == 3 && names.width != 3
        };
        let mut above = comments.iter().rev().filter(|line| line.place < row.place);
        let named =
            above.find_map(|line| Some((line, Names::find(line)?))).filter(|(_, names)| !is_prose(names));
        let mut header = None;
        if let Some((line, names)) = named {
            columns = named_columns(line, names, rows)?;
        } else {
            // pandas names columns by their numbers. Among points that all have fractions, that is no point.
            if row.iter().enumerate().all(|(column, cell)| cell == column.to_string().as_bytes()) {
                (header, rows) = (Some(row.text.clone()), &rows[1..]);
                if rows.len() < 3 || rows.iter().any(|row| row.iter().take(3).any(is_whole)) {
                    return Err(row
                        .place
                        .fault(format!("this line may be a point or may number the columns; {NAME_THEM}")));
                }
            }
            check_unnamed(titles, rows, labels)?;
        }
        Ok(Self {
            columns,
            first_row: rows[0].clone(),
            header,
            declared: titles.iter().rev().find_map(declared_by),
        })
    }
}

/// The first separator that finds three numbers in most of the lines where any does, or failing that three cells.
fn separator_of(lines: &[Line]) -> u8 {
    let first_to_pass = |test: fn(&Record) -> bool| {
        let rows = || lines.iter().filter(|(_, text)| comment(text).is_none());
        let scores = SEPARATORS
            .map(|mark| rows().filter(|(place, text)| test(&Record::split(*place, text, mark))).count());
        scores.iter().position(|score| scores.iter().all(|other| 2 * score > *other))
    };
    let found = first_to_pass(|row| row.number_count() >= 3).or_else(|| first_to_pass(|row| row.len() >= 3));
    found.map_or(SPACES, |at| SEPARATORS[at])
}

fn declared_by(record: &Record) -> Option<(Place, u64)> {
    Some((record.place, record.count()?))
}

fn is_whole(cell: &[u8]) -> bool {
    !cell.is_empty() && cell.strip_prefix(b"-").unwrap_or(cell).iter().all(u8::is_ascii_digit)
}

/// A line above rows that have no header is a title, unless it may be a damaged row or other names.
fn check_title(title: &Record, row: &Record, columns: [usize; 3]) -> Result<(), Fault> {
    let fault = |cause: String| Err(title.place.fault(format!("{} {cause}", quoted(&title.text))));
    let (filled, numbers) = (title.iter().filter(|cell| !cell.is_empty()).count(), title.number_count());
    let starts_as_row = title.get(columns[0]).first().is_some_and(|byte| b"+-.0123456789".contains(byte));
    let is_row = numbers >= 2 && 2 * numbers >= filled
        || starts_as_row && (filled == row.len() && numbers > 0 || filled == numbers);
    let is_other_row = |&mark| Record::split(title.place, &title.text, mark).has_numbers(0..3);
    if is_row && title.count().is_none() || SEPARATORS.iter().any(is_other_row) {
        return fault("is not a row of three numbers; start it with # if it is a title".into());
    }
    let names = Names::of(title).columns;
    let is_misplaced = |axis: usize| names[axis].iter().any(|&column| column != columns[axis]);
    let is_shuffled = are_shuffled_axes(columns.map(|column| title.get(column)));
    if numbers == 0
        && filled == row.len()
        && (row.extent() > columns[2] + 1 || is_shuffled || (0..3).any(is_misplaced))
    {
        let missing = AXES[names.iter().position(Vec::is_empty).unwrap_or(0)];
        return fault(format!(
            "names no column {missing}; {NAME_THEM}, or start this line with # if it is a title"
        ));
    }
    Ok(())
}

fn named_columns(header: &Record, names: Names, rows: &[Record]) -> Result<[usize; 3], Fault> {
    let (Names { columns, width, is_spaced, .. }, row) = (names, &rows[0]);
    if let Some(axis) = columns.iter().position(|columns| columns.len() > 1) {
        let [first, second] = [0, 1].map(|at| columns[axis][at] + 1);
        return Err(header
            .place
            .fault(format!("columns {first} and {second} could both be {}; rename one", AXES[axis])));
    }
    let columns = columns.map(|columns| columns[0]);
    // R writes each row's name first, and gives that column no name. It quotes both, or else counts from 1.
    let has_extra = row.len() == width + 1 && !row.get(width).is_empty();
    let (shifted, may_be_named) = (columns.map(|column| column + 1), has_extra && may_number_rows(rows, 0));
    let is_quoted = [header, row].iter().all(|record| record.text.starts_with(b"\""));
    let counts = may_be_named
        && rows.len() > 1
        && rows.iter().zip(1..).all(|(row, id)| row.number(0) == Some(id.into()));
    if has_extra && row.has_numbers(shifted) && (is_quoted || counts || !row.has_numbers(columns)) {
        return Ok(shifted);
    }
    // Where spaces separate, a name of two words shifts those after it. A number beyond the last name means
    // a column without one, which may come first, or a decimal comma.
    let may_be_shifted = is_spaced && width != row.len() && columns.iter().any(|&column| column > 2);
    if row.extent() > width || may_be_shifted || may_be_named {
        let cause = format!("the header has {width} names, and the first row has {} values", row.len());
        return Err(header.place.fault(format!("{cause}; give each column a name of one word")));
    }
    Ok(columns)
}

/// Refuses rows whose three numbers from column `first` may not be the coordinates. Under a count and a free line,
/// a whole number may stand for an element.
fn check_unnamed(titles: &[Record], rows: &[Record], first: usize) -> Result<(), Fault> {
    let is_padded =
        |row: &Record, column| is_whole(row.get(column)) && matches!(row.get(column), [b'0', _, ..]);
    let has_padding = |column| rows.iter().any(|row| is_padded(row, column));
    // A title such as `Exported 2024 05 03` looks like a labelled row, though not quite like the others.
    let is_dated = matches!(rows, [top, next, ..] if first == 1
        && (1..4).all(|column| is_whole(top.get(column)))
        && (top.len() != next.len() || (1..4).any(|column| is_padded(top, column) && !is_padded(next, column))));
    let is_counted = titles.first().is_some_and(|title| title.count().is_some());
    let is_numbered = |row: &Record| is_whole(row.get(0)) && row.has_numbers(1..4);
    let doubt =
        if may_number_rows(rows, first) || is_counted && titles.len() == 2 && rows.iter().all(is_numbered) {
            "the first column of numbers may be x or may number the points"
        } else if rows[0].separator == b',' && has_padding(first + 1) && !has_padding(first) {
            "the commas may separate columns or may mark decimals"
        } else if is_dated && !is_counted {
            "this line may be a point or may be a title"
        } else {
            return Ok(());
        };
    Err(rows[0].place.fault(format!("{doubt}; {NAME_THEM}")))
}

/// Whether a column of whole numbers before three more numbers looks less like x than they look like a point: the next
/// has fractions, or wanders while this one counts. A lattice has many points in a row with an x of 0.
fn may_number_rows(rows: &[Record], column: usize) -> bool {
    let rows: Vec<_> = rows.iter().filter(|row| row.has_numbers(column..column + 4)).collect();
    let steps =
        |column| rows.windows(2).filter_map(move |two| Some(two[1].number(column)? - two[0].number(column)?));
    let counts =
        rows.len() >= 3 && steps(column).all(|step| step == 1.0) && steps(column + 1).any(|step| step != 0.0);
    let has_fractions = rows.iter().any(|row| !is_whole(row.get(column + 1)));
    rows.iter().all(|row| row.get(column).iter().all(u8::is_ascii_digit))
        && (counts || has_fractions && rows.iter().any(|row| row.get(column) != b"0"))
}
