//! Volumes, against a plain set and against files that other libraries wrote.

mod building;
mod files;
mod graphs;
mod growth;
mod random;
mod reference;
mod values;
