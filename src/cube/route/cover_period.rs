//! Applies a function of a time to the start of a stored period throughout which it is constant.
//!
//! With `DIMENSIONS (date_trunc('hour', ts))`:
//!
//! ```sql
//! floor(extract(epoch FROM ts) / 7200),  to_char(ts, 'YYYY')  -- before
//! floor(extract(epoch FROM d0) / 7200),  to_char(d0, 'YYYY')  -- after
//! ```
//!
//! The calendar alone says that a year is made of whole hours. Whether another zone's days are, or
//! buckets of so many seconds, depends on the offsets in force. But a function that never turns
//! back is constant in a period if it is the same at both ends, so that is tried on each period
//! that the cube has.

use std::cmp::Reverse;
use std::iter::successors;

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, col};
use itertools::Itertools;

use super::cover_expression::Cover;
use crate::catalog::TimeRange;
use crate::cube::algebra::{as_comparison, replace, without_lossless_casts};
use crate::cube::scan::Reading;
use crate::cube::time::{Calendar, DAY, is_instant, is_time, nests, times, value_from};
use crate::cube::truncation::{Shift, Span, Truncation};
use crate::ops::{Formula, Parameters};
use crate::sql::{self, Grain, as_time_function, monotone_input};
use crate::storage::{Cached, Owner};
use crate::types::{Result, Tz};

/// A dimension that has the periods of a time.
struct Periods<'a> {
    time: &'a Expr,
    data_type: DataType,
    dimension: usize,
    truncation: Truncation,
}

struct IsConstant(bool);

impl Cached for IsConstant {
    fn bytes(&self) -> usize {
        0
    }
}

impl Cover<'_> {
    pub fn by_period(&self, expr: &Expr) -> Option<Expr> {
        // A function such as the weekday does turn back, but the period that it reads does not.
        let (probe, calendar) = match as_time_function(expr) {
            Some(function) => {
                let input = function.input.get_type(&self.schema).ok().filter(is_time)?;
                let (grain, zone) = (function.grain, function.zone.filter(|_| is_instant(&input)));
                (function.input, Some(Calendar { grain, zone }))
            }
            None => (expr, None),
        };
        let mut stored = Vec::new();
        for time in successors(Some(probe), |&outer| monotone_input(outer)) {
            let data_type = time.get_type(&self.schema).ok()?;
            if is_time(&data_type) && without_lossless_casts(time, &self.schema) == time {
                let periods = |(dimension, truncation)| Periods {
                    time,
                    data_type: data_type.clone(),
                    dimension,
                    truncation,
                };
                stored.extend(self.model.truncations(time).map(periods));
            }
        }
        stored.retain(|periods| self.avoided != Some(periods.dimension));
        stored.sort_by_key(|periods| Reverse(periods.truncation.calendar.grain));
        let periods = stored.iter().find(|periods| {
            let own = periods.truncation.calendar;
            let nested = calendar.is_some_and(|c| c.zone == own.zone && nests(own.grain, c.grain));
            (nested && periods.time == probe) || self.is_constant(probe, calendar, periods)
        })?;
        let start = Reading::Dimension(periods.dimension).column().into();
        let zone = periods.truncation.zone().unwrap_or(Tz::UTC);
        let start = sql::cast(start, &periods.data_type, &self.schema, zone).ok()?;
        replace(expr, periods.time, &start).ok()
    }

    /// Whether `probe`, or its period in `calendar`, is the same at both ends of every period.
    fn is_constant(&self, probe: &Expr, calendar: Option<Calendar>, periods: &Periods) -> bool {
        // A time is not constant in its own period, which a cube with no periods yet could not show.
        let is_one_value = periods.data_type == DataType::Date32
            && periods.truncation.calendar.grain <= Grain::Day;
        if calendar.is_none() && !is_one_value && unshifted(probe, &self.schema) == periods.time {
            return false;
        }
        let question = format!("{:?} {probe:?} {calendar:?}", self.edition.owner);
        let Ok(merged) = self.edition.merged(self.cubes, periods.dimension) else {
            return false;
        };
        let values = merged
            .domain
            .values
            .slice(0, merged.domain.values.len() - 1);
        let item = periods.dimension as u64;
        let answer = self.cubes.cache.get(Owner::named(&question), item, || {
            // A function that fails at an end proves nothing, and no row need have that time.
            let same = self
                .at_ends(probe, periods, &values)
                .is_ok_and(|[first, last]| {
                    let Some(calendar) = calendar else {
                        return first == last;
                    };
                    let mut pairs = times(&first).into_iter().zip(times(&last));
                    pairs.all(|(first, last)| calendar.period(first) == calendar.period(last))
                });
            Ok(IsConstant(same))
        });
        answer.is_ok_and(|answer| answer.0)
    }

    /// `probe` at the first and at the last time of the period of each of `values`.
    fn at_ends(&self, probe: &Expr, periods: &Periods, values: &ArrayRef) -> Result<[ArrayRef; 2]> {
        let field = Field::new("time", periods.data_type.clone(), true);
        let schema = DFSchema::try_from(Schema::new(vec![field]))?;
        let probe = replace(probe, periods.time, &col("time"))?;
        let formula = Formula::compile(&probe, &schema, &self.cubes.state)?;
        let range = |start: i64| {
            let value = Span::exact(TimeRange {
                start,
                end: start + 1,
            });
            periods.truncation.preimage(value).possible
        };
        let ranges = times(values).into_iter().map(range).collect_vec();
        let step = if periods.data_type == DataType::Date32 {
            DAY
        } else {
            1
        };
        let at = |end: &dyn Fn(&TimeRange) -> i64| {
            let ends = ranges
                .iter()
                .map(|range| value_from(end(range), &periods.data_type));
            let null = ScalarValue::try_from(&periods.data_type)?;
            let ends = ScalarValue::iter_to_array(ends.chain([null]))?;
            formula.evaluate(ends.len(), |_| Ok(ends.clone()), &Parameters::default())
        };
        Ok([
            at(&|range| range.start)?,
            at(&|range| range.end.saturating_sub(step).max(range.start))?,
        ])
    }
}

