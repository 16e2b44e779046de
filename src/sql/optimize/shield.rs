//! Hides from DataFusion's simplifier what it would get wrong, and brings it back afterwards.
//!
//! | Expression | Would become | Is hidden by |
//! |---|---|---|
//! | `a IN (b, $1) AND a IN (3, $2)` | False, since it compares items as they are written | An alias on each list |
//! | `a NOT IN (1, 2) OR a NOT IN (3, 4)` | True, also where `a` is NULL | The same |
//! | `a # a` | 0, also where `a` is NULL | An alias on one side |
//! | `CASE WHEN b <> 0 THEN a / b > 1 END` | `AND` and `OR`, which divide in every row | `CASE true WHEN` |
//! | `f = 0 AND f = -0` | False | Writing 0 for -0 |

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Case, Expr, Operator, lit};

use crate::sql::has_part;

const HIDDEN: &str = "__hidden";

/// Whether [`shield`] changes `expr`.
pub fn needs_shield(expr: &Expr) -> bool {
    has_lists(expr)
        || has_part(expr, |part| {
            is(Operator::BitwiseXor, part)
                || matches!(part, Expr::Case(case) if is_lazy(case))
                || matches!(part, Expr::BinaryExpr(both) if is_negative_zero(&both.left) || is_negative_zero(&both.right))
        })
}

pub fn shield(expr: Expr) -> Result<Expr> {
    let (has_lists, mut count) = (has_lists(&expr), 0);
    let shielded = expr.transform_up(|mut part| {
        match &mut part {
            Expr::Case(case) if is_lazy(case) => case.expr = Some(Box::new(lit(true))),
            Expr::BinaryExpr(both) if both.op == Operator::BitwiseXor => {
                count += 1;
                *both.left = std::mem::take(&mut *both.left).alias(format!("{HIDDEN}{count}"));
            }
            Expr::BinaryExpr(both) if both.op.supports_propagation() => {
                for side in [&mut both.left, &mut both.right] {
                    if is_negative_zero(side)
                        && let Some(zero) = side.as_literal()
                    {
                        **side = lit(ScalarValue::new_zero(&zero.data_type())?);
                    }
                }
            }
            _ => {}
        }
        // The equalities of one `OR` are only ever united, which is sound.
        let in_or = is(Operator::Or, &part);
        let hides = |operand: &Expr| {
            has_lists && may_be_list(operand) && !(in_or && is(Operator::Or, operand))
        };
        part.map_children(|operand| {
            Ok(match hides(&operand) {
                true => Transformed::yes(operand.alias(HIDDEN)),
                false => Transformed::no(operand),
            })
        })
    });
    Ok(shielded?.data)
}

pub fn unshield(expr: Expr) -> Result<Transformed<Expr>> {
    expr.transform_up(|part| {
        Ok(match part {
            Expr::Alias(alias) if alias.name.starts_with(HIDDEN) => Transformed::yes(*alias.expr),
            Expr::Case(case) if case.expr.as_deref() == Some(&lit(true)) => {
                Transformed::yes(Expr::Case(Case { expr: None, ..case }))
            }
            other => Transformed::no(other),
        })
    })
}

fn is(op: Operator, expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryExpr(both) if both.op == op)
}

/// The simplifier makes lists of equalities under `OR`, and of inequalities under `NOT`.
fn may_be_list(expr: &Expr) -> bool {
    match expr {
        Expr::InList(_) => true,
        Expr::Not(inner) => is(Operator::Eq, inner),
        _ => is(Operator::Or, expr) || is(Operator::NotEq, expr),
    }
}

/// Whether `expr` may have two lists.
fn has_lists(expr: &Expr) -> bool {
    let mut count = 0;
    let _ = expr.apply(|part| {
        count += usize::from(may_be_list(part));
        Ok(TreeNodeRecursion::Continue)
    });
    count > 1
}

/// Whether a row's values choose among branches that may fail for it.
fn is_lazy(case: &Case) -> bool {
    let may_fail = |expr: &Expr| {
        has_part(expr, |part| {
            matches!(part, Expr::ScalarFunction(_) | Expr::Cast(_)) && part.any_column_refs()
        })
    };
    let arms = case.when_then_expr.iter();
    let later = arms.clone().flat_map(|(when, then)| [when, then]).skip(1);
    case.expr.is_none()
        && arms.clone().any(|(when, _)| when.any_column_refs())
        && later.chain(&case.else_expr).any(|branch| may_fail(branch))
}

fn is_negative_zero(expr: &Expr) -> bool {
    match expr.as_literal() {
        Some(ScalarValue::Float32(Some(zero @ 0.0))) => zero.is_sign_negative(),
        Some(ScalarValue::Float64(Some(zero @ 0.0))) => zero.is_sign_negative(),
        _ => false,
    }
}
