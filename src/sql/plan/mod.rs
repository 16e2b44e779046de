//! From a query's syntax tree to a DataFusion logical plan, by PostgreSQL's rules.
//!
//! Names are resolved and types settled here, on the way up the tree, because both decide what an
//! operator means. DataFusion's own SQL planner leaves types to a later pass and has other rules.

mod access;
mod call;
mod clause;
mod distinct;
mod edit;
mod expression;
mod frame;
mod from;
mod group;
mod grouping_sets;
mod join;
mod keyword_call;
mod lateral;
mod literal;
mod operator;
mod planner;
mod predicate;
mod query;
mod recursion;
mod relation;
mod row_order;
mod sample;
mod scope;
mod select;
mod select_list;
mod set_operation;
mod source;
mod subquery;
mod table_function;
mod window;
mod window_nodes;

pub use call::positional;
pub use edit::{Assignment, Edit, check_row_width};
pub use planner::{Planned, Planner, Relations, Typed, scan};
