//! Operators on integer codes, which builds and cuboid scans share.

mod codes;
mod dictionary;
mod formula;
mod grouper;
mod id_map;
mod keys;
mod lookup;
mod parameters;
mod sort;

pub use codes::{Codes, Rows, bits_for};
pub use dictionary::{Dictionary, SortedValues, compact};
pub use formula::Formula;
pub use grouper::{Grouper, KeyColumn};
pub use keys::{each_bytes, fingerprints, integers};
pub use lookup::{Lookup, one_key};
pub use parameters::Parameters;
pub use sort::sort_rows;
