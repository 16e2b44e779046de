//! Makes fewer and larger segments, and drops segments. Neither reads the fact table.
//!
//! Joining segments only joins their records: `neighbours` says when that leaves every row counted
//! once. `parts` then rolls the parts of a segment up into one, which is what speeds queries up.

mod choose;
mod derive;
mod drop;
mod neighbours;
mod parts;
mod run;

pub use choose::{Merging, worth_joining};
pub use derive::derive;
pub use drop::{drop_segments, retire, retired, settle};
pub use parts::{PartMerger, fitting_lots};
pub use run::merge;
