//! The text of dates, times and intervals, in PostgreSQL's default styles.

use datafusion::arrow::datatypes::IntervalMonthDayNano;

use super::number::{integer, padded};
use crate::types::Tz;
use crate::types::calendar::{DAY, SECOND, civil, utc_offset};

pub fn date(days: i32, out: &mut Vec<u8>) {
    let era = year_month_day(days.into(), out);
    out.extend_from_slice(era);
}

/// Writes a `timestamptz` as seen in `zone`, or without one a `timestamp`.
pub fn timestamp(micros: i64, zone: Option<Tz>, out: &mut Vec<u8>) {
    let offset = zone.map(|zone| utc_offset(micros, zone));
    let local = micros.saturating_add(offset.unwrap_or(0));
    let era = year_month_day(local.div_euclid(DAY), out);
    out.push(b' ');
    clock(local.rem_euclid(DAY) as u64, out);
    if let Some(offset) = offset {
        out.push(if offset < 0 { b'-' } else { b'+' });
        clock(offset.unsigned_abs(), out);
        while out.ends_with(b":00") {
            out.truncate(out.len() - 3);
        }
    }
    out.extend_from_slice(era);
}

/// Writes hours, minutes, seconds and any fraction.
pub fn clock(micros: u64, out: &mut Vec<u8>) {
    let (seconds, fraction) = (micros / SECOND as u64, micros % SECOND as u64);
    match seconds / 3600 {
        hours @ ..100 => out.extend_from_slice(&pair(hours as u32)),
        hours => integer(hours, out),
    }
    let ([m1, m2], [s1, s2]) = (
        pair((seconds / 60 % 60) as u32),
        pair((seconds % 60) as u32),
    );
    out.extend_from_slice(&[b':', m1, m2, b':', s1, s2]);
    if fraction != 0 {
        out.push(b'.');
        padded(fraction, 6, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

pub fn interval(value: IntervalMonthDayNano, out: &mut Vec<u8>) {
    // Whether the part before was negative, once there is one. A plus sign shows only after it.
    let mut previous = None;
    let mut start_part = |negative: bool, out: &mut Vec<u8>| {
        if previous.is_some() {
            out.push(b' ');
        }
        match (negative, previous.replace(negative)) {
            (true, _) => out.push(b'-'),
            (false, Some(true)) => out.push(b'+'),
            _ => {}
        }
    };
    for (count, unit) in [
        (value.months / 12, " year"),
        (value.months % 12, " mon"),
        (value.days, " day"),
    ] {
        if count != 0 {
            start_part(count < 0, out);
            integer(count.unsigned_abs(), out);
            out.extend_from_slice(unit.as_bytes());
            out.extend((count != 1).then_some(b's'));
        }
    }
    let micros = value.nanoseconds / 1000;
    if micros != 0 || (value.months == 0 && value.days == 0) {
        start_part(micros < 0, out);
        clock(micros.unsigned_abs(), out);
    }
}

/// Writes a date, and returns the suffix that ends the whole value.
fn year_month_day(days: i64, out: &mut Vec<u8>) -> &'static [u8] {
    let (year, month, day) = civil(days);
    let (year, era): (_, &[u8]) = if year > 0 {
        (year as u32, b"")
    } else {
        ((1 - year) as u32, b" BC")
    };
    if year >= 10_000 {
        integer(year / 10_000, out);
    }
    let [[c1, c2], [y1, y2], [m1, m2], [d1, d2]] =
        [year / 100 % 100, year % 100, month, day].map(pair);
    out.extend_from_slice(&[c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2]);
    era
}

#[inline]
fn pair(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}
