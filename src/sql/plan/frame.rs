//! A window's frame: `ROWS`, `GROUPS` or `RANGE`, and the offsets of its ends.
//!
//! DataFusion adds a `RANGE` offset in the key's own type, and takes an overflow for "unbounded".
//! So the key and the offsets are brought to a type in which the sum is exact.

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use datafusion::sql::sqlparser::ast::WindowFrameBound::{CurrentRow, Following, Preceding};
use datafusion::sql::sqlparser::ast::{self, Expr as Sql};
use itertools::Itertools;

use super::scope::Scope;
use crate::sql::scalar::{
    Grain, Term, as_time_function, is_float, is_integer, is_numeric, numeric,
};
use crate::types::PgType::{self, AnyNumeric, Float8, Int8, Interval, Timestamp};
use crate::types::calendar::{DAY, changes_clocks};
use crate::types::{Result, SqlState, unsupported};

impl Scope<'_> {
    /// Plans the frame of a window that is sorted by `keys`, which it may convert.
    pub fn frame(&self, frame: &ast::WindowFrame, keys: &mut [Term]) -> Result<WindowFrame> {
        let invalid = |fault| Err(SqlState::WINDOWING_ERROR.error(fault));
        let units = WindowFrameUnits::from(frame.units);
        let ends = [
            &frame.start_bound,
            frame.end_bound.as_ref().unwrap_or(&CurrentRow),
        ];
        let [start, end] = ends.map(|end| match end {
            Preceding(None) => 0,
            Preceding(_) => 1,
            CurrentRow => 2,
            Following(Some(_)) => 3,
            Following(None) => 4,
        });
        if start == 4 || end == 0 || start > end {
            return invalid("a frame cannot start after it ends");
        }
        let written = ends.into_iter().filter_map(|end| match end {
            Preceding(offset) | Following(offset) => offset.as_deref(),
            CurrentRow => None,
        });
        let offsets: Vec<_> = written.map(|offset| self.offset(offset)).try_collect()?;
        let offsets = match (units, keys) {
            (WindowFrameUnits::Groups, []) => {
                return invalid("GROUPS mode requires an ORDER BY clause");
            }
            _ if offsets.is_empty() => Vec::new(),
            (WindowFrameUnits::Range, [key]) => self.distances(key, offsets)?,
            (WindowFrameUnits::Range, _) => {
                return invalid("RANGE with an offset requires exactly one ORDER BY column");
            }
            _ => {
                let count = |offset: Term| {
                    let count = self.size(offset.cast(Int8, self.zone())?, Int8)?;
                    Ok(ScalarValue::UInt64(count.as_integer().map(|n| n as u64)))
                };
                offsets.into_iter().map(count).collect::<Result<_>>()?
            }
        };
        let is_backward = match &offsets[..] {
            [first, last] if start == end && start == 1 => may_be_less(first, last),
            [first, last] if start == end => may_be_less(last, first),
            _ => false,
        };
        if is_backward {
            return Err(unsupported("a frame whose start may be after its end"));
        }
        let mut offsets = offsets.into_iter();
        let mut offset = |written: &Option<_>| {
            let value = written.as_ref().and_then(|_| offsets.next());
            value.unwrap_or(ScalarValue::UInt64(None))
        };
        let [start, end] = ends.map(|end| match end {
            Preceding(written) => WindowFrameBound::Preceding(offset(written)),
            CurrentRow => WindowFrameBound::CurrentRow,
            Following(written) => WindowFrameBound::Following(offset(written)),
        });
        Ok(WindowFrame::new_bounds(units, start, end))
    }

    fn offset(&self, offset: &Sql) -> Result<Term> {
        // `sqlparser` takes any string here for an interval.
        let offset = match offset {
            Sql::Interval(interval) if interval.leading_field.is_none() => &interval.value,
            other => other,
        };
        self.inner(&[], &DFSchema::empty())
            .scalar(offset, "a window frame")
    }

    /// An offset as a constant of type `to`, which is not negative.
    fn size(&self, offset: Term, to: PgType) -> Result<Term> {
        if !offset.fits(to) {
            let found = offset.type_name();
            return Err(unsupported(format!(
                "an offset of type {found} on this key"
            )));
        }
        let offset = offset.cast(to, self.zone())?;
        let rough = offset.clone().order_key().cast(Float8, self.zone())?;
        match rough.as_literal() {
            Some(ScalarValue::Float64(Some(0.0..=f64::MAX))) => Ok(offset),
            Some(ScalarValue::Float64(Some(f64::INFINITY))) => {
                Err(unsupported("an infinite frame offset").hint("Write UNBOUNDED."))
            }
            Some(ScalarValue::Float64(None)) => {
                Err(SqlState::NULL_NOT_ALLOWED.error("frame offset must not be null"))
            }
            Some(_) => Err(SqlState::INVALID_FRAME_SIZE
                .error("invalid preceding or following size in window function")),
            None => Err(unsupported("a frame offset that is not a constant")),
        }
    }

    /// The offsets of a `RANGE` frame, in a type that adds exactly to what `key` becomes.
    fn distances(&self, key: &mut Term, offsets: Vec<Term>) -> Result<Vec<ScalarValue>> {
        let (zone, of) = (self.zone(), key.type_or_text());
        let (written, exact) = match of {
            _ if is_integer(of) => (Int8, numeric(0)),
            _ if is_numeric(of) => (AnyNumeric, AnyNumeric),
            _ if is_float(of) => (Float8, Float8),
            PgType::Date | Timestamp | PgType::Timestamptz => (Interval, Timestamp),
            PgType::Time | Interval => (Interval, Interval),
            _ => return Err(unsupported(format!("RANGE with an offset on type {of}"))),
        };
        let mut values = Vec::new();
        for offset in offsets {
            let mut offset = self.size(offset, written)?;
            if of == PgType::Time {
                offset = without_days(offset);
            }
            let offset = match exact {
                Timestamp => offset,
                _ => offset.cast(exact, zone)?.order_key(),
            };
            values.extend(offset.as_literal().cloned());
        }
        if of == PgType::Timestamptz {
            // Days and months pass on the zone's clock, and the rest is elapsed time.
            let spans = || values.iter().filter_map(parts);
            if spans().all(|(months, days, _)| months == 0 && days == 0) {
                return Ok(values);
            }
            let starts_day = as_time_function(&key.expr).is_some_and(|own| {
                own.truncates && own.grain >= Grain::Day && own.zone == Some(zone)
            });
            let whole_days = starts_day && spans().all(|(.., micros)| micros == 0);
            if !whole_days && changes_clocks(zone) {
                return Err(unsupported(format!(
                    "RANGE with days or months on a timestamptz in the time zone {zone}"
                ))
                .hint("Cast the key to timestamp or date, or give the offset in hours."));
            }
        }
        *key = key.clone().cast(exact, zone)?;
        Ok(values)
    }
}

/// An interval's months, days and microseconds.
fn parts(value: &ScalarValue) -> Option<(i128, i128, i128)> {
    let ScalarValue::IntervalMonthDayNano(Some(span)) = value else {
        return None;
    };
    let micros = span.nanoseconds / 1000;
    Some((span.months.into(), span.days.into(), micros.into()))
}

/// As in PostgreSQL, a time of day moves by an interval's hours and less.
fn without_days(mut offset: Term) -> Term {
    use datafusion::logical_expr::Expr::Literal;
    if let Literal(ScalarValue::IntervalMonthDayNano(Some(span)), _) = &mut offset.expr {
        (span.months, span.days) = (0, 0);
    }
    offset
}

/// Whether `a` is less than `b`, for any length of month.
fn may_be_less(a: &ScalarValue, b: &ScalarValue) -> bool {
    let Some((a, b)) = parts(a).zip(parts(b)) else {
        return a < b;
    };
    let month = if a.0 > b.0 { 28 } else { 31 };
    ((a.0 - b.0) * month + a.1 - b.1) * i128::from(DAY) + a.2 - b.2 < 0
}
