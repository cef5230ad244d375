//! Input particles, and the checks on their arrays.

use broadleaf_device::{Buffer, Input, Stream};
use broadleaf_volume::__private::{Staging, require};
use broadleaf_volume::{Grids, Points};

use crate::Result;
use crate::environments::ParticleSource;

/// Uploads of host arrays, for the length of one call.
pub type Uploads = (Staging, Option<Buffer<u8>>);

/// [`Points`] that may each be in an environment. Anything that converts to those converts to these.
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

    #[doc(hidden)]
    pub fn rows(&self) -> Result<usize> {
        self.points.rows()
    }

    pub(crate) fn check(&self, environment_count: Option<u32>) -> Result<()> {
        let (rows, table) = (self.points.rows()?, self.environments.table()?);
        match environment_count {
            None => require!(table.is_absent(), Invalid, "the grid has no environments; make it with some"),
            Some(count) if table.is_absent() => {
                require!(count == 1, Invalid, "the grid has {count} environments, so each point needs one")
            }
            Some(_) => require!(
                (table.rows() as usize, table.columns()) == (rows, 1) && !table.scalar().is_float(),
                Invalid,
                "the environments must be {rows} integers"
            ),
        }
        Ok(())
    }

    #[doc(hidden)]
    pub fn resolve<'b>(
        &self,
        stream: &Stream,
        volume: &'b Grids,
        environment_count: Option<u32>,
        uploads: &'b mut Uploads,
    ) -> Result<ParticleSource<'b>>
    where
        'a: 'b,
    {
        stream.device().expect_same(&volume.device())?;
        self.check(environment_count)?;
        Ok(ParticleSource {
            points: volume.resolve(stream, &self.points, &mut uploads.0)?,
            environments: self.environments.resolve(stream, &mut uploads.1)?,
            environment_count: environment_count.unwrap_or(1),
        })
    }
}

impl<'a, T: Into<Points<'a>>> From<T> for Particles<'a> {
    fn from(points: T) -> Self {
        Self::new(points)
    }
}
