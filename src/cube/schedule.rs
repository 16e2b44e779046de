//! Spans of time and recurring moments, as options give them.

use chrono::DateTime;
use croner::Cron;
use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNano};
use datafusion::common::ScalarValue;

use super::time::reading;
use crate::sql::add_interval;
use crate::types::{Format, PgType, Tz, parse_value};

/// An interval that goes forward.
#[derive(Clone, Copy, Debug)]
pub struct Age(IntervalMonthDayNano);

impl Age {
    pub fn parse(text: &str) -> Option<Self> {
        let value = parse_value(text.as_bytes(), Format::Text, PgType::Interval, Tz::UTC).ok()?;
        let ScalarValue::IntervalMonthDayNano(Some(span)) = value else {
            return None;
        };
        let fields = [span.months.into(), span.days.into(), span.nanoseconds];
        (fields.iter().all(|field| *field >= 0) && fields != [0; 3]).then_some(Self(span))
    }

    /// The value of `data_type` that was current this long before `now` in `zone`, if any was.
    pub fn ago(self, now: i64, data_type: &DataType, zone: Tz) -> Option<i64> {
        let instant = add_interval(now, self.0.wrapping_neg(), zone).ok()?;
        Some(reading(instant, data_type, zone))
    }
}

#[derive(Clone, Debug)]
pub enum Schedule {
    Every(Age),
    Cron(Box<Cron>),
}

impl Schedule {
    pub fn parse(text: &str) -> Option<Self> {
        let cron = || Some(Self::Cron(Box::new(text.parse().ok()?)));
        Age::parse(text).map(Self::Every).or_else(cron)
    }

    /// Its first moment after `last`, if it has another.
    pub fn next(&self, last: i64, zone: Tz) -> Option<i64> {
        match self {
            Self::Every(Age(span)) => add_interval(last, *span, zone).ok(),
            Self::Cron(cron) => {
                let last = DateTime::from_timestamp_micros(last)?.with_timezone(&zone);
                Some(
                    cron.find_next_occurrence(&last, false)
                        .ok()?
                        .timestamp_micros(),
                )
            }
        }
    }
}
