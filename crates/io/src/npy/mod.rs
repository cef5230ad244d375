//! NumPy's `.npy`: an array with a row for each point.

mod dtype;

use dtype::{Dtype, between, parse_shape};

use crate::collector::Collector;
use crate::error::Fault;
use crate::positions::Columns;
use crate::scalar::{ByteOrder, Scalar};
use crate::source::Source;

pub(crate) const SIGNATURE: &[u8] = b"\x93NUMPY";

/// How much of each column of a Fortran-order array is read at once.
const COLUMN_RUN: usize = 1 << 14;

struct Header {
    dtype: Dtype,
    is_fortran: bool,
    shape: Vec<usize>,
}

pub(crate) fn read(source: &mut Source, out: &mut Collector) -> Result<(), Fault> {
    let Header { dtype, is_fortran, shape } = read_header(source)?;
    match (dtype, &shape[..]) {
        (Dtype::Record(columns), &[rows]) => {
            begin(source, [rows, 1, columns.stride], columns.scalars, out)?;
            out.take_rows(source, rows, &columns)
        }
        (Dtype::Record(_), _) => Err(Fault::Unsupported(format!(
            "the record array has shape {shape:?}, but points need 1 dimension"
        ))),
        (Dtype::Number(scalar, order), _) => {
            let ([rows, width], size, scalars) = (rows_and_width(&shape)?, scalar.size(), [scalar; 3]);
            begin(source, [rows, width, size], scalars, out)?;
            if is_fortran || rows == 0 {
                return read_by_columns(source, rows, scalar, order, out);
            }
            out.take_rows(
                source,
                rows,
                &Columns { scalars, offsets: [0, size, 2 * size], stride: width * size, order },
            )
        }
    }
}

/// Checks that the rest of the file is exactly the array.
fn begin(
    source: &Source,
    [rows, width, size]: [usize; 3],
    scalars: [Scalar; 3],
    out: &mut Collector,
) -> Result<(), Fault> {
    let (claimed, held) = ((rows as u128 * width as u128).saturating_mul(size as u128), source.remaining());
    if claimed != held.into() {
        let cause = format!("the header's {rows} x {width} array needs {claimed} bytes, and {held} remain");
        return Err(source.byte_place().fault(cause));
    }
    out.set_precision(scalars);
    out.expect(rows as u64)
}

fn read_by_columns(
    source: &mut Source,
    rows: usize,
    scalar: Scalar,
    order: ByteOrder,
    out: &mut Collector,
) -> Result<(), Fault> {
    let (start, size, mut runs, mut first) = (source.offset(), scalar.size(), Vec::new(), 0);
    while first < rows {
        let count = (rows - first).min(COLUMN_RUN).min(out.room());
        runs.clear();
        for axis in 0..3 {
            source.copy_at(
                start + ((axis * rows + first) * size) as u64,
                (count * size) as u64,
                &mut runs,
            )?;
        }
        let offsets = [0, 1, 2].map(|axis| axis * count * size);
        out.extend(&runs, count, &Columns { scalars: [scalar; 3], offsets, stride: size, order })?;
        first += count;
    }
    Ok(())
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
    let dtype = Dtype::parse(value_of("descr")?)?.ok_or(invalid("descr"))?;
    let is_fortran = match value_of("fortran_order")?.split([',', '}']).next() {
        Some("True") => true,
        Some("False") => false,
        _ => return Err(invalid("fortran_order")),
    };
    let shape = between('(', ')', value_of("shape")?).and_then(parse_shape).ok_or(invalid("shape"))?;
    Ok(Header { dtype, is_fortran, shape })
}
