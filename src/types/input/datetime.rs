//! Reads dates, times and timestamps: a date, then a time, then a zone and an era in any order.
//!
//! A date is `2026-01-31`, `2026/01/31`, `20260131`, `01/31/2026`, `Jan 31, 2026` or `31-Jan-2026`.

use std::ops::RangeInclusive;

use chrono::{Month, NaiveDate};

use super::scanner::Scanner;
use super::value::invalid_text;
use crate::types::calendar::{
    DAY, HOUR, MINUTE, SECOND, abbreviated_zone, local_to_utc, zone_named,
};
use crate::types::{Error, PgType, Result, SqlState, Tz};

/// Up to about the last year that Arrow's kernels handle.
pub const RANGE: RangeInclusive<i64> = crate::types::calendar::EARLIEST..=95_000_000 * DAY;

/// What a text says.
#[derive(Default)]
struct Parts {
    days: Option<i32>,
    time: Option<i64>,
    zone: Option<Zone>,
}

enum Zone {
    /// Microseconds ahead of UTC.
    Offset(i64),
    Named(Tz),
    /// One that [`abbreviated_zone`] knows.
    Abbreviated(String),
}

#[derive(Clone, Copy)]
enum Failure {
    Syntax,
    Range,
    Offset,
    Zone,
}

pub fn date(text: &str) -> Result<i32> {
    read(text, PgType::Date, |parts| {
        parts.days.ok_or(Failure::Syntax)
    })
}

pub fn time(text: &str) -> Result<i64> {
    read(text, PgType::Time, |parts| {
        parts.time.ok_or(Failure::Syntax)
    })
}

pub fn timestamp(text: &str) -> Result<i64> {
    read(text, PgType::Timestamp, |parts| parts.local())
}

pub fn timestamptz(text: &str, session_zone: Tz) -> Result<i64> {
    read(text, PgType::Timestamptz, |parts| {
        let local = parts.local()?;
        match parts.zone.unwrap_or(Zone::Named(session_zone)) {
            Zone::Offset(offset) => Ok(local - offset),
            Zone::Named(zone) => local_to_utc(local, zone).ok_or(Failure::Range),
            Zone::Abbreviated(name) => abbreviated_zone(&name, session_zone)
                .and_then(|zone| local_to_utc(local, zone))
                .ok_or(Failure::Range),
        }
    })
}

fn read<T>(
    text: &str,
    pg_type: PgType,
    finish: impl FnOnce(Parts) -> Result<T, Failure>,
) -> Result<T> {
    Parts::read(text.trim_ascii())
        .and_then(finish)
        .map_err(|failure| failure.error(text, pg_type))
}

impl Parts {
    fn read(text: &str) -> Result<Self, Failure> {
        if text.eq_ignore_ascii_case("epoch") {
            return Ok(Self {
                days: Some(0),
                time: None,
                zone: Some(Zone::Offset(0)),
            });
        }
        let mut scanner = Scanner(text);
        let mut parts = Self::default();
        let mut ahead = scanner;
        ahead.digits();
        let date = if ahead.eat(":") {
            None
        } else {
            Some(year_month_day(&mut scanner).ok_or(Failure::Syntax)?)
        };
        let separated =
            matches!(scanner.0.as_bytes(), [b'T' | b't', b'0'..=b'9', ..]) && scanner.eat("t");
        scanner.skip_spaces();
        if separated || scanner.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            parts.time = Some(time_of_day(&mut scanner)?);
        } else if scanner.peek() == Some(b'-')
            && !text[..text.len() - scanner.0.len()].ends_with(' ')
        {
            // A fourth field of the date, not an offset.
            return Err(Failure::Syntax);
        }
        let mut before_christ = None;
        loop {
            scanner.skip_spaces();
            let mut ahead = scanner;
            match ahead.letters().as_bytes() {
                _ if scanner.0.is_empty() => break,
                era @ ([b'B' | b'b', b'C' | b'c'] | [b'A' | b'a', b'D' | b'd'])
                    if before_christ.is_none() =>
                {
                    before_christ = Some(era.eq_ignore_ascii_case(b"bc"));
                    scanner = ahead;
                }
                _ if parts.zone.is_none() => parts.zone = Some(zone(&mut scanner)?),
                _ => return Err(Failure::Syntax),
            }
        }
        if let Some((written, month, day)) = date {
            let year: i32 = written.parse().map_err(|_| Failure::Syntax)?;
            let (year, signed) = match (before_christ, written.len()) {
                (Some(true), _) => (year, 1 - year),
                (_, ..=2) if year < 70 => (year + 2000, year + 2000),
                (_, ..=2) => (year + 1900, year + 1900),
                _ => (year, year),
            };
            let days = NaiveDate::from_ymd_opt(signed, month, day).map(|date| date.to_epoch_days());
            let valid = days.filter(|&days| year != 0 && RANGE.contains(&(i64::from(days) * DAY)));
            parts.days = Some(valid.ok_or(Failure::Range)?);
        }
        Ok(parts)
    }

    fn local(&self) -> Result<i64, Failure> {
        Ok(i64::from(self.days.ok_or(Failure::Syntax)?) * DAY + self.time.unwrap_or(0))
    }
}

