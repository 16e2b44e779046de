//! Literals and parameters.

use datafusion::logical_expr::lit;
use datafusion::sql::sqlparser::ast::{self, Value};

use super::scope::Scope;
use crate::sql::parameters::{no_parameter, parameter_index};
use crate::sql::scalar::Term;
use crate::types::{PgType, Result, SqlState, unsupported};

impl Scope<'_> {
    pub fn literal(&self, value: &Value) -> Result<Term> {
        match value {
            Value::Null => Ok(Term::unknown(None)),
            Value::Boolean(value) => Ok(Term::boolean(lit(*value))),
            Value::Number(digits, false) => number(digits),
            Value::SingleQuotedString(text)
            | Value::EscapedStringLiteral(text)
            | Value::UnicodeStringLiteral(text)
            | Value::NationalStringLiteral(text)
            | Value::DollarQuotedString(ast::DollarQuotedString { value: text, .. }) => {
                let written_in = self.statement.planner.literal_zone;
                Ok(match written_in == self.zone() {
                    true => Term::unknown(Some(text.clone())),
                    false => Term::unknown_in(text.clone(), written_in),
                })
            }
            Value::Placeholder(id) => {
                let index = parameter_index(id).ok_or_else(|| no_parameter(id))?;
                let statement = self.statement;
                statement
                    .parameters
                    .set(statement.parameters.get().max(index + 1));
                Ok(Term::parameter(
                    id.clone(),
                    statement.declared.get(index).copied().flatten(),
                ))
            }
            other => Err(unsupported(format!("the literal {other}"))),
        }
    }

    /// `INTERVAL '2 days'`, or `INTERVAL '2' DAY`.
    pub fn interval(&self, interval: &ast::Interval) -> Result<Term> {
        let value = self.term(&interval.value)?;
        let qualified = interval.last_field.is_some()
            || interval
                .leading_precision
                .is_some_and(|_| interval.leading_field == Some(ast::DateTimeField::Second))
            || interval.fractional_seconds_precision.is_some();
        let text = value.constant_text("an interval")?.trim();
        let text = match &interval.leading_field {
            None => text.to_owned(),
            Some(unit) if !qualified && text.parse::<i64>().is_ok() => format!("{text} {unit}"),
            Some(_) => {
                return Err(unsupported(interval).hint("Write the units inside the quotes."));
            }
        };
        Term::unknown(Some(text)).cast(PgType::Interval, self.zone())
    }
}

/// A number, in the first of `integer`, `bigint` and `numeric` that holds it.
pub fn number(digits: &str) -> Result<Term> {
    let digits = digits.replace('_', "");
    if let Ok(value) = digits.parse() {
        return Ok(Term::integer(value));
    }
    if let Ok(value) = digits.parse::<i64>() {
        return Ok(Term::new(lit(value), PgType::Int8));
    }
    let invalid = |_| SqlState::SYNTAX_ERROR.error(format!("invalid number {digits}"));
    Term::numeric(digits.parse().map_err(invalid)?)
}
