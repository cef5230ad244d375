//! The text at the start of a PLY file, which declares its elements and their properties.

use crate::error::{Fault, Place};
use crate::scalar::{ByteOrder, Scalar};
use crate::source::Source;
use crate::text::{integer, quoted, words};

pub(crate) const SIGNATURE: &[u8] = b"ply";
pub(super) const VERTEX: &[u8] = b"vertex";

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Ascii,
    Binary(ByteOrder),
}

/// Names are in lower case.
pub(super) struct Header {
    pub encoding: Encoding,
    pub elements: Vec<Element>,
}

pub(super) struct Element {
    pub name: Vec<u8>,
    pub count: usize,
    pub properties: Vec<Property>,
    pub place: Place,
}

pub(super) struct Property {
    pub name: Vec<u8>,
    pub scalar: Scalar,
    /// The type of the length, if this is a list.
    pub list_length: Option<Scalar>,
}

impl Header {
    /// Reads a header, and refuses one that declares more than the rest of the file can hold.
    pub fn read(source: &mut Source) -> Result<Self, Fault> {
        if !source.line()?.is_some_and(|(_, line)| line.trim_ascii().eq_ignore_ascii_case(SIGNATURE)) {
            return Err(Place::Line(1).fault("this is not a PLY file: its first line is not \"ply\""));
        }
        let (mut encoding, mut elements) = (None, Vec::<Element>::new());
        loop {
            let Some((place, line)) = source.line()? else {
                return Err(source.line_place().fault("the file is cut short: there is no end_header"));
            };
            let lower_case = line.to_ascii_lowercase();
            match words(&lower_case).collect::<Vec<_>>()[..] {
                // Old versions of Blender leave out the keyword before `Created by`.
                [] | [b"comment" | b"comment:" | b"obj_info" | b"created", ..] => {}
                [b"end_header"] => break,
                [b"format", b"ascii", _] => encoding = Some(Encoding::Ascii),
                [b"format", b"binary_little_endian", _] => {
                    encoding = Some(Encoding::Binary(ByteOrder::Little))
                }
                [b"format", b"binary_big_endian", _] => encoding = Some(Encoding::Binary(ByteOrder::Big)),
                [b"element", name, count] => {
                    let count = integer(count)
                        .ok_or_else(|| place.fault(format!("{} is not a count of rows", quoted(count))))?;
                    elements.push(Element { name: name.into(), count, properties: Vec::new(), place });
                }
                [b"property", ref declaration @ ..] => {
                    let element =
                        elements.last_mut().ok_or_else(|| place.fault("a property before any element"))?;
                    element
                        .properties
                        .push(Property::parse(declaration).map_err(|cause| place.fault(cause))?);
                }
                _ => return Err(place.fault(format!("{} is not a line of a PLY header", quoted(line)))),
            }
        }
        let encoding = encoding.ok_or_else(|| source.line_place().fault("the header has no format line"))?;
        let header = Self { encoding, elements };
        header.check_claims(source.remaining())?;
        Ok(header)
    }

    fn check_claims(&self, held: u64) -> Result<(), Fault> {
        let least_size = |property: &Property| match self.encoding {
            Encoding::Ascii => "0 ".len(),
            Encoding::Binary(_) => property.list_length.unwrap_or(property.scalar).size(),
        };
        let missing_last_newline = u128::from(matches!(self.encoding, Encoding::Ascii));
        let mut needed = 0;
        for Element { name, count, properties, place } in &self.elements {
            needed += *count as u128 * properties.iter().map(least_size).sum::<usize>() as u128;
            if needed > u128::from(held) + missing_last_newline {
                return Err(place.fault(format!(
                    "the header claims {count} rows of {}, so at least {needed} bytes, but only {held} follow it",
                    quoted(name)
                )));
            }
        }
        Ok(())
    }
}

impl Element {
    /// The position of the only property that has one of these names and is, or is not, a list.
    pub fn find(&self, names: &[&str], is_list: bool) -> Result<usize, Fault> {
        let mut found = self.properties.iter().enumerate().filter(|(_, property)| {
            property.list_length.is_some() == is_list
                && names.iter().any(|name| name.as_bytes() == property.name)
        });
        let amount = match (found.next(), found.next()) {
            (Some((position, _)), None) => return Ok(position),
            (None, _) => "no",
            _ => "more than one",
        };
        let (element, kind) = (quoted(&self.name), if is_list { "list" } else { "property" });
        Err(self.place.fault(format!("element {element} has {amount} {kind} {:?}", names[0])))
    }
}

impl Property {
    fn parse(declaration: &[&[u8]]) -> Result<Self, String> {
        let (list_length, item, name) = match *declaration {
            [b"list", length, item, name] => (Some(scalar_named(length)?), item, name),
            // Scanning software puts spaces in the names of its own fields.
            [item, ref name @ ..] if item != b"list" && !name.is_empty() => {
                (None, item, &name.join(&b' ')[..])
            }
            _ => return Err("expected `property TYPE NAME` or `property list TYPE TYPE NAME`".into()),
        };
        Ok(Self { name: name.into(), scalar: scalar_named(item)?, list_length })
    }
}

fn scalar_named(name: &[u8]) -> Result<Scalar, String> {
    Ok(match name {
        b"char" | b"int8" => Scalar::I8,
        b"uchar" | b"uint8" => Scalar::U8,
        b"short" | b"int16" => Scalar::I16,
        b"ushort" | b"uint16" => Scalar::U16,
        b"int" | b"int32" => Scalar::I32,
        b"uint" | b"uint32" => Scalar::U32,
        b"int64" => Scalar::I64,
        b"uint64" => Scalar::U64,
        b"float" | b"float32" => Scalar::F32,
        b"double" | b"float64" => Scalar::F64,
        _ => return Err(format!("{} is not a PLY number type", quoted(name))),
    })
}
