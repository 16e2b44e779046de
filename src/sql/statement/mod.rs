//! Statements: PostgreSQL's grammar from `sqlparser`, and Orthant's own for cubes and external tables.

mod bound_depth;
mod dialect;
mod names;
mod parse;
mod parse_cube;
mod print_cube;
mod tree;
mod words;

#[cfg(test)]
mod tests;

pub use names::{identifier, quote, relation_name};
pub use parse::{parse, parse_query};
pub use tree::{
    Addition, AggregationGroup, BuildCube, CreateCube, CreateExternalTable, CubeJoin, CubeTable,
    NamedExpr, Statement,
};
