//! The records of schemas, tables and views.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Source;
use crate::types::PgType;

/// Names a schema, table, key, view or cube for as long as it exists, and is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Oid(pub u32);

/// The place of a commit in the order of all commits.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Default, Serialize, Deserialize,
)]
pub struct CommitNumber(pub u64);

impl CommitNumber {
    /// Marks what a transaction has written and not yet committed: later than every commit.
    pub const PENDING: Self = Self(u64::MAX);
}

/// An immutable file in the data folder. A name is never used again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileName(pub Arc<str>);

/// A namespace of tables and views.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub oid: Oid,
    pub name: String,
    /// Whether it is one session's own. Neither it nor its contents reach the catalog on disk.
    pub temporary: bool,
    pub comment: Option<String>,
}

/// A column of a table or view.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    /// Counts from 1 and survives a rename. A dropped column's number is never used again.
    pub number: i16,
    pub name: String,
    /// What the table's files call it, which a rename leaves alone.
    pub stored: String,
    pub pg_type: PgType,
    pub not_null: bool,
    /// An expression, as SQL.
    pub default: Option<String>,
    pub comment: Option<String>,
}

impl Column {
    /// A column that takes NULL and has no default.
    pub fn new(number: i16, name: String, pg_type: PgType) -> Self {
        Self {
            number,
            stored: name.clone(),
            name,
            pg_type,
            not_null: false,
            default: None,
            comment: None,
        }
    }
}

/// A table's definition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    pub oid: Oid,
    pub schema: Oid,
    pub name: String,
    pub columns: Vec<Column>,
    /// The highest number that any column has had.
    pub last_column: i16,
    /// The stored names of dropped columns, which old files still have.
    pub retired: Vec<String>,
    pub keys: Vec<Key>,
    pub source: Source,
    pub on_commit: OnCommit,
    pub comment: Option<String>,
    #[serde(default)]
    pub expiry: Option<Expiry>,
    /// An interval, as it was written: rows older than this expire by themselves.
    #[serde(default)]
    pub keep_raw: Option<String>,
    /// What `ANALYZE` last found, by the number of each column that it has looked at.
    #[serde(default)]
    pub statistics: BTreeMap<i16, Statistics>,
    /// A random number that tells it from the tables of other servers. An imported table keeps it.
    #[serde(default)]
    pub identity: u64,
    /// Counts `REFRESH TABLE` on shared storage, so that the other servers look at its location too.
    #[serde(default)]
    pub refreshes: u64,
}

/// Facts about one column, for people and tools. No answer relies on them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Statistics {
    pub rows: u64,
    pub nulls: u64,
    /// An estimate, without NULL.
    pub distinct: u64,
    /// Of all the values together.
    pub bytes: u64,
}

/// Which of a table's rows are no longer read raw. They count through its cubes' sealed segments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expiry {
    /// The number of a date or timestamp column.
    pub column: i16,
    /// Microseconds since 1970. NULL never expires.
    pub before: i64,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn numbered(&self, number: i16) -> Option<&Column> {
        self.columns.iter().find(|column| column.number == number)
    }

    pub fn has_enforced_key(&self) -> bool {
        self.keys.iter().any(|key| key.enforced)
    }
}

/// What each commit of its session does to a temporary table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnCommit {
    #[default]
    PreserveRows,
    DeleteRows,
    Drop,
}

/// A primary, unique or foreign key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Key {
    pub oid: Oid,
    pub name: String,
    /// Column numbers.
    pub columns: Vec<i16>,
    pub kind: KeyKind,
    /// If not, tools are told of it and nothing relies on it. A foreign key never is.
    #[serde(default)]
    pub enforced: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyKind {
    Primary,
    Unique,
    Foreign { table: Oid, columns: Vec<i16> },
}

impl Key {
    /// The table that a foreign key refers to, and the numbers of the columns there.
    pub fn target(&self) -> Option<(Oid, &[i16])> {
        match &self.kind {
            KeyKind::Foreign { table, columns } => Some((*table, columns)),
            KeyKind::Primary | KeyKind::Unique => None,
        }
    }
}

/// Some rows of a managed table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableFile {
    pub file: FileName,
    pub rows: u64,
    pub bytes: u64,
    /// The commit that added these rows. They keep it when their file is rewritten.
    pub commit: CommitNumber,
}

/// A named query.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    pub oid: Oid,
    pub schema: Oid,
    pub name: String,
    pub columns: Vec<Column>,
    /// As it was written. Its names mean what `uses` says, whatever has been renamed since.
    pub query: String,
    pub uses: Vec<Use>,
    /// The time zone that the query's literals are read in.
    pub zone: String,
    pub comment: Option<String>,
    /// Whether it reads with the privileges and policies of the statement's role, not its owner's.
    #[serde(default)]
    pub security_invoker: bool,
}

/// What one name in a view's query meant when the view was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Use {
    pub schema: Option<String>,
    pub name: String,
    pub oid: Oid,
    /// Every column that the table or view had then.
    pub columns: Vec<UsedColumn>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsedColumn {
    pub number: i16,
    pub name: String,
    /// Whether the query may read it. If not, it can be dropped.
    pub read: bool,
}

impl View {
    /// The tables and views that the query names.
    pub fn used(&self) -> impl Iterator<Item = Oid> + Clone {
        self.uses.iter().map(|used| used.oid)
    }

    /// The numbers of the columns of `relation` that the query reads.
    pub fn columns_read(&self, relation: Oid) -> impl Iterator<Item = i16> {
        let uses = self.uses.iter().filter(move |used| used.oid == relation);
        let columns = uses.flat_map(|used| &used.columns);
        columns
            .filter(|column| column.read)
            .map(|column| column.number)
    }
}

/// A table or a view.
#[derive(Clone, Copy, Debug)]
pub enum Relation<'a> {
    Table(&'a Arc<Table>),
    View(&'a Arc<View>),
}

impl<'a> Relation<'a> {
    pub fn oid(self) -> Oid {
        match self {
            Self::Table(table) => table.oid,
            Self::View(view) => view.oid,
        }
    }

    pub fn schema(self) -> Oid {
        match self {
            Self::Table(table) => table.schema,
            Self::View(view) => view.schema,
        }
    }

    pub fn name(self) -> &'a str {
        match self {
            Self::Table(table) => &table.name,
            Self::View(view) => &view.name,
        }
    }

    pub fn columns(self) -> &'a [Column] {
        match self {
            Self::Table(table) => &table.columns,
            Self::View(view) => &view.columns,
        }
    }

    /// `table` or `view`.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Table(_) => "table",
            Self::View(_) => "view",
        }
    }
}
