//! DataFusion's rule that moves projections down, without moving a computation to more rows.
//!
//! The stock rule works out `SELECT a / b, b FROM t WHERE b <> 0` before the filter.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::{ProjectionExec, remove_unnecessary_projections};

#[derive(Debug)]
pub struct PushProjection;

impl PhysicalOptimizerRule for PushProjection {
    fn name(&self) -> &str {
        "ProjectionPushdown"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let stays = |projection: &ProjectionExec| {
            let computes = projection
                .expr()
                .iter()
                .any(|column| !column.expr.is::<Column>());
            computes && !projection.input().is::<ProjectionExec>()
        };
        plan.transform_down(|node| match node.downcast_ref().is_some_and(stays) {
            true => Ok(Transformed::no(node)),
            false => remove_unnecessary_projections(node),
        })
        .data()
    }
}
