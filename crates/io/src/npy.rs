//! NumPy's `.npy`: an array with a row for each point. `npyz` reads the header, and the rows are taken in bulk.

use npyz::{DType, Endianness, Field, NpyHeader, Order, TypeChar};

use crate::collector::Collector;
use crate::error::Fault;
use crate::positions::Columns;
use crate::scalar::{ByteOrder, Scalar};
use crate::source::Source;
use crate::text::quoted;

pub(crate) const SIGNATURE: &[u8] = b"\x93NUMPY";

/// How much of each column of a Fortran-order array is read at once.
const COLUMN_RUN: usize = 1 << 14;
/// The time and the stack that parsing a header takes grow with the nesting of its brackets.
const DEEPEST_HEADER: i32 = 8;

pub(crate) fn read(source: &mut Source, out: &mut Collector) -> Result<(), Fault> {
    let header = read_header(source)?;
    let (dtype, shape) = (header.dtype(), header.shape());
    let refuse = |advice: &str| Err(Fault::Unsupported(format!("the array has shape {shape:?}, {advice}")));
    let (rows, axes) = match (&dtype, shape) {
        (DType::Record(fields), &[rows]) => {
            (rows as usize, [field(fields, "x")?, field(fields, "y")?, field(fields, "z")?])
        }
        (DType::Record(_), _) => return refuse("but a record array of points needs 1 dimension"),
        (_, &[rows, width]) if width > 3 && (1..width).contains(&rows) => {
            return refuse(
                "which may have a point in each column; save its transpose, or only its first 3 columns",
            );
        }
        (_, &[rows, width]) if width >= 3 => {
            let (scalar, order) = number_type(&dtype)?;
            (rows as usize, [0, 1, 2].map(|axis| (axis * scalar.size(), scalar, order)))
        }
        _ => return refuse("but points need 2 dimensions: a row for each point, with x, y and z first"),
    };
    let (scalars, order, size) = (axes.map(|axis| axis.1), axes[0].2, dtype.num_bytes().unwrap_or(0));
    if axes.iter().any(|axis| axis.2 != order && axis.1.size() > 1) || header.uses_pickled_array() {
        return Err(Fault::unsupported(
            "the record array has objects or both byte orders; save a plain array of 3 columns",
        ));
    }
    let (claimed, held) = (u128::from(header.len()) * size as u128, source.remaining());
    if claimed != held.into() {
        return Err(source
            .byte_place()
            .fault(format!("an array of shape {shape:?} needs {claimed} bytes, and {held} remain")));
    }
    out.set_precision(scalars);
    out.expect(rows as u64)?;
    if header.order() == Order::C || shape.len() == 1 {
        let stride = held as usize / rows.max(1);
        return out.take_rows(
            source,
            rows,
            &Columns { scalars, offsets: axes.map(|axis| axis.0), stride, order },
        );
    }
    let (start, mut runs, mut first) = (source.offset(), Vec::new(), 0);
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
        out.extend(&runs, count, &Columns { scalars, offsets, stride: size, order })?;
        first += count;
    }
    Ok(())
}

/// `npyz` trusts a header's length, nesting and shape, so they are checked first.
fn read_header(source: &mut Source) -> Result<NpyHeader, Fault> {
    let place = source.byte_place();
    let mut bytes = source.take(SIGNATURE.len() + 2)?.to_vec();
    if !bytes.starts_with(SIGNATURE) {
        return Err(place.fault("this is not an NPY file: it does not start with \\x93NUMPY"));
    }
    let length_type = if bytes[SIGNATURE.len()] == 1 { Scalar::U16 } else { Scalar::U32 };
    bytes.extend(source.take(length_type.size())?);
    let length = length_type.decode(&bytes[SIGNATURE.len() + 2..], ByteOrder::Little);
    let (mut text, mut depth, mut deepest) = (String::new(), 0, 0);
    for &byte in source.take(length as usize)? {
        depth += i32::from(b"([{".contains(&byte)) - i32::from(depth > 0 && b")]}".contains(&byte));
        deepest = deepest.max(depth);
        // Python 2 ends a long integer with L, and the names of fields may be in Latin-1.
        let is_suffix = byte == b'L' && text.ends_with(|last: char| last.is_ascii_digit());
        text.push(if is_suffix || !byte.is_ascii() { ' ' } else { byte.into() });
    }
    let shape = text.rsplit("shape").next().and_then(|rest| rest.split(')').next()).unwrap_or_default();
    let lengths = shape.split(|letter: char| !letter.is_ascii_digit()).filter_map(|word| word.parse().ok());
    let is_countable = lengths.filter(|&length| length > 0).try_fold(1, u64::checked_mul).is_some();
    bytes.extend(text.bytes());
    let header = (is_countable && deepest <= DEEPEST_HEADER).then(|| NpyHeader::from_reader(&bytes[..]).ok());
    header.flatten().ok_or_else(|| {
        place.fault(format!("the header does not describe an array: {}", quoted(text.trim().as_bytes())))
    })
}

/// The offset and the type of the one field that has this name.
fn field(fields: &[Field], name: &str) -> Result<(usize, Scalar, ByteOrder), Fault> {
    let mut named = (0..fields.len()).filter(|&at| fields[at].name.trim().eq_ignore_ascii_case(name));
    let (Some(at), None) = (named.next(), named.next()) else {
        return Err(Fault::Unsupported(format!(
            "the record array does not have exactly one field named {name:?}"
        )));
    };
    let (scalar, order) = number_type(&fields[at].dtype)?;
    Ok((DType::Record(fields[..at].into()).num_bytes().unwrap_or(0), scalar, order))
}

fn number_type(dtype: &DType) -> Result<(Scalar, ByteOrder), Fault> {
    let refuse = || {
        Fault::Unsupported(format!(
            "the dtype {} is not float32, float64 or an integer",
            quoted(dtype.descr().trim_matches('\'').as_bytes())
        ))
    };
    let DType::Plain(code) = dtype else { return Err(refuse()) };
    let family = match code.type_char() {
        TypeChar::Int => &[Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64][..],
        TypeChar::Uint => &[Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64],
        TypeChar::Float => &[Scalar::F32, Scalar::F64],
        _ => &[],
    };
    let scalar = family.iter().find(|scalar| Some(scalar.size()) == code.num_bytes()).ok_or_else(refuse)?;
    Ok((*scalar, if code.endianness() == Endianness::Big { ByteOrder::Big } else { ByteOrder::Little }))
}
