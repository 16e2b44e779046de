//! Which fact rows a cube's segments hold, and which they do not.
//!
//! A segment holds the rows that lie in its time range *and* in a file that it consumed. Take a
//! table with files A and B, a cube built for January and February, and a file C added since:
//!
//! ```text
//!          January   February   March
//!     A     held       held
//!     B                held     raw      March is not built
//!     C     raw                 raw      late rows, and new ones
//! ```
//!
//! A query reads the held cells from a cuboid and the raw cells from the table, so each row is
//! counted once. If no raw cell can pass its filter, it reads the cuboid alone.
//!
//! A segment is stale, and holds nothing, once a file that gave it rows is gone, a row in its
//! range is updated or deleted, or a lookup row that it used has changed. A lookup that a query
//! does not join cannot make a segment stale for that query, because each fact row was counted
//! once whatever the lookup held.
//!
//! A build adds the raw cells of a fresh segment to it as another part. A sealed segment is never
//! stale, since its rows have expired. Expired times that no sealed segment can answer for are lost
//! to the read, which must then fail.

mod consumed;
mod digests;
mod extent;
mod held;
mod lookup_reader;
mod witnesses;

pub use digests::LookupDigests;
pub use extent::Extents;
pub use held::{Coverage, Doubt};
pub use lookup_reader::LookupReader;
