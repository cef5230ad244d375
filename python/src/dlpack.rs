//! DLPack capsules, in the versioned and the older form.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use broadleaf::Buffer;
use broadleaf::device::{Hold, ScalarType};
use dlpark::DlpackFlags;
use dlpark::ffi::*;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::{Result, invalid};
use crate::stream::Device;
use crate::view::{Description, View, scalar_type, type_code};

const PLAIN: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";
/// DLPack's number for each of NumPy's kinds.
const KINDS: [(u8, char); 4] = [(0, 'i'), (1, 'u'), (2, 'f'), (6, 'b')];

/// # Safety
///
/// `capsule` is a live capsule.
unsafe fn contents<T>(capsule: *mut ffi::PyObject, name: &CStr) -> Option<*mut T> {
    // SAFETY: the caller's promise. Asking first means that no exception is set.
    unsafe {
        (ffi::PyCapsule_IsValid(capsule, name.as_ptr()) != 0)
            .then(|| ffi::PyCapsule_GetPointer(capsule, name.as_ptr()).cast())
    }
}

/// The capsule is kept unconsumed, so that Python calls the producer's deleter, with the GIL held, when
/// the last use of the memory is over.
#[pyfunction]
#[pyo3(signature = (capsule: "object", device))]
pub fn from_dlpack(capsule: &Bound<'_, PyCapsule>, device: &Device) -> Result<View> {
    // SAFETY: by the protocol, a capsule of either name holds a valid tensor until it is destroyed.
    unsafe {
        let (tensor, writable) = if let Some(managed) = contents::<DLManagedTensor>(capsule.as_ptr(), PLAIN) {
            // It cannot say that it is read-only, so it is taken to be.
            (&(*managed).dl_tensor, false)
        } else if let Some(managed) = contents::<DLManagedTensorVersioned>(capsule.as_ptr(), VERSIONED)
            && (*managed).version.major == 1
        {
            // What is written to a copy would be lost.
            (
                &(*managed).dl_tensor,
                !(*managed).flags.intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED),
            )
        } else {
            return Err(invalid("the array gave a DLPack capsule that is used or of an unknown version"));
        };
        let DLDataType { code, bits, lanes } = tensor.dtype;
        let scalar = scalar_type(&match KINDS.iter().find(|kind| kind.0 == code.0 && lanes == 1) {
            Some((_, kind)) => format!("{kind}{}", bits / 8),
            None => format!("DLPack type {} with {lanes} x {bits} bits", code.0),
        })?;
        let axes = |numbers: *mut i64| (0..tensor.ndim.max(0) as usize).map(move |axis| *numbers.add(axis));
        let in_bytes = |stride| stride as isize * scalar.size() as isize;
        let array = Description {
            address: tensor.data as usize + tensor.byte_offset as usize,
            scalar,
            shape: axes(tensor.shape).map(|len| len as usize).collect(),
            strides: (!tensor.strides.is_null()).then(|| axes(tensor.strides).map(in_bytes).collect()),
            writable,
        };
        View::lent(&device.0, array, capsule.clone().unbind())
    }
}

/// A managed tensor comes first, so that a pointer to it is a pointer to the whole.
#[repr(C)]
struct Export<M> {
    managed: M,
    /// The shape, then the strides.
    axes: Vec<i64>,
    memory: (Buffer<u8>, Option<Arc<Hold>>),
}

unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: it is the start of a boxed export, and the protocol deletes once.
    drop(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
}

/// A consumer renames the capsule and calls the deleter itself.
unsafe extern "C" fn delete_if_unconsumed(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule that `export` made, whose name says what it holds.
    unsafe {
        if let Some(managed) = contents::<DLManagedTensor>(capsule, PLAIN) {
            delete(managed);
        } else if let Some(managed) = contents::<DLManagedTensorVersioned>(capsule, VERSIONED) {
            delete(managed);
        }
    }
}

fn data_type(scalar: ScalarType) -> DLDataType {
    let code = KINDS.iter().find(|kind| type_code(scalar).starts_with(kind.1)).map_or(0, |kind| kind.0);
    DLDataType { code: DLDataTypeCode(code), bits: 8 * scalar.size() as u8, lanes: 1 }
}

#[pyfunction]
#[pyo3(signature = (view, *, versioned, is_copy))]
pub fn to_dlpack<'py>(
    py: Python<'py>,
    view: &View,
    versioned: bool,
    is_copy: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let strides = view.strides.iter().map(|&stride| stride as i64 / view.scalar.size() as i64);
    let mut axes: Vec<_> = view.shape.iter().map(|&len| len as i64).chain(strides).collect();
    let (memory, ordinal, shape) =
        (view.memory.clone(), view.memory.device().cuda_ordinal(), axes.as_mut_ptr());
    let device_type = if ordinal.is_some() { DLDeviceType::CUDA } else { DLDeviceType::CPU };
    let dl_tensor = DLTensor {
        data: if memory.is_empty() { null_mut() } else { view.address() as *mut c_void },
        device: DLDevice { device_type, device_id: ordinal.unwrap_or(0) as i32 },
        ndim: view.shape.len() as i32,
        dtype: data_type(view.scalar),
        shape,
        strides: shape.wrapping_add(view.shape.len()),
        byte_offset: 0,
    };
    let (manager_ctx, memory) = (null_mut(), (memory, view.hold.clone()));
    let (pointer, name): (*mut c_void, _) = if versioned {
        let version = DLPackVersion { major: 1, minor: 0 };
        let flags = if is_copy { DlpackFlags::IS_COPIED } else { DlpackFlags::empty() };
        let managed =
            DLManagedTensorVersioned { version, manager_ctx, deleter: Some(delete), flags, dl_tensor };
        (Box::into_raw(Box::new(Export { managed, axes, memory })).cast(), VERSIONED)
    } else {
        let managed = DLManagedTensor { dl_tensor, manager_ctx, deleter: Some(delete) };
        (Box::into_raw(Box::new(Export { managed, axes, memory })).cast(), PLAIN)
    };
    // SAFETY: the name is static, and the destructor matches the contents.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyCapsule_New(pointer, name.as_ptr(), Some(delete_if_unconsumed)),
        )
    }
}
