//! What a clause that sees one row at a time, such as `WHERE`, allows of its expression.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Expr;
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr as Sql};
use recursive::recursive;

use super::scope::Scope;
use crate::sql::scalar::Term;
use crate::types::{PgType, Result, SqlState, unsupported};

impl Scope<'_> {
    /// An expression of a clause that sees one row at a time.
    pub fn scalar(&self, sql: &Sql, clause: &str) -> Result<Term> {
        let term = self.term(sql)?;
        forbid(&term.expr, clause).map(|()| term)
    }

    /// A [`Self::scalar`] that must be boolean.
    #[recursive]
    pub fn condition(&self, sql: &Sql, clause: &str) -> Result<Expr> {
        Ok(match sql {
            Sql::Nested(inner) => self.condition(inner, clause)?,
            Sql::BinaryOp {
                left,
                op: BinaryOperator::And,
                right,
            } if requires_row_in(sql) => self
                .condition(left, clause)?
                .and(self.condition(right, clause)?),
            Sql::InSubquery {
                expr,
                subquery,
                negated: false,
            } if let Sql::Tuple(row) = &**expr => self.row_in(row, subquery, clause)?,
            _ => {
                self.scalar(sql, clause)?
                    .argument_of(clause, PgType::Bool)?
                    .expr
            }
        })
    }
}

/// Refuses aggregates, window functions and sets in a clause that sees one row at a time.
pub fn forbid(expr: &Expr, clause: &str) -> Result<()> {
    if expr.exists(|part| Ok(matches!(part, Expr::Unnest(_))))? {
        return Err(unsupported(format!("a set-returning function in {clause}")));
    }
    if expr.exists(|part| Ok(matches!(part, Expr::WindowFunction(_))))? {
        return Err(SqlState::WINDOWING_ERROR
            .error(format!("window functions are not allowed in {clause}")));
    }
    if expr.exists(|part| Ok(matches!(part, Expr::AggregateFunction(_))))? {
        return Err(SqlState::GROUPING_ERROR
            .error(format!("aggregate functions are not allowed in {clause}")));
    }
    Ok(())
}

/// Whether `(a, b) IN (subquery)` is among the conditions that `sql` joins with `AND`.
#[recursive]
fn requires_row_in(sql: &Sql) -> bool {
    match sql {
        Sql::Nested(inner) => requires_row_in(inner),
        Sql::BinaryOp {
            left,
            op: BinaryOperator::And,
            right,
        } => requires_row_in(right) || requires_row_in(left),
        Sql::InSubquery { expr, .. } => matches!(**expr, Sql::Tuple(_)),
        _ => false,
    }
}
