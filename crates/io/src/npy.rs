//! NumPy's `.npy`: an array with a row for each point.

use crate::error::Fault;
use crate::format::Wanted;
use crate::positions::Columns;
use crate::scalar::{ByteOrder, Scalar};
use crate::source::Source;
use crate::text::quoted;
use crate::{Mesh, Positions};

pub(crate) const SIGNATURE: &[u8] = b"\x93NUMPY";

struct Header {
    scalar: Scalar,
    order: ByteOrder,
    is_fortran: bool,
    shape: Vec<usize>,
}

pub(crate) fn read(source: &mut Source, wanted: Wanted) -> Result<Mesh, Fault> {
    if wanted == Wanted::Mesh {
        return Err(Fault::Unsupported("an NPY file has no faces; a mesh must be PLY or OBJ".into()));
    }
    let Header { scalar, order, is_fortran, shape } = read_header(source)?;
    let [rows, width] = rows_and_width(&shape)?;
    let (size, held) = (scalar.size(), source.remaining());
    let claimed = (rows as u128 * width as u128).saturating_mul(size as u128);
    if claimed != held.into() {
        let cause = format!("the header's {rows} x {width} array needs {claimed} bytes, and {held} remain");
        return Err(source.byte_place().fault(cause));
    }

    let scalars = [scalar; 3];
    let mut points = Positions::with_room(scalars, rows)?;
    if is_fortran {
        let columns =
            Columns { scalars, offsets: [0, 1, 2].map(|axis| axis * rows * size), stride: size, order };
        points.extend(source.take(3 * rows * size)?, rows, &columns);
    } else if rows > 0 {
        let columns = Columns { scalars, offsets: [0, size, 2 * size], stride: width * size, order };
        source.take_rows(rows, &columns, &mut points)?;
    }
    Ok(Mesh::unconnected(points))
}

fn rows_and_width(shape: &[usize]) -> Result<[usize; 2], Fault> {
    let advice = match *shape {
        [rows, width] if width > 3 && (1..width).contains(&rows) => {
            "which may have a point in each column; save its transpose, or only its first 3 columns"
        }
        [rows, width] if width >= 3 => return Ok([rows, width]),
        _ => "but points need 2 dimensions: a row for each point, with x, y and z first",
    };
    Err(Fault::Unsupported(format!("the array has shape {shape:?}, {advice}")))
}

fn read_header(source: &mut Source) -> Result<Header, Fault> {
    if source.peek(SIGNATURE.len())? != SIGNATURE {
        return Err(source.byte_place().fault("this is not an NPY file: it does not start with \\x93NUMPY"));
    }
    let length_type = match source.take(SIGNATURE.len() + 2)?[SIGNATURE.len()] {
        1 => Scalar::U16,
        2 | 3 => Scalar::U32,
        version => return Err(Fault::Unsupported(format!("NPY version {version} cannot be read"))),
    };
    let length = length_type.decode(source.take(length_type.size())?, ByteOrder::Little);
    let place = source.byte_place();
    let mut text = String::from_utf8_lossy(source.take(length as usize)?).replace('"', "'");
    text.retain(|character| !character.is_whitespace());

    // The header is a Python dictionary of three keys, whose values nest only for a record array.
    let invalid = |key: &str| place.fault(format!("the header has no valid {key:?}"));
    let value_of =
        |key: &str| text.split_once(&format!("'{key}':")).map(|(_, rest)| rest).ok_or(invalid(key));
    let descr = value_of("descr")?;
    if descr.starts_with('[') {
        return Err(Fault::Unsupported(
            "a record array cannot be read; save a plain array of 3 columns".into(),
        ));
    }
    let (scalar, order) = number_type(between('\'', '\'', descr).ok_or(invalid("descr"))?)?;
    let is_fortran = match value_of("fortran_order")?.split([',', '}']).next() {
        Some("True") => true,
        Some("False") => false,
        _ => return Err(invalid("fortran_order")),
    };
    let shape = between('(', ')', value_of("shape")?).and_then(parse_shape).ok_or(invalid("shape"))?;
    Ok(Header { scalar, order, is_fortran, shape })
}

fn between(open: char, close: char, text: &str) -> Option<&str> {
    Some(text.strip_prefix(open)?.split_once(close)?.0)
}

fn parse_shape(tuple: &str) -> Option<Vec<usize>> {
    // Python 2 ends a long integer with L.
    tuple.split_terminator(',').map(|length| length.trim_end_matches('L').parse().ok()).collect()
}

fn number_type(descr: &str) -> Result<(Scalar, ByteOrder), Fault> {
    let scalar = match descr.trim_start_matches(['<', '>', '|', '=']) {
        "i1" => Scalar::I8,
        "u1" => Scalar::U8,
        "i2" => Scalar::I16,
        "u2" => Scalar::U16,
        "i4" => Scalar::I32,
        "u4" => Scalar::U32,
        "i8" => Scalar::I64,
        "u8" => Scalar::U64,
        "f4" => Scalar::F32,
        "f8" => Scalar::F64,
        _ => {
            let dtype = quoted(descr.as_bytes());
            return Err(Fault::Unsupported(format!(
                "the dtype {dtype} is not float32, float64 or an integer"
            )));
        }
    };
    Ok((scalar, if descr.starts_with('>') { ByteOrder::Big } else { ByteOrder::Little }))
}
