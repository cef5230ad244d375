//! Views of arrays for use in kernels.

use core::marker::PhantomData;
use core::ops::Range;

use crate::arg::{KernelArg, Layout, Owner};
use crate::element::{Element, Position, check_bounds};
use crate::place::{Place, access};
use crate::space::in_global;

/// A read-only view of a [`Buffer`](crate::Buffer) or, on the CPU, of a host slice.
///
/// An index out of bounds panics on the CPU and traps on the GPU, which ends the process's use of
/// that GPU. Check indices that come from outside.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slice<'a, T> {
    pointer: *const T,
    len: usize,
    /// `len` for host memory and 0 for GPU memory, so that the bounds check also keeps the host from
    /// following a device pointer.
    host_len: usize,
    owner: Owner,
    borrow: PhantomData<&'a T>,
}

// SAFETY: the items are plain data, and the CPU reaches them through atomic accesses only.
unsafe impl<T: Element> Send for Slice<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Element> Sync for Slice<'_, T> {}

// SAFETY: the struct is `repr(C)` and reports the one allocation that it can reach.
unsafe impl<T: Element> KernelArg for Slice<'_, T> {
    const LAYOUT: Layout = Layout::of::<Self>().field("item", Layout::of::<T>());

    fn visit_memory(&self, visit: &mut dyn FnMut(Owner)) {
        if self.len > 0 {
            visit(self.owner);
        }
    }
}

impl<'a, T: Element> Slice<'a, T> {
    /// # Safety
    ///
    /// `pointer` must be aligned, and `owner` must keep `len` items there alive for `'a`.
    pub(crate) unsafe fn from_raw(pointer: *const T, len: usize, on_host: bool, owner: Owner) -> Self {
        Self { pointer, len, host_len: if on_host { len } else { 0 }, owner, borrow: PhantomData }
    }

    /// A view of nothing, valid on every device. Kernels take it for an absent optional array.
    #[inline(always)]
    pub fn empty() -> Self {
        Self::from(&[][..])
    }

