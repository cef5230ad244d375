//! Working out a table's separator and columns from its first lines, or saying why they are in doubt.

use super::cells::{Cells, SEPARATORS, SPACES, number};
use super::names::{AXES, Names, are_shuffled_axes, is_unit};
use crate::Place;
use crate::error::Fault;
use crate::text::quoted;

const NAME_THEM: &str = "name the columns in a header, with x, y and z among them";

/// A line that is neither blank nor a comment.
pub(super) struct Line {
    pub place: Place,
    pub text: Vec<u8>,
}

pub(super) struct Layout {
    pub separator: u8,
    pub columns: [usize; 3],
    /// The cells of the first row, and how many of them reach to its last number.
    pub width: usize,
    pub extent: usize,
    /// The header, which comes again where files were joined.
    pub header: Option<Vec<u8>>,
    /// The first cell of the first row, if the coordinates were found by following one that is not a number.
    pub label: Option<String>,
    /// The number of points that a line before them declares.
    pub declared: Option<(Place, u64)>,
    /// Where the rows start among the lines.
    pub first_row: usize,
}

impl Layout {
    /// `comment` is the last one before the rows that names the axes. Gives `None` if there are no rows.
    pub fn find(lines: &[Line], comment: Option<&Line>) -> Result<Option<Self>, Fault> {
        let mut above_rows = lines.iter().take_while(|line| !is_plain_row(&line.text));
        match above_rows.position(|line| names_in(&line.text, SPACES).is_some()) {
            Some(at) => {
                let mut layout = Self::under_header(&lines[at], &lines[at + 1..])?;
                layout.iter_mut().for_each(|layout| layout.first_row += at + 1);
                Ok(layout)
            }
            None if lines.is_empty() => Ok(None),
            None => Self::without_header(lines, comment).map(Some),
        }
    }

    fn new(row: &Cells, separator: u8, columns: [usize; 3], first_row: usize) -> Self {
        let (width, extent) = (row.len(), row.extent());
        Self { separator, columns, width, extent, header: None, label: None, declared: None, first_row }
    }

    fn under_header(header: &Line, lines: &[Line]) -> Result<Option<Self>, Fault> {
        let separator_of = |line: &Line| {
            SEPARATORS.into_iter().find(|&mark| Cells::of(&line.text, mark).number_count() >= 3)
        };
        let Some((own, names)) = names_in(&header.text, SPACES) else { return Ok(None) };
        let has_units = |line: &&Line| {
            let cells = Cells::of(&line.text, own);
            names.columns.iter().all(|columns| is_unit(cells.get(columns[0])))
        };
        let first_row = lines.iter().take_while(has_units).count();
        let Some(line) = lines.get(first_row) else { return Ok(None) };
        // A header that was typed in later may not have the separator of the rows.
        let has_own = own != SPACES && Cells::of(&line.text, own).len() >= 3;
        let separator = if has_own { own } else { separator_of(line).unwrap_or(own) };
        let row = Cells::of(&line.text, separator);
        let mut layout = Self::new(&row, separator, named_columns(header, &row, separator)?, first_row);
        layout.header = Some(header.text.clone());
        Ok(Some(layout))
    }

    fn without_header(lines: &[Line], comment: Option<&Line>) -> Result<Self, Fault> {
        let row_at = |at: usize, labels: usize| {
            let is_row = |&mark: &u8| has_three_numbers(&Cells::of(&lines[at].text, mark), labels);
            Some((at, SEPARATORS.into_iter().find(is_row)?, labels))
        };
        let Some((at, separator, labels)) = (0..lines.len()).find_map(|at| row_at(at, 0).or(row_at(at, 1)))
        else {
            let Line { place, text } = lines.iter().find(|line| text_has_digit(line)).unwrap_or(&lines[0]);
            return Err(place.fault(format!(
                "{} is not three numbers, nor a header that names x, y and z",
                quoted(text)
            )));
        };
        let row = Cells::of(&lines[at].text, separator);
        let mut layout = Self::new(&row, separator, [labels, labels + 1, labels + 2], at);
        for line in &lines[..at] {
            layout.pass_title(line)?;
        }
        // A comment that has the axes first adds nothing, nor does one with more words than three bare columns.
        let is_prose = |line: &&Line| {
            names_in(&line.text, separator).is_some_and(|(_, names)| {
                names.columns == [[0], [1], [2]] && names.width != row.len()
                    || row.len() == 3 && names.width != 3
            })
        };
        match comment.filter(|line| !is_prose(line)) {
            Some(header) => layout.columns = named_columns(header, &row, separator)?,
            None => {
                layout.label = (labels > 0).then(|| format!("{} on {}", quoted(row.get(0)), lines[at].place));
                refuse_numbering(&lines[at..], separator)?;
            }
        }
        Ok(layout)
    }

