//! Stanford PLY: the `vertex`, `face` and `edge` elements.

mod header;
mod row;

use header::{Element, Encoding, Header};
use row::Row;

use crate::error::Fault;
use crate::format::Wanted;
use crate::mesh::Shape;
use crate::positions::Columns;
use crate::source::Source;
use crate::{Mesh, Positions};

pub(crate) const SIGNATURE: &[u8] = b"ply";
const VERTEX: &[u8] = b"vertex";
const CORNER_LISTS: [&str; 2] = ["vertex_indices", "vertex_index"];

/// Every element is walked, wanted or not, so that a damaged file never passes for a whole one.
pub(crate) fn read(source: &mut Source, wanted: Wanted) -> Result<Mesh, Fault> {
    let Header { encoding, elements } = Header::read(source)?;
    let vertex_count = match elements.iter().filter(|element| element.name == VERTEX).collect::<Vec<_>>()[..]
    {
        [vertices] => vertices.count,
        [] => return Err(source.line_place().fault("the header has no element \"vertex\"")),
        [_, second, ..] => return Err(second.place.fault("the header has a second element \"vertex\"")),
    };
    let mut mesh = Mesh::unconnected(Positions::F32(Vec::new()));
    for element in &elements {
        let is_wanted = wanted == Wanted::Mesh && element.count > 0;
        match &element.name[..] {
            VERTEX => mesh.vertices = read_vertices(source, encoding, element)?,
            b"face" | b"edge" if is_wanted => {
                read_shapes(source, encoding, element, vertex_count, &mut mesh)?
            }
            b"tristrips" if is_wanted => {
                return Err(Fault::Unsupported(
                    "triangle strips cannot be read; save the mesh with faces".into(),
                ));
            }
            _ => Row::new(element, encoding, &[]).for_each(source, |_| Ok(()))?,
        }
    }
    expect_end(source, encoding)?;
    Ok(mesh)
}

fn read_vertices(source: &mut Source, encoding: Encoding, element: &Element) -> Result<Positions, Fault> {
    let axes = [element.find(&["x"], false)?, element.find(&["y"], false)?, element.find(&["z"], false)?];
    let properties = &element.properties;
    let scalars = axes.map(|axis| properties[axis].scalar);
    let mut vertices = Positions::with_room(scalars, element.count)?;
    match encoding {
        Encoding::Binary(order) if properties.iter().all(|property| property.list_length.is_none()) => {
            let offset = |end: usize| properties[..end].iter().map(|property| property.scalar.size()).sum();
            let columns =
                Columns { scalars, offsets: axes.map(offset), stride: offset(properties.len()), order };
            source.take_rows(element.count, &columns, &mut vertices)?;
        }
        _ => Row::new(element, encoding, &axes).for_each(source, |row| {
            vertices.push(axes.map(|axis| row.values(axis)[0]));
            Ok(())
        })?,
    }
    Ok(vertices)
}

fn read_shapes(
    source: &mut Source,
    encoding: Encoding,
    element: &Element,
    vertex_count: usize,
    mesh: &mut Mesh,
) -> Result<(), Fault> {
    let shape = if element.name == b"face" { Shape::Polygon } else { Shape::Polyline };
    let properties = match element.find(&CORNER_LISTS, true) {
        Err(_) if shape == Shape::Polyline => {
            vec![element.find(&["vertex1"], false)?, element.find(&["vertex2"], false)?]
        }
        list => vec![list?],
    };
    let mut corners = Vec::new();
    Row::new(element, encoding, &properties).for_each(source, |row| {
        corners.clear();
        for &value in properties.iter().flat_map(|&property| row.values(property)) {
            let index = value as u32;
            if f64::from(index) != value || index as usize >= vertex_count {
                return Err(format!(
                    "there is no vertex {value}: the file has {vertex_count}, counted from 0"
                ));
            }
            corners.push(index);
        }
        mesh.connect(shape, &corners)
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
