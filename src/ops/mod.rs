//! Operators that builds, cuboid scans and raw queries share.

mod codes;
mod dictionary;
mod formula;
mod group_before_sets;
mod grouper;
mod id_map;
mod join;
mod keys;
mod lookup;
mod operator;
mod parameters;
mod scan;
mod sort;

pub use codes::{Codes, Rows, bits_for};
pub use dictionary::{Dictionary, SortedValues, compact};
pub use formula::Formula;
pub use group_before_sets::group_before_sets;
pub use grouper::{Grouper, KeyColumn};
pub use join::{filter_by_keys, order_joins};
pub use keys::{each_bytes, fingerprints, integers};
pub use lookup::{Lookup, one_key};
pub(crate) use operator::operator;
pub use operator::{ExpressionVisitor, leaf_properties, leaf_rows};
pub use parameters::Parameters;
pub use scan::{LateScanExec, RawTable, Scan, ScanGuard, TableScanExec, cache_of, within_bounds};
pub use sort::sort_rows;
