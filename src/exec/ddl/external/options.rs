//! The options of an external table, each of which must be taken by something.

use std::time::Duration;

use datafusion::common::ScalarValue;

use crate::catalog::Refresh;
use crate::sql::interval_length;
use crate::storage::text::flag;
use crate::types::{Error, Format, PgType, Result, SqlState, Tz, parse_value, unsupported};

pub struct Unread(pub Vec<(String, String)>);

impl Unread {
    pub fn take(&mut self, name: &str) -> Option<String> {
        let at = self.0.iter().position(|(key, _)| key == name)?;
        Some(self.0.remove(at).1)
    }

    pub fn flag(&mut self, name: &str) -> Result<Option<bool>> {
        let parse = |value: String| {
            flag(name, &value).map_err(|_| invalid(name, &value).hint("Use true or false."))
        };
        self.take(name).map(parse).transpose()
    }

    pub fn refresh(&mut self) -> Result<Option<Refresh>> {
        self.take("refresh")
            .as_deref()
            .map(parse_refresh)
            .transpose()
    }

    /// Refuses what is left.
    pub fn finish(self, kind: &str) -> Result<()> {
        match self.0.first() {
            Some((option, _)) => Err(unsupported(format!("the option \"{option}\" for {kind}"))),
            None => Ok(()),
        }
    }
}

pub(super) fn invalid(name: &str, value: &str) -> Error {
    SqlState::INVALID_PARAMETER_VALUE
        .error(format!("invalid value for option \"{name}\": \"{value}\""))
}

fn parse_refresh(value: &str) -> Result<Refresh> {
    let time = match parse_value(value.as_bytes(), Format::Text, PgType::Interval, Tz::UTC) {
        _ if value.eq_ignore_ascii_case("manual") => return Ok(Refresh::Manual),
        Ok(ScalarValue::IntervalMonthDayNano(Some(span))) => {
            u64::try_from(interval_length(span)).ok()
        }
        _ => None,
    };
    time.map(|time| Refresh::After(Duration::from_micros(time)))
        .ok_or_else(|| invalid("refresh", value).hint("Use a time such as '30s', or 'manual'."))
}
