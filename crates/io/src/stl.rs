//! STL, ASCII or binary. Each facet spells out its corners, so equal corners are welded into one vertex.
//!
//! That goes for all the solids of a file together, since they are often the patches of one surface.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::collector::{Collector, Shape};
use crate::error::{Fault, Place};
use crate::scalar::{ByteOrder, Scalar};
use crate::source::Source;
use crate::text::{coordinates, quoted, words};

/// Free text, then the count of facets.
const HEADER_SIZE: usize = 84;
/// A normal and three corners, then two spare bytes.
const FACET_SIZE: usize = 50;

pub(crate) fn read(source: &mut Source, out: &mut Collector) -> Result<(), Fault> {
    let mut welder = Welder { out, indices: HashMap::new(), corners: Vec::new() };
    // Binary files often start with "solid" too. Their count of facets has a zero byte, or their floats soon do.
    if has_binary_length(source)? || source.peek(4 * HEADER_SIZE)?.contains(&0) {
        read_binary(source, &mut welder)
    } else {
        read_ascii(source, &mut welder)
    }
}

/// Whether the rest of the file is exactly as long as a binary header there would say.
pub(crate) fn has_binary_length(source: &mut Source) -> Result<bool, Fault> {
    let held = source.remaining();
    let header = source.peek(HEADER_SIZE)?;
    Ok(header.len() == HEADER_SIZE && HEADER_SIZE as u64 + FACET_SIZE as u64 * facet_count(header) == held)
}

fn facet_count(header: &[u8]) -> u64 {
    u32::from_le_bytes(ByteOrder::Little.little(&header[HEADER_SIZE - 4..])).into()
}

/// Several solids are whole files, end to end.
fn read_binary(source: &mut Source, welder: &mut Welder) -> Result<(), Fault> {
    welder.out.set_precision([Scalar::F32; 3]);
    let mut previous = None;
    loop {
        let (start, surplus) = (source.byte_place(), source.remaining());
        let (mut count, held) = (facet_count(source.take(HEADER_SIZE)?), source.remaining());
        // A writer that streams its facets cannot come back to count them.
        if count == 0
            && previous.is_none()
            && held.is_multiple_of(FACET_SIZE as u64)
            && !is_padding(source.peek(HEADER_SIZE)?)
        {
            count = held / FACET_SIZE as u64;
        }
        let needed = count * FACET_SIZE as u64;
        // Whole facets after a header that counts too few would otherwise pass for the next solid.
        if let Some(declared) = previous.filter(|_| needed > held || count == 0) {
            return Err(undeclared(start, surplus, declared));
        }
        if needed > held {
            return Err(start.fault(format!(
                "the header claims {count} facets, so {needed} bytes, but only {held} follow it"
            )));
        }
        for _ in 0..count {
            let place = source.byte_place();
            let (floats, _) = source.take(FACET_SIZE)?.as_chunks::<4>();
            for corner in &floats.as_chunks::<3>().0[1..] {
                welder.add_corner(corner.map(|bytes| f32::from_le_bytes(bytes).into()))?;
            }
            welder.end_facet(place)?;
        }
        let (end, surplus) = (source.byte_place(), source.remaining());
        while source.remaining() > 0 && is_padding(source.peek(HEADER_SIZE)?) {
            source.take(source.remaining().min(HEADER_SIZE as u64) as usize)?;
        }
        // What is too short for a facet holds no geometry, whatever its bytes are, unless it follows no facet at all.
        if source.remaining() == 0 || count > 0 && surplus < FACET_SIZE as u64 {
            return Ok(());
        }
        if source.remaining() < surplus.max(HEADER_SIZE as u64) {
            return Err(undeclared(end, surplus, count));
        }
        previous = Some(count);
    }
}

/// What writers and transfer programs fill the last block of a file with.
fn is_padding(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| matches!(byte, 0 | 0x1a | 0xff) || byte.is_ascii_whitespace())
}

fn undeclared(place: Place, surplus: u64, declared: u64) -> Fault {
    place.fault(format!("{surplus} bytes follow the {declared} facets that the header declares"))
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    File,
    Solid,
    Facet,
}

