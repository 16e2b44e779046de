//! Plans and expressions in a normal form, so that a query's can be compared with a cube's.

mod block;
mod canonical;
mod columns;
mod condition;
mod implies;
mod sql_text;

pub use block::{Block, Relation, can_move};
pub use canonical::{canonical, filtered_argument, is_exact, without_lossless_casts};
pub use columns::{column_of, relation_of, relations_of, renumber, replace, substitute};
pub use condition::{arms, as_comparison, conjuncts, factored, is_constant, is_null_without};
pub use implies::Prover;
pub use sql_text::sql_text;
