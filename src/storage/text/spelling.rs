//! Other ways to write numbers and dates, and the readings that each allows.
//!
//! `1,234.5` can be read only with a decimal point, and `31/01/2024` only with the day first.
//! `1,234` and `01/02/2024` can each be read in two ways.

use std::fmt::Write;

use chrono::NaiveDate;

use crate::types::PgType;

/// What a column's values are, if they have several spellings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Topic {
    Number,
    Date,
}

/// A set of the ways to read a topic. Dates have three: month, day or year first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Readings(u8);

impl Readings {
    pub const NONE: Self = Self(0);
    pub const POINT: Self = Self::only(0);
    pub const COMMA: Self = Self::only(1);

    pub const fn only(reading: usize) -> Self {
        Self(1 << reading)
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..3).filter(move |reading| self.0 & 1 << reading != 0)
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Topic {
    pub fn of(pg_type: PgType) -> Option<Self> {
        use PgType::*;
        match pg_type {
            Int2 | Int4 | Int8 | Float4 | Float8 | Numeric(..) | AnyNumeric => Some(Self::Number),
            Date | Timestamp | Timestamptz => Some(Self::Date),
            _ => None,
        }
    }

    pub fn all_readings(self) -> Readings {
        Readings(if self == Self::Number { 0b11 } else { 0b111 })
    }

    /// The readings in which `text` is a value. None if it is not spelled in any of these ways.
    pub fn readings(self, text: &str) -> Readings {
        let is_valid = |reading: &usize| match self {
            Self::Number => Number::read(text, *reading).is_some(),
            Self::Date => date(text, *reading).is_some(),
        };
        Readings(
            self.all_readings()
                .iter()
                .filter(is_valid)
                .map(|reading| 1 << reading)
                .sum(),
        )
    }

    /// Replaces `out` by PostgreSQL's spelling of `text`, in one of its readings.
    pub fn respell(self, text: &str, reading: usize, out: &mut String) {
        out.clear();
        if self == Self::Number {
            out.extend(Number::read(text, reading).iter().flat_map(Number::chars));
        } else if let Some((day, rest)) = date(text, reading) {
            // Writing to a string cannot fail.
            let _ = write!(out, "{day}{}", rest.trim_start_matches(','));
        }
    }
}

/// A number, taken apart.
pub(super) struct Number<'a> {
    is_negative: bool,
    /// With the marks between its thousands.
    pub whole: &'a str,
    pub fraction: &'a str,
    pub exponent: Option<&'a str>,
}

impl<'a> Number<'a> {
    pub fn read(text: &'a str, reading: usize) -> Option<Self> {
        let (point, other) = [('.', ','), (',', '.')][reading];
        let negative = (text.strip_prefix(['-', '−']))
            .or_else(|| text.strip_prefix('(')?.strip_suffix(')'))
            .or_else(|| text.strip_suffix('-'));
        let size = negative.or(text.strip_prefix('+')).unwrap_or(text);
        let (digits, exponent) = match size.split_once(['e', 'E']) {
            Some((digits, exponent)) => (
                digits,
                Some(exponent.parse::<i16>().ok().and(Some(exponent))?),
            ),
            None => (size, None),
        };
        let (whole, fraction) = digits.split_once(point).unwrap_or((digits, ""));
        let is_whole = match whole.chars().find(|c| !c.is_ascii_digit()) {
            None => true,
            Some(mark) => {
                let mut groups = whole.split(mark);
                let is_first =
                    |group: &str| (1..=3).contains(&group.len()) && !group.starts_with('0');
                (mark == other || " \u{a0}\u{2009}\u{202f}'’".contains(mark))
                    && groups.next().is_some_and(is_first)
                    && groups.all(|group| group.len() == 3 && is_digits(group))
            }
        };
        (is_whole && is_digits(fraction) && whole.len() + fraction.len() > 0).then_some(Self {
            is_negative: negative.is_some(),
            whole,
            fraction,
            exponent,
        })
    }

    /// Without the zeros at the end of its fraction, so that `12.0` is an integer too.
    fn chars(&self) -> impl Iterator<Item = char> + use<'a> {
        let sign = if self.is_negative { "-" } else { "" };
        let whole = if self.whole.is_empty() {
            "0"
        } else {
            self.whole
        };
        let fraction = self.fraction.trim_end_matches('0');
        let point = (!fraction.is_empty()).then_some('.');
        let exponent = self
            .exponent
            .into_iter()
            .flat_map(|exponent| "e".chars().chain(exponent.chars()));
        let whole = whole.chars().filter(char::is_ascii_digit);
        sign.chars()
            .chain(whole)
            .chain(point)
            .chain(fraction.chars())
            .chain(exponent)
    }

    /// Whether it is an integer with a zero in front, as a postal code may be.
    pub fn has_leading_zero(&self) -> bool {
        self.whole.len() > 1 && self.whole.starts_with('0')
    }

    /// How many digits it needs after the point.
    pub fn scale(&self) -> i32 {
        let exponent = self
            .exponent
            .and_then(|exponent| exponent.parse().ok())
            .unwrap_or(0);
        self.fraction.trim_end_matches('0').len() as i32 - exponent
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Three numbers with one kind of mark between them, that mark, and the rest of the text.
pub(super) fn date_fields(text: &str) -> Option<([&str; 3], char, &str)> {
    fn digits(text: &str) -> Option<(&str, &str)> {
        let length = text.bytes().take_while(u8::is_ascii_digit).count();
        (1..=4).contains(&length).then(|| text.split_at(length))
    }
    let (first, rest) = digits(text)?;
    let mark = rest.chars().next().filter(|mark| "/-., ".contains(*mark))?;
    let (second, rest) = digits(&rest[1..])?;
    let (third, rest) = digits(rest.strip_prefix(mark)?)?;
    Some(([first, second, third], mark, rest))
}

/// The day that `text` starts with in numbers, and what follows it.
fn date(text: &str, reading: usize) -> Option<(NaiveDate, &str)> {
    let ([first, second, third], _, rest) = date_fields(text)?;
    let (year, month, day) = match (first.len(), reading) {
        (4, _) | (2, 2) => (first, second, third),
        (..=2, 0) => (third, first, second),
        (..=2, 1) => (third, second, first),
        _ => return None,
    };
    // Years of two digits are from 1970 to 2069, as in PostgreSQL.
    let year = match (year.parse().ok()?, year.len()) {
        (short @ ..70, ..=2) => short + 2000,
        (short, ..=2) => short + 1900,
        (year, _) => year,
    };
    let date = NaiveDate::from_ymd_opt(year, month.parse().ok()?, day.parse().ok()?)?;
    (month.len() <= 2 && day.len() <= 2).then_some((date, rest))
}
