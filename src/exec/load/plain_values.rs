//! `VALUES` of only literals and parameters, which need no planner.
//!
//! A cell is taken only where reading its text as the column's type gives what PostgreSQL's
//! assignment cast would. Anything else sends the whole statement to the planner.

use datafusion::arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{self, Expr, SetExpr, UnaryOperator, Value};

use super::Target;
use crate::exec::expression::is_default;
use crate::sql;
use crate::types::{ColumnParser, PgType, Result, Tz, to_text};

/// Rows whose every cell is plain.
pub(super) struct PlainValues<'a> {
    /// Row after row.
    cells: Vec<Cell<'a>>,
    pub parameters: Vec<PgType>,
}

enum Cell<'a> {
    Null,
    Text(&'a str),
    Negative(&'a str),
    Parameter(usize),
}

impl<'a> PlainValues<'a> {
    pub fn of(query: &'a ast::Query, target: &Target, declared: &[Option<PgType>]) -> Option<Self> {
        let SetExpr::Values(values) = &*query.body else {
            return None;
        };
        let has_clauses = query.with.is_some()
            || query.order_by.is_some()
            || query.limit_clause.is_some()
            || query.fetch.is_some()
            || !query.locks.is_empty();
        let is_ragged = values
            .rows
            .iter()
            .any(|row| row.content.len() != target.width());
        if has_clauses || is_ragged {
            return None;
        }
        let mut parameters = declared.to_vec();
        let mut cells = Vec::with_capacity(values.rows.len() * target.width());
        for row in &values.rows {
            for (expr, column) in row.content.iter().zip(target.columns()) {
                let cell = match is_default(expr) {
                    true => column.default.is_none().then_some(Cell::Null)?,
                    false => cell(expr, column.pg_type)?,
                };
                if let Cell::Parameter(index) = cell {
                    parameters.resize(parameters.len().max(index + 1), None);
                    let given = *parameters[index].get_or_insert(column.pg_type);
                    reads_as(given, column.pg_type).then_some(())?;
                }
                cells.push(cell);
            }
        }
        let parameters = parameters.into_iter().collect::<Option<_>>()?;
        Some(Self { cells, parameters })
    }

    /// Whole rows of the target's table.
    pub fn rows(&self, target: &Target, values: &[ScalarValue], zone: Tz) -> Result<RecordBatch> {
        let mut parsers = target.parsers(zone);
        for row in self.cells.chunks(target.width()) {
            for (cell, parser) in row.iter().zip(&mut parsers) {
                match *cell {
                    Cell::Null => parser.push_null(),
                    Cell::Text(text) => parser.push_text(text)?,
                    Cell::Negative(digits) => parser.push_text(&format!("-{digits}"))?,
                    Cell::Parameter(index) => {
                        let value = values
                            .get(index)
                            .ok_or_else(|| sql::no_parameter(&format!("${}", index + 1)))?;
                        match to_text(&value.to_array()?, 0, zone)? {
                            Some(text) => parser.push_text(&text)?,
                            None => parser.push_null(),
                        }
                    }
                }
            }
        }
        let arrays: Vec<_> = parsers.iter_mut().map(ColumnParser::finish).collect();
        target.complete(&arrays)
    }
}

fn cell(expr: &Expr, column: PgType) -> Option<Cell<'_>> {
    match expr {
        Expr::Value(literal) => match &literal.value {
            Value::Null => Some(Cell::Null),
            Value::Boolean(value) if column == PgType::Bool => {
                Some(Cell::Text(if *value { "t" } else { "f" }))
            }
            Value::Number(digits, _) => {
                let is_whole = digits.bytes().all(|byte| byte.is_ascii_digit());
                let given = if is_whole {
                    PgType::Int8
                } else {
                    PgType::AnyNumeric
                };
                reads_as(given, column).then_some(Cell::Text(digits))
            }
            Value::Placeholder(name) => {
                let number: u16 = name.strip_prefix('$')?.parse().ok()?;
                Some(Cell::Parameter(usize::from(number.checked_sub(1)?)))
            }
            value => string(value).map(Cell::Text),
        },
        Expr::UnaryOp {
            op: UnaryOperator::Minus,
            expr,
        } if matches!(&**expr, Expr::Value(v) if matches!(v.value, Value::Number(..))) => {
            let Cell::Text(digits) = cell(expr, column)? else {
                return None;
            };
            // An exact zero has no sign, which a float column would otherwise keep.
            let is_zero = digits.bytes().all(|byte| matches!(byte, b'0' | b'.'));
            Some(if is_zero {
                Cell::Text(digits)
            } else {
                Cell::Negative(digits)
            })
        }
        Expr::TypedString(typed) if !matches!(column, PgType::Varchar(_)) => {
            let text = string(&typed.value.value)?;
            (sql::pg_type(&typed.data_type).ok()? == column).then_some(Cell::Text(text))
        }
        _ => None,
    }
}

fn string(value: &Value) -> Option<&str> {
    match value {
        Value::SingleQuotedString(text) | Value::EscapedStringLiteral(text) => Some(text),
        _ => None,
    }
}

/// Whether assigning a `given` value to a column is the same as reading its text.
fn reads_as(given: PgType, column: PgType) -> bool {
    use PgType::{AnyNumeric, Float4, Float8, Int2, Int4, Int8, Numeric, Text, Varchar};
    match (given, column) {
        (Int2 | Int4 | Int8, Int2 | Int4 | Int8) => true,
        (Int2 | Int4 | Int8 | Numeric(..) | AnyNumeric, Numeric(..) | AnyNumeric) => true,
        (Int2 | Int4 | Int8 | Numeric(..) | AnyNumeric, Float4 | Float8) => true,
        (Text | Varchar(_), Text | Varchar(_)) => true,
        _ => given == column,
    }
}
