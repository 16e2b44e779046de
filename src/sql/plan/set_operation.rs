//! `UNION`, `INTERSECT` and `EXCEPT`.

use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, WindowFrame, lit};
use datafusion::sql::sqlparser::ast::{self, SetOperator, SetQuantifier};
use recursive::recursive;

use super::distinct::{distinct_rows, is_bitwise};
use super::relation::{Output, Relation, field};
use super::scope::Scope;
use super::select::filter;
use super::window::Over;
use super::window_nodes::add_windows;
use crate::sql::scalar::{Term, common_type};
use crate::types::{PgType, Result, SqlState, unsupported};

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
        let (left, right) = (left.with_terms(left_terms)?, right.with_terms(right_terms)?);
        Ok(Relation::new(
            self.combine(left, *op, *quantifier, right)?,
            columns,
        ))
    }

    fn combine(
        &self,
        left: Relation,
        op: SetOperator,
        quantifier: SetQuantifier,
        right: Relation,
    ) -> Result<LogicalPlan> {
        use SetOperator::{Except, Intersect, Union};
        let all = match quantifier {
            SetQuantifier::None | SetQuantifier::Distinct => false,
            SetQuantifier::All => true,
            _ => return Err(unsupported(format!("{op} {quantifier}"))),
        };
        let side = |side: Relation, name| LogicalPlanBuilder::from(side.plan).alias(name)?.build();
        // DataFusion's joins do not count duplicates, and compare values as they are held.
        let can_join = !all && is_bitwise(&left);
        Ok(match op {
            Union if all => union(left, right)?,
            Union => {
                let heading = left.heading();
                distinct_rows(Relation::new(union(left, right)?, heading))?.plan
            }
            Intersect if can_join => {
                LogicalPlanBuilder::intersect(side(left, "left")?, side(right, "right")?, false)?
            }
            Except if can_join => {
                LogicalPlanBuilder::except(side(left, "left")?, side(right, "right")?, false)?
            }
            Intersect | Except => self.count_off(left, op == Intersect, all, right)?,
            _ => return Err(unsupported(op)),
        })
    }

    /// Numbers the equal rows of both sides, the right side's first, and keeps some by their number.
    fn count_off(
        &self,
        left: Relation,
        intersects: bool,
        all: bool,
        right: Relation,
    ) -> Result<LogicalPlan> {
        let mut columns = left.columns.clone();
        let unnamed = |term| Output {
            name: String::new(),
            term,
        };
        let marked = |mut side: Relation, mark| {
            side.columns.push(unnamed(mark));
            Relation::project(side.plan, side.columns)
        };
        let both = union(
            marked(left, Term::null(PgType::Int4)?)?,
            marked(right, Term::integer(1))?,
        )?;
        for (index, column) in columns.iter_mut().enumerate() {
            column.term.expr = field(&both, index);
        }
        let keys = columns.iter().map(|own| self.peer_key(own.term.clone()));
        let mark = field(&both, columns.len());
        let over = Over {
            partition_by: keys.collect::<Result<_>>()?,
            order_by: vec![mark.clone().sort(true, false)],
            frame: WindowFrame::new(None),
        };
        let number = over.function("row_number", Vec::new(), self.zone())?.expr;
        let rights = over.call(count_udaf(), vec![mark], None);
        let place = number - rights.clone();
        let is_kept = match (intersects, all) {
            (true, true) => place.between(lit(1i64), rights),
            (false, true) => place.gt(rights),
            (true, false) => place.eq(lit(1i64)).and(rights.gt(lit(0i64))),
            (false, false) => place.eq(lit(1i64)).and(rights.eq(lit(0i64))),
        };
        let mut test = [unnamed(Term::boolean(is_kept))];
        let numbered = add_windows(both, &mut test, &[])?;
        let [test] = test;
        Ok(Relation::project(filter(numbered, test.term.expr)?, columns)?.plan)
    }
}

fn union(left: Relation, right: Relation) -> Result<LogicalPlan> {
    let both = LogicalPlanBuilder::from(left.plan).union(right.plan)?;
    Ok(both.build()?)
}
