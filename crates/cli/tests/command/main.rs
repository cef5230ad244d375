//! The command, run as a user runs it. `BROADLEAF_COMMAND` names another copy of the program to test.

mod collide;
mod devices;
mod fluid;
mod folder;
mod formats;
mod info;
mod level_sets;
mod neighbors;
mod program;
mod streaming;
mod voxelize;
