//! DataFusion's simplifier, kept to PostgreSQL's meaning by `guard_division` and `shield`.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::simplify_expressions::{ExprSimplifier, SimplifyExpressions};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::guard_division::{guard_divisions, is_division};
use super::shield::{needs_shield, shield, unshield};
use crate::sql::{computes, map_named};

#[derive(Debug, Default)]
pub struct Simplify(SimplifyExpressions);

impl OptimizerRule for Simplify {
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
        let mut needs_care = computes(&plan, is_division);
        plan.apply_expressions(|expr| {
            needs_care |= needs_shield(expr);
            Ok(TreeNodeRecursion::Continue)
        })?;
        if !needs_care {
            return self.0.rewrite(plan, config);
        }
        let prepared = map_named(plan, &|expr| prepare(expr).map(Transformed::yes))?;
        let simpler = prepared.transform_data(|plan| self.0.rewrite(plan, config))?;
        simpler.map_data(|plan| plan.map_expressions(unshield).data())
    }
}

/// The simplest form of one expression.
pub fn simplify(expr: Expr, schema: Arc<DFSchema>, state: &SessionState) -> Result<Expr> {
    let context = SimplifyContext::builder()
        .with_schema(schema)
        .with_config_options(state.config_options().clone());
    let simplifier = ExprSimplifier::new(context.build());
    unshield(simplifier.simplify(prepare(expr)?)?).data()
}

fn prepare(expr: Expr) -> Result<Expr> {
    shield(guard_divisions(expr)?.data)
}
