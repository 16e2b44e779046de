//! Rewrites a query's aggregates to read cuboids, where that provably gives the same answer.
//!
//! The conditions, in the order that they are tried. Each returns its reason for refusing.
//!
//! | File | Condition |
//! |---|---|
//! | `match_joins` | The query reads the fact table, joins lookups as the cube does, and implies the cube's `WHERE`. |
//! | `cover_expression` | Every key and condition is a function of dimensions, and of tables outside the cube. |
//! | `cover_period` | A function of a time has one value throughout each stored period. |
//! | `keep_hidden` | No condition that can fail meets a row that a policy hides. |
//! | `split_aggregate` | Every aggregate can be merged from stored states. |
//! | `bound_values` | A sum that is taken apart has no NULL and no overflow in any row. |
//! | `join_copies` | An imported cube came with the lookup columns that are joined to it, and its `WHERE` reads none that may have changed. |
//! | `choose_cuboid` | One cuboid has all the dimensions that are used. |
//! | `read_cube` | Some segment holds rows that the query can ask for. |
//!
//! The router runs before DataFusion's optimizer and looks at no parameter's value, except to see
//! which rows must be read raw. So a plan that reads only cuboids can be kept and bound again.

mod assemble_joins;
mod bound_values;
mod choose_cuboid;
mod cover_expression;
mod cover_period;
mod grouping;
mod join_copies;
mod keep_hidden;
mod match_joins;
mod merge_partials;
mod needs;
mod pad_partials;
mod place_conditions;
mod probe;
mod propose_cube;
mod push_filter;
mod read_cube;
mod read_raw;
mod refusal;
mod report;
mod routed;
mod router;
mod shortlist;
mod split_aggregate;
mod split_argument;

pub use grouping::Grouping;
pub use needs::{Inside, Needs};
pub use probe::{Probed, groupings, probe};
pub use propose_cube::free_names;
pub use report::{FactRead, Route};
pub use routed::{HIDDEN_REASON, Routed};
pub use router::Router;
