//! Wavefront OBJ: `v`, `f` and `l`. Groups, materials, normals and texture coordinates are passed over.

use crate::collector::{Collector, Shape};
use crate::error::{Fault, Place};
use crate::source::Source;
use crate::text::{coordinates, integer, number, quoted, uncommented, words};

/// What a file may hold though it has no vertices.
const PREAMBLE: [&[u8]; 5] = [b"mtllib", b"usemtl", b"o", b"g", b"s"];

#[derive(Default)]
struct Reader {
    corners: Vec<u32>,
    /// A face may come before its vertices, so the highest index is checked at the end.
    highest: Option<(u32, Place)>,
    first_ignored: Option<Fault>,
}

pub(crate) fn read(source: &mut Source, out: &mut Collector) -> Result<(), Fault> {
    let (mut reader, mut statement) = (Reader::default(), Vec::new());
    while let Some(place) = next_statement(source, &mut statement)? {
        let (mut words, here) = (words(&statement), |cause| place.fault(cause));
        match words.next() {
            None => {}
            Some(b"v" | b"V") => out.push(vertex(words).map_err(here)?)?,
            Some(b"f" | b"F" | b"fo") => reader.connect(Shape::Polygon, words, place, out)?,
            Some(b"l" | b"L") => reader.connect(Shape::Polyline, words, place, out)?,
            Some(keyword) => reader.ignore(keyword, place).map_err(here)?,
        }
    }
    reader.finish(out.vertex_count())
}

fn vertex<'a>(mut words: impl Iterator<Item = &'a [u8]>) -> Result<[f64; 3], String> {
    let position = coordinates(&mut words)?;
    // A weight or a colour may follow. Anything else is a statement that lost its line break.
    words.try_for_each(|word| number(word).map(drop))?;
    Ok(position)
}

/// Gathers a line and those that a backslash joins to it, without comments.
fn next_statement(source: &mut Source, statement: &mut Vec<u8>) -> Result<Option<Place>, Fault> {
    statement.clear();
    let mut start = None;
    while let Some((place, line)) = source.line()? {
        start.get_or_insert(place);
        statement.extend_from_slice(uncommented(line).trim_ascii_end());
        // A name may be a Windows path, whose last backslash must not swallow the next line.
        let is_name = || words(line).next().is_some_and(|keyword| PREAMBLE.contains(&keyword));
        if !statement.ends_with(b"\\") || is_name() {
            break;
        }
        statement.pop();
        statement.push(b' ');
    }
    Ok(start)
}

impl Reader {
    fn connect<'a>(
        &mut self,
        shape: Shape,
        words: impl Iterator<Item = &'a [u8]>,
        place: Place,
        out: &mut Collector,
    ) -> Result<(), Fault> {
        if !out.wants_faces() {
            return Ok(());
        }
        self.corners.clear();
        for word in words {
            let index = vertex_index(word, out.vertex_count()).map_err(|cause| place.fault(cause))?;
            if self.highest.is_none_or(|(highest, _)| index > highest) {
                self.highest = Some((index, place));
            }
            self.corners.push(index);
        }
        out.connect(shape, &self.corners, place)
    }

    /// Tools add statements of their own, so any keyword passes; what is not a keyword is damage.
    fn ignore(&mut self, keyword: &[u8], place: Place) -> Result<(), String> {
        let is_keyword = keyword.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_');
        if !is_keyword && keyword != b"curv2" {
            return Err(format!("{} does not start an OBJ statement", quoted(keyword)));
        }
        if self.first_ignored.is_none() && !PREAMBLE.contains(&keyword) {
            let cause =
                format!("found {}, and no `v` line anywhere; this is not an OBJ mesh", quoted(keyword));
            self.first_ignored = Some(place.fault(cause));
        }
        Ok(())
    }

    fn finish(self, count: u64) -> Result<(), Fault> {
        if let Some((index, place)) = self.highest.filter(|&(index, _)| u64::from(index) >= count) {
            let id = u64::from(index) + 1;
            return Err(place.fault(format!("there is no vertex {id}: the file has {count} vertices")));
        }
        self.first_ignored.filter(|_| count == 0).map_or(Ok(()), Err)
    }
}

/// The vertex of a corner such as `7`, `7/2/5` or `-1//3`. Negative ids count back from the latest vertex.
fn vertex_index(corner: &[u8], defined: u64) -> Result<u32, String> {
    let id = corner.split(|&byte| byte == b'/').next().unwrap_or_default();
    let id: i64 = integer(id).ok_or_else(|| format!("{} is not a vertex index", quoted(corner)))?;
    let index = match id {
        0 => return Err("there is no vertex 0: OBJ counts from 1".into()),
        1.. => id - 1,
        _ => defined as i64 + id,
    };
    u32::try_from(index).map_err(|_| format!("there is no vertex {id}: {defined} vertices come before it"))
}
