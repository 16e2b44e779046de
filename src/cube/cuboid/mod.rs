//! Cuboids as files and in memory, and the rollup that makes coarser groups from finer ones.

mod edition;
mod load;
mod rollup;
mod value_ids;
mod write;

pub use edition::{Edition, Merged, Ordered};
pub use load::{Coded, load_dimension, load_keys, load_state, read_dimension, read_state};
pub use rollup::{Groups, Rollup};
pub use value_ids::{ValueIds, load_value_ids};
pub use write::{write_cuboid, write_list};
