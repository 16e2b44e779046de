//! What work on a cube's segments gives back, and how it tells of its progress.

use crate::catalog::{Change, Oid, Segment, TimeRange, ValueFile};
use crate::storage::Staging;
use crate::types::Result;

/// How long work tells of its progress, and learns that it should stop.
pub trait Progress: Sync {
    fn report(&self, message: String);

    /// Says what share of the work is done, from 0 to 1.
    fn advance(&self, share: f64);

    /// An error if the work is no longer wanted.
    fn check(&self) -> Result<()>;
}

/// Changes with their new files. Those exist once they are synced and the changes committed, and
/// are garbage if this is dropped first.
#[derive(Default)]
pub struct Publication {
    pub changes: Vec<Change>,
    pub staged: Vec<Staging>,
    pub summary: String,
}

impl Publication {
    /// This, and then what was worked out from the snapshot that it leads to.
    pub fn then(mut self, next: Option<Self>) -> Self {
        if let Some(next) = next {
            self.changes.extend(next.changes);
            self.staged.extend(next.staged);
            self.summary = format!("{}, and {}", self.summary, next.summary);
        }
        self
    }
}

/// A change to one cube's segments.
#[derive(Default)]
pub(super) struct Replacement {
    pub remove: Vec<TimeRange>,
    pub add: Vec<Segment>,
    pub values: Vec<ValueFile>,
    pub replaces_values: bool,
}

impl Replacement {
    pub fn publish(self, cube: Oid, staging: Option<Staging>, summary: String) -> Publication {
        Publication {
            changes: vec![Change::Publish {
                cube,
                remove: self.remove,
                add: self.add,
                values: self.values,
                replaces_values: self.replaces_values,
            }],
            staged: staging.into_iter().collect(),
            summary,
        }
    }
}

/// `1 segment`, `2 segments`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
