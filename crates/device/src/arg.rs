//! What may cross from the host into a kernel.

/// Plain data and views that a kernel may hold. Derive it on a `#[repr(C)]` struct, or on a `#[repr(u32)]` enum without fields.
///
/// Through this trait a launch finds the buffers behind a kernel's views. It checks that they are on
/// its device, orders itself after their last use, and keeps them alive.
///
/// # Safety
///
/// Implement it by deriving only: the type must have one layout on CPU and GPU, and point to no
/// memory that it does not report.
pub unsafe trait KernelArg: Copy + Send + Sync {
    #[doc(hidden)]
    const LAYOUT: Layout;

    #[doc(hidden)]
    fn visit_memory(&self, _visit: &mut dyn FnMut(Owner)) {}
}

/// The allocation behind a view, or null where the view borrows a host slice.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Owner(pub(crate) *const ());

/// A hash of the names and types of a type's fields, compared between the host and the PTX when a module is loaded.
#[derive(Clone, Copy)]
pub struct Layout(pub u64);

#[allow(missing_docs, reason = "only the derive macro calls these")]
impl Layout {
    pub const fn of<T>() -> Self {
        Self(0xcbf2_9ce4_8422_2325).mix(size_of::<T>() as u64).mix(align_of::<T>() as u64)
    }

    pub const fn field(mut self, name: &str, layout: Self) -> Self {
        let mut at = 0;
        while at < name.len() {
            self = self.mix(name.as_bytes()[at] as u64);
            at += 1;
        }
        self.mix(layout.0)
    }

    const fn mix(self, value: u64) -> Self {
        Self((self.0 ^ value).wrapping_mul(0x0000_0100_0000_01b3).rotate_left(29))
    }
}

macro_rules! plain_args {
    ($($type:ty),*) => {$(
        // SAFETY: a primitive has one layout on 64-bit targets and points to nothing.
        unsafe impl KernelArg for $type {
            const LAYOUT: Layout = Layout::of::<Self>().field(stringify!($type), Layout(0));
        }
    )*};
}
plain_args!(bool, u8, i8, u16, i16, u32, i32, u64, i64, usize, isize, f32, f64);

// SAFETY: it has no bytes.
unsafe impl<T: Send + Sync> KernelArg for core::marker::PhantomData<T> {
    const LAYOUT: Layout = Layout::of::<T>();
}

// SAFETY: arrays are laid out as in C, and every item is visited.
unsafe impl<T: KernelArg, const N: usize> KernelArg for [T; N] {
    const LAYOUT: Layout = Layout::of::<Self>().field("item", T::LAYOUT);

    fn visit_memory(&self, visit: &mut dyn FnMut(Owner)) {
        self.iter().for_each(|item| item.visit_memory(visit));
    }
}
