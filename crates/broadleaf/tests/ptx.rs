//! The committed PTX against the kernels that are linked into a program.

use broadleaf::device::Module;

#[test]
fn the_ptx_of_every_crate_matches_its_kernels() {
    let crates = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let with_kernels =
        crates.filter(|folder| folder.join("kernels.ptx").exists() && !folder.ends_with("user-kernels"));
    assert_eq!(Module::linked().count(), with_kernels.count());
    Module::linked().try_for_each(Module::check_layouts).unwrap();
}
