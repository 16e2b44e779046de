//! Keeps DataFusion from carrying what it knows of a key past grouping sets, which also make it NULL.
//!
//! It would take `a` for constant, and drop the sort, in
//!
//! ```sql
//! SELECT a FROM t WHERE a = 1 GROUP BY ROLLUP (a) ORDER BY a NULLS FIRST
//! ```

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::union::UnionExec;

#[derive(Debug)]
pub struct ForgetConstants;

impl PhysicalOptimizerRule for ForgetConstants {
    fn name(&self) -> &str {
        "ForgetConstants"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let pads = |aggregate: &AggregateExec| {
            aggregate
                .group_expr()
                .groups()
                .iter()
                .flatten()
                .any(|&is_null| is_null)
        };
        plan.transform_up(|node| {
            if !node.downcast_ref().is_some_and(pads) {
                return Ok(Transformed::no(node));
            }
            // A union knows only what holds of all its inputs.
            let nothing = Arc::new(EmptyExec::new(node.schema()));
            UnionExec::try_new(vec![node, nothing]).map(Transformed::yes)
        })
        .data()
    }
}