    /// The number of items.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub(crate) fn reachable(&self) -> usize {
        if cfg!(target_arch = "nvptx64") { self.len } else { self.host_len }
    }

    #[inline(always)]
    pub(crate) fn pointer(&self) -> *const T {
        self.pointer
    }

    /// Reads one item.
    #[inline(always)]
    pub fn load(&self, index: impl Position) -> T {
        check_bounds(index.get(), self.reachable());
        // SAFETY: just checked.
        unsafe { self.load_unchecked(index) }
    }

    /// Reads one item without checking the index, except in debug builds.
    ///
    /// # Safety
    ///
    /// `index` must be in bounds, and the caller must run on the device that holds the memory.
    #[inline(always)]
    pub unsafe fn load_unchecked(&self, index: impl Position) -> T {
        debug_assert!(index.get() < self.reachable());
        // SAFETY: the caller's promise.
        unsafe { access::load(in_global(self.pointer).add(index.get())) }
    }

    /// [`load_unchecked`](Self::load_unchecked) of 16 aligned bytes as one access. A GPU's compiler otherwise leaves out the words
    /// that are not used, and the two accesses that remain cost more.
    ///
    /// # Safety
    ///
    /// As for that.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn load_whole_unchecked(&self, index: impl Position) -> T {
        const { assert!(size_of::<T>() == 16 && align_of::<T>() == 16) };
        // SAFETY: the caller's promise. A slice is in global memory.
        unsafe {
            #[cfg(target_arch = "nvptx64")]
            {
                let (a, b, c, d): (u32, u32, u32, u32);
                core::arch::asm!(
                    "ld.global.v4.b32 {{{}, {}, {}, {}}}, [{}];",
                    out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) self.pointer.add(index.get()),
                    options(pure, readonly, nostack),
                );
                core::mem::transmute_copy(&[a, b, c, d])
            }
            #[cfg(not(target_arch = "nvptx64"))]
            self.load_unchecked(index)
        }
    }

    /// The one check before a loop of [`load_unchecked`](Self::load_unchecked) below `end`.
    #[inline(always)]
    pub fn expect_reachable(&self, end: usize) {
        assert!(
            end <= self.reachable(),
            "{end} items are needed, and the view can reach {}",
            self.reachable()
        );
    }

    /// Starts fetching an item into the cache, if there is one at this index.
    #[inline(always)]
    pub fn prefetch(&self, #[allow(unused_variables, reason = "a CPU sees it coming")] index: u32) {
        #[cfg(target_arch = "nvptx64")]
        if (index as usize) < self.len {
            // SAFETY: a prefetch changes nothing.
            unsafe {
                core::arch::asm!(
                    "prefetch.L1 [{}];",
                    in(reg64) self.pointer.add(index as usize), options(nomem, nostack),
                );
            }
        }
    }

    /// An item, or zero for an index beyond the end.
    #[inline(always)]
    pub fn load_or_zero(&self, index: usize) -> T {
        self.expect_reachable(self.len);
        // SAFETY: just checked.
        if index < self.len { unsafe { self.load_unchecked(index) } } else { T::zeroed() }
    }

    /// Reads eight items after one check. A GPU then waits for them together, where checks in between would keep
    /// it from starting one before it has used the last.
    #[inline(always)]
    pub fn gather(&self, indices: [u32; 8]) -> [T; 8] {
        let [a, b, c, d, e, f, g, h] = indices;
        check_bounds(a.max(b).max(c).max(d).max(e.max(f).max(g).max(h)) as usize, self.reachable());
        // SAFETY: just checked.
        let load = |index: u32| unsafe { self.load_unchecked(index) };
        [load(a), load(b), load(c), load(d), load(e), load(f), load(g), load(h)]
    }

    /// Reads `N` items, each the size of an SSE vector and so aligned, as vectors.
    #[cfg(target_arch = "x86_64")]
    #[doc(hidden)]
    #[inline(always)]
    pub fn load_vectors<const N: usize>(&self, first: usize) -> [core::arch::x86_64::__m128; N] {
        const { assert!(size_of::<T>() == 16 && align_of::<T>() == 16) };
        self.expect_reachable(first.saturating_add(N));
        // SAFETY: just checked. As for a row of lanes, a volatile read is the nearest to an atomic vector.
        core::array::from_fn(|at| unsafe {
            self.pointer.add(first + at).cast::<core::arch::x86_64::__m128>().read_volatile()
        })
    }

    /// Reads `N` items that fill a whole number of SSE vectors, a vector at a time where there are such.
    #[doc(hidden)]
    #[inline(always)]
    pub fn load_run<const N: usize>(&self, first: usize, run: &mut [T; N]) {
        const { assert!(size_of::<[T; N]>().is_multiple_of(16)) };
        self.expect_reachable(first.saturating_add(N));
        #[cfg(target_arch = "x86_64")]
        for at in 0..size_of::<[T; N]>() / 16 {
            #[repr(C, packed)]
            struct Unaligned(core::arch::x86_64::__m128);
            // SAFETY: as in `load_vectors`, and any bits make an element.
            unsafe {
                let vector = self.pointer.add(first).cast::<Unaligned>().add(at).read_volatile();
                run.as_mut_ptr().cast::<Unaligned>().add(at).write(vector);
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        run.iter_mut().zip(first..).for_each(|(item, at)| *item = self.load(at));
    }

    /// The view of a range of the items, which must be in bounds.
    #[inline(always)]
    pub fn range(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len, "the range is outside the view");
        let len = range.end - range.start;
        Self {
            pointer: self.pointer.wrapping_add(range.start),
            len,
            host_len: len.min(self.host_len),
            ..*self
        }
    }

    /// Whether its alignment suits a [`cast`](Self::cast) to this type.
    #[inline(always)]
    pub fn is_aligned_for<U>(&self) -> bool {
        self.len == 0 || self.pointer.cast::<U>().is_aligned()
    }

    /// The same memory as items of another type, which must suit its alignment. Bytes that do not
    /// make a whole item are left out.
    #[inline(always)]
    pub fn cast<U: Element>(&self) -> Slice<'a, U> {
        assert!(self.is_aligned_for::<U>(), "the view is misaligned for the new type");
        let convert = |len| len * size_of::<T>() / size_of::<U>();
        let (len, host_len) = (convert(self.len), convert(self.host_len));
        Slice { pointer: self.pointer.cast(), len, host_len, owner: self.owner, borrow: PhantomData }
    }
}

