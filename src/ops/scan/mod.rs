//! The scan of a raw table: which row groups to read, and the operator that reads them.

mod key_set;
mod late;
mod operator;
mod prune;
mod stream;
mod table;

pub(super) use key_set::{KeyFilter, KeySet, KeySlot};
pub use late::LateScanExec;
pub use operator::{Scan, TableScanExec};
pub(super) use prune::evaluate;
pub use prune::within_bounds;
pub use table::{RawTable, ScanGuard, cache_of};
