//! Tables over files that belong to someone else: finding the files, and learning when they change.

mod confined;
mod copies;
mod delta;
mod engine;
mod folder;
mod follow;
mod local;
mod names;
mod partitions;
mod survey;
mod watch;

pub(super) use follow::LakeTables;
pub use names::FileFormat;
pub use survey::Survey;
