//! The steps from one snapshot to the next.

use serde::{Deserialize, Serialize};

use super::{
    Access, CommitNumber, Cube, Job, Oid, Position, Role, Schema, Segment, Stream, Table,
    TableFile, TimeRange, ValueFile, View,
};

/// One thing that a transaction does to the catalog.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Creates a schema, or replaces the one with the same oid.
    CreateSchema(Schema),
    /// Creates a table, or replaces the definition of the one with the same oid.
    CreateTable(Table),
    /// Adds rows.
    AddFiles {
        table: Oid,
        files: Vec<TableFile>,
    },
    /// Removes rows. Each cube that they fed needs a [`Change::Touch`].
    RemoveFiles {
        table: Oid,
        files: Vec<TableFile>,
    },
    /// Says that fact rows in these ranges changed, so that segments built before are stale.
    Touch {
        cube: Oid,
        ranges: Vec<TimeRange>,
        /// The first commit that added any of those rows. A segment built before it holds none.
        #[serde(default)]
        since: CommitNumber,
        commit: CommitNumber,
    },
    /// Forgets touches that make no segment stale, each given by its range and its `since`.
    Settle {
        cube: Oid,
        touches: Vec<(TimeRange, CommitNumber)>,
    },
    /// Creates a view, or replaces the one with the same oid.
    CreateView(View),
    /// Creates a cube, or replaces the record of the one with the same oid and keeps its segments.
    CreateCube(Cube),
    /// Creates a stream, or replaces the record of the one with the same oid and keeps its position.
    CreateStream(Stream),
    /// Moves a stream past the messages whose rows the same commit adds.
    Advance {
        stream: Oid,
        position: Position,
    },
    /// Drops an empty schema, a stream, or a table, view or cube that nothing depends on.
    Drop(Oid),
    /// Creates a role, or replaces the one with the same name.
    #[serde(alias = "create_user")]
    CreateRole(Role),
    /// Drops the role with this name. A record that still has its oid gives no one anything.
    DropRole(String),
    SetAccess(Access),
    /// Takes away the segments with exactly the ranges in `remove`, then adds segments and values.
    Publish {
        cube: Oid,
        remove: Vec<TimeRange>,
        add: Vec<Segment>,
        values: Vec<ValueFile>,
        /// Whether `values` take the place of all that the cube had.
        #[serde(default)]
        replaces_values: bool,
    },
    /// Records a job, in place of any with the same id, and forgets old ones.
    Job {
        job: Job,
        forget: Vec<u64>,
    },
}

impl Change {
    /// Writes a commit's own number wherever the change has [`CommitNumber::PENDING`].
    pub(super) fn stamp(&mut self, number: CommitNumber) {
        match self {
            Self::AddFiles { files, .. } | Self::RemoveFiles { files, .. } => {
                files
                    .iter_mut()
                    .for_each(|file| file.commit = file.commit.min(number));
            }
            Self::Touch { commit, .. } => *commit = number,
            _ => {}
        }
    }
}
