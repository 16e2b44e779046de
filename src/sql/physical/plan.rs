//! Makes a plan's operators.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result as DfResult;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::SessionState;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{LogicalPlan, UserDefinedLogicalNode};
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::{CrossJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};
use tokio::runtime::Handle;

use super::Operators;
use super::checkpoint::{Checkpoint, Duty};
use super::window::WindowExec;
use crate::types::Result;

/// Makes the operators of a plan that has been optimized. Call it where blocking is allowed.
pub fn physical(state: &SessionState, plan: &LogicalPlan) -> Result<Operators> {
    let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(Barriers)]);
    let operators = Handle::current().block_on(planner.create_physical_plan(plan, state))?;
    Ok(operators.transform_up(adapt)?.data)
}

fn adapt(node: Operators) -> DfResult<Transformed<Operators>> {
    // These can make any number of rows from one batch, and would heed no cancel meanwhile.
    if node.is::<CrossJoinExec>() || node.is::<NestedLoopJoinExec>() {
        return Ok(Transformed::yes(Arc::new(CooperativeExec::new(node))));
    }
    if let Some(window) = WindowExec::in_place_of(&node) {
        return Ok(Transformed::yes(Arc::new(window)));
    }
    if !node.is::<RecursiveQueryExec>() {
        return Ok(Transformed::no(node));
    }
    let mut duties = [None, Some(Duty::CountSteps(Arc::default()))].into_iter();
    node.map_children(|input| {
        Ok(match duties.next().flatten() {
            Some(duty) => Transformed::yes(Arc::new(Checkpoint { input, duty }) as _),
            None => Transformed::no(input),
        })
    })
}

/// The only nodes of ours are barriers.
struct Barriers;

#[async_trait]
impl ExtensionPlanner for Barriers {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        _: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Operators],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> DfResult<Option<Operators>> {
        let (input, duty) = (inputs[0].clone(), Duty::Barrier);
        Ok(Some(Arc::new(Checkpoint { input, duty })))
    }
}
