//! Casts. One that loses nothing is DataFusion's own node; any other is [`Convert`].

use bigdecimal::BigDecimal;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{self, Expr, lit};

use super::coerce::{family, is_float, is_integer, is_numeric, is_text};
use super::convert::Convert;
use super::decimal::{self, DIGITS, digits, numeric, with_digits};
use super::kernel::Kernel;
use super::term::{Term, type_name};
use crate::types::{Error, Format, PgType, Result, SqlState, Tz, parse_value, unsupported};

/// Casts an expression to an Arrow type, as SQL's `CAST` would.
pub fn cast(expr: Expr, to: &DataType, schema: &DFSchema, zone: Tz) -> Result<Expr> {
    let pg_type = PgType::from_arrow(to).ok_or_else(|| unsupported(format!("type {to}")))?;
    let expr = Term::of(expr, schema)?.cast(pg_type, zone)?.expr;
    Ok(match *to == pg_type.arrow() {
        true => expr,
        false => logical_expr::cast(expr, to.clone()),
    })
}

impl Term {
    /// `CAST(self AS to)`.
    pub fn cast(self, to: PgType, zone: Tz) -> Result<Self> {
        self.convert(to, zone, true)
    }

    /// The cast that stores a value in a column of type `to`.
    pub fn assign(self, to: PgType, zone: Tz) -> Result<Self> {
        let refused = |from| {
            let to_bool_or_back = (from == PgType::Bool) != (to == PgType::Bool);
            !is_text(to) && (is_text(from) || to_bool_or_back || !castable(from, to))
        };
        if self.is(refused) {
            let (to, from) = (type_name(to), self.type_name());
            return Err(SqlState::DATATYPE_MISMATCH
                .error(format!(
                    "column is of type {to} but expression is of type {from}"
                ))
                .hint("Rewrite or cast the expression."));
        }
        self.convert(to, zone, false)
    }

    /// `CAST(self AS numeric)`, which keeps the scale that the value has.
    pub fn into_numeric(self, zone: Tz) -> Result<Self> {
        if let Some((whole, scale)) = self.pg_type.and_then(digits) {
            return self.cast(with_digits(whole, scale), zone);
        }
        let text = self.as_literal().and_then(|value| value.try_as_str()?);
        // `BigDecimal` takes underscores anywhere.
        if let Some(text) = text.filter(|text| text.contains('_')) {
            parse_value(text.as_bytes(), Format::Text, PgType::AnyNumeric, zone)?;
        }
        match text.and_then(|text| text.trim().parse::<BigDecimal>().ok()) {
            Some(value) => Self::numeric(value),
            None => self.cast(PgType::AnyNumeric, zone),
        }
    }

    /// A `numeric` literal.
    pub fn numeric(value: BigDecimal) -> Result<Self> {
        let scale = value.fractional_digit_count();
        let whole = i128::from(value.digits()) - i128::from(scale);
        if whole > DIGITS.into() || scale > DIGITS.into() {
            return Err(decimal::overflow().detail(format!("A numeric holds {DIGITS} digits.")));
        }
        let pg_type = match value.digits() > DIGITS.into() {
            true => PgType::AnyNumeric,
            false => numeric(scale.max(0) as i8),
        };
        let array = decimal::write(vec![Some(value)], pg_type)?;
        Ok(Self::new(
            lit(ScalarValue::try_from_array(&array, 0)?),
            pg_type,
        ))
    }

