//! The calendar, from 1992 to 1998.

use std::ops::Range;

use chrono::{Datelike, Days, NaiveDate, Weekday};

use crate::generate::rows::{Columns, ints, texts};

pub(super) const DAYS: u64 = 2557;
const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(1992, 1, 1).unwrap();

/// The month and day of each holiday.
const HOLIDAYS: [(u32, u32); 10] = [
    (1, 1),
    (2, 20),
    (4, 20),
    (5, 20),
    (7, 20),
    (8, 20),
    (9, 20),
    (10, 20),
    (11, 20),
    (12, 24),
];

pub(super) fn day(index: u64) -> NaiveDate {
    FIRST_DAY + Days::new(index)
}

/// A date as the number YYYYMMDD.
pub(super) fn key(date: &NaiveDate) -> i32 {
    date.year() * 10_000 + (date.month() * 100 + date.day()) as i32
}

fn season(date: &NaiveDate) -> &'static str {
    match date.month() {
        1..=3 => "Winter",
        4 => "Spring",
        5..=8 => "Summer",
        9..=10 => "Fall",
        _ => "Christmas",
    }
}

pub(super) fn columns(rows: Range<u64>) -> Columns {
    let dates: Vec<_> = rows.map(day).collect();
    let text = |pattern| texts(&dates, |date| date.format(pattern).to_string());
    let number = |value: fn(&NaiveDate) -> u32| ints(&dates, |date| value(date) as i32);
    let flag = |test: fn(&NaiveDate) -> bool| ints(&dates, |date| test(date).into());
    let ends_month = |date: &NaiveDate| (*date + Days::new(1)).day() == 1;
    let is_holiday = |date: &NaiveDate| HOLIDAYS.contains(&(date.month(), date.day()));
    let is_weekday = |date: &NaiveDate| date.weekday().number_from_monday() <= 5;
    vec![
        ("d_datekey", ints(&dates, key)),
        ("d_date", text("%B %-d, %Y")),
        ("d_dayofweek", text("%A")),
        ("d_month", text("%B")),
        ("d_year", ints(&dates, NaiveDate::year)),
        ("d_yearmonthnum", ints(&dates, |date| key(date) / 100)),
        ("d_yearmonth", text("%b%Y")),
        (
            "d_daynuminweek",
            number(|d| d.weekday().number_from_sunday()),
        ),
        ("d_daynuminmonth", number(NaiveDate::day)),
        ("d_daynuminyear", number(NaiveDate::ordinal)),
        ("d_monthnuminyear", number(NaiveDate::month)),
        ("d_weeknuminyear", number(|date| date.ordinal() / 7 + 1)),
        ("d_sellingseason", texts(&dates, season)),
        ("d_lastdayinweekfl", flag(|d| d.weekday() == Weekday::Sat)),
        ("d_lastdayinmonthfl", flag(ends_month)),
        ("d_holidayfl", flag(is_holiday)),
        ("d_weekdayfl", flag(is_weekday)),
    ]
}
