//! Optimizer rules that keep DataFusion to PostgreSQL's meaning. They run after routing.

mod guard_filtered;
mod split_distinct;

pub use guard_filtered::GuardFiltered;
pub use split_distinct::SplitDistinct;
