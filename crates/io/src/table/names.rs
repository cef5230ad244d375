//! Finding x, y and z among the names of a table's columns.

use super::record::{Record, SEPARATORS, SPACES};
use crate::text::{integer, real, words};

pub(super) const AXES: [&str; 3] = ["x", "y", "z"];

/// What surveys and maps call each axis, and what ParaView and pandas number it.
const SYNONYMS: [&[&str]; 3] = [
    &["easting", "east", "e", "longitude", "lon", "long", "lng", "px", "posx", "xpos", "xcoord", "0"],
    &["northing", "north", "n", "latitude", "lat", "py", "posy", "ypos", "ycoord", "1"],
    &["elevation", "elev", "height", "altitude", "alt", "h", "pz", "posz", "zpos", "zcoord", "2"],
];

/// What may stand beside an axis in a name. Anything else, as in `normal_x`, makes it another quantity.
const QUALIFIERS: &str = "pos position p point points coord coords coordinate coordinates vertex location center centre \
    centroid world";

const UNITS: [&str; 21] = [
    "m", "mm", "cm", "km", "um", "µm", "nm", "ft", "in", "deg", "meter", "meters", "metre", "metres", "feet",
    "inch", "inches", "degree", "degrees", "unit", "units",
];

/// Words that show a line to be a sentence, in which the places of the axes are not their columns.
const PROSE: [&str; 13] =
    ["the", "of", "in", "is", "are", "then", "about", "along", "from", "to", "with", "for", "or"];

pub(super) struct Names {
    /// For each axis, the columns whose names fit it best.
    pub columns: [Vec<usize>; 3],
    /// The number of columns.
    pub width: usize,
    /// Whether spaces separate the names, so that a name of two words passes for two.
    pub is_spaced: bool,
    /// Whether they come from the free line of an extended XYZ file, which has a count above it.
    pub is_declared: bool,
}

impl Names {
    /// The names of a line that has all the axes. One that was typed in later may not have the separator of the rows.
    pub fn find(line: &Record) -> Option<Self> {
        let others =
            SEPARATORS.into_iter().map(|mark| Self::of(&Record::split(line.place, &line.text, mark)));
        let mut readings = Self::declared(&line.text).into_iter().chain([Self::of(line)]).chain(others);
        readings.find(|names| names.columns.iter().all(|columns| !columns.is_empty()))
    }

    /// From a list of names, types and widths such as `Properties=species:S:1:pos:R:3`.
    fn declared(line: &[u8]) -> Option<Self> {
        let list = words(line).find_map(|word| word.strip_prefix(b"Properties="))?;
        let parts: Vec<_> =
            list.split(|byte| b":\"".contains(byte)).filter(|part| !part.is_empty()).collect();
        let (mut first, mut width) = (None, 0);
        for [name, _, count] in parts.as_chunks().0 {
            first = first.or((name == b"pos").then_some(width));
            width += usize::from(integer::<u16>(count)?);
        }
        let columns = first.map(|first| [0, 1, 2].map(|axis| vec![first + axis]))?;
        Some(Self { columns, width, is_spaced: true, is_declared: true })
    }

    pub fn of(line: &Record) -> Self {
        let names: Vec<_> = line.iter().collect();
        let whole = Self::among(&names, line);
        if line.separator != SPACES {
            return whole;
        }
        // In `Columns: X (m), Y (m) and Z (m) of the scan` three words are names.
        let is_name = |word: &&[u8]| !is_bracketed(word) && !word.eq_ignore_ascii_case(b"and");
        let names: Vec<_> = names.into_iter().filter(is_name).collect();
        let ends_phrase = |word: &&[u8]| {
            matches!(word, [.., b':' | b'='])
                || real(word).is_some()
                || PROSE.iter().any(|prose| word.eq_ignore_ascii_case(prose.as_bytes()))
        };
        let phrases = names.split(ends_phrase).map(|phrase| Self::among(phrase, line));
        phrases
            .max_by_key(|names| names.columns.iter().filter(|columns| !columns.is_empty()).count())
            .unwrap_or(whole)
    }

    fn among(names: &[&[u8]], line: &Record) -> Self {
        // Bare numbers name columns only after the empty name of an index.
        let is_indexed =
            names.starts_with(&[b"", b"0", b"1", b"2"]) && line.text.starts_with(&[line.separator]);
        let fits: Vec<_> = names.iter().map(|name| fit(name, is_indexed)).collect();
        let columns = [0, 1, 2].map(|axis| {
            let best = fits.iter().flatten().filter(|fit| fit.0 == axis).min();
            (0..fits.len()).filter(|&column| best.is_some() && fits[column].as_ref() == best).collect()
        });
        Self { columns, width: names.len(), is_spaced: line.separator == SPACES, is_declared: false }
    }
}

/// The axis that a name stands for, and how loosely.
fn fit(name: &[u8], is_indexed: bool) -> Option<(usize, u8)> {
    let name = String::from_utf8_lossy(name).to_lowercase();
    // A unit in brackets follows the name. `Columns: x` has a label before it, and `Points:0` does not.
    let name = name.split(['(', '[']).next()?.rsplit(": ").next()?;
    let words: Vec<_> =
        name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let is_qualifier = |word: &str| QUALIFIERS.split(' ').any(|qualifier| qualifier == word);
    let is_qualified = words.iter().any(|word| is_qualifier(word));
    let mut telling = words.iter().filter(|word| !is_qualifier(word) && !UNITS.contains(word));
    let (word, None) = (telling.next()?, telling.next()) else { return None };
    if let Some(axis) = AXES.iter().position(|axis| axis == word) {
        return Some((axis, is_qualified.into()));
    }
    let is_number = word.starts_with(|letter: char| letter.is_ascii_digit());
    let axis = SYNONYMS.iter().position(|synonyms| synonyms.contains(word))?;
    (!is_number || is_indexed || name.starts_with("points:"))
        .then_some((axis, if word.len() > 1 { 2 } else { 3 }))
}

/// Whether names that `fit` does not know, such as `z_utm`, have x, y and z at one place, and not in that order.
pub(super) fn are_shuffled_axes([first, second, third]: [&[u8]; 3]) -> bool {
    first.iter().zip(second).zip(third).any(|((a, b), c)| {
        let letters = [a, b, c].map(u8::to_ascii_lowercase);
        letters != *b"xyz" && b"xyz".iter().all(|axis| letters.contains(axis))
    })
}

/// Whether a cell under a name is its unit, or a rule.
pub(super) fn is_unit(cell: &[u8]) -> bool {
    let is_rule = !cell.is_empty() && cell.iter().all(|byte| b"-=:".contains(byte));
    let is_in_brackets = is_bracketed(cell) && !cell.iter().any(u8::is_ascii_digit);
    is_rule || is_in_brackets || UNITS.iter().any(|unit| cell.eq_ignore_ascii_case(unit.as_bytes()))
}

fn is_bracketed(word: &[u8]) -> bool {
    matches!(word, [b'(', .., b')'] | [b'[', .., b']'])
}

/// Whether a label is one that spreadsheets and their users give to a row of sums or statistics.
pub(super) fn is_summary(label: &[u8]) -> bool {
    const WORDS: [&str; 10] =
        ["total", "totals", "subtotal", "grand total", "sum", "mean", "average", "median", "min", "max"];
    let label = label.strip_suffix(b":").unwrap_or(label);
    label.first().is_some_and(u8::is_ascii_alphabetic)
        && WORDS.iter().any(|word| label.eq_ignore_ascii_case(word.as_bytes()))
}
