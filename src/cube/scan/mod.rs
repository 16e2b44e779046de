//! The operator that reads a cuboid.
//!
//! A [`Scan`] is compiled once for a query's shape. Each execution binds it to parameters and to
//! the tables' files, turns each filter into ranges of codes, skips the blocks that have none of them,
//! seeks them along the sort order, rolls the rows up, and only then sorts, limits and decodes.

mod bound;
mod code_set;
mod compiled;
mod decode;
mod filter;
mod first_groups;
mod operator;
mod read;
mod run;
mod search;
mod select;
mod tail;
mod window;

pub use bound::BoundScan;
pub use compiled::{CUBOID, Reading, Scan, ScanSpec};
pub use operator::{CuboidRead, cuboid_bytes, rebind};
pub use window::{Ragged, Window};
