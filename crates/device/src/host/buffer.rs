//! Typed arrays in a device's memory.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use super::allocation::Allocation;
use super::cpu::ALIGNMENT;
use super::stream::Backend;
use super::{Device, Error, Hold, Module, Result, Stream, cpu};
use crate::arg::Owner;
use crate::fill::Fill;
use crate::{Element, Slice, SliceMut};

/// Whether memory that is allocated without being cleared is filled with [`POISON`], so that a kernel that reads it
/// unwritten fails without a GPU too. That is so in debug builds, and where `BROADLEAF_POISON` is set.
static POISONS: LazyLock<bool> =
    LazyLock::new(|| cfg!(debug_assertions) || std::env::var_os("BROADLEAF_POISON").is_some());
/// As any type of number it is far from zero.
const POISON: u8 = 0x7b;

/// An array on a device. Clones and ranges share its memory, which lives until the last of them,
/// and the last work that uses them, is gone.
///
/// Work on a buffer runs in the order in which it was submitted, even on different streams. Host
/// threads that write one buffer at the same time leave unspecified values in it.
#[derive(Clone)]
pub struct Buffer<T> {
    allocation: Arc<Allocation>,
    device: Device,
    address: usize,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    fn over(device: Device, allocation: Arc<Allocation>, len: usize) -> Self {
        Self { address: allocation.address, allocation, device, len, items: PhantomData }
    }

    /// Allocates `len` items for a caller that writes each before reading it. Until then they are
    /// arbitrary. Not capturable.
    pub fn for_overwrite(stream: &Stream, len: usize) -> Result<Self> {
        let buffer = Self::allocate(stream, len)?;
        // Not on a GPU, where it would hide such reads from compute-sanitizer's initcheck.
        if *POISONS && !stream.device().is_cuda() {
            // SAFETY: the memory is new, so nothing else can reach it.
            unsafe { (buffer.address as *mut u8).write_bytes(POISON, buffer.size_in_bytes()) };
        }
        Ok(buffer)
    }

    /// A buffer of no items. It allocates nothing, so it can be made in a capture.
    pub fn empty(stream: &Stream) -> Result<Self> {
        Self::allocate_now(stream, 0)
    }

    fn allocate(stream: &Stream, len: usize) -> Result<Self> {
        stream.refuse_capture("allocating an array")?;
        Self::allocate_now(stream, len)
    }

