//! What views hold, and how they are indexed.

/// Plain data that a buffer can hold.
pub trait Element: bytemuck::Pod + Send + Sync {}
impl<T: bytemuck::Pod + Send + Sync> Element for T {}

/// An index into a view: `u32`, which is cheapest on a GPU, or `usize`.
pub trait Position: Copy {
    #[doc(hidden)]
    fn get(self) -> usize;
}

impl Position for u32 {
    #[inline(always)]
    fn get(self) -> usize {
        self as usize
    }
}

impl Position for usize {
    #[inline(always)]
    fn get(self) -> usize {
        self
    }
}

#[inline(always)]
pub(crate) fn check_bounds(index: usize, len: usize) {
    assert!(
        index < len,
        "index {index} is outside a view of {len} reachable items (the host reaches no GPU memory)"
    );
}

/// Four words, which a GPU's thread moves in one load or store: the most that it can.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Quad<T>(pub [T; 4]);

macro_rules! quads {
    ($($type:ty),*) => {$(
        // SAFETY: four numbers of four bytes leave no padding.
        unsafe impl bytemuck::Zeroable for Quad<$type> {}
        // SAFETY: as for `Zeroable`.
        unsafe impl bytemuck::Pod for Quad<$type> {}
    )*};
}
quads!(u32, f32);
