//! Marching cubes on a sparse grid. A *block* is the 8³ cells whose lowest corners are one leaf's voxels. The blocks are the leaves of an
//! index grid, whose order numbers the vertices and the faces alike on every device.

use broadleaf_algorithms::{Outcome, Reporter, Sums};
use broadleaf_device::math::{Real, by_axis, set_bits};
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, ScalarType, SliceMut, Table, field};
use broadleaf_volume::{Accessor, BatchView, Canvas, Coord, Cube, Flags};

use crate::build::{Rows, voxel_at};
use crate::cells::{INSIDE, OUTSIDE, Plane, Sides, moved, step_through};

/// A vertex stays this far from the ends of its edge, so that no two coincide.
const LEAST_SHARE: f64 = 1.0 / 1024.0;

/// One number for each voxel, and the level whose surface is wanted.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Scalars<'a> {
    pub grids: BatchView<'a>,
    /// Absent where the values are in the grids.
    pub channel: Table<'a>,
    pub scalar: ScalarType,
    /// The value of a voxel that has no row in the channel.
    pub missing: f64,
    pub level: f64,
    /// 1 if the inside is below the level, and else -1.
    pub sign: f64,
}

impl Scalars<'_> {
    /// How far a value is on the outside of the level.
    #[inline(always)]
    fn height(&self, value: f64) -> f64 {
        self.sign * (value - self.level)
    }

    #[inline(always)]
    fn stored(&self, offset: usize) -> f64 {
        self.height(match self.scalar {
            ScalarType::F32 => self.grids.place::<f32>(offset).load().into(),
            ScalarType::F64 => self.grids.place(offset).load(),
            ScalarType::I32 => self.grids.place::<i32>(offset).load().into(),
            ScalarType::U32 => self.grids.place::<u32>(offset).load().into(),
            _ => self.grids.place::<i64>(offset).load() as f64,
        })
    }

    #[inline(always)]
    fn at(&self, member: &Accessor<'_>, voxel: Coord) -> f64 {
        if self.channel.is_absent() {
            return self.stored(member.value_offset(voxel).0);
        }
        let row = member.index_of(voxel).filter(|&row| row < self.channel.rows());
        self.height(row.map_or(self.missing, |row| self.channel.floats::<1>(row)[0]))
    }
}

/// Draws the blocks that have a cell with a corner in a leaf, or between a tile that is inside and one that is not. Its work items are runs
/// of as many leaves, and then sides of items of tiles, as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct MarkBlocks<'a> {
    pub values: Scalars<'a>,
    pub canvas: Canvas<'a>,
}

impl MarkBlocks<'_> {
    #[inline(always)]
    fn add_round(&self, member: u32, origin: Coord) {
        for corner in 0..8 {
            self.canvas
                .add(member, moved(origin, [corner >> 2, corner >> 1 & 1, corner & 1], -8), |_| u64::MAX);
        }
    }

    /// A side is gone over in Morton order, in which a larger cube beside it is one run of places.
    #[inline(always)]
    fn add_side(&self, member: u32, tile: &Cube, side: i32) {
        let (accessor, places) = (self.values.grids.accessor(), (tile.side as u32 / 8).pow(2));
        let even_bits = |bits: u32| (0..9).fold(0, |packed, bit| packed | (bits >> bit & 1 << bit)) as i32;
        let (outward, mut place) = (step_through(side), 0);
        while place < places {
            let within = by_axis(|axis| match (axis as i32 + 3 - side / 2) % 3 {
                0 => side % 2 * (tile.side / 8 - 1),
                turn => even_bits(place >> (turn - 1)),
            });
            let own = moved(tile.origin, within, 8);
            let other = accessor.select(member).cube(moved(own, outward, 8));
            let differs = !other.is_leaf
                && (self.values.stored(other.offset) < 0.0) != (self.values.stored(tile.offset) < 0.0);
            for beyond in 0..if differs { 2 } else { 0 } {
                self.add_round(member, moved(own, outward, 8 * beyond));
            }
            place += if differs { 1 } else { (other.side as u32 / 8).pow(2) };
        }
    }
}

impl BlockKernel for MarkBlocks<'_> {
    type Shared = ();
    const THREADS: u32 = 128;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Scalars { grids, channel, .. } = &self.values;
        let totals = grids.first(grids.member_count());
        block.share(
            totals.leaves,
            #[inline(always)]
            |leaf| {
                let (member, cube) = grids.leaf(leaf);
                self.add_round(member, cube.origin);
            },
        );
        block.share(
            if channel.is_absent() { 6 * totals.tile_items(grids.member_count()) } else { 0 },
            #[inline(always)]
            |item| {
                grids.for_each_tile(
                    item / 6,
                    #[inline(always)]
                    |member, tile| {
                        if self.values.stored(tile.offset) < 0.0 {
                            self.add_side(member, &tile, item as i32 % 6);
                        }
                    },
                );
            },
        );
    }
}

