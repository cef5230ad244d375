//! VTK's XML formats: particles as an unstructured grid, and a time series of such files.

use std::io::{self, Write};

use bytemuck::cast_slice;

use super::Particles;

const BYTE_ORDER: &str = if cfg!(target_endian = "little") { "LittleEndian" } else { "BigEndian" };
/// VTK's number for a cell of one point. ParaView draws no point that is in no cell.
const VERTEX: u8 = 1;

/// Writes a `.vtu` file, with the arrays appended as raw bytes.
pub fn write_particles(file: &mut dyn Write, particles: &Particles) -> io::Result<()> {
    let count = particles.positions.len();
    let (numbers, cell_types): (Vec<i32>, _) = ((0..=count as i32).collect(), vec![VERTEX; count]);
    let arrays: [(&str, &str, u32, &[u8]); 6] = [
        ("velocity", "Float32", 3, cast_slice(&particles.velocities)),
        ("environment", "Int32", 1, cast_slice(&particles.environments)),
        ("position", "Float32", 3, cast_slice(&particles.positions)),
        ("connectivity", "Int32", 1, cast_slice(&numbers[..count])),
        ("offsets", "Int32", 1, cast_slice(&numbers[1..])),
        ("types", "UInt8", 1, &cell_types),
    ];
    let mut end = 0;
    let [velocity, environment, position, connectivity, offsets, types] =
        arrays.map(|(name, scalar, components, bytes)| {
            let offset = end;
            end += size_of::<u64>() + bytes.len();
            // Readers such as meshio make a column of an array that states its one component.
            let shape =
                if components > 1 { format!(r#" NumberOfComponents="{components}""#) } else { String::new() };
            format!(
                r#"<DataArray Name="{name}" type="{scalar}"{shape} format="appended" offset="{offset}"/>"#
            )
        });
    write!(
        file,
        r#"<?xml version="1.0"?>
<VTKFile type="UnstructuredGrid" version="1.0" byte_order="{BYTE_ORDER}" header_type="UInt64">
<UnstructuredGrid>
<Piece NumberOfPoints="{count}" NumberOfCells="{count}">
<PointData Vectors="velocity">{velocity}{environment}</PointData>
<Points>{position}</Points>
<Cells>{connectivity}{offsets}{types}</Cells>
</Piece>
</UnstructuredGrid>
<AppendedData encoding="raw">
_"#
    )?;
    for (.., bytes) in arrays {
        file.write_all(&(bytes.len() as u64).to_ne_bytes())?;
        file.write_all(bytes)?;
    }
    writeln!(file, "\n</AppendedData>\n</VTKFile>")
}

/// Writes a `.pvd` file of times and the names of files beside it.
pub fn write_series(file: &mut dyn Write, frames: impl Iterator<Item = (f64, String)>) -> io::Result<()> {
    writeln!(file, "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">\n<Collection>")?;
    for (time, name) in frames {
        writeln!(file, r#"<DataSet timestep="{time}" file="{name}"/>"#)?;
    }
    writeln!(file, "</Collection>\n</VTKFile>")
}
