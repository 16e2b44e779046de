//! Arithmetic on times as microseconds since 1970: ranges, and the periods of a grain.

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveTime, Offset, TimeZone};
use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;

use crate::catalog::TimeRange;
use crate::ops::integers;
use crate::sql::Grain;
use crate::types::{Format, PgType, Result, Tz, parse_value, to_text};

const SECOND: i64 = 1_000_000;
pub(super) const HOUR: i64 = 3600 * SECOND;
pub(super) const DAY: i64 = 24 * HOUR;

/// Whether `data_type` is a date or a timestamp.
pub fn is_time(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::Date32 | DataType::Timestamp(TimeUnit::Microsecond, _)
    )
}

/// Whether `data_type` is `timestamptz`, rather than a reading of the clocks.
pub fn is_instant(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(_)))
}

/// The time of each row of a date or timestamp column.
pub fn times(array: &ArrayRef) -> Vec<i64> {
    let unit = if *array.data_type() == DataType::Date32 {
        DAY
    } else {
        1
    };
    let mut times = integers(array).unwrap_or_default();
    for (row, time) in times.iter_mut().enumerate() {
        *time = if array.is_null(row) {
            TimeRange::NULL.start
        } else {
            within(time.saturating_mul(unit))
        };
    }
    times
}

/// The time of a date or timestamp that is not NULL.
pub fn time_of(value: &ScalarValue) -> Option<i64> {
    match value {
        ScalarValue::Date32(days) => days.map(|days| within(i64::from(days).saturating_mul(DAY))),
        ScalarValue::TimestampMicrosecond(time, _) => time.map(within),
        _ => None,
    }
}

fn within(time: i64) -> i64 {
    time.clamp(TimeRange::NOT_NULL.start, TimeRange::NOT_NULL.end - 1)
}

/// The first value of `data_type` that is not before `time`.
pub fn value_from(time: i64, data_type: &DataType) -> ScalarValue {
    match data_type {
        DataType::Timestamp(_, zone) => ScalarValue::TimestampMicrosecond(Some(time), zone.clone()),
        _ => ScalarValue::Date32(Some(
            (time.div_euclid(DAY) + i64::from(time.rem_euclid(DAY) > 0)) as i32,
        )),
    }
}

/// The time of a value of `data_type` that is written as text in `zone`.
pub fn parse_time(text: &str, data_type: &DataType, zone: Tz) -> Result<i64> {
    let pg_type = PgType::from_arrow(data_type).expect("a time has a type");
    let value = parse_value(text.as_bytes(), Format::Text, pg_type, zone)?;
    Ok(time_of(&value).expect("text is not NULL"))
}

/// The time that a value of `data_type` has at an instant, for someone in `zone`.
pub fn reading(instant: i64, data_type: &DataType, zone: Tz) -> i64 {
    let clocks = Calendar {
        zone: (!is_instant(data_type)).then_some(zone),
        ..Calendar::DAYS
    };
    clocks.local(instant)
}

pub fn time_text(time: i64, data_type: &DataType, zone: Tz) -> Result<String> {
    Ok(to_text(&value_from(time, data_type).to_array()?, 0, zone)?.unwrap_or_default())
}

/// Cuts time into the periods of a grain, on the clocks of `zone` if there is one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Calendar {
    pub grain: Grain,
    pub zone: Option<Tz>,
}

impl Calendar {
    pub const DAYS: Self = Self {
        grain: Grain::Day,
        zone: None,
    };

    /// The period that holds `time`. NULL, and a time beyond the calendar, is a period by itself.
    pub fn period(self, time: i64) -> TimeRange {
        let alone = TimeRange {
            start: time,
            end: time.saturating_add(1),
        };
        self.try_period(time)
            .filter(|period| period.contains(time))
            .unwrap_or(alone)
    }

    fn try_period(self, time: i64) -> Option<TimeRange> {
        let local = self.local(time);
        let date = DateTime::from_timestamp_micros(local)?.date_naive();
        let fixed = |length: i64| {
            let start = time - local.rem_euclid(length);
            Some(TimeRange {
                start,
                end: start + length,
            })
        };
        let months = |count: u32| {
            let start = date
                .with_day(1)?
                .with_month0(date.month0() / count * count)?;
            Some((start, start.checked_add_months(Months::new(count))?))
        };
        let days = |back: u32, count: u64| {
            let start = date.checked_sub_days(Days::new(back.into()))?;
            Some((start, start.checked_add_days(Days::new(count))?))
        };
        let (start, end) = match self.grain {
            Grain::Second => return fixed(SECOND),
            Grain::Minute => return fixed(60 * SECOND),
            Grain::Hour => return fixed(HOUR),
            Grain::Day => days(0, 1)?,
            Grain::Week => days(date.weekday().num_days_from_monday(), 7)?,
            Grain::Month => months(1)?,
            Grain::Quarter => months(3)?,
            Grain::Year => months(12)?,
        };
        let midnight = |date: NaiveDate| {
            self.instant(date.and_time(NaiveTime::MIN).and_utc().timestamp_micros())
        };
        Some(TimeRange {
            start: midnight(start),
            end: midnight(end),
        })
    }

    /// The start of the period that holds `time`.
    pub fn floor(self, time: i64) -> i64 {
        self.period(time).start
    }

    /// The first start of a period that is not before `time`.
    pub fn ceil(self, time: i64) -> i64 {
        let period = self.period(time);
        if period.start == time {
            time
        } else {
            period.end
        }
    }

    pub(super) fn offset(self, time: i64) -> i64 {
        let at = self.zone.zip(DateTime::from_timestamp_micros(time));
        at.map_or(0, |(zone, at)| {
            i64::from(
                zone.offset_from_utc_datetime(&at.naive_utc())
                    .fix()
                    .local_minus_utc(),
            ) * SECOND
        })
    }

    /// What the clocks show at `time`.
    pub(super) fn local(self, time: i64) -> i64 {
        time.saturating_add(self.offset(time))
    }

    /// The first time at which the clocks have reached `local`.
    pub(super) fn instant(self, local: i64) -> i64 {
        let by_offset_at = |at: i64| local.saturating_sub(self.offset(at));
        let (before, after) = (
            by_offset_at(local.saturating_sub(DAY)),
            by_offset_at(local.saturating_add(DAY)),
        );
        let (early, late) = (before.min(after), before.max(after));
        if self.local(early) >= local {
            early
        } else {
            late
        }
    }
}

/// Whether every period of `fine` lies within one of `coarse`. Weeks straddle months and years.
pub fn nests(fine: Grain, coarse: Grain) -> bool {
    fine == coarse || (fine < coarse && fine != Grain::Week)
}
