//! Volumes, against a plain set and against files that other libraries wrote.

mod batches;
mod building;
mod channels;
mod checksums;
mod damage;
mod files;
mod foreign;
mod graphs;
mod growth;
mod operations;
mod outgrown;
mod random;
mod reference;
mod surfaces;
mod surgery;
mod tiles;
mod values;
