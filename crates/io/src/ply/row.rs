//! One row of an element, from text or from bytes.

use super::header::{Element, Encoding, Property, VERTEX};
use crate::error::{Fault, Place};
use crate::scalar::ByteOrder;
use crate::source::Source;
use crate::text::{number, quoted, words};

/// The values of some properties of the row that was read last.
pub(super) struct Row<'a> {
    element: &'a Element,
    encoding: Encoding,
    /// For each property, its values, or `None` if it is passed over.
    kept: Vec<Option<Vec<f64>>>,
    /// Whether a line may have values that the header does not declare.
    allows_surplus: bool,
}

impl<'a> Row<'a> {
    pub fn new(element: &'a Element, encoding: Encoding, kept: &[usize]) -> Self {
        let kept = (0..element.properties.len()).map(|property| kept.contains(&property).then(Vec::new));
        // Mesh editors append undeclared colours to faces. In a vertex, the coordinates would be in doubt.
        Self { element, encoding, kept: kept.collect(), allows_surplus: element.name != VERTEX }
    }

    /// A kept property's one value, or its list.
    pub fn values(&self, property: usize) -> &[f64] {
        self.kept[property].as_deref().unwrap_or_default()
    }

    /// Reads every row of the element in turn, and gives each to `visit`.
    pub fn for_each(
        mut self,
        source: &mut Source,
        mut visit: impl FnMut(&Self, Place) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        // Rows of nothing take no room, so the file's length does not bound their number.
        let count = if self.kept.is_empty() { 0 } else { self.element.count };
        for index in 0..count {
            self.kept.iter_mut().flatten().for_each(Vec::clear);
            let read = match self.encoding {
                Encoding::Ascii => self.read_line(source),
                Encoding::Binary(order) => self.read_bytes(source, order),
            };
            match read.and_then(|place| visit(&self, place)) {
                Err(Fault::Malformed(place, cause)) => {
                    let (row, name) = (index + 1, quoted(&self.element.name));
                    return Err(place.fault(format!("{cause} (in row {row} of {count} of {name})")));
                }
                other => other?,
            }
        }
        Ok(())
    }

    fn read_bytes(&mut self, source: &mut Source, order: ByteOrder) -> Result<Place, Fault> {
        let place = source.byte_place();
        for (&Property { scalar, list_length, .. }, kept) in
            self.element.properties.iter().zip(&mut self.kept)
        {
            let length = match list_length {
                Some(length) => whole(length.decode(source.take(length.size())?, order)),
                None => Ok(1),
            };
            let bytes =
                source.take(length.map_err(|cause| place.fault(cause))?.saturating_mul(scalar.size()))?;
            if let Some(values) = kept {
                values.extend(bytes.chunks_exact(scalar.size()).map(|item| scalar.decode(item, order)));
            }
        }
        Ok(place)
    }

    fn read_line(&mut self, source: &mut Source) -> Result<Place, Fault> {
        while let Some((place, line)) = source.line()? {
            if !line.trim_ascii().is_empty() {
                return self.parse(line).map(|()| place).map_err(|cause| place.fault(cause));
            }
        }
        Err(source.line_place().fault("the file is cut short"))
    }

    fn parse(&mut self, line: &[u8]) -> Result<(), String> {
        let mismatch = |amount: &str| {
            format!("the line has {} values, {amount} than the header declares", words(line).count())
        };
        let mut unread = words(line);
        let mut next = || unread.next().ok_or_else(|| mismatch("fewer"));
        for (property, kept) in self.element.properties.iter().zip(&mut self.kept) {
            let length = if property.list_length.is_some() { whole(number(next()?)?)? } else { 1 };
            for _ in 0..length {
                let word = next()?;
                if let Some(values) = kept {
                    values.push(number(word)?);
                }
            }
        }
        if self.allows_surplus || unread.next().is_none() { Ok(()) } else { Err(mismatch("more")) }
    }
}

fn whole(length: f64) -> Result<usize, String> {
    let count = length as usize;
    if count as f64 == length { Ok(count) } else { Err(format!("{length:?} is not the length of a list")) }
}
