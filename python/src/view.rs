//! An array of any shape, type and strides, ours or another library's.

use std::any::Any;
use std::sync::Arc;

use broadleaf::Buffer;
use broadleaf::device::{Element, Hold, Input, ScalarType, Slice, Table};
use pyo3::prelude::*;

use crate::error::{Failure, Result, detached, invalid};
use crate::stream::{Device, Stream};

/// NumPy's kind and size for each type.
const CODES: [(ScalarType, &str); 11] = [
    (ScalarType::F32, "f4"),
    (ScalarType::I32, "i4"),
    (ScalarType::F64, "f8"),
    (ScalarType::I64, "i8"),
    (ScalarType::Bool, "b1"),
    (ScalarType::U8, "u1"),
    (ScalarType::I8, "i1"),
    (ScalarType::U16, "u2"),
    (ScalarType::I16, "i2"),
    (ScalarType::U32, "u4"),
    (ScalarType::U64, "u8"),
];

pub fn scalar_type(code: &str) -> Result<ScalarType> {
    CODES.iter().find(|known| known.1 == code).map(|known| known.0).ok_or_else(|| {
        let message = format!("arrays must hold booleans, integers, float32 or float64, not {code}");
        Failure::Named("ArrayTypeError", message)
    })
}

pub fn type_code(scalar: ScalarType) -> &'static str {
    CODES.iter().find(|known| known.0 == scalar).map_or("", |known| known.1)
}

/// Evaluates `$body` with `$T` as the type that is listed for a run-time name of one, and else `$otherwise`.
macro_rules! with_type {
    ($name:expr, [$($pattern:pat => $type:ty),*], $T:ident => $body:expr $(, else $otherwise:expr)?) => {
        match $name {
            $($pattern => {
                type $T = $type;
                $body
            })*
            $(_ => $otherwise,)?
        }
    };
}
pub(crate) use with_type;

/// What says where the numbers of an array are. Strides are in bytes; without them it is in C order.
pub struct Description {
    pub address: usize,
    pub scalar: ScalarType,
    pub shape: Vec<usize>,
    pub strides: Option<Vec<isize>>,
    pub writable: bool,
}

#[pyclass(frozen, module = "broadleaf._core")]
#[derive(Clone)]
pub struct View {
    /// From the lowest byte of any number to the highest.
    pub memory: Buffer<u8>,
    first: usize,
    pub scalar: ScalarType,
    #[pyo3(get)]
    pub shape: Vec<usize>,
    #[pyo3(get)]
    pub strides: Vec<isize>,
    #[pyo3(get)]
    writable: bool,
    /// Keeps the structure that owns the memory from moving.
    pub hold: Option<Arc<Hold>>,
}

fn c_strides(shape: &[usize], scalar: ScalarType) -> Vec<isize> {
    let after =
        |axis: usize| shape[axis + 1..].iter().fold(scalar.size(), |bytes, &len| bytes.saturating_mul(len));
    (0..shape.len()).map(|axis| after(axis) as isize).collect()
}

impl View {
    fn is_contiguous(&self) -> bool {
        let expected = c_strides(&self.shape, self.scalar);
        self.memory.is_empty()
            || (0..self.shape.len()).all(|axis| self.shape[axis] == 1 || self.strides[axis] == expected[axis])
    }

    /// Items of several numbers become rows.
    pub fn of<T: Element>(items: &Buffer<T>, scalar: ScalarType) -> Result<Self> {
        Ok(Self::of_rows(items.cast()?, scalar, size_of::<T>() / scalar.size()))
    }

    /// Rows of one number have no second axis.
    pub fn of_rows(memory: Buffer<u8>, scalar: ScalarType, columns: usize) -> Self {
        let rows = memory.len() / (columns * scalar.size());
        Self::shaped(memory, scalar, if columns == 1 { vec![rows] } else { vec![rows, columns] })
    }

    pub fn shaped(memory: Buffer<u8>, scalar: ScalarType, shape: Vec<usize>) -> Self {
        let strides = c_strides(&shape, scalar);
        Self { memory, first: 0, scalar, shape, strides, writable: true, hold: None }
    }

