//! DataFusion's simplifier, kept from merging two `IN` lists that are tested together.
//!
//! It compares their items as they are written, and forgets NULL:
//!
//! ```sql
//! a IN (b, $1) AND a IN (3, $2)       -- it would give false
//! a NOT IN (1, 2) OR a NOT IN (3, 4)  -- it would give true, also where a is NULL
//! ```
//!
//! It does not look through an alias, so one side has one for the while.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use datafusion::optimizer::simplify_expressions::{ExprSimplifier, SimplifyExpressions};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::sql::{computes, has_part, map_named};

const APART: &str = "__apart";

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
        if !computes(&plan, may_merge) {
            return self.0.rewrite(plan, config);
        }
        let apart = map_named(plan, &apart)?.data;
        let simpler = self.0.rewrite(apart, config)?;
        simpler.map_data(|plan| plan.map_expressions(together).data())
    }
}

/// The simplest form of one expression.
pub fn simplify(expr: Expr, schema: Arc<DFSchema>, state: &SessionState) -> Result<Expr> {
    let context = SimplifyContext::builder()
        .with_schema(schema)
        .with_config_options(state.config_options().clone());
    let simplifier = ExprSimplifier::new(context.build());
    together(simplifier.simplify(apart(expr)?.data)?).data()
}

/// Whether `expr` joins two sides that could each be simplified to a list, here or under a `NOT`.
fn may_merge(expr: &Expr) -> bool {
    let Expr::BinaryExpr(BinaryExpr {
        left,
        op: op @ (Operator::And | Operator::Or),
        right,
    }) = expr
    else {
        return false;
    };
    let is = |op, part: &Expr| matches!(part, Expr::BinaryExpr(own) if own.op == op);
    let is_list =
        |part: &Expr| matches!(part, Expr::InList(_) | Expr::Not(_)) || is(Operator::NotEq, part);
    let may_be_list = |part: &Expr| is_list(part) || is(Operator::Or, part);
    // Equalities under `OR` alone are only ever united, which is sound.
    has_part(right, may_be_list)
        && has_part(left, may_be_list)
        && (*op == Operator::And || has_part(expr, is_list))
}

fn apart(expr: Expr) -> Result<Transformed<Expr>> {
    expr.transform_up(|part| {
        Ok(match (may_merge(&part), part) {
            (true, Expr::BinaryExpr(mut both)) => {
                *both.left = both.left.alias(APART);
                Transformed::yes(Expr::BinaryExpr(both))
            }
            (_, other) => Transformed::no(other),
        })
    })
}

fn together(expr: Expr) -> Result<Transformed<Expr>> {
    expr.transform_up(|part| {
        Ok(match part {
            Expr::Alias(alias) if alias.name == APART => Transformed::yes(*alias.expr),
            other => Transformed::no(other),
        })
    })
}
