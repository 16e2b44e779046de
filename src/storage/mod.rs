//! The files that hold rows: writing them, listing them, scanning them and removing them.

mod cache;
mod columns;
mod external;
mod file;
mod read;
mod staging;
mod store;
mod table;

pub use cache::{Cache, Cached, Owner};
pub use columns::holds;
pub use file::{DataFile, FileList};
pub use read::{TableReader, column_bounds, read_column};
pub use staging::{FileWriter, Staging};
pub use store::Store;
pub use table::{ParquetTable, stored_schema, table_schema};
