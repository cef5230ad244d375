//! The `descr` of an NPY header, with its white space removed and single quotes throughout.

use crate::error::Fault;
use crate::positions::Columns;
use crate::scalar::{ByteOrder, Scalar};
use crate::text::quoted;

pub(super) enum Dtype {
    Number(Scalar, ByteOrder),
    /// A structured type, with fields named x, y and z.
    Record(Columns),
}

struct Field<'a> {
    name: &'a str,
    code: &'a str,
    offset: usize,
    is_scalar: bool,
}

impl Dtype {
    /// Reads the type at the start of `text`, or gives `None` if there is none.
    pub fn parse(text: &str) -> Result<Option<Self>, Fault> {
        if let Some(list) = text.strip_prefix('[') {
            return record(list).map(|columns| Some(Self::Record(columns)));
        }
        let number = between('\'', '\'', text).map(number_type).transpose()?;
        Ok(number.map(|(scalar, order)| Self::Number(scalar, order)))
    }
}

fn record(list: &str) -> Result<Columns, Fault> {
    let refuse =
        |flaw: &str| Fault::Unsupported(format!("the record array {flaw}; save a plain array of 3 columns"));
    let (fields, stride) = fields(list).ok_or_else(|| refuse("has a field that is nested or an object"))?;
    let axis = |name: &str| {
        let mut named =
            fields.iter().filter(|field| field.name.eq_ignore_ascii_case(name) && field.is_scalar);
        match (named.next(), named.next()) {
            (Some(field), None) => Ok((field.offset, number_type(field.code)?)),
            _ => Err(refuse(&format!("does not have exactly one number named {name:?}"))),
        }
    };
    let axes = [axis("x")?, axis("y")?, axis("z")?];
    let [order, others @ ..] = axes.map(|(_, (_, order))| order);
    if others != [order; 2] {
        return Err(refuse("has coordinates of both byte orders"));
    }
    let (scalars, offsets) = (axes.map(|(_, (scalar, _))| scalar), axes.map(|(offset, _)| offset));
    Ok(Columns { scalars, offsets, stride, order })
}

/// The fields of a list such as `('x','<f4'),('rgb','|u1',(3,))]`, and the size of them all.
fn fields(mut list: &str) -> Option<(Vec<Field<'_>>, usize)> {
    let (mut fields, mut offset) = (Vec::new(), 0usize);
    while !list.starts_with(']') {
        let (name, rest) = list.strip_prefix("('")?.split_once("','")?;
        let (code, rest) = rest.split_once('\'')?;
        let (shape, rest) = match rest.strip_prefix(",(") {
            Some(rest) => rest.split_once(')')?,
            None => ("", rest),
        };
        if name.contains('\'') {
            return None;
        }
        fields.push(Field { name, code, offset, is_scalar: shape.is_empty() });
        let size = parse_shape(shape)?.into_iter().try_fold(item_size(code)?, usize::checked_mul)?;
        offset = offset.checked_add(size)?;
        list = rest.strip_prefix(')')?.trim_start_matches(',');
    }
    Some((fields, offset))
}

fn item_size(code: &str) -> Option<usize> {
    let (kind, size) = without_order(code).split_at_checked(1)?;
    // A time has its unit in brackets, and a string counts characters of four bytes.
    size.split('[').next()?.parse::<usize>().ok()?.checked_mul(if kind == "U" { 4 } else { 1 })
}

fn without_order(code: &str) -> &str {
    code.trim_start_matches(['<', '>', '|', '='])
}

pub(super) fn between(open: char, close: char, text: &str) -> Option<&str> {
    Some(text.strip_prefix(open)?.split_once(close)?.0)
}

pub(super) fn parse_shape(tuple: &str) -> Option<Vec<usize>> {
    // Python 2 ends a long integer with L.
    tuple.split_terminator(',').map(|length| length.trim_end_matches('L').parse().ok()).collect()
}

fn number_type(descr: &str) -> Result<(Scalar, ByteOrder), Fault> {
    let scalar = match without_order(descr) {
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
