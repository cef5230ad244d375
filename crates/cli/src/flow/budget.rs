//! Refusing a run that cannot fit, before the system ends it for want of memory.

use anyhow::{Result, ensure};
use broadleaf::Device;
use indicatif::{HumanBytes, HumanCount};

use super::Scene;
use crate::memory;

const MOST_PARTICLES: u64 = 500_000_000;
/// A `.nvdb` file holds 65,535 grids, and an environment has two.
const MOST_SAVED_ENVIRONMENTS: u32 = 32_767;
// These are low estimates, so that no run which would fit is refused.
const HOST_BYTES_A_PARTICLE: f64 = 28.0;
const DEVICE_BYTES_A_PARTICLE: f64 = 130.0;
const BYTES_A_SAVED_ENVIRONMENT: f64 = 600_000.0;

pub fn check_size(scene: &Scene, device: &Device, saves_grids: bool) -> Result<()> {
    const REMEDY: &str = "give a larger --voxel-size or fewer --envs";
    let (particles, environments) = (scene.particle_count(), scene.environments);
    ensure!(
        particles <= MOST_PARTICLES as f64,
        "that would be {particles:.1e} particles, and the limit is {}; {REMEDY}",
        HumanCount(MOST_PARTICLES)
    );
    let saved = if saves_grids { environments } else { 0 };
    ensure!(
        saved <= MOST_SAVED_ENVIRONMENTS,
        "-o can write the grids of {MOST_SAVED_ENVIRONMENTS} environments, not {environments}"
    );

    let on_host = particles * HOST_BYTES_A_PARTICLE;
    let on_device = particles * DEVICE_BYTES_A_PARTICLE + f64::from(saved) * BYTES_A_SAVED_ENVIRONMENT;
    let needs = match device.is_cuda() {
        true => vec![(on_device, *device), (on_host, Device::cpu())],
        false => vec![(on_device + on_host, *device)],
    };
    for (needed, device) in needs {
        let (owner, memory) = memory::of(&device);
        let (needed, memory) = (needed as u64, memory.unwrap_or(u64::MAX));
        ensure!(
            needed <= memory,
            "{} particles would need over {} of memory, and {owner} has {}; {REMEDY}",
            HumanCount(particles as u64),
            HumanBytes(needed),
            HumanBytes(memory)
        );
    }
    Ok(())
}
