//! The date and time templates of `to_char`, `to_date` and `to_timestamp`, such as `YYYY-MM-DD`.

use serde::{Deserialize, Serialize};

use super::time_function::Grain;
use crate::types::{Result, unsupported};

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

pub const WEEKDAYS: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

/// A part of a moment that a template can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Field {
    Year,
    IsoYear,
    Quarter,
    Month,
    MonthName,
    IsoWeek,
    WeekOfYear,
    WeekOfMonth,
    DayOfYear,
    Day,
    /// From 1 on Sunday.
    Weekday,
    /// From 1 on Monday.
    IsoWeekday,
    WeekdayName,
    Hour,
    Hour12,
    Meridiem,
    Minute,
    Second,
    SecondOfDay,
    Fraction,
    ZoneName,
    Offset,
    OffsetHours,
    OffsetMinutes,
}

/// Each keyword with its field and width, longer ones before those that they start with.
/// A keyword with no field is PostgreSQL's and not ours.
#[rustfmt::skip]
const KEYWORDS: &[(&str, Option<Field>, usize)] = &[
    ("Y,YYY", None, 0), ("YYYY", Some(Field::Year), 4), ("YYY", Some(Field::Year), 3),
    ("YY", Some(Field::Year), 2), ("Y", Some(Field::Year), 1), ("IYYY", Some(Field::IsoYear), 4),
    ("IYY", Some(Field::IsoYear), 3), ("IY", Some(Field::IsoYear), 2), ("IDDD", None, 0),
    ("IW", Some(Field::IsoWeek), 2), ("ID", Some(Field::IsoWeekday), 1),
    ("I", Some(Field::IsoYear), 1), ("Q", Some(Field::Quarter), 1),
    ("MONTH", Some(Field::MonthName), 9), ("MON", Some(Field::MonthName), 3),
    ("MM", Some(Field::Month), 2), ("WW", Some(Field::WeekOfYear), 2),
    ("W", Some(Field::WeekOfMonth), 1), ("DAY", Some(Field::WeekdayName), 9),
    ("DY", Some(Field::WeekdayName), 3), ("DDD", Some(Field::DayOfYear), 3),
    ("DD", Some(Field::Day), 2), ("D", Some(Field::Weekday), 1), ("HH24", Some(Field::Hour), 2),
    ("HH12", Some(Field::Hour12), 2), ("HH", Some(Field::Hour12), 2),
    ("AM", Some(Field::Meridiem), 2), ("PM", Some(Field::Meridiem), 2),
    ("MI", Some(Field::Minute), 2), ("SSSSS", Some(Field::SecondOfDay), 1),
    ("SSSS", Some(Field::SecondOfDay), 1), ("SS", Some(Field::Second), 2),
    ("MS", Some(Field::Fraction), 3), ("US", Some(Field::Fraction), 6),
    ("FF1", Some(Field::Fraction), 1), ("FF2", Some(Field::Fraction), 2),
    ("FF3", Some(Field::Fraction), 3), ("FF4", Some(Field::Fraction), 4),
    ("FF5", Some(Field::Fraction), 5), ("FF6", Some(Field::Fraction), 6),
    ("TZH", Some(Field::OffsetHours), 2), ("TZM", Some(Field::OffsetMinutes), 2),
    ("TZ", Some(Field::ZoneName), 0), ("OF", Some(Field::Offset), 2), ("A.M.", None, 0),
    ("P.M.", None, 0), ("A.D.", None, 0), ("B.C.", None, 0), ("AD", None, 0), ("BC", None, 0),
    ("CC", None, 0), ("J", None, 0), ("RM", None, 0), ("FX", None, 0), ("TM", None, 0),
];

type Spelling = &'static str;

fn known_spelling<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Spelling, D::Error> {
    let text = String::deserialize(from)?;
    let known = KEYWORDS
        .iter()
        .map(|keyword| keyword.0)
        .find(|known| *known == text);
    known.ok_or_else(|| serde::de::Error::custom(text))
}

/// How a keyword's letters are written, which a name then follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Case {
    Upper,
    Title,
    Lower,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Keyword {
    #[serde(deserialize_with = "known_spelling")]
    pub spelling: Spelling,
    pub field: Field,
    pub width: usize,
    pub case: Case,
    /// Whether `FM` is before it, which drops padding.
    pub trimmed: bool,
    /// Whether `TH` is after it, and in which case.
    pub ordinal: Option<Case>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Item {
    Char(char),
    Keyword(Keyword),
}

impl Field {
    /// The longest grain throughout which the field has one value.
    pub fn grain(self) -> Option<Grain> {
        use Field::*;
        Some(match self {
            Year => Grain::Year,
            Quarter => Grain::Quarter,
            Month | MonthName => Grain::Month,
            IsoYear | IsoWeek => Grain::Week,
            WeekOfYear | WeekOfMonth | DayOfYear | Day | Weekday | IsoWeekday | WeekdayName => {
                Grain::Day
            }
            Hour | Hour12 | Meridiem => Grain::Hour,
            Minute => Grain::Minute,
            Second | SecondOfDay => Grain::Second,
            Fraction | ZoneName | Offset | OffsetHours | OffsetMinutes => return None,
        })
    }
}

pub fn keywords(items: &[Item]) -> impl Iterator<Item = &Keyword> {
    items.iter().filter_map(|item| match item {
        Item::Keyword(keyword) => Some(keyword),
        Item::Char(_) => None,
    })
}

pub fn parse(template: &str) -> Result<Vec<Item>> {
    let (mut rest, mut items, mut quoted) = (template, Vec::new(), false);
    while let Some(next) = rest.chars().next() {
        if !quoted && let Some(keyword) = keyword(&mut rest)? {
            items.push(Item::Keyword(keyword));
            continue;
        }
        rest = &rest[next.len_utf8()..];
        match (next, rest.chars().next()) {
            ('"', _) => quoted = !quoted,
            ('\\', Some(escaped)) if quoted || escaped == '"' => {
                items.push(Item::Char(escaped));
                rest = &rest[escaped.len_utf8()..];
            }
            _ => items.push(Item::Char(next)),
        }
    }
    Ok(items)
}

/// Takes `word` from the front of `text`, in a case that it may have.
fn take(text: &mut &str, word: &str, is_name: bool) -> Option<Case> {
    let (start, rest) = text.split_at_checked(word.len())?;
    let lower = word.to_ascii_lowercase();
    let case = match start {
        _ if start == word => Case::Upper,
        _ if start == lower => Case::Lower,
        _ if is_name && start.strip_prefix(&word[..1]) == Some(&lower[1..]) => Case::Title,
        _ => return None,
    };
    *text = rest;
    Some(case)
}

fn keyword(text: &mut &str) -> Result<Option<Keyword>> {
    let trimmed = take(text, "FM", false).is_some();
    for &(spelling, field, width) in KEYWORDS {
        let is_name = matches!(field, Some(Field::MonthName | Field::WeekdayName));
        if let Some(case) = take(text, spelling, is_name) {
            return Ok(Some(Keyword {
                spelling,
                field: field
                    .ok_or_else(|| unsupported(format!("the template pattern {spelling}")))?,
                width,
                case,
                trimmed,
                ordinal: take(text, "TH", false),
            }));
        }
    }
    match trimmed {
        true => Err(unsupported("FM before anything but a template pattern")),
        false => Ok(None),
    }
}
