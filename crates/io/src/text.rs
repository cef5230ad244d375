//! Words and numbers in lines of text. Lines stay bytes, since names and comments come in any encoding.

use std::str::{FromStr, from_utf8};

const LONGEST_QUOTE: usize = 60;

pub(crate) fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

pub(crate) fn integer<T: FromStr>(word: &[u8]) -> Option<T> {
    from_utf8(word).ok()?.parse().ok()
}

/// A number may have a decimal comma, a typographic minus or Fortran's exponent.
pub(crate) fn real(word: &[u8]) -> Option<f64> {
    let text = from_utf8(word).ok()?;
    text.parse().ok().or_else(|| with_decimal_comma(word)).or_else(|| respelled(text))
}

/// Whole files are written so, which is worth sparing them the allocations of [`respelled`].
fn with_decimal_comma(word: &[u8]) -> Option<f64> {
    let mut room = [0; 32];
    let copy = room.get_mut(..word.len())?;
    copy.copy_from_slice(word);
    *copy.iter_mut().find(|byte| **byte == b',')? = b'.';
    from_utf8(copy).ok()?.parse().ok()
}

#[cold]
fn respelled(text: &str) -> Option<f64> {
    // Microsoft's C library has words of its own for what is not finite.
    match text.to_ascii_lowercase().trim_start_matches('-').trim_end_matches('0') {
        "nan(ind)" | "1.#ind" | "1.#qnan" => Some(f64::NAN),
        "1.#inf" => Some(if text.starts_with('-') { f64::NEG_INFINITY } else { f64::INFINITY }),
        _ => text.trim().replacen(',', ".", 1).replace('\u{2212}', "-").replace(['D', 'd'], "e").parse().ok(),
    }
}

/// [`real`], or a message.
pub(crate) fn number(word: &[u8]) -> Result<f64, String> {
    real(word).ok_or_else(|| format!("{} is not a valid number", quoted(word)))
}

/// Text from a file, made short and safe to print.
pub(crate) fn quoted(text: &[u8]) -> String {
    let shown = String::from_utf8_lossy(&text[..text.len().min(LONGEST_QUOTE)]);
    format!("{shown:?}{}", if text.len() > LONGEST_QUOTE { "..." } else { "" })
}

/// Checks an index that counts from 0.
pub(crate) fn vertex_index(value: f64, vertex_count: usize) -> Result<u32, String> {
    let index = value as u32;
    if f64::from(index) != value || index as usize >= vertex_count {
        return Err(format!("there is no vertex {value}: the file has {vertex_count}, counted from 0"));
    }
    Ok(index)
}

/// A line up to its first `#` that is not part of a number such as `1.#INF`.
pub(crate) fn uncommented(line: &[u8]) -> &[u8] {
    let end = (0..line.len()).find(|&at| line[at] == b'#' && !line[..at].ends_with(b"1."));
    &line[..end.unwrap_or(line.len())]
}

/// Reads the next three words as a vertex.
pub(crate) fn coordinates<'a>(words: &mut impl Iterator<Item = &'a [u8]>) -> Result<[f64; 3], String> {
    let mut position = [0.0; 3];
    for (axis, coordinate) in position.iter_mut().enumerate() {
        let word = words.next().ok_or_else(|| format!("a vertex needs 3 coordinates, not {axis}"))?;
        *coordinate = number(word)?;
    }
    Ok(position)
}
