//! The program on each device, and the PTX.

use std::process::Command;

#[test]
fn the_densities_match_on_the_cpu_and_on_any_gpu() {
    for device in ["cpu", "auto"] {
        let output = Command::new(env!("CARGO_BIN_EXE_sph")).arg(device).output().unwrap();
        assert!(output.status.success(), "{device}: {}", String::from_utf8_lossy(&output.stderr));
        assert!(String::from_utf8_lossy(&output.stdout).contains("2048 densities match"));
    }
}

#[test]
fn the_ptx_matches_the_kernel() {
    sph::KERNELS.check_layouts().unwrap();
}
