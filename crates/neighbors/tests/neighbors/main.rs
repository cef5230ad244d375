//! Hash grids.

mod graphs;
mod periodic;
mod searches;
