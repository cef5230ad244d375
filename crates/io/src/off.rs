//! Geomview's OFF: counts, then a line for each vertex and each face. Normals and colours are passed over.

use crate::collector::{Collector, Shape};
use crate::error::{Fault, Place};
use crate::source::Source;
use crate::text::{coordinates, integer, number, quoted, uncommented, vertex_index, words};

pub(crate) fn read(source: &mut Source, out: &mut Collector) -> Result<(), Fault> {
    let mut lines = Lines { source, text: Vec::new() };
    let [vertex_count, face_count] = read_counts(&mut lines)?;
    let mut width = None;
    for vertex in 1..=vertex_count {
        let place = lines.expect(|| format!("vertex {vertex} of {vertex_count}"))?;
        let mut words = words(&lines.text);
        let position = coordinates(&mut words).map_err(|cause| place.fault(cause))?;
        // If the header counts too many vertices, this is where the faces begin.
        let found = 3 + words.count();
        let first = *width.get_or_insert(found);
        if found != first {
            return Err(place.fault(format!(
                "vertex {vertex} of {vertex_count} has {found} values, and the first has {first}"
            )));
        }
        out.push(position)?;
    }
    let mut corners = Vec::new();
    for face in 1..=face_count {
        let place = lines.expect(|| format!("face {face} of {face_count}"))?;
        read_face(&lines.text, vertex_count, &mut corners).map_err(|cause| place.fault(cause))?;
        // A face of one vertex is how the format gives a lone point its colour.
        if out.wants_faces() && corners.len() != 1 {
            out.connect(Shape::Polygon, &corners, place)?;
        }
    }
    match lines.advance()? {
        Some(place) => Err(place.fault(format!(
            "the file goes on after the {vertex_count} vertices and {face_count} faces that it declares"
        ))),
        None => Ok(()),
    }
}

/// The keyword is optional, and the counts may share its line, even with no space between.
fn read_counts(lines: &mut Lines) -> Result<[usize; 2], Fault> {
    let mut place = lines.expect(|| "the header".into())?;
    let keyword_length = lines.text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    let first_word = words(&lines.text).next().unwrap_or_default().to_ascii_uppercase();
    match &lines.text[..keyword_length].to_ascii_uppercase()[..] {
        b"OFF" | b"COFF" | b"NOFF" | b"CNOFF" | b"NCOFF" | b"STOFF" | b"STCOFF" | b"STNOFF" | b"STCNOFF"
            if !lines.text.starts_with(b"nOFF") => {}
        _ if first_word.ends_with(b"OFF") => {
            return Err(Fault::Unsupported(format!(
                "{} cannot be read: only 3 coordinates a vertex can",
                quoted(&lines.text)
            )));
        }
        b"" => {}
        _ => {
            return Err(
                place.fault(format!("this is not an OFF file: it starts with {}", quoted(&lines.text)))
            );
        }
    }
    lines.text.drain(..keyword_length);
    if lines.text.trim_ascii().eq_ignore_ascii_case(b"BINARY") {
        return Err(Fault::unsupported("binary OFF cannot be read; save it as text"));
    }
    if lines.text.is_empty() {
        place = lines.expect(|| "the counts".into())?;
    }
    match words(&lines.text).map(integer).collect::<Option<Vec<usize>>>().as_deref() {
        Some(&[vertices, faces] | &[vertices, faces, _]) => Ok([vertices, faces]),
        _ => {
            Err(place
                .fault(format!("{} is not the counts of vertices, faces and edges", quoted(&lines.text))))
        }
    }
}

fn read_face(line: &[u8], vertex_count: usize, corners: &mut Vec<u32>) -> Result<(), String> {
    let mut words = words(line);
    let first = words.next().unwrap_or_default();
    let count: usize =
        integer(first).ok_or_else(|| format!("{} is not a face's count of corners", quoted(first)))?;
    corners.clear();
    for word in words.take(count) {
        corners.push(vertex_index(number(word)?, vertex_count)?);
    }
    if corners.len() < count {
        return Err(format!("the face declares {count} corners, and has {}", corners.len()));
    }
    Ok(())
}

/// The lines that hold more than a comment.
struct Lines<'a> {
    source: &'a mut Source,
    text: Vec<u8>,
}

impl Lines<'_> {
    fn advance(&mut self) -> Result<Option<Place>, Fault> {
        while let Some((place, line)) = self.source.line()? {
            uncommented(line).trim_ascii().clone_into(&mut self.text);
            if !self.text.is_empty() {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    fn expect(&mut self, what: impl Fn() -> String) -> Result<Place, Fault> {
        let place = self.advance()?;
        place
            .ok_or_else(|| self.source.line_place().fault(format!("the file is cut short before {}", what())))
    }
}
