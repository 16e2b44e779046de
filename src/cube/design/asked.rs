//! A query of the log, as the planner and the advisor see it.

use datafusion::logical_expr::LogicalPlan;

pub struct Asked {
    /// With parameters for the literals that it filters by, and then as it was written, if that differs.
    pub plans: Vec<LogicalPlan>,
    pub calls: u64,
    /// Of all the calls together.
    pub seconds: f64,
    /// The cubes that it read.
    pub cubes: Vec<String>,
    /// Whether it read a table whole.
    pub is_raw: bool,
    pub zone: crate::types::Tz,
}
