//! What exists: plain records in `sled` or in a shared log, read as immutable snapshots.

mod access;
mod apply;
mod binding;
mod change;
mod check;
mod checkpoint;
mod commit;
mod conflict;
mod cube;
mod dependents;
mod disk;
mod folder;
mod follow;
mod image;
mod job;
mod log;
#[path = "../../migrations/mod.rs"]
mod migrations;
mod records;
mod relation;
mod rights;
mod role;
mod shipment;
mod snapshot;
mod source;
mod stream;
mod time_range;

pub use access::{Access, Condition, Grant, Policy};
pub use binding::Binding;
pub use change::Change;
pub use checkpoint::{found, identity};
pub use commit::Catalog;
pub use conflict::serialization_failure;
pub use cube::{
    Built, Chosen, Consumed, Cube, CuboidFile, Giver, InputRange, LookupUse, Part, Segment,
    StoredLayout, ValueFile, Witnesses,
};
pub use dependents::Dependent;
pub use folder::{CATALOG_FOLDER, FILES_FOLDER, LOCK_FILE, PASSWORD_FILE, lock};
pub use follow::on_replica;
pub use image::Image;
pub use job::{CubeTask, Job, JobState, TableTask, Task};
pub use relation::{
    Column, CommitNumber, Expiry, FileName, Key, KeyKind, Oid, OnCommit, Relation, Schema,
    Statistics, Table, TableFile, Use, UsedColumn, View,
};
pub use rights::Actor;
pub use role::{Attributes, Role, Verifier};
pub use shipment::{LookupCopy, Origin, Shipment};
pub use snapshot::Snapshot;
pub use source::*;
pub use stream::{Offsets, Position, Stream, StreamOptions};
pub use time_range::TimeRange;