    fn allocate_now(stream: &Stream, len: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= ALIGNMENT && size_of::<T>() > 0) };
        let device = stream.device();
        let wanted = len as u128 * size_of::<T>() as u128;
        let out_of_memory = || Error::OutOfMemory { device: device.to_string(), bytes: wanted };
        let bytes = isize::try_from(wanted).map_err(|_| out_of_memory())? as usize;
        let allocation = match stream.backend() {
            _ if bytes == 0 => Some(Allocation::new(device.gpu(), ALIGNMENT, 0, Some(Box::new(())))),
            Backend::Cpu(_) => {
                cpu::allocate(bytes).map(|address| Allocation::new(device.gpu(), address, bytes, None))
            }
            Backend::Cuda(queue) => {
                // No capture comes before the allocation of the memory that it uses.
                Module::prepare_all(queue.context)?;
                queue.allocate(bytes)?
            }
        };
        Ok(Self::over(device, allocation.ok_or_else(out_of_memory)?, len))
    }

    /// Allocates `len` items of zero bits. Not capturable.
    pub fn zeros(stream: &Stream, len: usize) -> Result<Self> {
        let buffer = Self::allocate(stream, len)?;
        // Host memory comes zeroed, and its pages stay untouched until they are used.
        if stream.device().is_cuda() {
            buffer.clear(stream)?;
        }
        Ok(buffer)
    }

    /// Allocates a copy of host data. Not capturable.
    pub fn from_slice(stream: &Stream, items: &[T]) -> Result<Self> {
        let buffer = Self::allocate(stream, items.len())?;
        buffer.write(stream, items)?;
        Ok(buffer)
    }

    /// Wraps memory that `lender` owns. The lender is dropped when no buffer, graph or pending work
    /// uses the memory any more.
    ///
    /// # Safety
    ///
    /// `address` must be aligned for `T` and hold `len` items on `device` for as long as `lender`
    /// lives. It must be writable if anything writes to the buffer.
    pub unsafe fn from_foreign(
        device: &Device,
        address: usize,
        len: usize,
        lender: impl Any + Send + Sync,
    ) -> Self {
        let address = if len == 0 { ALIGNMENT } else { address };
        Self::over(
            *device,
            Allocation::new(device.gpu(), address, len * size_of::<T>(), Some(Box::new(lender))),
            len,
        )
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The size of the items in bytes.
    pub fn size_in_bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The address of the first item on its device.
    pub fn address(&self) -> usize {
        self.address
    }

    /// A view for kernels that read it.
    pub fn slice(&self) -> Slice<'_, T> {
        let owner = Owner(Arc::as_ptr(&self.allocation).cast());
        // SAFETY: the borrow keeps the allocation, and so the items, alive.
        unsafe { Slice::from_raw(self.address as *const T, self.len, !self.device().is_cuda(), owner) }
    }

    /// A view for kernels that write it.
    pub fn slice_mut(&self) -> SliceMut<'_, T> {
        // SAFETY: a buffer hands out no references to its items.
        unsafe { SliceMut::new(self.slice()) }
    }

    /// A buffer over a range of this one's items.
    pub fn range(&self, range: Range<usize>) -> Result<Self> {
        if range.start > range.end || range.end > self.len {
            return Err(Error::Invalid(format!("range {range:?} is outside an array of {} items", self.len)));
        }
        Ok(Self { address: self.address + range.start * size_of::<T>(), len: range.len(), ..self.clone() })
    }

    /// The same memory as items of another type, which must divide it and suit its alignment.
    pub fn cast<U: Element>(&self) -> Result<Buffer<U>> {
        let bytes = self.size_in_bytes();
        if size_of::<U>() == 0
            || !bytes.is_multiple_of(size_of::<U>())
            || !self.address.is_multiple_of(align_of::<U>())
        {
            let name = std::any::type_name::<U>();
            return Err(Error::Invalid(format!(
                "{bytes} bytes at {:#x} are not an array of {name}",
                self.address
            )));
        }
        let (allocation, len) = (self.allocation.clone(), bytes / size_of::<U>());
        Ok(Buffer { allocation, device: self.device, address: self.address, len, items: PhantomData })
    }

    /// One field of the first item, such as a count in a record: `header.field(|header| &header.count)`.
    pub fn field<U: Element>(&self, field: fn(&T) -> &U) -> Buffer<U> {
        let (allocation, address) = (self.allocation.clone(), self.field_slice(field).pointer() as usize);
        Buffer { allocation, device: self.device, address, len: 1, items: PhantomData }
    }

    /// A view of such a [`field`](Self::field), which a [counted launch](Stream::launch_counted) can take.
    pub fn field_slice<U: Element>(&self, field: fn(&T) -> &U) -> Slice<'_, U> {
        let item = T::zeroed();
        let offset = std::ptr::from_ref(field(&item)).addr().wrapping_sub((&raw const item).addr());
        self.slice().range(0..1).cast::<u8>().range(offset..offset.saturating_add(size_of::<U>())).cast()
    }

    fn expect_len(&self, len: usize) -> Result<()> {
        if len == self.len {
            return Ok(());
        }
        Err(Error::Invalid(format!("cannot copy between arrays of {len} and {} items", self.len)))
    }

    /// Copies host data of the same length in. Not capturable.
    pub fn write(&self, stream: &Stream, items: &[T]) -> Result<()> {
        self.expect_len(items.len())?;
        stream.upload(self.slice_mut().cast(), bytemuck::cast_slice::<T, u8>(items).into())
    }

    /// Waits, and copies the items to a host slice of the same length. Not capturable.
    pub fn read(&self, stream: &Stream, items: &mut [T]) -> Result<()> {
        self.expect_len(items.len())?;
        stream.download(self.slice().cast(), bytemuck::cast_slice_mut(items))
    }

    /// Waits, and returns the items. Not capturable.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let out_of_memory =
            |_| Error::OutOfMemory { device: "cpu".into(), bytes: self.size_in_bytes() as u128 };
        items.try_reserve_exact(self.len).map_err(out_of_memory)?;
        items.resize(self.len, T::zeroed());
        self.read(stream, &mut items)?;
        Ok(items)
    }

    /// Waits, and returns one item. Not capturable.
    pub fn get(&self, stream: &Stream, index: usize) -> Result<T> {
        let mut item = [T::zeroed()];
        self.range(index..index.saturating_add(1))?.read(stream, &mut item)?;
        Ok(item[0])
    }

    /// Copies a buffer of the same length and device in. The two must not overlap.
    pub fn copy_from(&self, stream: &Stream, source: &Self) -> Result<()> {
        self.expect_len(source.len)?;
        if self.address.abs_diff(source.address) < self.size_in_bytes() && self.device() == source.device() {
            return Err(Error::Invalid("cannot copy between overlapping arrays".into()));
        }
        stream.copy(self.slice_mut().cast(), source.slice().cast())
    }

    /// Sets every bit to zero.
    pub fn clear(&self, stream: &Stream) -> Result<()> {
        stream.clear(self.slice_mut().cast())
    }

    /// Sets every item to `value`, which may have up to 64 bytes.
    pub fn fill(&self, stream: &Stream, value: T) -> Result<()> {
        const { assert!(size_of::<T>() <= 64) };
        let mut pattern = [0u64; 8];
        bytemuck::bytes_of_mut(&mut pattern)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        let in_words = align_of::<T>() >= 4;
        // A launch counts in 32 bits.
        let items_a_launch = (1 << 30) / size_of::<T>();
        for start in (0..self.len).step_by(items_a_launch) {
            let bytes = self.slice_mut().range(start..self.len.min(start + items_a_launch)).cast::<u8>();
            let count = if in_words { bytes.len() / 4 } else { bytes.len() };
            stream.launch(count, Fill { bytes, pattern, period: size_of::<T>() as u32, in_words })?;
        }
        Ok(())
    }

    /// Marks the memory as relied upon by address, as a graph does, until the hold is dropped.
    pub fn hold(&self) -> Hold {
        Hold::new(&self.allocation)
    }

    /// Whether a graph or a [`Hold`] relies on the memory's address.
    pub fn is_held(&self) -> bool {
        self.allocation.is_held()
    }

    /// Until the result is dropped, other threads that launch a graph on this memory, or that call this,
    /// wait. A structure calls it round launches that share scratch. A thread must have only one at a time.
    pub fn exclusively(&self) -> impl Sized + use<'_, T> {
        super::lock(&self.allocation.sequence)
    }

    /// [`exclusively`](Self::exclusively) for two buffers, which may be the same, without a deadlock.
    pub fn exclusively_with<'a>(&'a self, other: &'a Self) -> impl Sized + use<'a, T> {
        let mut both = [&self.allocation, &other.allocation];
        both.sort_by_key(|allocation| Arc::as_ptr(allocation));
        (
            super::lock(&both[0].sequence),
            (!Arc::ptr_eq(both[0], both[1])).then(|| super::lock(&both[1].sequence)),
        )
    }

    /// Whether [`retire`](Self::retire) was called on the memory.
    pub fn is_retired(&self) -> bool {
        self.allocation.retired.load(Ordering::Acquire)
    }

    /// Says that the memory's owner has moved on from it. A [`Graph`](crate::Graph) that uses it then
    /// refuses to launch.
    pub fn retire(&self) {
        self.allocation.retired.store(true, Ordering::Release);
    }
}

impl<T: Element> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} items on {})", std::any::type_name::<T>(), self.len, self.device())
    }
}
