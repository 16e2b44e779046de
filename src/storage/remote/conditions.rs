//! Turns a filter into a condition for another database.
//!
//! The filter is applied again to the rows that come, so the condition may let more pass, but never
//! fewer. That is why text is only tested for equality: under any collation, equal bytes are equal.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use itertools::Itertools;

use super::connection::RemoteColumn;
use crate::catalog::DatabaseKind;
use crate::sql::statement::quote_string;
use crate::types::{PgType, Tz, to_text};

#[recursive::recursive]
pub(super) fn condition(
    filter: &Expr,
    columns: &[RemoteColumn],
    kind: DatabaseKind,
) -> Option<String> {
    let column = |expr: &Expr| {
        let name = &expr.try_as_col()?.name;
        columns.iter().find(|column| column.name == *name)
    };
    let flag = |expr| column(expr).filter(|column| column.pg_type == Some(PgType::Bool));
    match filter {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::And | Operator::Or),
            right,
        }) => {
            match (
                condition(left, columns, kind),
                condition(right, columns, kind),
            ) {
                (Some(left), Some(right)) => Some(format!("({left} {op} {right})")),
                (left, right) => left.or(right).filter(|_| *op == Operator::And),
            }
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let (column, op, value) = match column(left) {
                Some(column) => (column, *op, right),
                None => (column(right)?, op.swap()?, left),
            };
            let is_order = matches!(
                op,
                Operator::NotEq | Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq
            );
            let value = literal(value, column, is_order, kind)
                .filter(|_| is_order || op == Operator::Eq)?;
            Some(format!("{} {op} {value}", column.sql))
        }
        Expr::InList(test) if !test.list.is_empty() => {
            let column = column(&test.expr)?;
            let values = test
                .list
                .iter()
                .map(|value| literal(value, column, test.negated, kind));
            let values = values.collect::<Option<Vec<_>>>()?.into_iter().join(", ");
            Some(format!(
                "{} {}IN ({values})",
                column.sql,
                if test.negated { "NOT " } else { "" }
            ))
        }
        Expr::IsNull(expr) => Some(format!("{} IS NULL", column(expr)?.sql)),
        Expr::IsNotNull(expr) => Some(format!("{} IS NOT NULL", column(expr)?.sql)),
        Expr::Not(expr) => Some(format!("NOT {}", flag(expr)?.sql)),
        _ => Some(flag(filter)?.sql.clone()),
    }
}

/// `expr` as SQL, if it is a value that both databases compare with `column` alike.
fn literal(
    expr: &Expr,
    column: &RemoteColumn,
    needs_order: bool,
    kind: DatabaseKind,
) -> Option<String> {
    use PgType::{
        AnyNumeric, Bpchar, Date, Int2, Int4, Int8, Numeric, Text, Timestamp, Timestamptz, Varchar,
    };
    let value: &ScalarValue = expr.as_literal()?;
    let text = to_text(&value.to_array().ok()?, 0, Tz::UTC).ok()??;
    match (column.pg_type?, PgType::from_arrow(&value.data_type())?) {
        (
            Int2 | Int4 | Int8 | Numeric(..) | AnyNumeric,
            Int2 | Int4 | Int8 | Numeric(..) | AnyNumeric,
        ) => Some(text),
        (Date, Date) | (Timestamp, Timestamp) | (Timestamptz, Timestamptz) => {
            let is_ordinary =
                text.find('-') == Some(4) && !text.starts_with('0') && !text.ends_with("BC");
            let text = if kind == DatabaseKind::Mysql {
                text.trim_end_matches("+00")
            } else {
                &text
            };
            is_ordinary.then(|| format!("'{text}'"))
        }
        // What a backslash means depends on the other server's settings.
        (Text | Varchar(_) | Bpchar(_), Text) if !needs_order && !text.contains('\\') => {
            (column.is_unicode || text.is_ascii()).then(|| quote_string(&text))
        }
        _ => None,
    }
}
