//! `to_char` of dates, times and intervals.

use chrono::{Datelike, NaiveDateTime, TimeZone, Timelike};
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{
    IntervalMonthDayNano, IntervalMonthDayNanoType, TimestampMicrosecondType,
};
use serde::{Deserialize, Serialize};

use super::calendar::{HOUR, MINUTE, civil, to_local, zoned};
use super::coerce::{Family, family, is_number};
use super::kernel::{Kernel, portable};
use super::number_template;
use super::template::{self, Case, Field, Item, Keyword, MONTHS, WEEKDAYS, keywords};
use super::term::{Term, no_function};
use super::text::each_row;
use super::time_function::Grain;
use crate::sql::statement::quote_string;
use crate::types::{PgType, Result, Tz, unsupported};

pub fn to_char(args: Vec<Term>, zone: Tz) -> Result<Term> {
    let [value, template] = args.as_slice() else {
        return Err(no_function("to_char", &args));
    };
    let template = template.constant_text("a template")?.to_owned();
    if value.is(is_number) {
        return number_template::plan(value.clone(), &template);
    }
    let items = template::parse(&template)?;
    if value.is(|pg_type| matches!(pg_type, PgType::Time | PgType::Interval)) {
        let span = value.clone().cast(PgType::Interval, zone)?;
        let zone = None;
        return Ok(ToChar {
            template,
            items,
            zone,
        }
        .call(vec![span], PgType::Text));
    }
    if !value.is(|pg_type| family(pg_type).0 == Family::Moment) {
        return Err(no_function("to_char", &args));
    }
    // A date is its midnight in the session's zone, which shows only in fields finer than a day.
    let shows_time = keywords(&items).any(|keyword| keyword.field.grain() < Some(Grain::Day));
    let input = match value.type_or_text() {
        PgType::Date if shows_time => PgType::Timestamptz,
        PgType::Date => PgType::Timestamp,
        other => other,
    };
    let kernel = ToChar {
        template,
        items,
        zone: (input == PgType::Timestamptz).then_some(zone),
    };
    Ok(kernel.call(vec![value.clone().cast(input, zone)?], PgType::Text))
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToChar {
    template: String,
    items: Vec<Item>,
    pub zone: Option<Tz>,
}

impl ToChar {
    /// The longest grain throughout which every field has one value.
    pub fn grain(&self) -> Option<Grain> {
        keywords(&self.items).try_fold(None, |finest, keyword| {
            Some(Some(match (finest, keyword.field.grain()?) {
                (None, grain) => grain,
                // Weeks straddle the longer grains.
                (Some(a), b) if a != b && b.min(a) == Grain::Week => Grain::Day,
                (Some(a), b) => b.min(a),
            }))
        })?
    }

    fn fill(&self, field: impl Fn(&Keyword) -> Result<String>) -> Result<String> {
        let mut text = String::new();
        for item in &self.items {
            match item {
                Item::Char(literal) => text.push(*literal),
                Item::Keyword(keyword) => text += &field(keyword)?,
            }
        }
        Ok(text)
    }

    /// An interval has days and a clock, whose hours go past 24.
    fn interval_field(&self, keyword: &Keyword, span: IntervalMonthDayNano) -> Result<String> {
        let (time, width) = (span.nanoseconds / 1000, if keyword.trimmed { 0 } else { 2 });
        match keyword.field {
            _ if time < 0 || span.days < 0 => Err(unsupported("to_char of a negative interval")),
            Field::Day if keyword.ordinal.is_none() => Ok(format!("{:0width$}", span.days)),
            Field::Hour if keyword.ordinal.is_none() => Ok(format!("{:0width$}", time / HOUR)),
            Field::Hour12 | Field::Meridiem | Field::Minute | Field::Second | Field::Fraction => {
                self.field(keyword, time, time, civil(time)?)
            }
            _ => Err(unsupported(format!("{} of an interval", keyword.spelling))),
        }
    }

    fn field(
        &self,
        keyword: &Keyword,
        instant: i64,
        local: i64,
        at: NaiveDateTime,
    ) -> Result<String> {
        let Keyword {
            width,
            case,
            trimmed,
            ..
        } = *keyword;
        let padded = if trimmed { 0 } else { width };
        let name = |name: &str| {
            Ok(format!(
                "{:padded$}",
                recase(&name[..name.len().min(width)], case)
            ))
        };
        let year = |year: i32| {
            let year = if year > 0 { year } else { 1 - year } as u32;
            if width < 4 {
                year % 10u32.pow(width as u32)
            } else {
                year
            }
        };
        let offset = (local - instant) / MINUTE;
        let hours = || {
            format!(
                "{}{:02}",
                if offset < 0 { '-' } else { '+' },
                offset.abs() / 60
            )
        };
        let number = match keyword.field {
            Field::Year => year(at.year()),
            Field::IsoYear => year(at.iso_week().year()),
            Field::Quarter => at.quarter(),
            Field::Month => at.month(),
            Field::MonthName => return name(MONTHS[at.month0() as usize]),
            Field::IsoWeek => at.iso_week().week(),
            Field::WeekOfYear => at.ordinal0() / 7 + 1,
            Field::WeekOfMonth => at.day0() / 7 + 1,
            Field::DayOfYear => at.ordinal(),
            Field::Day => at.day(),
            Field::Weekday => at.weekday().number_from_sunday(),
            Field::IsoWeekday => at.weekday().number_from_monday(),
            Field::WeekdayName => {
                return name(WEEKDAYS[at.weekday().num_days_from_monday() as usize]);
            }
            Field::Hour => at.hour(),
            Field::Hour12 => at.hour12().1,
            Field::Meridiem => return name(if at.hour12().0 { "PM" } else { "AM" }),
            Field::Minute => at.minute(),
            Field::Second => at.second(),
            Field::SecondOfDay => at.num_seconds_from_midnight(),
            Field::Fraction => return Ok(format!("{:09}", at.nanosecond())[..width].to_owned()),
            Field::ZoneName => {
                let instant = civil(instant)?;
                let name = self
                    .zone
                    .map(|zone| zone.offset_from_utc_datetime(&instant).to_string());
                return Ok(recase(&name.unwrap_or_default(), case));
            }
            Field::Offset if offset % 60 != 0 => {
                return Ok(format!("{}:{:02}", hours(), offset.abs() % 60));
            }
            Field::Offset | Field::OffsetHours => return Ok(hours()),
            Field::OffsetMinutes => (offset.abs() % 60) as u32,
        };
        let suffix = keyword
            .ordinal
            .map(|case| match (number % 100 / 10, number % 10) {
                (1, _) | (_, 0 | 4..) => recase("th", case),
                (_, last) => recase(["st", "nd", "rd"][last as usize - 1], case),
            });
        Ok(format!("{number:0padded$}{}", suffix.unwrap_or_default()))
    }
}

fn recase(word: &str, case: Case) -> String {
    match case {
        Case::Upper => word.to_ascii_uppercase(),
        Case::Title => word.to_owned(),
        Case::Lower => word.to_ascii_lowercase(),
    }
}

portable!(ToChar);

impl Kernel for ToChar {
    fn name(&self) -> String {
        zoned(format!("to_char['{}']", self.template), self.zone)
    }

    fn sql(&self, args: &[String]) -> String {
        sql(&args[0], &self.template)
    }

    fn evaluate(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
        if self.template.is_empty() {
            return Ok(datafusion::arrow::array::new_null_array(
                &result.arrow(),
                args[0].len(),
            ));
        }
        each_row(args, |row| {
            let Some(instants) = args[0].as_primitive_opt::<TimestampMicrosecondType>() else {
                let span = args[0]
                    .as_primitive::<IntervalMonthDayNanoType>()
                    .value(row);
                return self.fill(|keyword| self.interval_field(keyword, span));
            };
            let instant = instants.value(row);
            let local = to_local(instant, self.zone.unwrap_or(Tz::UTC))?;
            let at = civil(local)?;
            self.fill(|keyword| self.field(keyword, instant, local, at))
        })
    }
}

/// The call as SQL.
pub fn sql(value: &str, template: &str) -> String {
    format!("to_char({value}, {})", quote_string(template))
}
