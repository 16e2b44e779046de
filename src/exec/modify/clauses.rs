//! Plans `SET`, `WHERE` and `RETURNING`, over a table's rows or over rows that are at hand.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::Transformed;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{self, AssignmentTarget, Expr};
use itertools::Itertools;
use tokio::task::block_in_place;

use super::numbered::{EDITED_ROWS, is_edited_rows};
use crate::catalog::Table;
use crate::exec::ddl::position_of;
use crate::exec::expression::{default_tree, is_default};
use crate::exec::{Context, Rows, query};
use crate::sql::statement::column_of;
use crate::sql::{self, Assignment, Edit, Planned, Typed, check_row_width};
use crate::types::{PgType, Result, ResultColumn, SqlState, unsupported};

/// The clauses of a statement that look at each row.
#[derive(Default)]
pub struct Clauses<'a> {
    pub with: Option<&'a ast::With>,
    /// What they call the table, and then any other version of its rows.
    pub names: Vec<String>,
    pub from: &'a [ast::TableWithJoins],
    pub selection: Option<&'a Expr>,
    pub assignments: &'a [ast::Assignment],
    pub returning: &'a [ast::SelectItem],
}

/// A query for each chosen row's number, its assigned values and what is returned for it.
pub struct EditPlan {
    pub planned: Planned,
    /// The positions of the assigned columns.
    pub assigned: Vec<usize>,
}

impl Clauses<'_> {
    /// `rows` has the table's columns once for each name, and then each row's number.
    pub fn plan(
        &self,
        context: &Context,
        table: &Table,
        rows: &Typed,
        declared: &[Option<PgType>],
    ) -> Result<EditPlan> {
        let assignments = self.assignments.iter().map(|one| assignment(table, one));
        let assignments: Vec<_> = assignments.flatten_ok().try_collect()?;
        let assigned = assignments.iter().flat_map(Assignment::positions);
        if let Some(&twice) = assigned.clone().duplicates().next() {
            let name = &table.columns[twice].name;
            return Err(SqlState::SYNTAX_ERROR
                .error(format!("multiple assignments to same column \"{name}\"")));
        }
        let edit = Edit {
            with: self.with,
            rows,
            names: &self.names,
            columns: &table
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect_vec(),
            from: self.from,
            selection: self.selection,
            assignments: &assignments,
            returning: self.returning,
        };
        Ok(EditPlan {
            planned: block_in_place(|| context.planner().edit(&edit, declared))?,
            assigned: assigned.copied().collect(),
        })
    }

    /// Plans them for [`EditPlan::run_on`].
    pub fn plan_for_given(
        &self,
        context: &Context,
        table: &Table,
        declared: &[Option<PgType>],
    ) -> Result<EditPlan> {
        self.plan(
            context,
            table,
            &given_rows(table, self.names.len())?,
            declared,
        )
    }

    /// Whether they have more than constants, and so need the privilege to read the table's rows.
    pub fn reads(&self) -> bool {
        let find = |expr: &Expr| match expr {
            Expr::Value(_)
            | Expr::TypedString(_)
            | Expr::Cast { .. }
            | Expr::UnaryOp { .. }
            | Expr::Tuple(_) => Continue(()),
            _ if is_default(expr) => Continue(()),
            _ => Break(()),
        };
        let values = self.assignments.iter().map(|one| &one.value);
        !self.returning.is_empty()
            || !self.from.is_empty()
            || (values.chain(self.selection))
                .any(|expr| ast::visit_expressions(expr, find).is_break())
    }
}

/// What [`EditPlan::run_on`] gives rows to: so many `versions` of a table's columns, and a number.
pub fn given_rows(table: &Table, versions: usize) -> Result<Typed> {
    let columns = (0..versions).flat_map(|_| &table.columns);
    let types = columns
        .map(|column| column.pg_type)
        .chain([PgType::Int8])
        .collect_vec();
    let field = |(at, pg_type): (usize, &PgType)| pg_type.field(&format!("c{at}"), true);
    let schema = Schema::new(types.iter().enumerate().map(field).collect_vec());
    let none = MemTable::try_new(Arc::new(schema), vec![Vec::new()])?;
    let plan = sql::scan(EDITED_ROWS.into(), Arc::new(none))?.build()?;
    Ok(Typed { plan, types })
}

impl EditPlan {
    /// The columns of `RETURNING`, if the statement has it.
    pub fn returned(&self) -> Option<Arc<[ResultColumn]>> {
        let columns = &self.planned.columns[1 + self.assigned.len()..];
        (!columns.is_empty()).then(|| columns.into())
    }

    /// Runs it on whole rows, in one version for each name. They are numbered from 0.
    pub fn run_on(
        &self,
        context: &Context,
        versions: &[&RecordBatch],
        parameters: &[ScalarValue],
    ) -> Result<Rows> {
        let numbers = Int64Array::from_iter_values(0..versions[0].num_rows() as i64);
        let columns = versions.iter().flat_map(|rows| rows.columns()).cloned();
        let columns = columns.chain([Arc::new(numbers) as ArrayRef]).collect_vec();
        let mut planned = self.planned.clone();
        let give = |mut node: LogicalPlan| match (is_edited_rows(&node), &mut node) {
            (true, LogicalPlan::TableScan(scan)) => {
                let rows = RecordBatch::try_new(scan.source.schema(), columns.clone())?;
                let rows = MemTable::try_new(rows.schema(), vec![vec![rows]])?;
                scan.source = provider_as_source(Arc::new(rows));
                Ok(Transformed::yes(node))
            }
            _ => Ok(Transformed::no(node)),
        };
        planned.plan = planned.plan.transform_up_with_subqueries(give)?.data;
        query::run(context, planned, parameters)
    }
}

/// One item of `SET`, with `(a, b) = (1, 2)` taken apart and `DEFAULT` written out.
fn assignment(table: &Table, item: &ast::Assignment) -> Result<Vec<Assignment>> {
    let position = |name| position_of(&table.columns, &table.name, &column_of(name));
    let single = |position: usize, value: &Expr| {
        let value = match is_default(value) {
            true => default_tree(&table.columns[position])?,
            false => value.clone(),
        };
        Ok(Assignment::Value(position, Box::new(value)))
    };
    let positions: Vec<usize> = match &item.target {
        AssignmentTarget::ColumnName(name) => {
            return Ok(vec![single(position(name)?, &item.value)?]);
        }
        AssignmentTarget::Tuple(names) => names.iter().map(position).try_collect()?,
    };
    let values = match &item.value {
        Expr::Subquery(query) => return Ok(vec![Assignment::Row(positions, query.clone())]),
        Expr::Tuple(values) => values.iter().collect(),
        Expr::Function(ast::Function {
            name,
            args: ast::FunctionArguments::List(list),
            ..
        }) if column_of(name) == "row" => sql::positional(&list.args)?,
        _ => {
            return Err(unsupported("this source for several columns of SET")
                .hint("Write a subquery, or ROW(...)."));
        }
    };
    check_row_width(positions.len(), values.len())?;
    let pairs = positions.into_iter().zip(values);
    pairs
        .map(|(position, value)| single(position, value))
        .collect()
}
