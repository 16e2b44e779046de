//! Where a table's rows are.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::backend::{S3Location, Secret};
use crate::types::PgType;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// In the [`super::TableFile`]s that the catalog lists.
    Managed,
    Files(Box<FileSource>),
    Database(Box<DatabaseSource>),
    /// On another server. Imported cubes have aggregates of them, or a [`super::LookupCopy`].
    Shipped,
}

/// A file, or a folder of them, that belongs to someone else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileSource {
    pub location: Location,
    pub format: StoredAs,
    pub refresh: Refresh,
    /// The keys of folders named `key=value` that are columns.
    pub partitions: Vec<(String, PgType)>,
    /// Whether a folder's files count only once it has a `_SUCCESS`.
    pub waits_for_success: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Location {
    Local(PathBuf),
    S3(S3Location),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredAs {
    Parquet,
    Orc,
    Delta,
    Text(TextSource),
}

/// When an external table's location is looked at again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refresh {
    /// At each statement.
    Always,
    After(Duration),
    /// At `REFRESH TABLE`.
    Manual,
}

/// How an external table reads its text files. Renaming or dropping a column leaves it alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextSource {
    pub format: TextFormat,
    pub options: Vec<(String, String)>,
    /// By their stored names.
    pub columns: Vec<(String, PgType)>,
    pub is_inferred: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TextFormat {
    Csv,
    /// JSON Lines.
    Json,
}

/// A table or view of another database.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatabaseSource {
    pub kind: DatabaseKind,
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    pub password: Option<Secret>,
    pub tls: bool,
    /// The certificates to trust, in PEM, in place of the system's.
    pub authorities: Option<String>,
    pub schema: Option<String>,
    pub table: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DatabaseKind {
    Postgres,
    Mysql,
}

impl Source {
    /// Whether its rows can change without a sign.
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Database(_))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::S3(at) => write!(f, "s3://{}/{}", at.bucket, at.key),
        }
    }
}
