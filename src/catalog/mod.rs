//! What exists: plain records in `sled`, read as immutable snapshots.

mod change;
mod check;
mod commit;
mod conflict;
mod cube;
mod disk;
#[path = "../../migrations/mod.rs"]
mod migrations;
mod relation;
mod snapshot;
mod time_range;
mod user;

pub use change::Change;
pub use commit::Catalog;
pub use cube::{Consumed, Cube, CuboidFile, InputRange, LookupUse, Part, Segment, ValueFile};
pub use disk::sync_path;
pub use relation::{
    Column, CommitNumber, FileName, Key, KeyKind, Oid, OnCommit, Relation, Schema, Source, Table,
    TableFile, Use, UsedColumn, View,
};
pub use snapshot::{Built, Dependent, Snapshot};
pub use time_range::TimeRange;
pub use user::{User, Verifier};