/// If `expr` is a function of a time's period: a dimension that gives it in a cube of `zone`, and
/// the time. That makes a smaller cube than the time itself would.
pub fn period_text<'a>(
    expr: &'a Expr,
    schema: &DFSchema,
    zone: Option<Tz>,
    text: &dyn Fn(&Expr) -> String,
) -> Option<(String, &'a Expr)> {
    let function = as_time_function(expr)?;
    let data_type = function.input.get_type(schema).ok().filter(is_time)?;
    let (grain, time) = (
        format!("{:?}", function.grain).to_lowercase(),
        text(function.input),
    );
    let dimension = match function.zone {
        Some(own) if is_instant(&data_type) && Some(own) != zone => {
            format!("date_trunc('{grain}', {time}, '{own}')")
        }
        _ if function.truncates => text(expr),
        _ => format!("date_trunc('{grain}', {time})"),
    };
    Some((dimension, function.input))
}

/// If `condition` puts a bound on a column of times: a dimension that gives its days, and the
/// column. A bound within a day has that day read raw.
pub fn days_text<'a>(
    condition: &'a Expr,
    schema: &DFSchema,
    text: &dyn Fn(&Expr) -> String,
) -> Option<(String, &'a Expr)> {
    let (time, op, _) = as_comparison(condition)?;
    let time = unshifted(time, schema);
    if matches!(op, Operator::Eq | Operator::NotEq) || time.try_as_col().is_none() {
        return None;
    }
    let dimension = match time.get_type(schema).ok().filter(is_time)? {
        DataType::Date32 => text(time),
        _ => format!("date_trunc('day', {})", text(time)),
    };
    Some((dimension, time))
}

/// `time` without the casts that a comparison with another kind of time has put on it.
fn unshifted<'a>(time: &'a Expr, schema: &DFSchema) -> &'a Expr {
    let time = without_lossless_casts(time, schema);
    Shift::of(time, schema).map_or(time, |(_, input)| without_lossless_casts(input, schema))
}
