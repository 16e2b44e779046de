//! Joins of raw tables: the order to make them in, and the keys that each hands to its scans.

mod collect_keys;
mod drop_keys;
mod estimate;
mod order;
mod push_keys;
mod sample;

pub(super) use order::estimated_rows;
pub use order::order_joins;
pub use push_keys::filter_by_keys;
