//! `to_timestamp` and `to_date`: reading a moment by a template.

use std::sync::Arc;

use chrono::{Datelike, NaiveDate};
use datafusion::arrow::array::{ArrayRef, AsArray, Date32Array, TimestampMicrosecondArray};
use serde::{Deserialize, Serialize};

use super::calendar::{DAY, HOUR, MINUTE, SECOND, from_local, midnight, zoned};
use super::functions::typed;
use super::kernel::{Kernel, portable};
use super::rows::strict;
use super::template::{self, Field, Item, Keyword, MONTHS, WEEKDAYS, keywords};
use super::term::Term;
use crate::sql::statement::quote_string;
use crate::types::{Error, PgType, Result, SqlState, Tz, unsupported};

/// `to_date(text, template)` or `to_timestamp(text, template)`.
pub fn plan(name: &str, args: &[Term], zone: Tz) -> Result<Term> {
    use Field::*;
    let mut args = typed(name, args, &[PgType::Text; 2], 0)?;
    let template = args.remove(1).constant_text("a template")?.to_owned();
    let items = template::parse(&template)?;
    let unread = |keyword: &&Keyword| match keyword.field {
        Year => keyword.width % 2 == 1,
        IsoYear | IsoWeek | WeekOfYear | WeekOfMonth | SecondOfDay | ZoneName | Offset => true,
        _ => false,
    };
    if let Some(keyword) = keywords(&items).find(unread) {
        return Err(unsupported(format!(
            "the template pattern {} in {name}",
            keyword.spelling
        )));
    }
    let (zone, result) = match name {
        "to_date" => (None, PgType::Date),
        _ => (Some(zone), PgType::Timestamptz),
    };
    Ok(Read {
        template,
        items,
        zone,
    }
    .call(args, result))
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Read {
    template: String,
    items: Vec<Item>,
    /// `None` for `to_date`.
    zone: Option<Tz>,
}

impl Read {
    fn function(&self) -> &str {
        if self.zone.is_some() {
            "to_timestamp"
        } else {
            "to_date"
        }
    }

    /// The clock time that `text` gives, and its offset from UTC if it gives one.
    fn read(&self, text: &str) -> Result<(i64, Option<i64>)> {
        let (mut rest, mut parts) = (text.trim_start(), Parts::default());
        // The characters skipped since the last field, less those that the template has there.
        let mut spare = (text.len() - rest.len()) as isize;
        let skip_spaces = |rest: &mut &str| {
            let before = rest.len();
            *rest = rest.trim_start();
            (before - rest.len()) as isize
        };
        for (index, item) in self.items.iter().enumerate() {
            if let Item::Keyword(_) = item {
                spare += skip_spaces(&mut rest);
            }
            let Some(next) = rest.chars().next() else {
                break;
            };
            let is_separator = |c: char| c.is_ascii_punctuation() || c.is_ascii_whitespace();
            match item {
                // A separator matches any separator or none, and other text any one character.
                Item::Char(own) if is_separator(*own) && !is_separator(next) => spare -= 1,
                Item::Char(own) if !is_separator(*own) && spare > 0 => spare -= 1,
                Item::Char(_) => rest = &rest[next.len_utf8()..],
                Item::Keyword(keyword) => {
                    let is_packed = !keyword.trimmed
                        && keyword.ordinal.is_none()
                        && match self.items.get(index + 1) {
                            Some(Item::Keyword(next)) => is_number(next.field),
                            Some(Item::Char(next)) => next.is_ascii_digit(),
                            None => false,
                        };
                    let after_minus = spare > 0 && text[..text.len() - rest.len()].ends_with('-');
                    parts.read(keyword, &mut rest, is_packed, after_minus)?;
                    spare = skip_spaces(&mut rest);
                }
            }
        }
        parts.finish().ok_or_else(|| {
            SqlState::DATETIME_OVERFLOW
                .error(format!("date/time field value out of range: \"{text}\""))
        })
    }
}

fn is_number(field: Field) -> bool {
    !matches!(
        field,
        Field::MonthName | Field::WeekdayName | Field::Meridiem | Field::OffsetHours
    )
}

#[derive(Default)]
struct Parts {
    year: i32,
    month: u32,
    day: u32,
    day_of_year: u32,
    hour: u32,
    /// `Some` on a 12-hour clock.
    afternoon: Option<bool>,
    minute: u32,
    second: u32,
    micros: u32,
    /// In microseconds, and whether it is negative.
    offset: Option<(i64, bool)>,
}

impl Parts {
    /// Reads one field. A packed one has a number straight after it, so it keeps to its width.
    fn read(
        &mut self,
        keyword: &Keyword,
        rest: &mut &str,
        is_packed: bool,
        after_minus: bool,
    ) -> Result<()> {
        let mut negative = after_minus;
        match keyword.field {
            Field::MonthName => {
                let month = name(keyword, rest, &MONTHS)? + 1;
                return set(&mut self.month, month, keyword);
            }
            Field::WeekdayName => return name(keyword, rest, &WEEKDAYS).map(drop),
            Field::Meridiem => {
                return name(keyword, rest, &["AM", "PM"])
                    .map(|index| self.afternoon = Some(index == 1));
            }
            Field::OffsetHours => {
                negative = rest.starts_with('-') || (negative && !rest.starts_with('+'));
                *rest = rest.strip_prefix(['+', '-']).unwrap_or(rest);
            }
            _ => {}
        }
        let available = rest.bytes().take_while(u8::is_ascii_digit).count();
        let digits = if is_packed {
            available.min(keyword.width)
        } else {
            available
        };
        if is_packed && digits < keyword.width {
            return Err(invalid(keyword, rest));
        }
        let value: u32 = rest[..digits].parse().map_err(|_| invalid(keyword, rest))?;
        *rest = rest
            .get(digits + keyword.ordinal.map_or(0, |_| 2)..)
            .unwrap_or("");
        match keyword.field {
            Field::Year => {
                // A short year is the one nearest to 2020.
                let century = match value {
                    _ if keyword.width == 4 || digits > 3 => 0,
                    0..70 | 100..520 => 2000,
                    70..100 => 1900,
                    _ => 1000,
                };
                self.year = (value as i32).saturating_add(century);
            }
            Field::Month => set(&mut self.month, value, keyword)?,
            Field::Day => set(&mut self.day, value, keyword)?,
            Field::DayOfYear => set(&mut self.day_of_year, value, keyword)?,
            Field::Hour => set(&mut self.hour, value, keyword)?,
            Field::Hour12 if !(1..=12).contains(&value) => {
                return Err(SqlState::INVALID_DATETIME_FORMAT
                    .error(format!("hour \"{value}\" is invalid for the 12-hour clock")));
            }
            Field::Hour12 => (self.hour, self.afternoon) = (value, self.afternoon.or(Some(false))),
            Field::Minute => set(&mut self.minute, value, keyword)?,
            Field::Second => set(&mut self.second, value, keyword)?,
            Field::Fraction if digits > keyword.width => {
                return Err(invalid(keyword, &value.to_string()));
            }
            Field::Fraction => self.micros += value * 10u32.pow(6 - digits as u32),
            Field::OffsetHours => self.offset = Some((i64::from(value.min(24)) * HOUR, negative)),
            Field::OffsetMinutes => {
                self.offset.get_or_insert_default().0 += i64::from(value) * MINUTE
            }
            // The quarter and the day of the week say nothing that the other fields do not.
            _ => {}
        }
        Ok(())
    }

    fn finish(self) -> Option<(i64, Option<i64>)> {
        let (mut month, mut day) = (self.month.max(1), self.day.max(1));
        // The day of the year supplies whichever of the two is not past 1.
        if self.day_of_year > 0 && (month == 1 || day == 1) {
            let counted = NaiveDate::from_yo_opt(self.year, self.day_of_year)?;
            month = if month == 1 { counted.month() } else { month };
            day = if day == 1 { counted.day() } else { day };
        }
        let date = NaiveDate::from_ymd_opt(self.year, month, day)?;
        let hour = match self.afternoon {
            Some(afternoon) => {
                (self.hour <= 12).then_some(self.hour % 12 + 12 * u32::from(afternoon))?
            }
            None => self.hour,
        };
        let offset = self
            .offset
            .map(|(size, negative)| if negative { -size } else { size });
        if hour > 23
            || self.minute > 59
            || self.second > 59
            || offset.is_some_and(|size| size.abs() >= 16 * HOUR)
        {
            return None;
        }
        let seconds = i64::from((hour * 60 + self.minute) * 60 + self.second);
        Some((
            midnight(date) + seconds * SECOND + i64::from(self.micros),
            offset,
        ))
    }
}

/// Sets a field, which the text may repeat and not contradict.
fn set(field: &mut u32, value: u32, keyword: &Keyword) -> Result<()> {
    match std::mem::replace(field, value) {
        earlier if earlier == 0 || earlier == value => Ok(()),
        _ => Err(SqlState::INVALID_DATETIME_FORMAT.error(format!(
            "conflicting values for \"{}\" field in formatting string",
            keyword.spelling
        ))),
    }
}

/// Reads one of `names`, cut to the keyword's width, and returns its index.
fn name(keyword: &Keyword, rest: &mut &str, names: &[&str]) -> Result<u32> {
    for (name, index) in names.iter().zip(0..) {
        let name = &name[..name.len().min(keyword.width)];
        if rest
            .get(..name.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(name))
        {
            *rest = &rest[name.len()..];
            return Ok(index);
        }
    }
    Err(invalid(keyword, rest))
}

fn invalid(keyword: &Keyword, rest: &str) -> Error {
    let value = super::text::first_chars(rest, keyword.width);
    SqlState::INVALID_DATETIME_FORMAT.error(format!(
        "invalid value \"{value}\" for \"{}\"",
        keyword.spelling
    ))
}

portable!(Read);

impl Kernel for Read {
    fn name(&self) -> String {
        zoned(
            format!("{}['{}']", self.function(), self.template),
            self.zone,
        )
    }

    fn sql(&self, args: &[String]) -> String {
        format!(
            "{}({}, {})",
            self.function(),
            args[0],
            quote_string(&self.template)
        )
    }

    fn evaluate(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
        let read = |row| self.read(args[0].as_string_view().value(row));
        let Some(zone) = self.zone else {
            let dates: Date32Array = strict(args, |row| Ok(read(row)?.0.div_euclid(DAY) as i32))?;
            return Ok(Arc::new(dates));
        };
        let instants: TimestampMicrosecondArray = strict(args, |row| match read(row)? {
            (local, Some(offset)) => Ok(local - offset),
            (local, None) => from_local(local, zone),
        })?;
        Ok(Arc::new(instants.with_data_type(result.arrow())))
    }
}
