//! The shape of a convolution or a pooling, and the grid that it reaches.

use broadleaf_algorithms::require;
use broadleaf_device::math::Divisor;
use broadleaf_device::{Buffer, Stream};
use broadleaf_volume::{Coord, Error, Grids, Points, Result, Transform, VolumeBatch, VolumeOptions};

use crate::learning::reached::ListReached;
use crate::learning::table::Reach;

/// Coarse voxel `c` meets the fine voxels `stride c + lowest + tap`, for each tap below `size`. Taps are in the order x, y, z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    size: [u32; 3],
    stride: [u32; 3],
    lowest: Coord,
    is_centred: bool,
}

/// Which grid a table has a row for each voxel of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Coarse,
    Fine,
    /// See [`Reach::is_packed`].
    FinePacked,
}

impl Window {
    const MOST_TAPS: u64 = 1 << 15;

    /// One that is centred on the coarse voxel. Where the grids have one origin, it starts `(size - 1) / 2` voxels back, and
    /// where the coarse one is from `coarsen`, `(size - stride + 1) / 2`, both rounded down.
    pub fn convolution(size: [u32; 3], stride: [u32; 3]) -> Self {
        Self {
            size,
            stride,
            lowest: size.map(|size| -((size.saturating_sub(1) / 2) as i32)),
            is_centred: true,
        }
    }

    /// One that starts at `stride c`.
    pub fn pooling(size: [u32; 3], stride: [u32; 3]) -> Self {
        Self { size, stride, lowest: [0; 3], is_centred: false }
    }

    /// For each member, the coarse voxels whose windows hold any of `fine`'s, with the same origin. Not capturable.
    pub fn coarse_grid(&self, stream: &Stream, fine: &Grids) -> Result<VolumeBatch> {
        self.reached(stream, fine, Way::FinePacked, self.stride.map(f64::from))
    }

    /// For each member, the fine voxels in the windows of `coarse`'s, with the same origin. Not capturable.
    pub fn fine_grid(&self, stream: &Stream, coarse: &Grids) -> Result<VolumeBatch> {
        self.reached(stream, coarse, Way::Coarse, self.stride.map(|stride| 1.0 / f64::from(stride)))
    }

    fn reached(&self, stream: &Stream, grids: &Grids, way: Way, scale: [f64; 3]) -> Result<VolumeBatch> {
        self.check()?;
        let reach = self.reach(way);
        let taps = i64::from(reach.taps.iter().product::<u32>());
        let offsets: Vec<_> =
            grids.offsets(stream)?.iter().map(|first| i64::from(first.voxels) * taps).collect();
        let count = offsets[grids.member_count()];
        require!(
            count <= i32::MAX.into(),
            "the windows hold {count} voxels between them, and the most is 2^31 - 1"
        );
        let (voxels, mask) =
            (Buffer::for_overwrite(stream, count as usize)?, Buffer::for_overwrite(stream, count as usize)?);
        let kernel = ListReached {
            own: grids.members(stream)?,
            reach,
            voxels: voxels.slice_mut(),
            mask: mask.slice_mut(),
        };
        stream.launch((count / taps) as usize, kernel)?;
        let transforms =
            grids.transforms().iter().map(|own| scaled(own, scale, [0.0; 3])).collect::<Result<Vec<_>>>()?;
        let options = VolumeOptions::new(Transform::uniform(1.0)?);
        VolumeBatch::from_points(
            stream,
            Points::new(&voxels).mask(&mask).offsets(&offsets),
            &transforms,
            &options,
        )
        .map_err(|error| match error {
            Error::Invalid(_) => {
                Error::Invalid("a window reaches voxels that are out of range of int32".into())
            }
            other => other,
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { size, stride, .. } = self;
        require!(
            size.iter().chain(stride).all(|length| (1..=1024).contains(length))
                && size.map(u64::from).iter().product::<u64>() <= Self::MOST_TAPS,
            "a window's size and stride must be from 1 to 1,024, with at most {} taps, not {size:?} and {stride:?}",
            Self::MOST_TAPS
        );
        Ok(())
    }

    /// Itself as it lies between two grids. The coarse one's voxels must be the stride times as large, and its first must lie on
    /// the fine grid's first, in the middle of its window, or where `coarsen` puts it.
    pub(super) fn between(&self, fine: &[Transform], coarse: &[Transform]) -> Result<Self> {
        let Self { size, stride, .. } = *self;
        let middle = |lowest: Coord, size: [u32; 3]| {
            [0, 1, 2].map(|axis| f64::from(lowest[axis]) + 0.5 * f64::from(size[axis] - 1))
        };
        let on_coarsened = match self.is_centred {
            true => [0, 1, 2].map(|axis| (stride[axis] as i32 - size[axis] as i32) >> 1),
            false => self.lowest,
        };
        let choices = [
            ([0.0; 3], self.lowest),
            (middle(self.lowest, size), self.lowest),
            (middle([0; 3], stride), on_coarsened),
        ];
        let mut chosen = None;
        for (member, (fine, coarse)) in fine.iter().zip(coarse).enumerate() {
            let found = choices.iter().find(|(first, lowest)| {
                chosen.is_none_or(|chosen| chosen == *lowest)
                    && scaled(fine, stride.map(f64::from), *first)
                        .is_ok_and(|expected| expected.agrees_with(coarse))
            });
            require!(
                found.is_some(),
                "in member {member}, {coarse:?} is not that of a stride of {stride:?} on {fine:?}"
            );
            chosen = found.map(|choice| choice.1);
        }
        Ok(Self { lowest: chosen.unwrap_or(self.lowest), ..*self })
    }

    /// Whether its taps in reverse order give the way back.
    pub(super) fn is_symmetric(&self) -> bool {
        self.stride == [1; 3] && (0..3).all(|axis| self.size[axis] as i32 == 1 - 2 * self.lowest[axis])
    }

    pub(super) fn reach(&self, way: Way) -> Reach {
        let (Self { size, stride, lowest, .. }, is_packed) = (*self, way == Way::FinePacked);
        let taps =
            [0, 1, 2].map(|axis| if is_packed { size[axis].div_ceil(stride[axis]) } else { size[axis] });
        Reach {
            size,
            strides: stride.map(Divisor::new),
            lowest,
            taps,
            starts_fine: way != Way::Coarse,
            is_packed,
        }
    }
}

/// A transform with voxels so many times as large, whose first lies at `first` of the given one.
fn scaled(transform: &Transform, scale: [f64; 3], first: [f64; 3]) -> Result<Transform> {
    let matrix = transform.matrix().map(|row| [0, 1, 2].map(|axis| row[axis] * scale[axis]));
    Transform::affine(matrix, transform.index_to_world(first))
}
