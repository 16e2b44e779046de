//! Benchmark data as Parquet files. The same scale and seed give the same rows on any number of cores.

mod dataset;
mod rows;
mod shop;
mod ssb;
mod write;

pub use dataset::{Dataset, Scale};
pub use write::Written;