fn read_ascii(source: &mut Source, welder: &mut Welder) -> Result<(), Fault> {
    let (mut within, mut has_solid, mut lower_case) = (Within::File, false, Vec::new());
    while let Some((place, line)) = source.line()? {
        line.clone_into(&mut lower_case);
        lower_case.make_ascii_lowercase();
        let mut words = words(&lower_case);
        while let Some(word) = words.next() {
            match (within, word) {
                (_, [b'#', ..]) => break,
                (Within::File, _) if is_padding(word) => {}
                (Within::File, b"solid") => {
                    // The name is the rest of the line, unless the whole file is one line.
                    let mut previous = word;
                    let has_facet = words
                        .any(|word| (std::mem::replace(&mut previous, word), word) == (b"facet", b"normal"));
                    within = if has_facet { Within::Facet } else { Within::Solid };
                    words.by_ref().take(3).for_each(drop);
                    has_solid = true;
                }
                (Within::Solid, b"facet") => within = Within::Facet,
                // Some CAD programs colour a solid. Normals are not parsed, since they often are not numbers.
                (Within::Solid, b"color") | (Within::Facet, b"normal") => {
                    words.by_ref().take(3).for_each(drop)
                }
                (Within::Facet, b"outer" | b"loop") => {}
                (_, b"end") => {
                    within = end(within, words.next().unwrap_or_default(), &mut words, place, welder)?
                }
                (Within::Facet, b"vertex") => {
                    welder.add_corner(coordinates(&mut words).map_err(|cause| place.fault(cause))?)?
                }
                (_, [b'e', b'n', b'd', what @ ..]) => within = end(within, what, &mut words, place, welder)?,
                _ => return Err(unexpected(within, word, place)),
            }
        }
    }
    match within {
        Within::File if has_solid => Ok(()),
        Within::File => Err(source.line_place().fault("this is not an STL file: it has no solid")),
        _ => Err(source.line_place().fault("the file is cut short: there is no endsolid")),
    }
}

/// Follows `endloop`, `endfacet` or `endsolid`, which some programs write as two words.
fn end<'a>(
    within: Within,
    what: &[u8],
    words: &mut impl Iterator<Item = &'a [u8]>,
    place: Place,
    welder: &mut Welder,
) -> Result<Within, Fault> {
    match (within, what) {
        (Within::Facet, b"loop") => Ok(within),
        (Within::Facet, b"facet") => welder.end_facet(place).map(|()| Within::Solid),
        (Within::Solid, b"solid") if words.any(|word| word == b"endfacet") => {
            Err(place.fault("another solid follows endsolid on the same line"))
        }
        (Within::Solid, b"solid") => Ok(Within::File),
        _ => Err(unexpected(within, &[b"end", what].concat(), place)),
    }
}

fn unexpected(within: Within, word: &[u8], place: Place) -> Fault {
    let expected = match within {
        Within::File => "solid",
        Within::Solid => "facet or endsolid",
        Within::Facet => "vertex or endfacet",
    };
    place.fault(format!("expected {expected}, and found {}", quoted(word)))
}

struct Welder<'a, 'b> {
    out: &'a mut Collector<'b>,
    /// The vertex at each position, by its bits.
    indices: HashMap<[u64; 3], u32>,
    corners: Vec<u32>,
}

impl Welder<'_, '_> {
    fn add_corner(&mut self, position: [f64; 3]) -> Result<(), Fault> {
        self.indices.try_reserve(1)?;
        // Adding zero turns -0 into 0.
        let index = match self.indices.entry(position.map(|coordinate| (coordinate + 0.0).to_bits())) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let index = *new.insert(self.out.vertex_count() as u32);
                self.out.push(position)?;
                index
            }
        };
        self.corners.push(index);
        Ok(())
    }

    fn end_facet(&mut self, place: Place) -> Result<(), Fault> {
        if self.corners.len() < 3 {
            return Err(place.fault(format!("a facet needs 3 vertices, not {}", self.corners.len())));
        }
        if self.out.wants_faces() {
            self.out.connect(Shape::Polygon, &self.corners, place)?;
        }
        self.corners.clear();
        Ok(())
    }
}
