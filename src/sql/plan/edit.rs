//! The part of `UPDATE`, `DELETE`, `ON CONFLICT` and `RETURNING` that is a query.
//!
//! ```sql
//! UPDATE t SET a = a + u.b FROM u WHERE t.id = u.id RETURNING a * 2
//! SELECT t.row_number, a + u.b, (a + u.b) * 2 FROM t, u WHERE t.id = u.id ORDER BY 1
//! ```

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, Sort};
use datafusion::sql::sqlparser::ast;

use super::clause::forbid;
use super::planner::Typed;
use super::relation::{Output, Relation, field};
use super::scope::Scope;
use super::select::filter;
use super::source::{Source, expose};
use super::subquery::value_of;
use crate::sql::scalar::Term;
use crate::types::{PgType, Result, SqlState};

/// Its result has each chosen row's number, its assigned values and what is returned for it, in the
/// order of those numbers. A row that joins to several others comes several times.
pub struct Edit<'a> {
    pub with: Option<&'a ast::With>,
    /// The table's columns once for each of `names`, and then a `bigint` that numbers the rows.
    pub rows: &'a Typed,
    /// What the statement calls the table, and then any other version of its rows.
    pub names: &'a [String],
    pub columns: &'a [String],
    pub from: &'a [ast::TableWithJoins],
    pub selection: Option<&'a ast::Expr>,
    pub assignments: &'a [Assignment],
    pub returning: &'a [ast::SelectItem],
}

/// Positions among the table's columns, and what they are set to.
pub enum Assignment {
    Value(usize, Box<ast::Expr>),
    Row(Vec<usize>, Box<ast::Query>),
}

impl Assignment {
    pub fn positions(&self) -> &[usize] {
        match self {
            Self::Value(position, _) => std::slice::from_ref(position),
            Self::Row(positions, _) => positions,
        }
    }
}

impl Scope<'_> {
    pub fn edit(&self, edit: &Edit) -> Result<Relation> {
        let (mut source, number) = numbered(edit)?;
        if !edit.from.is_empty() {
            let always = &ast::JoinConstraint::None;
            source = self.join(source, self.from(edit.from)?, JoinType::Inner, always)?;
        }
        let (mut plan, mut columns) = (source.plan, source.columns);
        let schema = Arc::clone(plan.schema());
        let scope = self.inner(&columns, &schema);
        if let Some(condition) = edit.selection {
            plan = filter(plan, scope.condition(condition, "WHERE")?)?;
        }
        let mut assigned = Vec::new();
        for assignment in edit.assignments {
            for (&position, term) in assignment
                .positions()
                .iter()
                .zip(scope.assigned(assignment)?)
            {
                assigned.push((
                    position,
                    term.assign(edit.rows.types[position], self.zone())?,
                ));
            }
        }

        // The new values are computed once, and take the old ones' names for `RETURNING`.
        // Their own names start with a zero byte, which no column's has.
        let (old, mut outputs) = (schema.columns().into_iter().map(Expr::Column), vec![number]);
        let named =
            |(position, term): &(usize, Term)| term.expr.clone().alias(format!("\0{position}"));
        let all = old.chain(assigned.iter().map(named)).collect();
        let plan = LogicalPlan::Projection(Projection::try_new(all, Arc::new(plan))?);
        for (at, (position, _)) in (schema.fields().len()..).zip(assigned) {
            let term = Term::new(field(&plan, at), edit.rows.types[position]);
            columns[position].term = term.clone();
            let name = format!("\0{position}");
            outputs.push(Output { name, term });
        }
        for item in edit.returning {
            for output in self.inner(&columns, plan.schema()).select_item(item)? {
                forbid(&output.term.expr, "RETURNING")?;
                outputs.push(output);
            }
        }
        let Relation { plan, columns } = Relation::project(plan, outputs)?;
        let plan = LogicalPlan::Sort(Sort {
            expr: vec![field(&plan, 0).sort(true, false)],
            input: Arc::new(plan),
            fetch: None,
        });
        Ok(Relation { plan, columns })
    }

    fn assigned(&self, assignment: &Assignment) -> Result<Vec<Term>> {
        let (positions, row) = match assignment {
            Assignment::Value(_, value) => return Ok(vec![self.scalar(value, "UPDATE")?]),
            Assignment::Row(positions, query) => (positions, self.query(query)?),
        };
        check_row_width(positions.len(), row.columns.len())?;
        let value =
            |column: &Output| value_of(Relation::project(row.plan.clone(), vec![column.clone()])?);
        row.columns.iter().map(value).collect()
    }
}

/// Refuses `(a, b) = (1, 2, 3)`.
pub fn check_row_width(columns: usize, values: usize) -> Result<()> {
    match columns == values {
        true => Ok(()),
        false => {
            Err(SqlState::SYNTAX_ERROR.error("number of columns does not match number of values"))
        }
    }
}

/// The edited rows' columns, and apart from them their numbers, which no statement can name.
fn numbered(edit: &Edit) -> Result<(Source, Output)> {
    let mut source = expose(edit.rows.clone().into(), "#edited", None)?;
    source.columns.pop();
    let number = Output {
        name: "\0number".into(),
        term: Term::new(field(&source.plan, source.columns.len()), PgType::Int8),
    };
    let names = itertools::iproduct!(edit.names, edit.columns);
    for (column, (table, name)) in source.columns.iter_mut().zip(names) {
        (column.table, column.name) = (Some(table.clone()), name.clone());
    }
    Ok((source, number))
}
