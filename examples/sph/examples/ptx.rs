//! `cargo run --example ptx`: compiles the crate's kernels to `kernels.ptx`.

fn main() -> Result<(), broadleaf_ptx::Error> {
    let kernels = broadleaf_ptx::KernelCrate::new(env!("CARGO_MANIFEST_DIR"));
    kernels.generate()?;
    println!("wrote {}", kernels.ptx_path().display());
    Ok(())
}
