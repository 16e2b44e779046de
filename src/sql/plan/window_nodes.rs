//! The plan nodes that compute a select list's window functions.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::utils::find_window_exprs;
use datafusion::logical_expr::{Expr, LogicalPlan, SortExpr, Window, WindowFunctionDefinition};
use itertools::Itertools;

use super::group::replace;
use super::relation::{Names, Output, field};
use crate::types::Result;

/// Computes the window functions in `columns`, one node for each way of sorting, and reads them.
///
/// One that has no order, and depends on that of the rows, takes `row_order` if its keys remain.
pub fn add_windows(
    mut plan: LogicalPlan,
    columns: &mut [Output],
    row_order: &[SortExpr],
) -> Result<LogicalPlan> {
    let mut keys = row_order.iter().flat_map(|key| key.expr.column_refs());
    if !row_order.is_empty() && keys.all(|key| plan.schema().has_column(key)) {
        let sort = |mut part: Expr| {
            if let Expr::WindowFunction(call) = &mut part
                && call.params.order_by.is_empty()
                && follows_rows(call)
            {
                call.params.order_by = row_order.to_vec();
            }
            Ok(Transformed::yes(part))
        };
        for column in columns.iter_mut() {
            let expr = std::mem::take(&mut column.term.expr);
            column.term.expr = expr.transform_up(sort)?.data;
        }
    }
    let mut calls = find_window_exprs(columns.iter().map(|column| &column.term.expr));
    let sorting = |call: &Expr| match call {
        Expr::WindowFunction(call) => Some((
            call.params.partition_by.clone(),
            call.params.order_by.clone(),
        )),
        _ => None,
    };
    while let Some(first) = calls.first().map(sorting) {
        let alike = calls
            .extract_if(.., |call| sorting(call) == first)
            .collect_vec();
        let (mut names, width) = (Names::of(&plan), plan.schema().fields().len());
        let named = alike.iter().map(|call| names.distinguish(call)).collect();
        plan = LogicalPlan::Window(Window::try_new(named, Arc::new(plan))?);
        let computed = alike.into_iter().zip(width..);
        let computed = computed
            .map(|(call, index)| (call, field(&plan, index)))
            .collect_vec();
        for column in columns.iter_mut() {
            column.term.expr =
                replace(std::mem::take(&mut column.term.expr), &computed, |_| Ok(()))?;
        }
    }
    Ok(plan)
}

/// Whether a call with no `ORDER BY`, whose rows are all peers, depends on their order.
fn follows_rows(call: &WindowFunction) -> bool {
    let frame = &call.params.window_frame;
    match (&call.fun, call.fun.name()) {
        (_, "rank" | "dense_rank" | "percent_rank" | "cume_dist") => false,
        (WindowFunctionDefinition::WindowUDF(_), _) | (_, "array_agg" | "string_agg") => true,
        _ => !(frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded()),
    }
}
