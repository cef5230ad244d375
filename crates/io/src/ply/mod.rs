//! Stanford PLY: the `vertex`, `face`, `tristrips` and `edge` elements.

mod header;
mod row;

pub(crate) use header::SIGNATURE;
use header::{Element, Encoding, Header, VERTEX};
use row::Row;

use crate::collector::{Collector, Shape};
use crate::error::Fault;
use crate::positions::Columns;
use crate::source::Source;
use crate::text::vertex_index;

const CORNER_LISTS: [&str; 2] = ["vertex_indices", "vertex_index"];
const END_OF_STRIP: f64 = -1.0;

/// Every element is walked, wanted or not, so that a damaged file never passes for a whole one.
pub(crate) fn read(source: &mut Source, out: &mut Collector) -> Result<(), Fault> {
    let Header { encoding, elements } = Header::read(source)?;
    let vertex_count = match elements.iter().filter(|element| element.name == VERTEX).collect::<Vec<_>>()[..]
    {
        [vertices] => vertices.count,
        [] => return Err(source.line_place().fault("the header has no element \"vertex\"")),
        [_, second, ..] => return Err(second.place.fault("the header has a second element \"vertex\"")),
    };
    for element in &elements {
        match &element.name[..] {
            VERTEX => read_vertices(source, encoding, element, out)?,
            b"face" | b"edge" | b"tristrips" if out.wants_faces() && element.count > 0 => {
                read_shapes(source, encoding, element, vertex_count, out)?
            }
            _ => Row::new(element, encoding, &[]).for_each(source, |_, _| Ok(()))?,
        }
    }
    expect_end(source, encoding)
}

fn read_vertices(
    source: &mut Source,
    encoding: Encoding,
    element: &Element,
    out: &mut Collector,
) -> Result<(), Fault> {
    let axes = [element.find(&["x"], false)?, element.find(&["y"], false)?, element.find(&["z"], false)?];
    let properties = &element.properties;
    let scalars = axes.map(|axis| properties[axis].scalar);
    // Text keeps all its digits: writers declare `float` whatever they go on to print.
    if matches!(encoding, Encoding::Binary(_)) {
        out.set_precision(scalars);
    }
    out.expect(element.count as u64)?;
    match encoding {
        Encoding::Binary(order) if properties.iter().all(|property| property.list_length.is_none()) => {
            let offset = |end: usize| properties[..end].iter().map(|property| property.scalar.size()).sum();
            let columns =
                Columns { scalars, offsets: axes.map(offset), stride: offset(properties.len()), order };
            out.take_rows(source, element.count, &columns)
        }
        _ => Row::new(element, encoding, &axes)
            .for_each(source, |row, _| out.push(axes.map(|axis| row.values(axis)[0]))),
    }
}

fn read_shapes(
    source: &mut Source,
    encoding: Encoding,
    element: &Element,
    vertex_count: usize,
    out: &mut Collector,
) -> Result<(), Fault> {
    let shape = match &element.name[..] {
        b"face" => Shape::Polygon,
        b"edge" => Shape::Polyline,
        _ => Shape::Strip,
    };
    let properties = match element.find(&CORNER_LISTS, true) {
        Err(_) if shape == Shape::Polyline => {
            vec![element.find(&["vertex1"], false)?, element.find(&["vertex2"], false)?]
        }
        list => vec![list?],
    };
    let mut corners = Vec::new();
    Row::new(element, encoding, &properties).for_each(source, |row, place| {
        corners.clear();
        for &value in properties.iter().flat_map(|&property| row.values(property)) {
            if shape == Shape::Strip && value == END_OF_STRIP {
                out.connect(shape, &corners, place)?;
                corners.clear();
            } else {
                corners.push(vertex_index(value, vertex_count).map_err(|cause| place.fault(cause))?);
            }
        }
        out.connect(shape, &corners, place)
    })
}

/// Data that the header does not declare means that a count is too low, or that the rows were misread.
fn expect_end(source: &mut Source, encoding: Encoding) -> Result<(), Fault> {
    let (byte_place, surplus) = (source.byte_place(), source.remaining());
    while let Some((line_place, line)) = source.line()? {
        if !line.iter().all(|&byte| byte == 0 || byte.is_ascii_whitespace()) {
            let place = if matches!(encoding, Encoding::Ascii) { line_place } else { byte_place };
            return Err(place.fault(format!("{surplus} bytes follow the last row that the header declares")));
        }
    }
    Ok(())
}
