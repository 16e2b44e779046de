//! The units that `date_trunc` and `extract` take.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::term::{Term, type_name};
use super::time_function::Grain;
use crate::types::{Error, PgType, Result, SqlState};

/// Lengths of time from the shortest, and then the fields that are not lengths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub enum Unit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    Dow,
    Isodow,
    Doy,
    Isoyear,
    Epoch,
    Timezone,
}

impl Unit {
    /// The unit that a constant argument names, to be applied to `value`.
    pub fn named(name: &Term, value: &Term) -> Result<Self> {
        let name = name.constant_text("a unit")?.to_ascii_lowercase();
        Ok(match name.as_str() {
            "microsecond" | "microseconds" | "us" | "usec" => Self::Microsecond,
            "millisecond" | "milliseconds" | "ms" | "msec" => Self::Millisecond,
            "second" | "seconds" | "s" | "sec" | "secs" => Self::Second,
            "minute" | "minutes" | "m" | "min" | "mins" => Self::Minute,
            "hour" | "hours" | "h" | "hr" | "hrs" => Self::Hour,
            "day" | "days" | "d" => Self::Day,
            "week" | "weeks" | "w" => Self::Week,
            "month" | "months" | "mon" | "mons" => Self::Month,
            "quarter" | "qtr" => Self::Quarter,
            "year" | "years" | "y" | "yr" | "yrs" => Self::Year,
            "decade" | "decades" => Self::Decade,
            "century" | "centuries" => Self::Century,
            "millennium" | "millennia" => Self::Millennium,
            "dow" => Self::Dow,
            "isodow" => Self::Isodow,
            "doy" => Self::Doy,
            "isoyear" => Self::Isoyear,
            "epoch" => Self::Epoch,
            "timezone" => Self::Timezone,
            _ => {
                return Err(SqlState::INVALID_PARAMETER_VALUE.error(format!(
                    "unit \"{name}\" not recognized for type {}",
                    value.type_name()
                )));
            }
        })
    }

    /// The longest grain throughout which this field of a moment has one value.
    pub fn grain(self) -> Option<Grain> {
        Some(match self {
            Self::Microsecond | Self::Millisecond | Self::Epoch | Self::Timezone => return None,
            Self::Second => Grain::Second,
            Self::Minute => Grain::Minute,
            Self::Hour => Grain::Hour,
            Self::Day | Self::Dow | Self::Isodow | Self::Doy => Grain::Day,
            Self::Week | Self::Isoyear => Grain::Week,
            Self::Month => Grain::Month,
            Self::Quarter => Grain::Quarter,
            Self::Year | Self::Decade | Self::Century | Self::Millennium => Grain::Year,
        })
    }

    pub fn unsupported(self, pg_type: PgType) -> Error {
        let pg_type = type_name(pg_type);
        SqlState::FEATURE_NOT_SUPPORTED
            .error(format!("unit \"{self}\" not supported for type {pg_type}"))
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_ascii_lowercase())
    }
}
