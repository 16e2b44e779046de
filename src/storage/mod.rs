//! The files that hold rows: writing them, listing them, scanning them and removing them.

mod backup;
mod blocks;
mod cache;
mod checksum;
mod coded_chunk;
mod columns;
mod compression;
mod copies;
mod damage;
mod encode;
mod external;
mod file;
mod open;
mod paths;
mod read;
mod staging;
mod store;
mod table;
pub mod text;
mod workers;

pub use backup::{Copied, back_up, restore};
pub use blocks::Blocks;
pub use cache::{Cache, Cached, Owner};
pub use coded_chunk::Coded;
pub use columns::holds;
pub use compression::Compression;
pub use encode::{Chunk, Encoder, table_properties};
pub use external::FileFormat;
pub use file::{DataFile, FileList};
pub use open::OpenFile;
pub use paths::{AllowedPaths, NewFile};
pub use read::{ColumnBounds, TableReader, cast_exactly, column_bounds};
pub use staging::{FileWriter, Staging};
pub use store::Store;
pub use table::{ParquetTable, ScanGuard, stored_schema, table_schema};
