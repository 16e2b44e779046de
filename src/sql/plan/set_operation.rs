//! `UNION`, `INTERSECT` and `EXCEPT`.

use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{self, SetOperator, SetQuantifier};
use recursive::recursive;

use super::relation::{Output, Relation, field};
use super::scope::Scope;
use crate::sql::scalar::{Term, common_type};
use crate::types::{Result, SqlState, unsupported};

impl Scope<'_> {
    /// Plans the body of a query, or an operand of a set operation.
    #[recursive]
    pub fn set_expr(&self, body: &ast::SetExpr) -> Result<Relation> {
        let (left, op, quantifier, right) = match body {
            ast::SetExpr::Select(select) => return self.select(select, &[]),
            ast::SetExpr::Query(query) => return self.query(query),
            ast::SetExpr::Values(values) => return self.values(values, &Ok),
            ast::SetExpr::SetOperation {
                left,
                op,
                set_quantifier,
                right,
            } => (
                self.set_expr(left)?,
                op,
                set_quantifier,
                self.set_expr(right)?,
            ),
            other => return Err(unsupported(format!("\"{other}\" as a query"))),
        };
        if left.columns.len() != right.columns.len() {
            return Err(SqlState::SYNTAX_ERROR.error(format!(
                "each {op} query must have the same number of columns"
            )));
        }
        let mut columns = Vec::new();
        let (mut left_terms, mut right_terms) = (Vec::new(), Vec::new());
        for (a, b) in left.columns.iter().zip(&right.columns) {
            let pair = [a.term.clone(), b.term.clone()];
            let pg_type = common_type(&op.to_string(), &pair, self.zone())?;
            let [a_term, b_term] = pair.map(|term| term.cast(pg_type, self.zone()));
            left_terms.push(a_term?);
            right_terms.push(b_term?);
            columns.push((a.name.clone(), pg_type));
        }
        let (left, right) = (
            left.with_terms(left_terms)?.plan,
            right.with_terms(right_terms)?.plan,
        );
        let plan = combine(left, *op, *quantifier, right)?;
        let columns = columns
            .into_iter()
            .enumerate()
            .map(|(index, (name, pg_type))| Output {
                name,
                term: Term::new(field(&plan, index), pg_type),
            });
        let columns = columns.collect();
        Ok(Relation { plan, columns })
    }
}

fn combine(
    left: LogicalPlan,
    op: SetOperator,
    quantifier: SetQuantifier,
    right: LogicalPlan,
) -> Result<LogicalPlan> {
    let distinct = matches!(quantifier, SetQuantifier::None | SetQuantifier::Distinct);
    let side = |plan, name| LogicalPlanBuilder::from(plan).alias(name)?.build();
    Ok(match op {
        SetOperator::Union if quantifier == SetQuantifier::All => {
            LogicalPlanBuilder::from(left).union(right)?.build()?
        }
        SetOperator::Union if distinct => LogicalPlanBuilder::from(left)
            .union_distinct(right)?
            .build()?,
        SetOperator::Intersect if distinct => {
            LogicalPlanBuilder::intersect(side(left, "left")?, side(right, "right")?, false)?
        }
        SetOperator::Except if distinct => {
            LogicalPlanBuilder::except(side(left, "left")?, side(right, "right")?, false)?
        }
        // DataFusion's INTERSECT ALL and EXCEPT ALL do not count duplicates.
        _ => return Err(unsupported(format!("{op} {quantifier}").trim())),
    })
}
