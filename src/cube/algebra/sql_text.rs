//! Prints a planned expression as SQL that plans to the same, for reasons and their cures.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr};
use itertools::Itertools;

use crate::sql::statement::quote_string;
use crate::sql::{aggregate_text, as_arithmetic};
use crate::types::{PgType, Tz, to_text};

/// `expr` as a user would write it, with columns spelled by `name`.
pub fn sql_text(expr: &Expr, name: &dyn Fn(&Column) -> String) -> String {
    let text = nested(expr, name);
    match text
        .strip_prefix('(')
        .and_then(|text| text.strip_suffix(')'))
    {
        Some(bare) if matches!(expr, Expr::BinaryExpr(_)) || as_arithmetic(expr).is_some() => {
            bare.into()
        }
        _ => text,
    }
}

fn nested(expr: &Expr, name: &dyn Fn(&Column) -> String) -> String {
    let text = |expr: &Expr| nested(expr, name);
    // A column with no table displays as its name, so one can stand in for any text.
    let printed = |expr: &Expr| Expr::from(Column::new_unqualified(text(expr)));
    match expr {
        Expr::Column(column) => name(column),
        Expr::Literal(value, _) => literal(value).unwrap_or_else(|| "NULL".into()),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            format!("({} {op} {})", text(left), text(right))
        }
        Expr::InList(list) => {
            let not = if list.negated { "NOT " } else { "" };
            format!(
                "({} {not}IN ({}))",
                text(&list.expr),
                list.list.iter().map(text).join(", ")
            )
        }
        Expr::Cast(cast) => match PgType::of_field(&cast.field) {
            Some(to) => format!("CAST({} AS {to})", sql_text(&cast.expr, name)),
            None => text(&cast.expr),
        },
        Expr::ScalarFunction(call) if call.name() == "struct" => {
            format!("({})", call.args.iter().map(text).join(", "))
        }
        Expr::ScalarFunction(call) => call
            .func
            .schema_name(&call.args.iter().map(printed).collect_vec())
            .unwrap_or_default(),
        Expr::AggregateFunction(call) => {
            let arguments = call
                .params
                .args
                .iter()
                .map(|argument| sql_text(argument, name))
                .join(", ");
            let is_constant = call
                .params
                .args
                .iter()
                .all(|argument| argument.as_literal().is_some_and(|value| !value.is_null()));
            let whole = match call.func.name() {
                "count" if is_constant && !call.params.distinct => "count(*)".into(),
                _ => aggregate_text(&call.func, call.params.distinct, &arguments),
            };
            match &call.params.filter {
                Some(filter) => format!("{whole} FILTER (WHERE {})", sql_text(filter, name)),
                None => whole,
            }
        }
        other => {
            let shown = other
                .clone()
                .map_children(|child| Ok(Transformed::yes(printed(&child))));
            shown
                .map(|shown| shown.data.to_string())
                .unwrap_or_default()
        }
    }
}

fn literal(value: &ScalarValue) -> Option<String> {
    let text = to_text(&value.to_array().ok()?, 0, Tz::UTC).ok()??;
    Some(match PgType::from_arrow(&value.data_type())? {
        PgType::Bool => value.to_string(),
        PgType::Int4 | PgType::Int8 | PgType::Numeric(..) => text,
        PgType::Text => quote_string(&text),
        other => format!("CAST({} AS {other})", quote_string(&text)),
    })
}