    fn convert(self, to: PgType, zone: Tz, explicit: bool) -> Result<Self> {
        let Some(from) = self.pg_type else {
            return match self.expr {
                Expr::Placeholder(parameter) => {
                    let unlimited = match to {
                        PgType::Numeric(..) => PgType::AnyNumeric,
                        PgType::Varchar(_) | PgType::Bpchar(_) => to.with_typmod(-1),
                        PgType::Reg(_) => PgType::Text,
                        other => other,
                    };
                    Self::parameter(parameter.id, Some(unlimited)).convert(to, zone, explicit)
                }
                Expr::Literal(text, Some(note)) => {
                    let own = note
                        .inner()
                        .get(super::term::ZONE_KEY)
                        .and_then(|name| name.parse().ok());
                    Self::new(lit(text), PgType::Text).convert(to, own.unwrap_or(zone), explicit)
                }
                text => Self::new(text, PgType::Text).convert(to, zone, explicit),
            };
        };
        if from == to
            || (matches!(from, PgType::Text | PgType::Varchar(_))
                && matches!(to, PgType::Text | PgType::Varchar(None)))
        {
            return Ok(Self::new(self.expr, to));
        }
        if !castable(from, to) {
            let (from, to) = (type_name(from), type_name(to));
            return Err(SqlState::CANNOT_COERCE.error(format!("cannot cast type {from} to {to}")));
        }
        match self.system_step(to, zone, explicit)? {
            Ok(step) => step.convert(to, zone, explicit),
            Err(ordinary) => ordinary.convert_ordinary(from, to, zone, explicit),
        }
    }

    fn convert_ordinary(self, from: PgType, to: PgType, zone: Tz, explicit: bool) -> Result<Self> {
        let text = self.as_literal().and_then(|value| value.try_as_str()?);
        if let Some(text) = text.filter(|_| !is_text(to)) {
            let value = parse_value(text.as_bytes(), Format::Text, to, zone)?;
            return Ok(Self::new(lit(value), to));
        }
        if lossless(from, to) && self.as_literal().is_none() {
            return Ok(Self::new(logical_expr::cast(self.expr, to.arrow()), to));
        }
        let convert = Convert {
            to,
            zone: [from, to].contains(&PgType::Timestamptz).then_some(zone),
            truncates: explicit && matches!(to, PgType::Varchar(Some(_))),
        };
        Ok(convert.call(vec![self], to))
    }
}

pub fn castable(from: PgType, to: PgType) -> bool {
    use PgType::*;
    family(from).0 == family(to).0
        || is_text(from)
        || is_text(to)
        || super::system_cast::castable(from, to)
        || matches!(
            (from, to),
            (Bool, Int4)
                | (Int4, Bool)
                | (Timestamp | Timestamptz | Interval, Time)
                | (Time, Interval)
        )
}

/// Whether Arrow's cast gives the same value. It fails, as it should, past 38 digits.
pub fn lossless(from: PgType, to: PgType) -> bool {
    match (digits(from), digits(to), to) {
        (Some(_), _, PgType::AnyNumeric) => true,
        (Some(from), Some(wide), PgType::Numeric(precision, _)) => {
            from.1 <= wide.1 && (from.0 <= wide.0 || precision == DIGITS)
        }
        (Some(narrow), Some(wide), _) => is_integer(from) && narrow.0 <= wide.0,
        _ => matches!(
            (from, to),
            (PgType::Date, PgType::Timestamp) | (PgType::Float4, PgType::Float8)
        ),
    }
}

pub fn out_of_range(pg_type: PgType) -> Error {
    match pg_type {
        _ if is_numeric(pg_type) => decimal::overflow(),
        _ if is_float(pg_type) => {
            SqlState::NUMERIC_OUT_OF_RANGE.error("value out of range: overflow")
        }
        _ if is_integer(pg_type) => {
            SqlState::NUMERIC_OUT_OF_RANGE.error(format!("{pg_type} out of range"))
        }
        PgType::Timestamptz => out_of_range(PgType::Timestamp),
        PgType::Timestamp => SqlState::DATETIME_OVERFLOW.error("timestamp out of range"),
        _ => SqlState::DATETIME_OVERFLOW.error(format!("{pg_type} out of range")),
    }
}

pub fn underflow() -> Error {
    SqlState::NUMERIC_OUT_OF_RANGE.error("value out of range: underflow")
}
