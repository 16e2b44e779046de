//! `WITH RECURSIVE`.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::sql::sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};
use itertools::Itertools;

use super::relation::{Output, Relation};
use super::scope::{Named, Scope};
use super::source::rename;
use super::subquery::or_null;
use crate::sql::statement::{identifier, object_name};
use crate::types::{PgType, Result, SqlState, refuse_clauses};

impl Scope<'_> {
    /// Plans a query of a `WITH RECURSIVE` clause, which may name itself.
    pub fn recursive(&self, cte: &ast::Cte) -> Result<Relation> {
        let (name, query) = (identifier(&cte.alias.name), &cte.query);
        let invalid = |fault: &str| {
            SqlState::INVALID_RECURSION.error(format!("recursive query \"{name}\" {fault}"))
        };
        if uses(query, &name) == 0 {
            return self.query(query);
        }
        let SetExpr::SetOperation {
            left,
            op: SetOperator::Union,
            set_quantifier,
            right,
        } = query.body.as_ref()
        else {
            return Err(invalid(
                "does not have the form non-recursive-term UNION [ALL] recursive-term",
            ));
        };
        if uses(left, &name) > 0 || uses(right, &name) > 1 {
            return Err(invalid("must name itself once, and only after UNION"));
        }
        let has_more = query.with.is_some()
            || query.order_by.is_some()
            || query.limit_clause.is_some()
            || query.fetch.is_some();
        refuse_clauses(&[(has_more, "WITH, ORDER BY or LIMIT in a recursive query")])?;

        // Later rows may have more digits or characters than the first ones, unless those are padded.
        let mut first = self.set_expr(left)?;
        rename(&mut first.columns, &name, Some(&cte.alias))?;
        let widened = |column: &Output| match column.term.type_or_text() {
            padded @ PgType::Bpchar(_) => padded,
            other => other.with_typmod(-1),
        };
        let types = first.columns.iter().map(widened).collect_vec();
        let distinct = *set_quantifier != SetQuantifier::All;
        let as_types = |relation: Relation| {
            let columns = relation
                .columns
                .into_iter()
                .zip(&types)
                .map(|(column, to)| {
                    let term = match to {
                        PgType::Bpchar(_) => column.term.assign(*to, self.zone())?,
                        _ => column.term.cast(*to, self.zone())?,
                    };
                    // DataFusion finds the rows that it has seen by their bytes.
                    let term = if distinct { term.unpadded() } else { term };
                    // It also wants one metadata for both parts, and a computed field has none.
                    let term = or_null(term);
                    Ok(Output { term, ..column })
                });
            Relation::project(relation.plan, columns.collect::<Result<_>>()?)
        };
        let first = as_types(first)?;

        let fields = first.plan.schema().fields().iter().zip(&types);
        let schema = Schema::new(
            fields
                .map(|(field, of)| of.field(field.name(), true))
                .collect_vec(),
        );
        let plan = super::scan(
            name.clone(),
            Arc::new(CteWorkTable::new(&name, Arc::new(schema))),
        )?
        .build()?;
        let named = Named {
            name: name.clone(),
            relation: Relation::new(plan, first.heading()),
            reads: 1,
            uses: Default::default(),
            earlier: self.named,
        };
        let next = self.naming(&named).set_expr(right)?;
        if next.columns.len() != types.len() {
            return Err(SqlState::SYNTAX_ERROR
                .error("each UNION query must have the same number of columns"));
        }
        let fits = |(column, to): (&Output, &_)| column.term.fits(*to);
        if !next.columns.iter().zip(&types).all(fits) {
            return Err(SqlState::DATATYPE_MISMATCH
                .error(format!(
                    "the later rows of recursive query \"{name}\" do not fit the types of the first"
                ))
                .hint("Cast the output of the non-recursive term to the correct type."));
        }
        let heading = first.heading();
        let plan = LogicalPlanBuilder::from(first.plan)
            .to_recursive_query(name, as_types(next)?.plan, distinct)?
            .build()?;
        Ok(Relation::new(plan, heading))
    }
}

/// How often `tree` names a relation called `name`.
fn uses(tree: &impl ast::Visit, name: &str) -> usize {
    let mut count = 0;
    let _ = ast::visit_relations(tree, |relation| {
        count += usize::from(object_name(relation).is_ok_and(|parts| parts == [name]));
        ControlFlow::<()>::Continue(())
    });
    count
}