/// What the stages tell each other. A *plane* is the 64 cells at one x of a block.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Blocks<'a> {
    pub grids: BatchView<'a>,
    pub sides: SliceMut<'a, Sides>,
    /// By plane: see [`Plane::edges`]. Its vertices are those of the first axis, and then of the others.
    pub edges: SliceMut<'a, [u64; 3]>,
    /// By plane.
    pub vertices: Sums<'a>,
    pub faces: Sums<'a>,
    /// Two counts: the planes that are live, and the parts that are to be written.
    pub planes: SliceMut<'a, u32>,
    /// A plane is written in `2^part_bits` parts, which take turns at its vertices and its faces.
    pub part_bits: u32,
}

/// Fills in each block's [`Sides`]. Its work items are the blocks.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ClassifyBlocks<'a> {
    pub values: Scalars<'a>,
    pub blocks: Blocks<'a>,
}

impl BlockKernel for ClassifyBlocks<'_> {
    type Shared = ();
    const THREADS: u32 = 32;
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Self { values, blocks }, lanes) = (self, block.lanes());
        let (live, source, own) = (
            blocks.grids.first(blocks.grids.member_count()).leaves,
            values.grids.accessor(),
            blocks.grids.accessor(),
        );
        if block.index() == 0 {
            block.once(|| blocks.planes.store(0u32, 8 * live));
        }
        for number in block.items(live) {
            let (member, Cube { origin, .. }) = blocks.grids.leaf(number);
            let cube = source.select(member).cube(origin);
            let are_singles = values.channel.is_absent() && values.scalar == ScalarType::F32;
            let is_filled = !cube.is_leaf && values.at(&source, origin) < 0.0;
            Sides::store(
                lanes,
                blocks.sides.at(number),
                #[inline(always)]
                |row| {
                    if !cube.is_leaf {
                        return if is_filled { u32::MAX } else { 0 };
                    }
                    if are_singles {
                        let stored = lanes.load(values.grids.place::<Rows>(cube.offset).at(row));
                        return lanes.mask(
                            #[inline(always)]
                            |lane| values.height(stored.of(lane).into()) < 0.0,
                        );
                    }
                    lanes.filter(
                        u32::MAX,
                        #[inline(always)]
                        |lane| {
                            values
                                .at(&source, by_axis(|axis| origin[axis] | voxel_at(row, lane)[axis] as i32))
                                < 0.0
                        },
                    )
                },
                #[inline(always)]
                |step| match own.select(member).index_of(moved(origin, step, 8)) {
                    Some(index) => index / 512,
                    None if values.at(&source, moved(origin, step, 8)) < 0.0 => INSIDE,
                    None => OUTSIDE,
                },
            );
        }
    }
}

/// Counts each plane's vertices and faces. An index is a plane.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CountCells<'a> {
    pub blocks: Blocks<'a>,
}

impl Kernel for CountCells<'_> {
    const GRAIN: u32 = 1024;

    #[inline(always)]
    fn run(&self, index: u32) {
        let (blocks, plane) = (&self.blocks, Plane::of(&self.blocks.sides, index / 8, index % 8));
        let (edges @ [x, y, z], mut faces) = (plane.edges(), 0);
        for cell in set_bits(plane.crossed()) {
            faces += plane.triangles(cell).count();
        }
        blocks.edges.store(index, edges);
        blocks.vertices.counts.store(index, x.count_ones() + y.count_ones() + z.count_ones());
        blocks.faces.counts.store(index, faces);
    }
}

/// Ends the run, and if the mesh fits writes each member's first vertex and face. It has one block.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct DecideMesh<'a> {
    pub blocks: Blocks<'a>,
    pub status: Reporter<'a>,
    pub offsets: SliceMut<'a, [u32; 2]>,
    pub capacity: [u32; 2],
    pub will_grow: Flags,
}

impl BlockKernel for DecideMesh<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { blocks, status, offsets, capacity, will_grow } = self;
        let (before, planes) = (
            |plane: u32| [blocks.vertices.before.load(plane), blocks.faces.before.load(plane)],
            blocks.planes.load(0u32),
        );
        let commits = block.broadcast(|| {
            let ([vertices, faces], of_blocks) = (before(planes), blocks.grids.status().flags());
            let overflows =
                vertices > capacity[0] || faces > capacity[1] || of_blocks.intersects(Flags::OVERFLOW);
            let outcome = Outcome {
                needed: [vertices.into(), faces.into(), 0, 0],
                flags: Flags::OVERFLOW.when(overflows),
                will_grow: *will_grow,
                ..Outcome::default()
            };
            let commits = status.finish(outcome);
            blocks.planes.store(1u32, if commits { planes << blocks.part_bits } else { 0 });
            commits.into()
        });
        block.for_each(if commits != 0 { offsets.len() as u32 } else { 0 }, |member| {
            offsets.store(member, before(8 * blocks.grids.first(member).leaves))
        });
    }
}

