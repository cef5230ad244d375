//! Particles on the host.

/// They are in the order of their environments.
#[derive(Default)]
pub struct Particles {
    pub positions: Vec<[f32; 3]>,
    pub velocities: Vec<[f32; 3]>,
    pub environments: Vec<u32>,
}

impl Particles {
    pub(super) fn retain(&mut self, is_kept: impl Fn(usize) -> bool) {
        fn retain<T>(items: &mut Vec<T>, is_kept: impl Fn(usize) -> bool) {
            let mut indices = 0..;
            items.retain(|_| indices.next().is_some_and(&is_kept));
        }
        retain(&mut self.positions, &is_kept);
        retain(&mut self.velocities, &is_kept);
        retain(&mut self.environments, &is_kept);
    }

    pub fn centre_of_mass(&self) -> Option<[f64; 3]> {
        let sum = |axis: usize| self.positions.iter().map(|position| f64::from(position[axis])).sum::<f64>();
        (!self.positions.is_empty()).then(|| [0, 1, 2].map(|axis| sum(axis) / self.positions.len() as f64))
    }
}
