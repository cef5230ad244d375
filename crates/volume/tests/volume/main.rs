//! Volumes, against a plain set and against files that other libraries wrote.

mod batches;
mod building;
mod files;
mod graphs;
mod growth;
mod operations;
mod random;
mod reference;
mod values;
