//! Plans and expressions in a normal form, so that a query's can be compared with a cube's.

mod block;
mod canonical;
mod condition;
mod implies;
mod sql_text;

pub use crate::sql::has_subquery;
pub use block::{
    Block, Relation, can_move, column_of, relation_of, relations_of, renumber, replace, substitute,
};
pub use canonical::{canonical, filtered_argument, is_exact, without_lossless_casts};
pub use condition::{
    arms, as_comparison, conjuncts, factored, has_placeholder, is_constant, is_null_without,
};
pub use implies::Prover;
pub use sql_text::sql_text;
