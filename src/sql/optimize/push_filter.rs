//! DataFusion's rule that moves conditions down, less two moves that change the answer.
//!
//! ```sql
//! SELECT count(*) FROM t HAVING (SELECT false)               -- below the count, it leaves a row
//! SELECT sum(a) FROM t GROUP BY k HAVING random() < 0.5      -- below the sum, it picks rows
//! ```

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::sql::has_part;

#[derive(Debug, Default)]
pub struct PushFilter(PushDownFilter);

impl OptimizerRule for PushFilter {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let (mut below, mut conditions) = (&plan, Vec::new());
        while let LogicalPlan::Filter(filter) = below {
            conditions.splice(..0, split_conjunction(&filter.predicate));
            below = &filter.input;
        }
        let has_total = matches!(below, LogicalPlan::Aggregate(aggregate)
            if matches!(aggregate.group_expr[..], [] | [Expr::GroupingSet(_)]));
        let stays = |own: &Expr| is_random(own) || (has_total && !own.any_column_refs());
        if !conditions.iter().copied().any(stays) {
            return self.0.rewrite(plan, config);
        }
        let (late, early): (Vec<_>, Vec<_>) = conditions.into_iter().cloned().partition(stays);
        if early.is_empty() {
            return Ok(Transformed::no(plan));
        }
        let inner = self.0.rewrite(filtered(below.clone(), early)?, config)?;
        filtered(inner.data, late).map(Transformed::yes)
    }
}

/// The rows of `input` that meet all of `conditions`.
pub fn filtered(input: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    match conjunction(conditions) {
        Some(all) => Filter::try_new(all, Arc::new(input)).map(LogicalPlan::Filter),
        None => Ok(input),
    }
}

/// Whether `expr` calls `random()`, outside any subquery.
pub fn is_random(expr: &Expr) -> bool {
    has_part(
        expr,
        |part| matches!(part, Expr::ScalarFunction(call) if call.name() == "random"),
    )
}
