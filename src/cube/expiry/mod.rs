//! What the expiry of a table's rows means for its cubes, and for reads of the table itself.
//!
//! Rows expire by one column. Every cube on the table is segmented by that column or by its periods,
//! so that the expired rows are exactly those of some whole segments.

mod avoid;
mod column;
mod times;

pub use avoid::avoids_expired;
pub use column::ExpiryColumn;
pub use times::{expired, expired_rows, expired_times, expired_values, times_before};