    /// The items, in memory that lives as long as the result does.
    pub fn of_vec<T: Element>(mut items: Vec<T>, scalar: ScalarType) -> Result<Self> {
        let (address, len) = (items.as_mut_ptr() as usize, items.len());
        // SAFETY: moving the vector into the buffer does not move its items.
        Self::of(
            &unsafe { Buffer::<T>::from_foreign(&broadleaf::Device::cpu(), address, len, items) },
            scalar,
        )
    }

    /// # Safety
    ///
    /// The described memory must be on `device` for as long as `lender` lives.
    pub unsafe fn lent(
        device: &broadleaf::Device,
        array: Description,
        lender: impl Any + Send + Sync,
    ) -> Result<Self> {
        let Description { address, scalar, shape, strides, writable } = array;
        let strides = strides.unwrap_or_else(|| c_strides(&shape, scalar));
        if strides.len() != shape.len() {
            return Err(invalid("the array's shape and strides have different lengths"));
        }
        let spans =
            || shape.iter().zip(&strides).map(|(&len, &stride)| (len as isize - 1).saturating_mul(stride));
        let (first, len) = if shape.contains(&0) {
            (0, 0)
        } else {
            let reach = |spans: &mut dyn Iterator<Item = isize>| {
                spans.map(isize::unsigned_abs).fold(0, usize::saturating_add)
            };
            (reach(&mut spans().filter(|&span| span < 0)), reach(&mut spans()).saturating_add(scalar.size()))
        };
        if address == 0 && len > 0 {
            let message =
                "the array has no memory of its own, as a masked, distributed or fake tensor has none";
            return Err(Failure::Named("ArrayTypeError", message.into()));
        }
        let start =
            address.checked_sub(first).ok_or_else(|| invalid("the array's strides reach below address 0"))?;
        // SAFETY: the caller's promise; `buffer` refuses to write unless it is writable.
        let memory = unsafe { Buffer::from_foreign(device, start, len, lender) };
        Ok(Self { memory, first, scalar, shape, strides, writable, hold: None })
    }

    /// Host memory is given to a GPU as host data, which it uploads.
    pub fn bytes(&self, stream: &broadleaf::Stream) -> Slice<'_, u8> {
        let memory = &self.memory;
        if stream.device().is_cuda() && !memory.device().is_cuda() {
            // SAFETY: the memory is on the host, and `self` keeps it alive.
            Slice::from(unsafe { std::slice::from_raw_parts(memory.address() as *const u8, memory.len()) })
        } else {
            memory.slice()
        }
    }

    /// As rows and columns.
    pub fn input(&self, stream: &broadleaf::Stream) -> Result<Input<'_>> {
        if let axes @ 3.. = self.shape.len() {
            return Err(invalid(format!("an array has {axes} dimensions, and at most 2 are allowed")));
        }
        let shape = [0, 1].map(|axis| self.shape.get(axis).copied().unwrap_or(1));
        let strides = [0, 1].map(|axis| self.strides.get(axis).copied().unwrap_or(0));
        Ok(Table::strided(self.bytes(stream), self.scalar, self.first, shape, strides)?.into())
    }

    /// A copy of a contiguous host array whose type the caller has checked.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        Ok(self.memory.cast()?.to_vec(&broadleaf::Stream::new(&broadleaf::Device::cpu())?)?)
    }

    /// All its numbers, for reading.
    pub fn contiguous(&self, name: &str) -> Result<Buffer<u8>> {
        self.is_contiguous()
            .then(|| self.memory.clone())
            .ok_or_else(|| invalid(format!("{name} must be contiguous, in C order")))
    }

    /// For writing to. The caller has checked the type of its numbers.
    pub fn buffer<T: Element>(&self) -> Result<Buffer<T>> {
        if !self.writable || !self.is_contiguous() {
            return Err(invalid("an array that is written to must be writable and contiguous, in C order"));
        }
        Ok(self.memory.cast()?)
    }
}

/// [`View::input`] for an array that may be left out.
pub fn optional<'a>(view: Option<&'a View>, stream: &broadleaf::Stream) -> Result<Input<'a>> {
    view.map_or(Ok(Input::absent()), |view| view.input(stream))
}

