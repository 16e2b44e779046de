//! Statements: PostgreSQL's grammar from `sqlparser`, and Orthant's own for cubes, external tables and streams.

mod access;
mod bound_depth;
mod command;
mod definition;
mod dialect;
mod names;
mod outline;
mod parse;
mod parse_access;
mod parse_command;
mod parse_cube;
mod parse_definition;
mod parse_job;
mod parse_shipping;
mod parse_stream;
mod parse_table;
mod prefix;
mod print_cube;
mod tree;
mod words;

#[cfg(test)]
mod tests;

pub use access::{
    AccessStatement, PolicyDef, PolicyStatement, RoleChange, RoleName, RoleOption, Securable,
};
pub use command::{Command, Copy, CopyRows, CopyValue, Step};
pub use definition::{
    Action, Alter, ColumnDef, Contents, CreateTable, CreateView, Declared, Definition, KeyDef,
    KeyDefKind, Lifetime, Like, Subject,
};
pub use names::{
    RelationName, column_of, identifier, name_list, object_name, quote, quote_string,
    reserved_words,
};
pub use outline::Outline;
pub use parse::{parse, parse_expr, parse_name, parse_query, parse_type};
pub use parse_job::JobStatement;
pub use parse_shipping::{Direction, ShippingStatement};
pub use parse_stream::{StreamChange, StreamStatement};
pub use print_cube::expr_text;
pub use tree::{
    AggregationGroup, Alteration, Analysis, CreateCube, CreateExternalTable, CubeJoin, CubeTable,
    NamedExpr, Statement,
};
