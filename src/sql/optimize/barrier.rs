//! Keeps a user's conditions away from rows that a policy or a view hides.
//!
//! An error would tell of the row that caused it, so only conditions that cannot fail go below.
//!
//! ```sql
//! SELECT * FROM barrier(SELECT * FROM t WHERE store = 1) WHERE day = $1 AND note::int = 0  -- before
//! SELECT * FROM barrier(SELECT * FROM t WHERE store = 1 AND day = $1) WHERE note::int = 0  -- after
//! ```

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, DFSchemaRef, Result};
use datafusion::logical_expr::utils::{grouping_set_to_exprlist, split_conjunction};
use datafusion::logical_expr::{
    Expr, ExprSchemable, Extension, LogicalPlan, Operator, UserDefinedLogicalNodeCore,
};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::has_subquery;
use super::push_filter::{PushFilter, filtered};
use crate::sql::has_node;

/// A node that gives its input's rows as they are.
#[derive(Debug, PartialEq, Eq, PartialOrd, Hash)]
pub struct Barrier(LogicalPlan);

impl Barrier {
    pub fn over(input: LogicalPlan) -> LogicalPlan {
        LogicalPlan::Extension(Extension {
            node: Arc::new(Self(input)),
        })
    }

    /// What is behind `plan`, if that is a barrier.
    pub fn behind(plan: &LogicalPlan) -> Option<&LogicalPlan> {
        match plan {
            LogicalPlan::Extension(own) => Some(&own.node.as_any().downcast_ref::<Self>()?.0),
            _ => None,
        }
    }

    /// Whether `condition` stays leakproof however far down it is moved in `hidden`.
    pub fn lets_pass(condition: &Expr, hidden: &LogicalPlan) -> bool {
        is_leakproof(condition, hidden.schema()) && !reads_any(condition, &computed(hidden))
    }

    /// Whether `plan` reads anything that its user may not see all of.
    pub fn is_in(plan: &LogicalPlan) -> bool {
        has_node(plan, |node| Self::behind(node).is_some())
    }
}

impl UserDefinedLogicalNodeCore for Barrier {
    fn name(&self) -> &str {
        "Barrier"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.0]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.0.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Barrier")
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self(inputs.swap_remove(0)))
    }

    fn necessary_children_exprs(&self, columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![columns.to_vec()])
    }

    fn supports_limit_pushdown(&self) -> bool {
        true
    }
}

/// Whether `expr` fails for no row unless it fails for all.
pub fn is_leakproof(expr: &Expr, schema: &DFSchema) -> bool {
    use DataType::{Date32, Float32, Float64, Int16, Int32, Int64, Timestamp};
    use Operator::*;
    let may_fail = |part: &Expr| {
        Ok(match part {
            Expr::BinaryExpr(binary)
                if matches!(
                    binary.op,
                    And | Or
                        | Eq
                        | NotEq
                        | Lt
                        | LtEq
                        | Gt
                        | GtEq
                        | IsDistinctFrom
                        | IsNotDistinctFrom
                ) =>
            {
                false
            }
            Expr::Column(_)
            | Expr::Alias(_)
            | Expr::Not(_)
            | Expr::Between(_)
            | Expr::InList(_)
            | Expr::IsNull(_)
            | Expr::IsNotNull(_)
            | Expr::IsTrue(_)
            | Expr::IsNotTrue(_) => false,
            Expr::Cast(cast) if part.any_column_refs() => !matches!(
                (cast.expr.get_type(schema)?, part.get_type(schema)?),
                (Int16, Int32)
                    | (Int16 | Int32, Int64)
                    | (Float32, Float64)
                    | (Date32, Timestamp(_, None))
            ),
            _ => part.any_column_refs(),
        })
    };
    !has_subquery(expr)
        && !expr.contains_outer()
        && !expr.is_volatile()
        && matches!(expr.exists(may_fail), Ok(false))
}

fn reads_any(expr: &Expr, columns: &HashSet<Column>) -> bool {
    expr.column_refs().iter().any(|own| columns.contains(own))
}

/// The columns of `plan` that an optimizer may replace with an expression that can fail.
fn computed(plan: &LogicalPlan) -> HashSet<Column> {
    let (inputs, columns) = (plan.inputs(), plan.schema().columns());
    let below: HashSet<_> = inputs.iter().flat_map(|own| computed(own)).collect();
    let failing = |exprs: Vec<&Expr>| {
        let may_fail = |expr| reads_any(expr, &below) || !is_leakproof(expr, inputs[0].schema());
        let pairs = exprs.into_iter().zip(&columns);
        let pairs = pairs.filter(|(expr, _)| may_fail(expr));
        pairs.map(|(_, column)| column.clone()).collect()
    };
    match plan {
        LogicalPlan::Projection(projection) => failing(projection.expr.iter().collect()),
        LogicalPlan::Aggregate(aggregate) => {
            failing(grouping_set_to_exprlist(&aggregate.group_expr).unwrap_or_default())
        }
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => (inputs.iter())
            .flat_map(|input| input.schema().columns().into_iter().zip(&columns))
            .filter(|(inner, _)| below.contains(inner))
            .map(|(_, outer)| outer.clone())
            .collect(),
        // A condition is copied to the columns that its own are joined to.
        LogicalPlan::Join(_) if plan.expressions().iter().any(|on| reads_any(on, &below)) => {
            columns.into_iter().collect()
        }
        _ => below,
    }
}

/// Moves the leakproof conditions of a filter behind the barrier below it, where scans prune by them.
#[derive(Debug)]
pub struct PassBarrier;

impl OptimizerRule for PassBarrier {
    fn name(&self) -> &str {
        "pass_barrier"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Filter(filter) = &plan else {
            return Ok(Transformed::no(plan));
        };
        let Some(hidden) = Barrier::behind(&filter.input) else {
            return Ok(Transformed::no(plan));
        };
        let conditions = split_conjunction(&filter.predicate).into_iter().cloned();
        let (early, late): (Vec<_>, _) =
            conditions.partition(|own| Barrier::lets_pass(own, hidden));
        if early.is_empty() {
            return Ok(Transformed::no(plan));
        }
        // They go on down at once, so that no number of barriers uses up the optimizer's passes.
        let push = PushFilter::default();
        let inner =
            filtered(hidden.clone(), early)?.transform_down(|node| push.rewrite(node, config))?;
        let inner = inner
            .data
            .transform_down(|node| self.rewrite(node, config))?;
        filtered(Barrier::over(inner.data), late).map(Transformed::yes)
    }
}
