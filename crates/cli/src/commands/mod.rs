//! The subcommands, one a file.

mod collide;
mod devices;
mod fluid;
mod info;
mod mesh;
mod neighbors;
mod sdf;
mod voxelize;

use anyhow::Result;

use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Build a sparse volume from the points or vertices of files
    Voxelize(Box<voxelize::Voxelize>),
    /// Build the signed distance field of a mesh
    Sdf(sdf::Sdf),
    /// Build the mesh of a level set, or of any level of a grid
    Mesh(mesh::Mesh),
    /// Find the candidate pairs and the collision-free step between two frames of a mesh
    Collide(collide::Collide),
    /// Find the pairs of points within a radius, or each point's nearest neighbours
    Neighbors(neighbors::Neighbors),
    /// Simulate water in a bowl or a tank, and draw or save its frames
    Fluid(fluid::Fluid),
    /// Describe the grids in a .nvdb or .vdb file
    Info(info::Info),
    /// List the devices that --device can name
    Devices,
}

impl Command {
    pub fn run(&self) -> Result<Report> {
        match self {
            Self::Voxelize(command) => command.run(),
            Self::Sdf(command) => command.run(),
            Self::Mesh(command) => command.run(),
            Self::Collide(command) => command.run(),
            Self::Neighbors(command) => command.run(),
            Self::Fluid(command) => command.run(),
            Self::Info(command) => command.run(),
            Self::Devices => Ok(devices::run()),
        }
    }
}
