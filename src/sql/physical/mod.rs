//! DataFusion's operators for a plan, with bounds on those that have none, and our own for windows.

mod checkpoint;
mod frames;
mod plan;
mod window;

pub use checkpoint::without_barriers;
pub use plan::physical;

type Operators = std::sync::Arc<dyn datafusion::physical_plan::ExecutionPlan>;
