//! Keeps the operators of a query that reads few raw rows, since they take longer to make than to run.
//!
//! Such a plan is optimized with its placeholders in, and kept if they all end up in the filters of
//! its scans. It rules out no file. So it is only for small tables, or small raw sides of hybrid
//! reads, whose files are our own and are not known to be damaged.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use datafusion::physical_plan::ExecutionPlan;

use super::operators::runner;
use super::tables::{Listed, with_rows};
use crate::catalog::Source;
use crate::cube::{CuboidRead, cuboid_bytes, rebind};
use crate::exec::Context;
use crate::limits::KEPT_PLAN_ROWS;
use crate::ops::{LateScanExec, Parameters, RawTable, TableScanExec, leaf_rows, order_joins};
use crate::sql::{
    self, computes, has_node, has_part, has_placeholder, is_placeholder, subquery_of,
};
use crate::types::Result;

type Operators = Arc<dyn ExecutionPlan>;

/// Whether operators that were made for one execution read few raw rows, few groups of cuboids, and nothing else.
pub fn is_light(operators: &Operators) -> bool {
    let is_heavy = |node: &Operators| {
        Ok(match node.downcast_ref::<TableScanExec>() {
            Some(scan) => scan.scan().rows > KEPT_PLAN_ROWS,
            None if !node.children().is_empty() => false,
            None => cuboid_bytes(node)
                .and(leaf_rows(node))
                .is_none_or(|rows| rows > KEPT_PLAN_ROWS),
        })
    };
    matches!(operators.exists(is_heavy), Ok(false))
}

/// Whether a routed plan's tables, as they are now, and its expressions let it be kept. This blocks.
pub fn qualifies(context: &Context, plan: &LogicalPlan) -> bool {
    let mut listed = Listed::default();
    let mut is_light = |raw: RawTable| {
        raw.table.source == Source::Managed
            && listed.bind(context, raw).is_ok_and(|raw| raw.is_light())
    };
    let is_obstacle = |node: &LogicalPlan| {
        computes(node, is_single_use)
            || match (RawTable::of(node), CuboidRead::of(node)) {
                (Some(raw), _) => !is_light(raw),
                (_, Some(read)) => read.bound.holds_value_ids(),
                _ => node.inputs().is_empty(),
            }
    };
    context.database.store.damage_count() == 0 && !has_node(plan, is_obstacle)
}

/// The operators to keep for a plan that [`qualifies`], unless they would depend on its placeholders.
/// Call it where blocking is allowed.
pub fn to_keep(context: &Context, plan: LogicalPlan) -> Result<Option<Operators>> {
    let (mut whole, mut can_keep) = (HashSet::new(), true);
    plan.apply(|node| {
        if let (LogicalPlan::TableScan(scan), Some(_)) = (node, RawTable::unbound(node)) {
            whole.insert(scan.table_name.clone());
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    let state = &context.database.plans.light;
    let (plan, _) = sql::plan_subqueries(with_rows(context, plan)?, &runner(context))?;
    let plan = state.optimizer().optimize(plan, state, |_, _| {})?;
    let plan = order_joins(&plan, state)
        .unwrap_or(plan)
        .transform_down(|node| {
            let (below, filter) = match &node {
                LogicalPlan::Filter(filter) => (&*filter.input, Some(&filter.predicate)),
                other => (other, None),
            };
            let (LogicalPlan::TableScan(scan), Some(mut raw)) = (below, RawTable::of(below)) else {
                can_keep &= !computes(&node, is_placeholder);
                return Ok(Transformed::no(node));
            };
            if whole.contains(&scan.table_name) {
                raw = RawTable::new(raw.table, None);
            }
            can_keep &= !filter.is_some_and(|filter| has_switch(filter, below.schema()));
            Ok(Transformed::yes(LateScanExec::plan(
                raw, scan, filter, state,
            )?))
        })?;
    can_keep
        .then(|| sql::physical(state, &plan.data))
        .transpose()
}

/// Kept operators for one execution, unless a table has grown or a cuboid leaves out other rows.
pub fn bind(
    context: &Context,
    kept: &Operators,
    parameters: &Arc<Parameters>,
) -> Result<Option<Operators>> {
    let Some(operators) = rebind(kept, &context.snapshot, parameters)? else {
        return Ok(None);
    };
    let (mut listed, mut can_bind) = (
        Listed::default(),
        context.database.store.damage_count() == 0,
    );
    let bound = operators.transform_up(|node| {
        if let Some(late) = node.downcast_ref::<LateScanExec>() {
            let table = listed.bind(context, late.table.clone())?;
            can_bind = can_bind && table.is_light();
            if can_bind {
                let bound = late.bind(&table, parameters, &context.database.state)?;
                return Ok(Transformed::yes(Arc::new(bound) as _));
            }
        }
        Ok(Transformed::no(node))
    })?;
    Ok(can_bind.then_some(bound.data))
}

/// Whether operators that compute `expr` can run only once.
pub fn is_single_use(expr: &Expr) -> bool {
    expr.is_volatile_node() || subquery_of(expr).is_some()
}

/// Whether placeholders alone decide a condition in `filter`. Once they are known the optimizer
/// would drop what that guards, as in `a / $1 > 1 OR $1 = 0`.
fn has_switch(filter: &Expr, schema: &DFSchema) -> bool {
    has_part(filter, |part| {
        !part.any_column_refs()
            && has_placeholder(part)
            && part.get_type(schema).ok() == Some(DataType::Boolean)
    })
}
