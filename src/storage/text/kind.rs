//! What a value's spelling says of its type, and the type that several values share.

use std::net::Ipv4Addr;

use super::cells::Form;
use super::spelling::{Number, Topic, date_fields};
use crate::types::{Format, PgType, Tz, parse_value};

/// The digits that `bigint` and a 64-bit decimal always hold, and that a 128-bit one does.
const NARROW_DIGITS: usize = 18;
const WIDE_DIGITS: usize = 38;

/// The digits that are printed for a `double precision`, at most.
const FLOAT_DIGITS: usize = 17;

/// What some values have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    Number(Digits),
    /// Boolean, a date, a time or JSON.
    Other(PgType),
    Text,
}

/// The most digits that numbers have before and after the point, and from the first that is not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Digits {
    whole: usize,
    scale: usize,
    significant: usize,
    exceeds_bigint: bool,
    /// Whether any has an exponent, or is not finite.
    is_float: bool,
}

impl Kind {
    pub fn or(self, other: Self) -> Self {
        use PgType::{Date, Json, Timestamp};
        match (self, other) {
            (Self::Null, kind) | (kind, Self::Null) => kind,
            (Self::Other(Json), _) | (_, Self::Other(Json)) => Self::Other(Json),
            (Self::Number(one), Self::Number(other)) => Self::Number(Digits {
                whole: one.whole.max(other.whole),
                scale: one.scale.max(other.scale),
                significant: one.significant.max(other.significant),
                exceeds_bigint: one.exceeds_bigint || other.exceeds_bigint,
                is_float: one.is_float || other.is_float,
            }),
            (Self::Other(Date | Timestamp), Self::Other(Date | Timestamp)) if self != other => {
                Self::Other(Timestamp)
            }
            _ if self == other => self,
            _ => Self::Text,
        }
    }

    pub fn pg_type(self) -> PgType {
        match self {
            Self::Number(digits) if digits.is_float && digits.significant <= FLOAT_DIGITS => {
                PgType::Float8
            }
            Self::Number(Digits {
                is_float: false,
                whole,
                scale,
                exceeds_bigint,
                ..
            }) => match whole + scale {
                _ if scale == 0 && !exceeds_bigint => PgType::Int8,
                // Some room is left for the larger values of later files.
                ..=12 => PgType::Numeric(NARROW_DIGITS as u8, scale as i8),
                13..=WIDE_DIGITS => PgType::Numeric(WIDE_DIGITS as u8, scale as i8),
                _ if whole.max(scale) <= WIDE_DIGITS => PgType::AnyNumeric,
                _ => PgType::Text,
            },
            Self::Other(pg_type) => pg_type,
            _ => PgType::Text,
        }
    }

    /// Codes such as `007`, `+4930123`, `555 123 456` and `(1)` only look like numbers.
    fn of_number(text: &str, reading: usize, spelled: &mut String) -> Option<Self> {
        let number = Number::read(text, reading)?;
        let has_other_marks =
            text.starts_with(['+', '(']) || text.ends_with('-') || text.contains(' ');
        if number.has_leading_zero()
            || (has_other_marks && number.fraction.is_empty())
            || (number.whole.len() > 12 && text.parse::<Ipv4Addr>().is_ok())
        {
            return Some(Self::Text);
        }
        let whole = number.whole.bytes().filter(u8::is_ascii_digit);
        let all = whole
            .clone()
            .chain(number.fraction.trim_end_matches('0').bytes());
        let mut is_refused_by = |pg_type| {
            Topic::Number.respell(text, reading, spelled);
            !parses(spelled, pg_type)
        };
        if number.exponent.is_some() && is_refused_by(PgType::Float8) {
            return Some(Self::Text);
        }
        Some(Self::Number(Digits {
            whole: whole.clone().count(),
            scale: number.fraction.len(),
            significant: all.skip_while(|digit| *digit == b'0').count(),
            exceeds_bigint: whole.count() > NARROW_DIGITS && is_refused_by(PgType::Int8),
            is_float: number.exponent.is_some(),
        }))
    }

    fn of_time(text: &str, spelled: &mut String) -> Self {
        let clock = |byte: u8| byte.is_ascii_digit() || byte == b':' || byte == b'.';
        if text.bytes().all(clock) && text.matches(':').count() == 2 && parses(text, PgType::Time) {
            return Self::Other(PgType::Time);
        }
        let text = match (date_fields(text), Topic::Date.readings(text).iter().next()) {
            // `1.2.24` and `10-11-12` may as well be a version and a code.
            (Some(([first, _, last], mark, _)), Some(reading))
                if mark != ' '
                    && mark != ','
                    && (first.len().max(last.len()) == 4 || (mark, last.len()) == ('/', 2)) =>
            {
                Topic::Date.respell(text, reading, spelled);
                spelled
            }
            (None, _)
                if text.contains(|c: char| c.is_ascii_digit())
                    && text.contains(char::is_alphabetic) =>
            {
                text
            }
            _ => return Self::Text,
        };
        match (parses(text, PgType::Timestamp), text.contains(':')) {
            (false, _) => Self::Text,
            _ if text.len() > "2000-01-01".len() && has_zone(text) => {
                Self::Other(PgType::Timestamptz)
            }
            (_, true) => Self::Other(PgType::Timestamp),
            (_, false) => Self::Other(PgType::Date),
        }
    }

    /// The kinds of a value with a decimal point, and with a decimal comma.
    pub fn of(text: &str, form: Form, is_json: bool, spelled: &mut String) -> [Self; 2] {
        let is = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        let kind = match form {
            _ if form == Form::Null || text.is_empty() => Self::Null,
            Form::Quoted if is_json => Self::of_time(text, spelled),
            Form::Json if text.starts_with(['{', '[']) => Self::Other(PgType::Json),
            _ if is(&["true", "false"]) => Self::Other(PgType::Bool),
            Form::Json => Self::of_number(text, 0, spelled).unwrap_or(Self::Text),
            _ if ["NaN", "Infinity", "-Infinity", "inf", "-inf"].contains(&text) => {
                Self::Number(Digits {
                    is_float: true,
                    ..Digits::default()
                })
            }
            _ => match [0, 1].map(|reading| Self::of_number(text, reading, spelled)) {
                [None, None] => Self::of_time(text, spelled),
                kinds => return kinds.map(|kind| kind.unwrap_or(Self::Text)),
            },
        };
        [kind; 2]
    }
}

fn parses(text: &str, pg_type: PgType) -> bool {
    parse_value(text.as_bytes(), Format::Text, pg_type, Tz::UTC).is_ok()
}

/// Whether a timestamp names its zone: it is then one instant wherever it is read.
pub(super) fn has_zone(text: &str) -> bool {
    let instant = |zone| parse_value(text.as_bytes(), Format::Text, PgType::Timestamptz, zone).ok();
    instant(Tz::UTC) == instant(Tz::Etc__GMTPlus1)
}

/// Whether a cell of CSV is anything but text or blank.
pub(super) fn is_typed(text: &str) -> bool {
    let kinds = Kind::of(text.trim(), Form::Plain, false, &mut String::new());
    kinds
        .iter()
        .any(|kind| !matches!(kind, Kind::Null | Kind::Text))
}
