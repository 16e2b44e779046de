//! The records of work on cubes and tables that is done outside any transaction.

use serde::{Deserialize, Serialize};

use super::{Oid, TimeRange};

/// A task, and how it has fared. Times are microseconds since 1970.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub id: u64,
    pub task: Task,
    /// What the cube or table was called when the job was submitted.
    pub name: String,
    pub state: JobState,
    pub attempts: u32,
    /// The latest word of progress, the summary, or the error.
    pub message: String,
    pub submitted_at: i64,
    pub started_at: Option<i64>,
    pub finished_at: Option<i64>,
}

/// `Running` is never stored, so a job that a crash cut short is found `Queued`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Queued,
    Running,
    Succeeded,
    Failed,
    Canceled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Cube(Oid, CubeTask),
    Table(Oid, TableTask),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CubeTask {
    Build {
        range: Option<TimeRange>,
        force: bool,
    },
    /// What `auto_refresh` does.
    Refresh,
    /// Chooses the cuboids again, from the query log.
    Optimize,
    /// Builds damaged segments again.
    Repair,
    /// Without a range, what `auto_merge` does.
    Merge(Option<TimeRange>),
    DropSegments {
        range: TimeRange,
        force: bool,
    },
    /// Drops the segments that are older than the cube's `retention`.
    Retire,
    /// Forgets the changes of rows that no segment is older than.
    Settle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableTask {
    /// Without a time, what the table's `keep_raw` asks for when the job runs.
    Expire { before: Option<i64> },
    /// Joins small files: all that can be joined, or only those that are worth it.
    Compact { all: bool },
}

impl Task {
    /// The word for it in `orthant.jobs`.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Cube(_, CubeTask::Build { .. }) => "build",
            Self::Cube(_, CubeTask::Refresh) => "refresh",
            Self::Cube(_, CubeTask::Optimize) => "optimize",
            Self::Cube(_, CubeTask::Repair) => "repair",
            Self::Cube(_, CubeTask::Merge(_)) => "merge",
            Self::Cube(_, CubeTask::DropSegments { .. }) => "drop",
            Self::Cube(_, CubeTask::Retire) => "retention",
            Self::Cube(_, CubeTask::Settle) => "settle",
            Self::Table(_, TableTask::Expire { .. }) => "expire",
            Self::Table(_, TableTask::Compact { .. }) => "compact",
        }
    }
}

impl JobState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Canceled => "canceled",
        }
    }
}
