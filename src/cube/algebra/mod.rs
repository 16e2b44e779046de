//! Plans and expressions in a normal form, so that a query's can be compared with a cube's.

mod block;
mod canonical;
mod sql_text;

pub use block::{
    Block, Relation, can_move, column_of, relation_of, relations_of, renumber, substitute,
};
pub use canonical::{
    canonical, conjuncts, filtered_argument, has_subquery, is_exact, without_lossless_casts,
};
pub use sql_text::sql_text;
