//! Optimizer rules that keep DataFusion to PostgreSQL's meaning. They run after routing.

mod guard_filtered;
mod push_projection;
mod split_distinct;

pub use guard_filtered::GuardFiltered;
pub use push_projection::PushProjection;
pub use split_distinct::SplitDistinct;
