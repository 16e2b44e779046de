//! Days, months and time zones over microseconds since 1970.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use super::cast::out_of_range;
pub use crate::types::calendar::{DAY, HOUR, MINUTE, SECOND};
use crate::types::calendar::{local_to_utc, utc_offset};
use crate::types::{PgType, Result, Tz};

pub fn civil(micros: i64) -> Result<NaiveDateTime> {
    let moment = DateTime::from_timestamp_micros(micros);
    Ok(moment
        .ok_or_else(|| out_of_range(PgType::Timestamp))?
        .naive_utc())
}

pub fn micros(moment: NaiveDateTime) -> i64 {
    moment.and_utc().timestamp_micros()
}

pub fn midnight(date: NaiveDate) -> i64 {
    micros(date.and_time(NaiveTime::MIN))
}

/// The clock time in `zone` at an instant.
pub fn to_local(instant: i64, zone: Tz) -> Result<i64> {
    instant
        .checked_add(utc_offset(instant, zone))
        .ok_or_else(|| out_of_range(PgType::Timestamp))
}

/// The instant at a clock time in `zone`.
pub fn from_local(local: i64, zone: Tz) -> Result<i64> {
    local_to_utc(local, zone).ok_or_else(|| out_of_range(PgType::Timestamp))
}

/// A function's name with the zone that its value depends on.
pub fn zoned(name: String, zone: Option<Tz>) -> String {
    match zone {
        Some(zone) => format!("{name}[{zone}]"),
        None => name,
    }
}
