//! The statements that define schemas, tables and views.

use datafusion::sql::sqlparser::ast;

use super::{RelationName, RoleName};

#[derive(Clone, Debug, PartialEq)]
pub enum Definition {
    CreateSchema {
        name: String,
        if_not_exists: bool,
        owner: Option<RoleName>,
    },
    SchemaOwner {
        name: String,
        to: RoleName,
    },
    RenameSchema {
        name: String,
        to: String,
    },
    CreateTable(CreateTable),
    CreateView(CreateView),
    Alter(Alter),
    Comment(Subject, Option<String>),
}

/// `CREATE TABLE`, or `SELECT ... INTO`.
#[derive(Clone, Debug, PartialEq)]
pub struct CreateTable {
    pub name: RelationName,
    pub temporary: bool,
    pub if_not_exists: bool,
    pub on_commit: Option<Lifetime>,
    pub contents: Contents,
}

/// What follows `ON COMMIT`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lifetime {
    PreserveRows,
    DeleteRows,
    Drop,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    Columns(Vec<Declared>, Vec<KeyDef>),
    Query {
        /// For the first columns.
        names: Vec<String>,
        query: Box<ast::Query>,
        with_data: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Declared {
    Column(Box<ColumnDef>),
    Like(Like),
}

/// The columns of another table or view, and what comes with them.
#[derive(Clone, Debug, PartialEq)]
pub struct Like {
    pub source: RelationName,
    pub defaults: bool,
    pub comments: bool,
    /// The primary and unique keys.
    pub keys: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDef {
    pub name: String,
    pub data_type: ast::DataType,
    pub not_null: bool,
    /// An expression, as it was written.
    pub default: Option<String>,
    pub keys: Vec<KeyDef>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KeyDef {
    pub name: Option<String>,
    pub columns: Vec<String>,
    pub kind: KeyDefKind,
    pub enforced: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum KeyDefKind {
    Primary,
    Unique,
    /// With no columns, it refers to the table's primary key.
    Foreign(RelationName, Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateView {
    pub name: RelationName,
    pub or_replace: bool,
    pub temporary: bool,
    pub if_not_exists: bool,
    /// For the first columns.
    pub names: Vec<String>,
    pub options: Vec<(String, String)>,
    /// As it was written.
    pub query: String,
}

/// `ALTER TABLE`, which takes views too, or `ALTER VIEW`.
#[derive(Clone, Debug, PartialEq)]
pub struct Alter {
    pub name: RelationName,
    pub is_view: bool,
    pub if_exists: bool,
    pub actions: Vec<Action>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Rename(String),
    SetSchema(String),
    Owner(RoleName),
    /// `ENABLE` or `DISABLE ROW LEVEL SECURITY`.
    RowSecurity(bool),
    /// `FORCE` or `NO FORCE ROW LEVEL SECURITY`.
    ForceRowSecurity(bool),
    SetOptions(Vec<(String, String)>),
    /// Before this time, as written.
    ExpireRows(String),
    AddColumn {
        column: Box<ColumnDef>,
        if_not_exists: bool,
    },
    DropColumn {
        name: String,
        if_exists: bool,
        cascade: bool,
    },
    RenameColumn {
        name: String,
        to: String,
    },
    SetDefault {
        name: String,
        default: Option<String>,
    },
    SetNotNull {
        name: String,
        not_null: bool,
    },
    AddKey(KeyDef),
    DropKey {
        name: String,
        if_exists: bool,
        cascade: bool,
    },
    RenameKey {
        name: String,
        to: String,
    },
}

/// What `COMMENT ON` names.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Schema(String),
    /// With its kind: `table` or `view`.
    Relation(&'static str, RelationName),
    Column(RelationName, String),
}
