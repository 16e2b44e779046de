//! The statements on cursors and prepared statements, and `COPY`.

use datafusion::sql::sqlparser::ast;

use super::RelationName;

/// A statement on a session's own cursors or prepared statements. SQL inside one stays text.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Declare {
        name: String,
        hold: bool,
        query: String,
    },
    /// `FETCH`, or `MOVE`, which only counts the rows.
    Fetch {
        name: String,
        step: Step,
        is_move: bool,
    },
    /// One cursor, or all.
    Close(Option<String>),
    Prepare {
        name: String,
        types: Vec<ast::DataType>,
        statement: String,
    },
    Execute {
        name: String,
        arguments: Vec<String>,
    },
    /// One statement, or all.
    Deallocate(Option<String>),
}

/// The rows that a `FETCH` asks for. Negative numbers count backward.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// This many.
    Forward(i64),
    /// The one with this number.
    Absolute(i64),
    /// The one this far on.
    Relative(i64),
}

/// `COPY ... FROM` or `COPY ... TO`.
#[derive(Clone, Debug, PartialEq)]
pub struct Copy {
    pub rows: CopyRows,
    pub is_out: bool,
    /// A file on the server, or none for the client.
    pub file: Option<String>,
    /// By their names in the current syntax, in lower case.
    pub options: Vec<(String, CopyValue)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CopyRows {
    /// No columns means all.
    Table(RelationName, Vec<String>),
    Query(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum CopyValue {
    /// An option with no value has `true`.
    Text(String),
    Columns(Vec<String>),
    AllColumns,
}