#[pymethods]
impl View {
    #[staticmethod]
    fn borrow(
        owner: Py<PyAny>,
        device: &Device,
        address: usize,
        code: &str,
        shape: Vec<usize>,
        strides: Option<Vec<isize>>,
        writable: bool,
    ) -> Result<Self> {
        let array = Description { address, scalar: scalar_type(code)?, shape, strides, writable };
        // SAFETY: the package passes what the owner's library says about it.
        unsafe { Self::lent(&device.0, array, owner) }
    }

    #[staticmethod]
    fn allocate(stream: &Stream, code: &str, shape: Vec<usize>, zeroed: bool) -> Result<Self> {
        let scalar = scalar_type(code)?;
        let bytes = shape.iter().fold(scalar.size(), |bytes, &len| bytes.saturating_mul(len));
        let allocate = if zeroed { Buffer::zeros } else { Buffer::for_overwrite };
        detached(|| Ok(Self::shaped(allocate(stream, bytes)?, scalar, shape)))
    }

    #[getter]
    pub fn address(&self) -> usize {
        self.memory.address() + self.first
    }

    #[getter]
    fn code(&self) -> &'static str {
        type_code(self.scalar)
    }

    /// Whether it has this shape, in which `None` is any length.
    fn fits(&self, shape: Vec<Option<usize>>) -> bool {
        shape.len() == self.shape.len()
            && shape.iter().zip(&self.shape).all(|(wanted, &len)| wanted.unwrap_or(len) == len)
    }

    /// A view of the same memory that also keeps its owner from moving.
    fn held(&self) -> Self {
        Self { hold: Some(Arc::new(self.memory.hold())), ..self.clone() }
    }

    /// A contiguous array with one axis.
    fn flat(&self) -> Option<Self> {
        self.reshaped(vec![self.shape.iter().product::<usize>()])
    }

    /// A contiguous array in another shape of as many numbers.
    fn reshaped(&self, shape: Vec<usize>) -> Option<Self> {
        let strides = c_strides(&shape, self.scalar);
        let fits = shape.iter().product::<usize>() == self.shape.iter().product::<usize>();
        (fits && self.is_contiguous()).then(|| Self { shape, strides, ..self.clone() })
    }

    /// A copy in host memory, with the same strides.
    fn to_host(&self, stream: &Stream) -> Result<Self> {
        detached(|| {
            let host = broadleaf::Stream::new(&broadleaf::Device::cpu())?;
            let memory = Buffer::for_overwrite(&host, self.memory.len())?;
            // SAFETY: the memory is on the host, and nothing else refers to it yet.
            self.memory.read(stream, unsafe {
                std::slice::from_raw_parts_mut(memory.address() as _, memory.len())
            })?;
            Ok(Self { memory, writable: true, hold: None, ..self.clone() })
        })
    }

    /// Between contiguous arrays of one size, on the stream's device or the host.
    fn copy_from(&self, stream: &Stream, source: &Self) -> Result<()> {
        if !source.is_contiguous() {
            return Err(invalid("only contiguous arrays can be copied"));
        }
        let (to, from) = (self.buffer::<u8>()?, &source.memory);
        detached(|| {
            // SAFETY: the side that is not on a GPU is host memory, which the buffers keep alive.
            Ok(unsafe {
                match (to.device().is_cuda(), from.device().is_cuda()) {
                    (true, false) => {
                        to.write(stream, std::slice::from_raw_parts(from.address() as _, from.len()))
                    }
                    (false, true) => {
                        from.read(stream, std::slice::from_raw_parts_mut(to.address() as _, to.len()))
                    }
                    _ => to.copy_from(stream, from),
                }
            }?)
        })
    }

    fn acquire(&self, stream: &Stream) -> Result<()> {
        detached(|| Ok(stream.acquire(&self.memory)?))
    }

    fn repeat_while(&self, stream: &Stream, body: Py<PyAny>) -> Result<()> {
        let round = |stream: &broadleaf::Stream| {
            Python::attach(|py| body.call1(py, (Stream(stream.clone()),)).map(drop).map_err(Failure::from))
        };
        detached(|| stream.repeat_while(&self.buffer()?, round))
    }
}
