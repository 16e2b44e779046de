//! What exists: plain records in `sled`, read as immutable snapshots.

mod cube;
mod relation;

pub use cube::{
    Consumed, Cube, CuboidFile, InputRange, LookupUse, Part, Segment, TimeRange, ValueFile,
};
pub use relation::{Column, CommitNumber, FileName, Oid, Source, Table, TableFile, View};
