//! Launching, graphs and views, through kernels that the library does not know.

mod graphs;
mod primitives;
mod views;

#[test]
fn the_ptx_matches_the_kernels() {
    broadleaf_user_kernels::KERNELS.check_layouts().unwrap();
}
