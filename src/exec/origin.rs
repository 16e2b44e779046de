//! Traces a column of a plan back to the table or view that it comes from, unchanged.

use std::sync::Arc;

use datafusion::common::{Column, TableReference};
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};

use crate::catalog::Oid;
use crate::ops::RawTable;
use crate::sql::Planned;
use crate::types::ResultColumn;

/// A relation, and the number of one of its columns.
pub(super) type Origin = (Oid, i16);

/// The qualifier of an inlined view's columns. No name in a query plans to one of two parts.
pub(super) fn view_qualifier(view: Oid) -> TableReference {
    TableReference::partial("view", view.0.to_string())
}

/// A query's columns, each with its origin.
pub(super) fn described(planned: &Planned) -> Arc<[ResultColumn]> {
    let describe = |(at, column): (usize, &ResultColumn)| ResultColumn {
        origin: origin(&planned.plan, at).map(|(oid, number)| (oid.0, number)),
        ..column.clone()
    };
    planned.columns.iter().enumerate().map(describe).collect()
}

/// The origin of a column that an expression of `node` refers to.
pub(super) fn origin_below(node: &LogicalPlan, column: &Column) -> Option<Origin> {
    let mut inputs = node.inputs().into_iter();
    let (input, at) =
        inputs.find_map(|input| Some((input, input.schema().maybe_index_of_column(column)?)))?;
    origin(input, at)
}

#[recursive::recursive]
fn origin(plan: &LogicalPlan, at: usize) -> Option<Origin> {
    let (qualifier, field) = plan.schema().iter().nth(at)?;
    if let Some(TableReference::Partial { table, .. }) = qualifier {
        return Some((Oid(table.parse().ok()?), at as i16 + 1));
    }
    let expr = match plan {
        LogicalPlan::TableScan(_) => {
            let table = RawTable::unbound(plan)?;
            return Some((table.oid, table.column(field.name())?.number));
        }
        LogicalPlan::SubqueryAlias(alias) => return origin(&alias.input, at),
        LogicalPlan::Projection(projection) => &projection.expr[at],
        LogicalPlan::Distinct(Distinct::On(distinct)) => &distinct.select_expr[at],
        LogicalPlan::Union(_) => return None,
        _ => return origin_below(plan, &Column::from((qualifier, field))),
    };
    match expr {
        Expr::Alias(alias) => origin_below(plan, alias.expr.try_as_col()?),
        _ => origin_below(plan, expr.try_as_col()?),
    }
}
