//! The Star Schema Benchmark, with the columns, sizes and distributions of its specification.
//! The rows are not those of its `dbgen` program, whose random numbers differ.

mod dates;
mod lineorder;
mod lookups;
mod tables;
mod vocabulary;

pub(super) use tables::tables;
