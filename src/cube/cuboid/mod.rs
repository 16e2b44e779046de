//! Cuboids as files and in memory, and the rollup that makes coarser groups from finer ones.

mod edition;
mod load;
mod rollup;
mod write;

pub use edition::{Edition, Merged, Ordered};
pub use load::{Coded, load_dimension, load_keys, load_state, load_value_ids};
pub use rollup::{Groups, Rollup};
pub use write::{write_cuboid, write_list};
