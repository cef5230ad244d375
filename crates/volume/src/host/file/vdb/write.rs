//! Writing a file of version 224, which OpenVDB reads without a warning from release 5 on.

use std::hash::{DefaultHasher, Hasher};

use broadleaf_algorithms::require;
use broadleaf_device::Stream;
use bytemuck::{Pod, bytes_of, pod_read_unaligned};

use super::tree::children;
use super::values::{Values, has_bit};
use super::{ACTIVE_MASK, BLOSC, MAGIC, NAME_END, TREE_TYPES, ZIP, transform};
use crate::coord::root_origin;
use crate::host::grid::Summary;
use crate::host::metadata::{encoded, put_counted};
use crate::layout::*;
use crate::{Codec, Error, Grids, Result};

/// The file's version, and the release of OpenVDB that introduced it.
const VERSIONS: [u32; 3] = [224, 5, 0];

struct TreeWriter<'a> {
    file: &'a mut Vec<u8>,
    grid: &'a [u8],
    layout: NodeLayout,
    values: Values,
    codec: Codec,
    /// Where the leaves are, in the order of the file.
    leaves: Vec<usize>,
}

impl TreeWriter<'_> {
    fn read<T: Pod>(&self, at: usize) -> T {
        pod_read_unaligned(&self.grid[at..at + size_of::<T>()])
    }

    fn internal(&mut self, start: usize, is_upper: bool) -> Result<()> {
        let (layout, size) =
            (if is_upper { self.layout.upper } else { self.layout.lower }, self.layout.value_size as usize);
        let node = &self.grid[start..start + layout.size as usize];
        let child_mask = &node[layout.child_mask as usize..layout.range()];
        let active: Vec<_> =
            node[VALUE_MASK..].iter().zip(child_mask).map(|(active, children)| active & !children).collect();
        self.file.extend([child_mask, &active].concat());
        let slots = node[layout.table as usize..].chunks(layout.slot_size as usize).enumerate();
        self.values.write(
            self.file,
            self.codec,
            &active,
            slots.map(|(slot, value)| (!has_bit(child_mask, slot)).then(|| &value[..size])),
        )?;
        for slot in children(child_mask) {
            let child = start + self.read::<u64>(start + layout.slot(slot)) as usize;
            if is_upper {
                self.internal(child, false)?;
            } else {
                self.file.extend(&self.grid[child + LEAF_MASK..][..64]);
                self.leaves.push(child);
            }
        }
        Ok(())
    }

    fn topology(&mut self) -> Result<()> {
        let layout = self.layout;
        let tiles = (0..self.read(ROOT + ROOT_TILE_COUNT)).map(|number| layout.tile(number));
        let entry = |tile| (root_origin(self.read(tile)), tile, self.read::<u64>(tile + TILE_CHILD));
        let mut entries: Vec<_> = tiles.map(entry).collect();
        // Constant tiles come first.
        entries.sort_by_key(|&(origin, _, child)| (child != 0, origin));
        let constants = entries.iter().filter(|entry| entry.2 == 0).count();
        self.file.extend(bytes_of(&1u32));
        self.file.extend(&self.values.background);
        self.file.extend(bytes_of(&[constants as u32, (entries.len() - constants) as u32]));
        for (origin, tile, child) in entries {
            self.file.extend(bytes_of(&origin));
            if child == 0 {
                self.file
                    .extend(&self.grid[tile + layout.tile_value as usize..][..layout.value_size as usize]);
                self.file.push(u8::from(self.read::<u32>(tile + TILE_ACTIVE) != 0));
            } else {
                self.internal(ROOT + child as usize, true)?;
            }
        }
        Ok(())
    }

    fn leaves(&mut self) -> Result<()> {
        for &start in &self.leaves {
            let leaf = &self.grid[start..start + self.layout.leaf_size as usize];
            let (active, values) = (&leaf[LEAF_MASK..][..64], &leaf[self.layout.leaf_values as usize..]);
            self.file.extend(active);
            self.values.write(
                self.file,
                self.codec,
                active,
                values.chunks(self.layout.value_size as usize).map(Some),
            )?;
        }
        Ok(())
    }
}

