//! Queries on system views alone. A tool sends one for each table, so each shape is optimized once.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use tokio::task::block_in_place;

use super::cache::Plan;
use super::tables::with_rows;
use crate::exec::Context;
use crate::exec::system::SystemView;
use crate::ops::Parameters;
use crate::sql;
use crate::types::Result;

/// The operators for one execution of `plan`, if it is such a query.
pub fn operators(
    context: &Context,
    plan: &Plan,
    parameters: &Parameters,
) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let (state, analyzed) = (&context.database.plans.plain, &plan.planned.plan);
    let optimize = || {
        block_in_place(|| {
            let plan = analyzed.clone().transform_up(sql::encode_nulls).ok()?;
            state.optimizer().optimize(plan.data, state, |_, _| {}).ok()
        })
    };
    let Some(optimized) = plan
        .on_catalog
        .get_or_init(|| can_bind_late(analyzed, plan.has_inquiries).then(optimize)?)
    else {
        return Ok(None);
    };
    let bound = parameters.bind(optimized.clone())?;
    block_in_place(|| {
        sql::physical(
            state,
            &with_rows(context, context.answer_inquiries(bound)?)?,
        )
    })
    .map(Some)
}

/// Whether `plan` asks only about the catalog or the session, and has no part that the optimizer needs values for.
fn can_bind_late(plan: &LogicalPlan, has_inquiries: bool) -> bool {
    let is_other = |node: &LogicalPlan| {
        let has_subquery =
            node.apply_subqueries(|_| Ok(TreeNodeRecursion::Stop))? == TreeNodeRecursion::Stop;
        Ok(has_subquery
            || match node {
                LogicalPlan::Limit(_) => node
                    .expressions()
                    .iter()
                    .any(|count| count.as_literal().is_none()),
                LogicalPlan::EmptyRelation(_) => !has_inquiries,
                _ => node.inputs().is_empty() && SystemView::of(node).is_none(),
            })
    };
    matches!(plan.exists(is_other), Ok(false))
}
