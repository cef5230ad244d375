//! The channels that grids carry.

use broadleaf::device::ScalarType::*;
use broadleaf::volume::Channel;

use crate::error::{Failure, Result};
use crate::view::{View, with_type};

const WRONG_TYPE: &str = "a channel must hold float32, float64, uint8, int16, int32, uint32 or int64";

/// Evaluates `$body` with `$T` as a type that a channel can hold. Only files have `u16`.
macro_rules! with_number_type {
    ($scalar:expr, $T:ident => $body:expr) => {
        with_type!($scalar, [F32 => f32, F64 => f64, U8 => u8, I16 => i16, U16 => u16, I32 => i32, U32 => u32, I64 => i64],
            $T => $body, else Err(Failure::Named("ArrayTypeError", WRONG_TYPE.into())))
    };
}

/// `rows` are contiguous, and `background` is a row of their type on the host.
pub fn channel_of(name: String, rows: &View, background: &View) -> Result<Channel> {
    with_number_type!(rows.scalar, T => {
        let channel = Channel::new(name, &rows.buffer::<T>()?, rows.shape.get(1).copied().unwrap_or(1))?;
        Ok(channel.with_background(&background.to_vec::<T>()?)?)
    })
}

/// Its rows in place, or its background.
pub fn part_of(channel: &Channel, background: bool) -> Result<View> {
    let (scalar, columns) = (channel.scalar(), channel.columns());
    with_number_type!(scalar, T => match background {
        true => View::of_vec(channel.background::<T>()?, scalar),
        false => Ok(View::of_rows(channel.numbers::<T>()?.cast()?, scalar, columns)),
    })
}
