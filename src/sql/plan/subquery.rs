//! Subqueries in expressions, and `ANY` and `ALL`.

use std::sync::Arc;

use datafusion::common::{Column, Spans};
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, Subquery};
use datafusion::sql::sqlparser::ast::{self, Expr as Sql};

use super::predicate::balanced;
use super::relation::Relation;
use super::scope::Scope;
use super::select::filter;
use crate::sql::optimize::{outer_references, rows_of};
use crate::sql::scalar::{Kernel, Quantifier, Term, plain};
use crate::types::{Result, SqlState, array_elements};

impl Scope<'_> {
    /// `left op ANY (right)` or `left op ALL (right)`.
    pub fn quantified(&self, left: &Sql, quantifier: Quantifier, right: &Sql) -> Result<Expr> {
        let elements = match right {
            Sql::Subquery(query) => return self.compared_with(left, quantifier, query),
            Sql::Array(array) if !array.elem.is_empty() => self.terms(&array.elem)?,
            _ => match self.term(right)? {
                ref array
                    if array.pg_type.is_none()
                        && let Ok(text) = array.constant_text("") =>
                {
                    array_elements(text)?
                        .into_iter()
                        .map(Term::unknown)
                        .collect()
                }
                array => return quantifier.over(self.term(left)?, array, self.zone()),
            },
        };
        // An array that is written out becomes plain comparisons, which prune files and cuboids.
        let value = self.term(left)?;
        if let Some(negated) = quantifier.negated_in() {
            return self.in_list(value, elements, negated);
        }
        let tests = elements
            .into_iter()
            .map(|element| self.compare(value.repeat()?, quantifier.op, element));
        let connective = if quantifier.all {
            Operator::And
        } else {
            Operator::Or
        };
        Ok(balanced(tests.collect::<Result<_>>()?, connective))
    }

    /// Compares a value with the rows of a subquery of one column.
    pub fn compared_with(
        &self,
        value: &Sql,
        quantifier: Quantifier,
        query: &ast::Query,
    ) -> Result<Expr> {
        let (value, relation) = (self.term(value)?, self.one_column(query)?);
        let pair = vec![value, relation.columns[0].term.clone().or_text()?];
        let mut pair = self.searchable(&quantifier.op.to_string(), pair)?;
        let mut relation = relation.with_terms(pair.split_off(1))?;
        // DataFusion cannot join on a column of no table, as that of `VALUES` or a `UNION` is.
        if let None | Some(Expr::Column(Column { relation: None, .. })) =
            relation.plan.head_output_expr()?
        {
            let rows = self.derive(relation, None)?;
            let column = self
                .inner(&rows.columns, rows.plan.schema())
                .wildcard(None)?;
            relation = Relation::project(rows.plan, column)?;
        }
        let subquery = subquery(relation.plan)?;
        let value = Box::new(pair.remove(0).expr);
        let which = if quantifier.all {
            SetQuantifier::All
        } else {
            SetQuantifier::Any
        };
        Ok(match quantifier.negated_in() {
            Some(negated) => Expr::InSubquery(InSubquery::new(value, subquery, negated)),
            None => Expr::SetComparison(SetComparison::new(value, subquery, quantifier.op, which)),
        })
    }

    /// `(a, b) IN (query)`, where NULL is as good as false.
    pub fn row_in(&self, row: &[Sql], query: &ast::Query, clause: &str) -> Result<Expr> {
        let rows = self.derive(self.query(query)?, None)?;
        if rows.columns.len() != row.len() {
            let how = if rows.columns.len() > row.len() {
                "many"
            } else {
                "few"
            };
            return Err(SqlState::SYNTAX_ERROR.error(format!("subquery has too {how} columns")));
        }
        // The row's names mean what they do outside the subquery.
        let inside = self.inner(&[], rows.plan.schema());
        let equalities = row.iter().zip(&rows.columns).map(|(value, column)| {
            self.compare(
                column.term.clone(),
                Operator::Eq,
                inside.scalar(value, clause)?,
            )
        });
        let equal = balanced(equalities.collect::<Result<_>>()?, Operator::And);
        let matching = subquery(filter(rows.plan, equal)?)?;
        Ok(Expr::Exists(Exists::new(matching, false)))
    }

    pub fn exists(&self, query: &ast::Query, negated: bool) -> Result<Expr> {
        Ok(Expr::Exists(Exists::new(
            subquery(self.query(query)?.plan)?,
            negated,
        )))
    }

    pub fn scalar_subquery(&self, query: &ast::Query) -> Result<Term> {
        value_of(self.one_column(query)?)
    }

    /// `ARRAY(query)`.
    pub fn array_subquery(&self, query: &ast::Query) -> Result<Term> {
        let relation = self.one_column(query)?;
        let pg_type = relation.columns[0].term.type_or_text().array()?;
        Ok(Term::new(rows_of(subquery(relation.plan)?), pg_type))
    }

    fn one_column(&self, query: &ast::Query) -> Result<Relation> {
        let relation = self.query(query)?;
        match relation.columns.len() {
            1 => Ok(relation),
            _ => Err(SqlState::SYNTAX_ERROR.error("subquery must return only one column")),
        }
    }
}

/// The value in a relation of one column and at most one row.
pub fn value_of(relation: Relation) -> Result<Term> {
    let pg_type = relation.columns[0].term.type_or_text();
    // With no row it is NULL, though DataFusion holds it never to be if its column never is.
    let value = Term::new(Expr::ScalarSubquery(subquery(relation.plan)?), pg_type);
    Ok(or_null(value))
}

/// The same value, of which the optimizer knows nothing.
pub fn or_null(value: Term) -> Term {
    let pg_type = value.type_or_text();
    plain!("or_null", |args, _| Ok(Arc::clone(&args[0]))).call(vec![value], pg_type)
}

pub fn subquery(plan: LogicalPlan) -> Result<Subquery> {
    Ok(Subquery {
        outer_ref_columns: outer_references(&plan)?,
        subquery: Arc::new(plan),
        spans: Spans::new(),
    })
}
