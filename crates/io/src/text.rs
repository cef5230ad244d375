//! Words and numbers in lines of text. Lines stay bytes, since names and comments come in any encoding.

use std::str::{FromStr, from_utf8};

const LONGEST_QUOTE: usize = 60;

pub(crate) fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// Parses a number. Exporters that follow the user's locale write a decimal comma.
pub(crate) fn number<T: FromStr>(word: &[u8]) -> Result<T, String> {
    let parse = |text: &str| text.parse().ok().or_else(|| text.replacen(',', ".", 1).parse().ok());
    from_utf8(word).ok().and_then(parse).ok_or_else(|| format!("{} is not a valid number", quoted(word)))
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

/// A line up to its first `#`.
pub(crate) fn uncommented(line: &[u8]) -> &[u8] {
    line.split(|&byte| byte == b'#').next().unwrap_or_default()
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
