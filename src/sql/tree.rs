//! Searches in plans and expressions, and the rewrites of conditions that several rules need.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Case, Expr, LogicalPlan};
use itertools::Itertools;

/// Whether any node of `plan`, or of a subquery in it, passes `test`.
pub fn has_node(plan: &LogicalPlan, mut test: impl FnMut(&LogicalPlan) -> bool) -> bool {
    let outcome = plan.apply_with_subqueries(|node| {
        Ok(match test(node) {
            true => TreeNodeRecursion::Stop,
            false => TreeNodeRecursion::Continue,
        })
    });
    !matches!(outcome, Ok(TreeNodeRecursion::Continue))
}

/// Whether any part of `expr`, outside its subqueries, passes `test`.
pub fn has_part(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|part| Ok(test(part))).unwrap_or(true)
}

/// [`has_part`], for all the expressions of one node.
pub fn computes(node: &LogicalPlan, test: impl Fn(&Expr) -> bool) -> bool {
    let outcome = node.apply_expressions(|expr| {
        Ok(match has_part(expr, &test) {
            true => TreeNodeRecursion::Stop,
            false => TreeNodeRecursion::Continue,
        })
    });
    !matches!(outcome, Ok(TreeNodeRecursion::Continue))
}

/// Rewrites each expression of one node, and keeps the names of the node's columns.
pub fn map_named(
    node: LogicalPlan,
    rewrite: &dyn Fn(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    let names = NamePreserver::new(&node);
    let named = |expr: Expr| {
        let name = names.save(&expr);
        Ok(rewrite(expr)?.update_data(|expr| name.restore(expr)))
    };
    node.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(named),
        _ => named(expr),
    })
}

pub fn is_placeholder(expr: &Expr) -> bool {
    matches!(expr, Expr::Placeholder(_))
}

pub fn has_placeholder(expr: &Expr) -> bool {
    has_part(expr, is_placeholder)
}

/// `value` where `condition` holds, and NULL elsewhere.
pub fn only_if(condition: Expr, value: Expr) -> Expr {
    Expr::Case(Case::new(
        None,
        vec![(condition.into(), value.into())],
        None,
    ))
}

/// An `OR` of `arms`, each a list of conditions, as those that all arms share and then the rest.
/// None if they share none. A condition must be `same` as itself to be taken out.
pub fn factor_out(
    mut arms: Vec<Vec<Expr>>,
    same: impl Fn(&Expr, &Expr) -> bool,
) -> Option<Vec<Expr>> {
    let has = |tests: &[Expr], test: &Expr| tests.iter().any(|other| same(test, other));
    let mut shared = arms.first().filter(|_| arms.len() > 1)?.clone();
    shared.retain(|test| arms.iter().all(|arm| has(arm, test)));
    if shared.is_empty() {
        return None;
    }
    for arm in &mut arms {
        arm.retain(|test| !has(&shared, test));
    }
    // An arm with nothing left is true, and so is the rest of the `OR`.
    let rest = arms
        .into_iter()
        .map(|arm| arm.into_iter().tree_reduce(Expr::and));
    let rest: Option<Vec<Expr>> = rest.collect();
    shared.extend(rest.and_then(|rest| rest.into_iter().tree_reduce(Expr::or)));
    Some(shared)
}
