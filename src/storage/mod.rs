//! The files that hold rows: writing them, listing them, scanning them and removing them.

mod columns;
mod external;
mod file;
mod staging;
mod store;
mod table;

pub use columns::holds;
pub use file::{DataFile, FileList};
pub use staging::{FileWriter, Staging};
pub use store::Store;
pub use table::{ParquetTable, table_schema};
