//! The scan of a raw table: which row groups to read, and the operator that reads them.

mod key_set;
mod operator;
mod prune;
mod stream;
mod table;

pub(super) use key_set::{KeyFilter, KeySet, KeySlot};
pub(super) use operator::TableScanExec;
pub(super) use prune::evaluate;
pub use prune::within_bounds;
pub(super) use table::cache_of;
pub use table::{RawTable, ScanGuard};
