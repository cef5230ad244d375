//! The types of number in binary files.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// The first `N` bytes, least significant first.
    #[inline(always)]
    pub fn little<const N: usize>(self, bytes: &[u8]) -> [u8; N] {
        let mut number = [0; N];
        number.copy_from_slice(&bytes[..N]);
        if self == Self::Big {
            number.reverse();
        }
        number
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl Scalar {
    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// The number at the start of `bytes`. It is exact, except for an integer beyond 2⁵³.
    #[inline]
    pub fn decode(self, bytes: &[u8], order: ByteOrder) -> f64 {
        match self {
            Self::I8 => i8::from_le_bytes(order.little(bytes)).into(),
            Self::U8 => u8::from_le_bytes(order.little(bytes)).into(),
            Self::I16 => i16::from_le_bytes(order.little(bytes)).into(),
            Self::U16 => u16::from_le_bytes(order.little(bytes)).into(),
            Self::I32 => i32::from_le_bytes(order.little(bytes)).into(),
            Self::U32 => u32::from_le_bytes(order.little(bytes)).into(),
            Self::I64 => i64::from_le_bytes(order.little(bytes)) as f64,
            Self::U64 => u64::from_le_bytes(order.little(bytes)) as f64,
            Self::F32 => f32::from_le_bytes(order.little(bytes)).into(),
            Self::F64 => f64::from_le_bytes(order.little(bytes)),
        }
    }
}