impl<'a, T: Element> From<&'a [T]> for Slice<'a, T> {
    fn from(items: &'a [T]) -> Self {
        // SAFETY: the borrow keeps the items alive. Without an owner, only a direct CPU launch takes it.
        unsafe { Self::from_raw(items.as_ptr(), items.len(), true, Owner(core::ptr::null())) }
    }
}

/// A view of a [`Buffer`](crate::Buffer) that every thread of a kernel may write. It is checked as
/// a [`Slice`] is.
#[derive(Clone, Copy, crate::KernelArg)]
#[repr(C)]
pub struct SliceMut<'a, T> {
    items: Slice<'a, T>,
}

impl<'a, T: Element> SliceMut<'a, T> {
    /// # Safety
    ///
    /// The memory must be writable, with no Rust reference to it.
    pub(crate) unsafe fn new(items: Slice<'a, T>) -> Self {
        Self { items }
    }

    /// A view of nothing, valid on every device.
    #[inline(always)]
    pub fn empty() -> Self {
        // SAFETY: there is no memory.
        unsafe { Self::new(Slice::empty()) }
    }

    /// The place of one item, for atomics and for its fields.
    #[inline(always)]
    pub fn at(&self, index: impl Position) -> Place<'a, T> {
        check_bounds(index.get(), self.items.reachable());
        // SAFETY: just checked.
        unsafe { self.at_unchecked(index) }
    }

    /// The place of one item without checking the index, except in debug builds.
    ///
    /// # Safety
    ///
    /// As for [`Slice::load_unchecked`].
    #[inline(always)]
    pub unsafe fn at_unchecked(&self, index: impl Position) -> Place<'a, T> {
        debug_assert!(index.get() < self.items.reachable());
        // SAFETY: the caller's promise, and the memory is writable.
        unsafe { Place::from_raw(in_global(self.items.pointer).cast_mut().add(index.get())) }
    }

    /// Writes one item.
    #[inline(always)]
    pub fn store(&self, index: impl Position, value: T) {
        self.at(index).store(value);
    }

    /// See [`Slice::range`].
    #[inline(always)]
    pub fn range(&self, range: Range<usize>) -> Self {
        Self { items: self.items.range(range) }
    }

    /// See [`Slice::cast`].
    #[inline(always)]
    pub fn cast<U: Element>(&self) -> SliceMut<'a, U> {
        SliceMut { items: self.items.cast() }
    }
}

impl<'a> SliceMut<'a, u8> {
    /// The place of a `T` that starts `offset` bytes in. It must be in bounds and aligned.
    #[inline(always)]
    pub fn at_byte<T: Element>(&self, offset: usize) -> Place<'a, T> {
        check_bounds(offset, self.items.reachable().saturating_sub(size_of::<T>().max(1) - 1));
        // SAFETY: the view is not empty, so it is of a buffer.
        let pointer = unsafe { in_global(self.items.pointer) }.wrapping_add(offset).cast_mut().cast::<T>();
        assert!(pointer.is_aligned(), "byte offset {offset} is misaligned");
        // SAFETY: just checked.
        unsafe { Place::from_raw(pointer) }
    }

    /// The bytes from `offset` on, of which there must be at least `least`. Neither is above `isize::MAX`.
    #[inline(always)]
    pub fn tail(&self, offset: usize, least: usize) -> Self {
        const LARGEST: usize = isize::MAX as usize;
        self.items.expect_reachable((offset & LARGEST) + (least & LARGEST));
        let (Slice { pointer, len, host_len, .. }, offset) = (self.items, offset & LARGEST);
        let pointer = pointer.wrapping_add(offset);
        Self {
            items: Slice {
                pointer,
                len: len - offset,
                host_len: host_len.wrapping_sub(offset),
                ..self.items
            },
        }
    }

    /// [`at_byte`](Self::at_byte) without its checks, except in debug builds.
    ///
    /// # Safety
    ///
    /// The `T` must be in bounds and aligned, and the caller must run on the device that holds the memory.
    #[inline(always)]
    pub unsafe fn at_byte_unchecked<T: Element>(&self, offset: usize) -> Place<'a, T> {
        if cfg!(debug_assertions) {
            return self.at_byte(offset);
        }
        // SAFETY: the caller's promise.
        unsafe { Place::from_raw(in_global(self.items.pointer).add(offset).cast_mut().cast()) }
    }
}

impl<'a, T> core::ops::Deref for SliceMut<'a, T> {
    type Target = Slice<'a, T>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.items
    }
}
