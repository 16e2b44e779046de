//! Functions that keep the order of a time, and which times give which of their results.

use datafusion::common::DFSchema;
use datafusion::logical_expr::{Expr, ExprSchemable};

use super::algebra::without_lossless_casts;
use super::time::{Calendar, DAY, HOUR, is_instant, is_time, nests};
use crate::catalog::TimeRange;
use crate::sql::{Grain, as_conversion, as_time_function};
use crate::types::{PgType, Tz};

/// The times that surely pass a test, and those that may. The two differ only around a change of
/// the clocks, where readings repeat or are skipped.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub sure: TimeRange,
    pub possible: TimeRange,
}

/// Every input before the first time gives a result below some bound, and none from the second on.
type Crossing = (i64, i64);

impl Span {
    pub fn exact(range: TimeRange) -> Self {
        Self {
            sure: range,
            possible: range,
        }
    }

    fn preimage(self, crossing: impl Fn(i64) -> Crossing) -> Self {
        let cross = |bound: i64| match bound {
            _ if bound <= TimeRange::NOT_NULL.start || bound == i64::MAX => (bound, bound),
            _ => crossing(bound),
        };
        Self {
            sure: TimeRange {
                start: cross(self.sure.start).1,
                end: cross(self.sure.end).0,
            },
            possible: TimeRange {
                start: cross(self.possible.start).0,
                end: cross(self.possible.end).1,
            },
        }
    }
}

/// The cast between an instant and what the clocks of a zone show.
#[derive(Clone, Copy, Debug)]
pub struct Shift {
    zone: Tz,
    to_instant: bool,
}

impl Shift {
    /// The shift that `expr` is, and its operand.
    pub fn of<'a>(expr: &'a Expr, schema: &DFSchema) -> Option<(Self, &'a Expr)> {
        let (input, to @ (PgType::Timestamp | PgType::Timestamptz), Some(zone)) =
            as_conversion(expr)?
        else {
            return None;
        };
        let to_instant = to == PgType::Timestamptz;
        is_time(&input.get_type(schema).ok()?).then_some((Self { zone, to_instant }, input))
    }

    fn clocks(self) -> Calendar {
        Calendar {
            zone: Some(self.zone),
            ..Calendar::DAYS
        }
    }

    fn crossing(self, bound: i64) -> Crossing {
        let clocks = self.clocks();
        let (near, sign) = match self.to_instant {
            true => (bound, 1),
            false => (clocks.instant(bound), -1),
        };
        let offsets = |reach: i64| [-reach, reach].map(|by| clocks.offset(near.saturating_add(by)));
        let [before, after] = offsets(DAY);
        let [a, b] = offsets((after - before).abs()).map(|by| bound.saturating_add(sign * by));
        (a.min(b), a.max(b))
    }

    pub fn preimage(self, results: Span) -> Span {
        results.preimage(|bound| self.crossing(bound))
    }
}

/// An expression that cuts a time down to its period, such as `date_trunc('day', t)` or `t::date`.
#[derive(Clone, Copy, Debug)]
pub struct Truncation {
    pub calendar: Calendar,
    /// How the period's start becomes the result, if one is an instant and the other is not.
    shift: Option<Shift>,
}

impl Truncation {
    pub const DAYS: Self = Self {
        calendar: Calendar::DAYS,
        shift: None,
    };

    /// The truncation that `expr` is, and the innermost time that it cuts.
    pub fn of<'a>(expr: &'a Expr, schema: &DFSchema) -> Option<(Self, &'a Expr)> {
        let function = as_time_function(expr).filter(|function| function.truncates)?;
        let (mut grain, mut zone) = (function.grain, function.zone);
        let mut time = without_lossless_casts(function.input, schema);
        if let Some((inner, input)) = Self::of(time, schema) {
            let (fine, coarse) = (
                grain.min(inner.calendar.grain),
                grain.max(inner.calendar.grain),
            );
            if nests(fine, coarse) && zone.zip(inner.zone()).is_none_or(|(a, b)| a == b) {
                (grain, zone, time) = (coarse, zone.or(inner.zone()), input);
            }
        } else if let Some((shift, input)) = Shift::of(time, schema)
            && !shift.to_instant
            && grain >= Grain::Day
        {
            (zone, time) = (Some(shift.zone), input);
        }
        let input = time.get_type(schema).ok().filter(is_time)?;
        let to_instant = is_instant(&expr.get_type(schema).ok()?);
        let calendar = Calendar {
            grain,
            zone: zone.filter(|_| is_instant(&input)),
        };
        let shift = zone
            .filter(|_| is_instant(&input) != to_instant)
            .map(|zone| Shift { zone, to_instant });
        Some((Self { calendar, shift }, time))
    }

    /// The zone that it depends on.
    pub fn zone(self) -> Option<Tz> {
        self.calendar.zone.or(self.shift.map(|shift| shift.zone))
    }

    /// The results for the periods that make up `whole`.
    pub fn results(self, whole: TimeRange) -> TimeRange {
        whole.map(|start| match self.shift {
            None => start,
            Some(shift) if shift.to_instant => shift.clocks().instant(start),
            // A day whose midnight the clocks skip starts later, but its date does not.
            Some(shift) => Calendar::DAYS.floor(shift.clocks().local(start)),
        })
    }

    /// A range that holds the result of every input in `inputs`.
    pub fn image(self, inputs: TimeRange) -> TimeRange {
        self.results(TimeRange {
            start: self.calendar.floor(inputs.start),
            end: self.calendar.ceil(inputs.end),
        })
    }

    pub fn preimage(self, results: Span) -> Span {
        let Self { calendar, shift } = self;
        results.preimage(|bound| {
            let (low, high) = shift.map_or((bound, bound), |shift| shift.crossing(bound));
            // Where the clocks change at midnight, a period's result may lie after its start.
            let first = calendar.floor(low);
            let is_late = shift.is_none()
                && calendar.offset(first) != calendar.offset(first.saturating_add(2 * HOUR));
            let low = if is_late { first } else { calendar.ceil(low) };
            (low, calendar.ceil(high))
        })
    }
}
