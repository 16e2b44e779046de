//! Expressions that stand outside any query: a column's default, or an argument of `EXECUTE`.

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast;
use tokio::task::block_in_place;

use super::Context;
use crate::catalog::Column;
use crate::ops::Formula;
use crate::sql::statement::parse_query;
use crate::types::{PgType, Result, SqlState};

impl Context {
    /// The formula for a column's default, if it has one.
    pub(super) fn default_of(&self, column: &Column) -> Result<Option<Formula>> {
        let compile = |text: &String| self.standalone(text, column.pg_type, "DEFAULT expression");
        column.default.as_ref().map(compile).transpose()
    }

    /// Checks a new default. An instant is written out, so that it no longer depends on the zone.
    pub(super) fn settle_default(&self, column: &mut Column) -> Result<()> {
        if let Some(instant) = self
            .default_of(column)?
            .as_ref()
            .and_then(Formula::as_constant)
            && column.pg_type == PgType::Timestamptz
            && let Some(text) = crate::types::to_text(&instant.to_array()?, 0, self.zone)?
        {
            column.default = Some(format!("'{text}'::timestamp with time zone"));
        }
        Ok(())
    }

    /// Compiles an expression, converted as if it were assigned to a column of `pg_type`.
    pub(super) fn standalone(&self, text: &str, pg_type: PgType, role: &str) -> Result<Formula> {
        let refuse = |state: SqlState, what| state.error(format!("cannot use {what} in {role}"));
        let planned =
            block_in_place(|| self.planner().insert_query(select(text)?, &[], &[pg_type]));
        let planned = planned.map_err(|error| match error.state {
            SqlState::UNDEFINED_COLUMN => {
                refuse(SqlState::FEATURE_NOT_SUPPORTED, "column reference")
            }
            _ => error,
        })?;
        if !planned.parameters.is_empty() {
            return Err(refuse(SqlState::UNDEFINED_PARAMETER, "parameter"));
        }
        let bound = self.answer_inquiries(planned.plan)?;
        let mut plan = &bound;
        let mut expr = Expr::from(plan.schema().qualified_field(0));
        while let LogicalPlan::Projection(projection) = plan {
            let inline = |part| match &part {
                Expr::Column(column) => {
                    let at = projection.schema.index_of_column(column)?;
                    Ok(Transformed::yes(projection.expr[at].clone().unalias()))
                }
                _ => Ok(Transformed::no(part)),
            };
            expr = expr.transform_up(inline)?.data;
            plan = &projection.input;
        }
        match plan {
            LogicalPlan::Aggregate(_) => {
                Err(refuse(SqlState::GROUPING_ERROR, "aggregate function"))
            }
            LogicalPlan::Window(_) => Err(refuse(SqlState::WINDOWING_ERROR, "window function")),
            LogicalPlan::EmptyRelation(_) if !crate::sql::has_subquery(&expr) => {
                Formula::compile(&expr, &DFSchema::empty(), &self.database.state)
            }
            _ => Err(refuse(SqlState::FEATURE_NOT_SUPPORTED, "subquery")),
        }
    }
}

fn select(expression: &str) -> Result<ast::Query> {
    parse_query(&format!("SELECT {expression}"))
}

/// The tree for `DEFAULT` as a value of this column.
pub(super) fn default_tree(column: &Column) -> Result<ast::Expr> {
    let query = select(column.default.as_deref().unwrap_or("NULL"))?;
    match query.body.as_select().map(|select| &select.projection[..]) {
        Some([ast::SelectItem::UnnamedExpr(expr)]) => Ok(expr.clone()),
        _ => Err(SqlState::DATA_CORRUPTED
            .error(format!("the default of \"{}\" is damaged", column.name))),
    }
}

/// Whether this is the keyword `DEFAULT`.
pub(super) fn is_default(expr: &ast::Expr) -> bool {
    matches!(expr, ast::Expr::Identifier(word)
        if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default"))
}