fn write_grid(
    file: &mut Vec<u8>,
    unique_name: &str,
    (grids, member): (&Grids, usize),
    grid: &[u8],
    codec: Codec,
) -> Result<()> {
    let (name, grid_type, layout) = (&grids.names()[member], grids.grid_type(), grids.identity.layout);
    let Some(((tree_type, _), (scalar, _))) =
        TREE_TYPES.iter().find(|known| known.1 == grid_type).zip(grid_type.components())
    else {
        return Err(Error::Invalid(format!(
            "a .vdb file cannot hold a grid of {}; save it as .nvdb",
            grid_type.name()
        )));
    };
    let has_arrays = !grids.channels().is_empty() || !grids.identity.attachments.blind_of(member).is_empty();
    require!(
        !has_arrays,
        "a .vdb file cannot hold the channels or blind data of the grid {name:?}; save it as .nvdb"
    );
    [unique_name, tree_type, ""].into_iter().for_each(|text| put_counted(file, text));
    let offsets = file.len();
    file.extend([0; 24]);

    let compression = ACTIVE_MASK | [0, ZIP, BLOSC][codec as usize];
    let Summary { tree, bounds, .. } = pod_read_unaligned(&grid[..size_of::<Summary>()]);
    let mut metadata = grids.metadata()[member].clone();
    let derived = [
        ("name", name.as_str().into()),
        ("class", grids.classes()[member].name().into()),
        ("file_bbox_min", bounds.min.into()),
        ("file_bbox_max", bounds.max.into()),
        ("file_voxel_count", (tree.active_voxels as i64).into()),
    ];
    metadata.extend(derived.map(|(key, value)| (key.to_owned(), value)));
    file.extend(compression.to_le_bytes());
    file.extend(encoded(&metadata));
    transform::write(file, &grids.transforms()[member]);

    let background = grid[ROOT + layout.background as usize..][..layout.value_size as usize].into();
    let values = Values { scalar, background, compression, are_halves: false };
    let mut writer = TreeWriter { file, grid, layout, values, codec, leaves: Vec::new() };
    writer.topology()?;
    let leaves = writer.file.len();
    writer.leaves()?;
    let places = [offsets + 24, leaves, file.len()].map(|place| place as u64);
    file[offsets..offsets + 24].copy_from_slice(bytes_of(&places));
    Ok(())
}

/// The bytes of a file that has every member.
pub fn file_of(stream: &Stream, volumes: &[&Grids], codec: Codec) -> Result<Vec<u8>> {
    let mut file = [&MAGIC, bytes_of(&VERSIONS), &[1]].concat();
    let (uuid, names) = (file.len(), volumes.iter().flat_map(|grids| grids.names()).collect::<Vec<_>>());
    file.extend([b'0'; 36]);
    file.extend(bytes_of(&[0, names.len() as u32]));
    let mut earlier = 0;
    for &grids in volumes {
        for (member, (grid, name)) in grids.member_bytes(stream)?.iter().zip(grids.names()).enumerate() {
            require!(
                !name.contains(NAME_END),
                "the name {name:?} has a character that a .vdb file keeps for itself"
            );
            let repeats = |names: &[&String]| names.iter().filter(|other| **other == name).count();
            let is_unique = !name.is_empty() && repeats(&names) == 1;
            let unique = if is_unique {
                name.clone()
            } else {
                format!("{name}{NAME_END}{}", repeats(&names[..earlier]))
            };
            write_grid(&mut file, &unique, (grids, member), grid, codec)?;
            earlier += 1;
        }
    }
    // Readers cache by the UUID. A hash changes with the contents, and leaves the bytes the same in every run.
    let mut hasher = DefaultHasher::new();
    hasher.write(&file);
    let hash = hasher.finish();
    let text = format!("{:08x}-0000-4000-8000-0000{:08x}", hash >> 32, hash as u32);
    file[uuid..uuid + 36].copy_from_slice(text.as_bytes());
    Ok(file)
}
