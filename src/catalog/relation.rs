//! The records of tables and views.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::types::PgType;

/// Names a table, view or cube for as long as it exists, and is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Oid(pub u32);

/// The place of a commit in the order of all commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CommitNumber(pub u64);

impl CommitNumber {
    /// Marks what a transaction has written and not yet committed: later than every commit.
    pub const PENDING: Self = Self(u64::MAX);
}

/// An immutable file in the data folder. A name is never used again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileName(pub Arc<str>);

/// A column of a table or view.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub pg_type: PgType,
    pub not_null: bool,
}

/// A table's definition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    pub oid: Oid,
    pub name: String,
    pub columns: Vec<Column>,
    pub source: Source,
}

/// Where a table's rows are.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// In the [`TableFile`]s that the catalog lists.
    Managed,
    /// In a Parquet file, or a folder of them, that belongs to someone else.
    Parquet { location: PathBuf },
}

/// Some rows of a managed table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableFile {
    pub file: FileName,
    pub rows: u64,
    pub bytes: u64,
    /// The commit that added these rows.
    pub commit: CommitNumber,
}

/// A named query.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    pub oid: Oid,
    pub name: String,
    pub columns: Vec<Column>,
    pub query: String,
    /// The tables and views that the query names.
    pub uses: Vec<Oid>,
}
