//! Units of time, and conversion between instants and a zone's wall clock.
//!
//! Dates count days, and timestamps microseconds, from the start of 1970.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone};

use super::Tz;

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// PostgreSQL's first day, in 4714 BC.
pub const EARLIEST: i64 = -2_440_588 * DAY;

/// The first day of 2000, from which the binary forms count.
pub const BINARY_EPOCH: i32 = 10_957;

/// The microseconds by which `zone` is ahead of UTC at an instant.
pub fn utc_offset(instant: i64, zone: Tz) -> i64 {
    if zone == Tz::UTC {
        return 0;
    }
    DateTime::from_timestamp_micros(instant).map_or(0, |at| offset_at(at.naive_utc(), zone))
}

/// The instant at which clocks in `zone` show `local`, or `None` if that is out of range.
///
/// As in PostgreSQL, a repeated time is its later instant, and a skipped time is read with the
/// offset from before the change.
pub fn local_to_utc(local: i64, zone: Tz) -> Option<i64> {
    if zone == Tz::UTC {
        return Some(local);
    }
    let clock = DateTime::from_timestamp_micros(local)?.naive_utc();
    let offset = match zone
        .offset_from_local_datetime(&in_known_year(clock))
        .latest()
    {
        Some(offset) => i64::from(offset.fix().local_minus_utc()) * SECOND,
        None => offset_at(clock.checked_sub_signed(TimeDelta::days(1))?, zone),
    };
    local.checked_sub(offset)
}

/// Whether `zone` has had more than one offset since 1970, judging by each month until 2040.
pub fn changes_clocks(zone: Tz) -> bool {
    let mut months = (0..70 * 365).step_by(30);
    months.any(|days| utc_offset(days * DAY, zone) != utc_offset(0, zone))
}

/// The zone with this IANA name, in any case.
pub fn zone_named(name: &str) -> Option<Tz> {
    let mut zones = chrono_tz::TZ_VARIANTS.iter().copied();
    let any_case = || zones.find(|zone| zone.name().eq_ignore_ascii_case(name));
    name.parse().ok().or_else(any_case)
}

/// The fixed offset that a common abbreviation stands for, as a zone. So `CET` has no summer time.
///
/// As in PostgreSQL, one that `session` itself uses has its meaning there, like `CST` in China.
pub fn abbreviated_zone(name: &str, session: Tz) -> Option<Tz> {
    let name = name.to_ascii_uppercase();
    let usual = match name.as_str() {
        "PST" => -8,
        "PDT" | "MST" => -7,
        "MDT" | "CST" => -6,
        "CDT" | "EST" => -5,
        "EDT" => -4,
        "WET" => 0,
        "CET" | "MET" => 1,
        "CEST" | "EET" => 2,
        "EEST" => 3,
        "JST" => 9,
        _ => return None,
    };
    let seasons = [1, 7].map(|month| NaiveDate::from_ymd_opt(2025, month, 1));
    let own = (seasons.iter().flatten())
        .map(|day| session.offset_from_utc_date(day))
        .find(|offset| offset.to_string() == name);
    let hours = own.map_or(usual, |offset| offset.fix().local_minus_utc() / 3600);
    format!("Etc/GMT{:+}", -hours).parse().ok()
}

fn offset_at(instant: NaiveDateTime, zone: Tz) -> i64 {
    i64::from(
        zone.offset_from_utc_datetime(&in_known_year(instant))
            .fix()
            .local_minus_utc(),
    ) * SECOND
}

/// The zone tables end with 2099. Later times follow the last year that has the same weekdays.
fn in_known_year(time: NaiveDateTime) -> NaiveDateTime {
    const LAST_YEAR: i32 = 2099;
    if time.year() <= LAST_YEAR {
        return time;
    }
    // Weekdays repeat every 28 years.
    let mut candidates = (LAST_YEAR - 27..=LAST_YEAR)
        .rev()
        .filter_map(|year| time.with_year(year));
    candidates
        .find(|other| other.weekday() == time.weekday())
        .unwrap_or(time)
}

/// The year, month and day of a date, for any date that Arrow can hold. Year 0 is 1 BC.
pub fn civil(days: i64) -> (i64, u32, u32) {
    // Counting from 1 March of year 0 puts each leap day at the end of its year.
    const DAYS_IN_400_YEARS: i64 = 146_097;
    let quarters = 4 * (days + 719_468) + 3;
    let century = quarters.div_euclid(DAYS_IN_400_YEARS);
    let in_century = quarters.rem_euclid(DAYS_IN_400_YEARS) as u32 | 3;
    let fifths = 5 * (in_century % 1461 / 4) + 2;
    let year = 100 * century + i64::from(in_century / 1461);
    let (month, day) = (fifths / 153 + 3, fifths % 153 / 5 + 1);
    if month > 12 {
        (year + 1, month - 12, day)
    } else {
        (year, month, day)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn civil_dates_agree_with_chrono() {
        for days in (-2_440_588..3_000_000).step_by(13) {
            let date = DateTime::from_timestamp(days * 86_400, 0).unwrap();
            assert_eq!(
                civil(days),
                (i64::from(date.year()), date.month(), date.day())
            );
        }
    }
}
