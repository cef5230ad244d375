//! Joining the vertices of a mesh that lie within a distance of each other.

use std::collections::HashMap;

use crate::Mesh;

/// A distance of 0 needs cells too.
const SMALLEST_CELL: f64 = 1e-100;

impl Mesh {
    /// Drops each vertex that is within `distance` of an earlier one that it kept, and uses the first such in its place.
    /// It gives the indices that the kept vertices had, by which other frames or attributes can follow.
    pub fn weld(&mut self, distance: f64) -> Vec<u32> {
        // Only kept vertices are listed. So no vertex moves further than `distance`, and a cell that wide holds only a few.
        let mut cells: HashMap<[u64; 3], Vec<u32>> = HashMap::new();
        let (mut ids, mut kept) = (Vec::new(), Vec::new());
        for vertex in 0..self.vertices.len() as u32 {
            let position = self.vertices.get(vertex as usize);
            // Cells stay floats, which cannot wrap. Adding an offset of 0 turns -0 into 0.
            let cell = position.map(|coordinate| (coordinate / distance.max(SMALLEST_CELL)).floor());
            let key = |offset: [f64; 3]| [0, 1, 2].map(|axis| (cell[axis] + offset[axis]).to_bits());
            let is_near = |&&other: &&u32| {
                let [x, y, z] = self.vertices.get(other as usize);
                (x - position[0]).hypot(y - position[1]).hypot(z - position[2]) <= distance
            };
            let around = (0..27).map(|at| [at % 3, at / 3 % 3, at / 9].map(|step| f64::from(step - 1)));
            let earlier =
                around.filter_map(|offset| cells.get(&key(offset))).flatten().filter(is_near).min().copied();
            ids.push(earlier.map_or(kept.len() as u32, |earlier| ids[earlier as usize]));
            if earlier.is_none() {
                kept.push(vertex);
                if cell.iter().all(|at| at.is_finite()) {
                    cells.entry(key([0.0; 3])).or_default().push(vertex);
                }
            }
        }
        self.vertices = self.vertices.select(&kept);
        for corner in self.triangles.as_flattened_mut().iter_mut().chain(self.edges.as_flattened_mut()) {
            *corner = ids[*corner as usize];
        }
        kept
    }
}