/// The year is left as it is written, since the meaning of a short one depends on the era.
fn year_month_day<'a>(scanner: &mut Scanner<'a>) -> Option<(&'a str, u32, u32)> {
    let first = scanner.word()?;
    let is_name = |field: &str| !field.as_bytes()[0].is_ascii_digit();
    if first.len() == 8 && !is_name(first) {
        return Some((
            &first[..4],
            first[4..6].parse().ok()?,
            first[6..].parse().ok()?,
        ));
    }
    let mut next = || {
        let separator = scanner.take_while(|byte| matches!(byte, b'-' | b'/' | b' ' | b','));
        Some((separator, scanner.word()?)).filter(|_| !separator.is_empty())
    };
    let ((separator, second), (other_separator, third)) = (next()?, next()?);
    let named = is_name(first) || is_name(second);
    if !named && (separator != other_separator || separator.len() != 1) {
        return None;
    }
    let (year, month, day) = match (first.len() > 2 && !is_name(first), is_name(second)) {
        (true, _) => (first, second, third),
        (false, true) => (third, second, first),
        (false, false) => (third, first, second),
    };
    let month = match month.len() {
        _ if is_name(month) => month.parse::<Month>().ok()?.number_from_month(),
        ..=2 => month.parse().ok()?,
        _ => return None,
    };
    Some((year, month, day.parse().ok()?))
}

fn time_of_day(scanner: &mut Scanner) -> Result<i64, Failure> {
    let [mut hours, minutes, seconds, micros] = scanner.clock().ok_or(Failure::Syntax)?;
    let mut ahead = *scanner;
    ahead.skip_spaces();
    let word = ahead.letters();
    if let Some(half) = ["am", "pm"]
        .iter()
        .position(|half| word.eq_ignore_ascii_case(half))
    {
        if hours > 12 {
            return Err(Failure::Range);
        }
        hours = hours % 12 + 12 * half as i64;
        *scanner = ahead;
    }
    if hours > 24 || minutes > 59 || seconds > 60 {
        return Err(Failure::Range);
    }
    let time = hours * HOUR + minutes * MINUTE + seconds * SECOND + micros;
    if time > DAY {
        Err(Failure::Range)
    } else {
        Ok(time)
    }
}

fn zone(scanner: &mut Scanner) -> Result<Zone, Failure> {
    let Some(sign) = scanner.sign() else {
        let name = scanner.take_while(|byte| byte.is_ascii_graphic());
        if ["z", "utc", "gmt"]
            .iter()
            .any(|utc| name.eq_ignore_ascii_case(utc))
        {
            return Ok(Zone::Offset(0));
        }
        if !name.contains('/') {
            let known = abbreviated_zone(name, Tz::UTC).map(|_| Zone::Abbreviated(name.into()));
            return known.ok_or(Failure::Syntax);
        }
        return zone_named(name).map(Zone::Named).ok_or(Failure::Zone);
    };
    let number = |digits: &str| {
        digits
            .parse::<u16>()
            .map(i64::from)
            .map_err(|_| Failure::Syntax)
    };
    let digits = scanner.digits();
    let first = number(digits)?;
    let mut field = || {
        if scanner.eat(":") {
            number(scanner.digits())
        } else {
            Ok(0)
        }
    };
    let (hours, minutes, seconds) = match digits.len() {
        ..=2 => (first, field()?, field()?),
        _ => (first / 100, first % 100, 0),
    };
    if hours > 15 || minutes > 59 || seconds > 59 {
        return Err(Failure::Offset);
    }
    Ok(Zone::Offset(
        sign * (hours * HOUR + minutes * MINUTE + seconds * SECOND),
    ))
}

impl Failure {
    #[cold]
    fn error(self, text: &str, pg_type: PgType) -> Error {
        let (state, problem) = match self {
            Self::Range => (
                SqlState::DATETIME_OVERFLOW,
                "date/time field value out of range",
            ),
            Self::Offset => (
                SqlState::INVALID_ZONE_OFFSET,
                "time zone displacement out of range",
            ),
            Self::Zone => (
                SqlState::INVALID_PARAMETER_VALUE,
                "time zone not recognized",
            ),
            Self::Syntax => match text
                .trim_ascii()
                .to_ascii_lowercase()
                .trim_start_matches(['+', '-'])
            {
                "infinity" | "now" | "today" | "tomorrow" | "yesterday" => (
                    SqlState::FEATURE_NOT_SUPPORTED,
                    "special date/time value is not supported",
                ),
                _ => return invalid_text(text, pg_type),
            },
        };
        state.error(format!("{problem}: \"{text}\""))
    }
}
