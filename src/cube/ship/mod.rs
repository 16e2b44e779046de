//! Cubes that travel: what goes into a bundle, and what an import makes of it.
//!
//! An export gathers a [`Cargo`]: the segments that are exact, cut down to a [`Slice`] if there is
//! one, and copies of the lookups. A [`Manifest`] describes it. On import every segment is sealed and
//! all times count as expired, so whatever the segments lack is an error by the rules of expiry.
//!
//! No list of a distinct count's values is shipped. Only raw rows would need one, to get their ids.

mod cargo;
mod cut;
mod lookups;
mod manifest;
mod read;
mod receive;
mod send;
mod slice;

pub use cargo::Cargo;
pub use lookups::{Referred, referred_queries};
pub use manifest::{Manifest, ShippedKey, ShippedTable};
pub use read::{named_columns, not_shipped, shipped_rows};
pub use receive::receive;
pub use send::Moved;
pub use slice::Slice;