    /// A line above rows that have no header is a title, unless it may be a damaged row or other names.
    fn pass_title(&mut self, Line { place, text }: &Line) -> Result<(), Fault> {
        if let Ok(count) = crate::text::number(text.trim_ascii()) {
            self.declared = Some((*place, count));
            return Ok(());
        }
        let cells = Cells::of(text, self.separator);
        let (filled, numbers) = (cells.iter().filter(|cell| !cell.is_empty()).count(), cells.number_count());
        let starts_as_row =
            cells.get(self.columns[0]).first().is_some_and(|byte| b"+-.0123456789".contains(byte));
        let is_row = numbers >= 2 && 2 * numbers >= filled
            || starts_as_row && (filled == self.width && numbers > 0 || filled == numbers);
        if is_row {
            let cause = "is not a row of three numbers; start it with # if it is a title";
            return Err(place.fault(format!("{} {cause}", quoted(text))));
        }
        let names = Names::of(text, self.separator);
        let is_misplaced =
            |axis: usize| names.columns[axis].iter().any(|&column| column != self.columns[axis]);
        let has_choice = self.extent > self.columns[2] + 1;
        let is_shuffled = are_shuffled_axes(self.columns.map(|column| cells.get(column)));
        if numbers == 0 && filled == self.width && (has_choice || is_shuffled || (0..3).any(is_misplaced)) {
            let missing = AXES[names.columns.iter().position(Vec::is_empty).unwrap_or(0)];
            let advice = format!("{NAME_THEM}, or start this line with # if it is a title");
            return Err(place.fault(format!("{} names no column {missing}; {advice}", quoted(text))));
        }
        Ok(())
    }
}

fn text_has_digit(line: &Line) -> bool {
    line.text.iter().any(u8::is_ascii_digit)
}

fn has_three_numbers(cells: &Cells, first: usize) -> bool {
    (first..first + 3).all(|column| cells.is_number(column))
}

/// Whether a line starts with three numbers, which no title or header does.
pub(super) fn is_plain_row(line: &[u8]) -> bool {
    SEPARATORS.iter().any(|&separator| has_three_numbers(&Cells::of(line, separator), 0))
}

/// The separator with which a line names all the axes, and its names. `likely` is tried first, unless it is `SPACES`.
pub(super) fn names_in(line: &[u8], likely: u8) -> Option<(u8, Names)> {
    let separators = [likely].into_iter().filter(|&likely| likely != SPACES).chain(SEPARATORS);
    separators
        .map(|separator| (separator, Names::of(line, separator)))
        .find(|(_, names)| names.has_all_axes())
}

fn named_columns(header: &Line, row: &Cells, separator: u8) -> Result<[usize; 3], Fault> {
    let fault = |cause: String| header.place.fault(cause);
    let (own, Names { columns, width }) =
        names_in(&header.text, separator).ok_or_else(|| fault(NAME_THEM.into()))?;
    if let Some(axis) = columns.iter().position(|columns| columns.len() > 1) {
        let [first, second] = [0, 1].map(|at| columns[axis][at] + 1);
        return Err(fault(format!("columns {first} and {second} could both be {}; rename one", AXES[axis])));
    }
    let columns = columns.map(|columns| columns[0]);
    // Where spaces separate, a name of two words shifts those after it. A number beyond the last name means
    // a column without one, which may come first, or a decimal comma.
    let may_be_shifted = own == SPACES && width != row.len() && columns.iter().any(|&column| column > 2);
    if row.extent() > width || may_be_shifted {
        let cause = format!("the header has {width} names, and the first row has {} values", row.len());
        return Err(fault(format!("{cause}; give each column a name of one word")));
    }
    Ok(columns)
}

/// Numbers that count the rows or the columns would pass for coordinates.
fn refuse_numbering(lines: &[Line], separator: u8) -> Result<(), Fault> {
    let rows: Vec<_> = lines.iter().map(|line| Cells::of(&line.text, separator)).collect();
    let is_whole = |cell: &[u8]| cell.iter().all(u8::is_ascii_digit);
    let has_fractions = |rows: &[Cells], column: usize| {
        rows.iter()
            .any(|row| row.is_number(column) && row.get(column).iter().any(|byte| b".,".contains(byte)))
    };
    let rises =
        rows.array_windows().all(|[one, next]| number(one.get(0)).map(|id| id + 1.0) == number(next.get(0)));
    let counts_rows = rows.len() >= 3
        && rises
        && rows.iter().all(|row| is_whole(row.get(0)))
        && (1..4).all(|column| has_fractions(&rows, column));
    let counts_columns = separator == b','
        && rows.len() > 3
        && rows[0].iter().enumerate().all(|(column, cell)| cell == column.to_string().as_bytes())
        && rows[1..].iter().all(|row| (0..3).all(|column| row.get(column).contains(&b'.')));
    match (counts_rows, counts_columns) {
        (true, _) => Err(lines[0]
            .place
            .fault(format!("the first column may be x or may number the points; {NAME_THEM}"))),
        (_, true) => Err(lines[0]
            .place
            .fault(format!("this line may be a point or may number the columns; {NAME_THEM}"))),
        _ => Ok(()),
    }
}