/// Writes the vertices and the faces. An index is a part of a plane.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Emit<'a, R> {
    pub values: Scalars<'a>,
    pub blocks: Blocks<'a>,
    pub vertices: SliceMut<'a, [R; 3]>,
    pub faces: SliceMut<'a, [u32; 3]>,
}

impl<R: Real> Emit<'_, R> {
    #[inline(always)]
    fn write_vertices(&self, index: u32, part: u32, member: u32, origin: Coord) {
        let (Self { values, blocks, .. }, accessor) = (self, self.values.grids.accessor());
        let (transform, first) =
            (*values.grids.member(member).transform(), blocks.vertices.before.load(index));
        let (mut along, mut edges, mut passed) = (0, blocks.edges.at(index).at(0u32).load(), first);
        accessor.select(member);
        for vertex in (first + part..blocks.vertices.before.load(index + 1)).step_by(1 << blocks.part_bits) {
            while passed + edges.count_ones() <= vertex {
                (passed, along) = (passed + edges.count_ones(), along + 1);
                edges = blocks.edges.at(index).at(along).load();
            }
            while passed < vertex {
                (passed, edges) = (passed + 1, edges & (edges - 1));
            }
            let (step, bit) =
                (by_axis(|axis| i32::from(axis as u32 == along)), edges.trailing_zeros() as i32);
            let start = moved(origin, [index as i32 % 8, bit / 8, bit % 8], 1);
            let (from, to) = (values.at(&accessor, start), values.at(&accessor, moved(start, step, 1)));
            let share = from / (from - to);
            let share = if share.is_nan() { 0.5 } else { share.clamp(LEAST_SHARE, 1.0 - LEAST_SHARE) };
            let position = transform
                .index_to_world(by_axis(|axis| f64::from(start[axis]) + share * f64::from(step[axis])));
            self.vertices.store(vertex, by_axis(|axis| R::from_f64(position[axis])));
        }
    }

    /// The vertex on an edge that starts up to 8 voxels from a block's first.
    #[inline(always)]
    fn vertex(&self, block: u32, [x, y, z]: [u32; 3], along: u32) -> u32 {
        let index =
            8 * field!(self.blocks.sides.at(block), links).at(x / 8 * 4 + y / 8 * 2 + z / 8).load() + x % 8;
        let ([a, b, c], below) = (self.blocks.edges.load(index), (1u64 << (y % 8 * 8 + z % 8)) - 1);
        let earlier = |axis: u32| {
            if axis < along {
                u64::MAX
            } else if axis == along {
                below
            } else {
                0
            }
        };
        self.blocks.vertices.before.load(index)
            + (a & earlier(0)).count_ones()
            + (b & earlier(1)).count_ones()
            + (c & earlier(2)).count_ones()
    }
}

impl<R: Real> Kernel for Emit<'_, R> {
    const REGISTERS: u32 = 80;
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, item: u32) {
        let (blocks, index) = (&self.blocks, item >> self.blocks.part_bits);
        let (part, first, end) = (
            item - (index << blocks.part_bits),
            blocks.faces.before.load(index),
            blocks.faces.before.load(index + 1),
        );
        if first == end {
            return;
        }
        let ((member, cube), plane) =
            (blocks.grids.leaf(index / 8), Plane::of(&blocks.sides, index / 8, index % 8));
        self.write_vertices(index, part, member, cube.origin);
        let is_mirrored =
            broadleaf_geometry::matrix::determinant(&self.values.grids.member(member).transform().matrix())
                < 0.0;
        let (mut cells, mut passed) = (plane.crossed(), first);
        let mut triangles = plane.triangles(cells.trailing_zeros());
        for face in (first + part..end).step_by(1 << blocks.part_bits) {
            while passed + triangles.count() <= face {
                (passed, cells) = (passed + triangles.count(), cells & (cells - 1));
                triangles = plane.triangles(cells.trailing_zeros());
            }
            let cell = cells.trailing_zeros();
            let [a, b, c] = by_axis(
                #[inline(always)]
                |vertex| {
                    let ([x, y, z], along) = triangles.edge(face - passed, vertex);
                    self.vertex(index / 8, [index % 8 + x, cell / 8 + y, cell % 8 + z], along)
                },
            );
            self.faces.store(face, [a, if is_mirrored { c } else { b }, if is_mirrored { b } else { c }]);
        }
    }
}
