//! Cuboids as files and in memory, and the rollup that makes coarser groups from finer ones.

mod domain;
mod edition;
mod guide;
mod list;
mod load;
mod merged;
mod reader;
mod rollup;
mod value_ids;
mod write;

pub use domain::{Domain, Ordered, seek};
pub use edition::Edition;
pub use guide::Guide;
pub use list::{load_keys, write_list};
pub use load::{read_codes, read_domain, read_state};
pub use merged::Merged;
pub use reader::{CuboidReader, Zones, load_domain};
pub use rollup::{Groups, Rollup};
pub use value_ids::{ValueIds, join_value_lists, load_value_ids};
pub use write::write_cuboid;
