//! Input particles, and the checks on their arrays.

use broadleaf_algorithms::require;
use broadleaf_device::{Input, Stream};
use broadleaf_volume::{Grids, Points};

use crate::Result;
use crate::environments::ParticleSource;

/// [`Points`], and optionally the environment of each. Any array that can be given as points can be given as particles.
#[derive(Clone)]
pub struct Particles<'a> {
    pub(crate) points: Points<'a>,
    environments: Input<'a>,
}

impl<'a> Particles<'a> {
    /// These points, with their mask and count.
    pub fn new(points: impl Into<Points<'a>>) -> Self {
        Self { points: points.into(), environments: Input::absent() }
    }

    /// Gives each point an environment, from 0 up. One that is outside the grid's count is invalid.
    pub fn environments(self, environments: impl Into<Input<'a>>) -> Self {
        Self { environments: environments.into(), ..self }
    }

    pub(crate) fn check(&self, environment_count: Option<u32>) -> Result<()> {
        let table = self.environments.table()?;
        match environment_count {
            None => require!(table.is_absent(), "the grid has no environments; make it with some"),
            Some(count) => require!(
                count == 1 || !table.is_absent(),
                "the grid has {count} environments, so each point needs one"
            ),
        }
        Ok(())
    }

    pub(crate) fn resolve<'b>(
        &'b self,
        stream: &Stream,
        volume: &'b Grids,
        environment_count: Option<u32>,
    ) -> Result<ParticleSource<'b>> {
        stream.device().expect_same(&volume.device())?;
        self.check(environment_count)?;
        let points = volume.resolve(stream, &self.points)?;
        let environments =
            self.environments.resolve_integers(stream, "environments", self.points.rows()? as u32)?;
        Ok(ParticleSource { points, environments, environment_count: environment_count.unwrap_or(1) })
    }
}

impl<'a, T: Into<Points<'a>>> From<T> for Particles<'a> {
    fn from(points: T) -> Self {
        Self::new(points)
    }
}
