//! The settings that exist, and the values that each accepts.

use std::time::Duration;

use crate::limits::MAX_SETTING_BYTES;
use crate::sql::statement::name_list;
use crate::sql::unknown_setting;
use crate::types::calendar::zone_named;
use crate::types::{Error, Result, SqlState, Tz};

pub(super) const TIME_ZONE: &str = "TimeZone";
pub(super) const ROUTING: &str = "orthant.routing";
pub(super) const MIN_MESSAGES: &str = "client_min_messages";
pub(super) const SEARCH_PATH: &str = "search_path";
pub(super) const USER: &str = "session_authorization";
pub(super) const ISOLATION: &str = "transaction_isolation";
pub(super) const READ_ONLY: &str = "transaction_read_only";
pub(super) const DEFAULT_ISOLATION: &str = "default_transaction_isolation";
pub(super) const DEFAULT_READ_ONLY: &str = "default_transaction_read_only";
pub(super) const RESULT_CACHE: &str = "orthant.result_cache";
pub(super) const LOCK_TIMEOUT: &str = "lock_timeout";
pub(super) const STATEMENT_TIMEOUT: &str = "statement_timeout";
pub(super) const IDLE_TIMEOUT: &str = "idle_in_transaction_session_timeout";
pub(super) const CLIENT_TIMEOUT: &str = "orthant.client_timeout";
pub(super) const STANDBY: &str = "in_hot_standby";
pub(super) const ROLE: &str = "role";
pub(super) const ROW_SECURITY: &str = "row_security";
pub(super) const SUPERUSER: &str = "is_superuser";

pub(super) struct Setting {
    pub name: &'static str,
    pub default: &'static str,
    /// Whether the client is told of each change.
    pub reported: bool,
    accepts: Accepts,
}

enum Accepts {
    Nothing,
    Anything,
    /// Each choice is a value as it is shown, then its other spellings.
    OneOf(&'static [&'static [&'static str]]),
    TimeZone,
    SearchPath,
    Duration,
}

const ON: &[&str] = &["on", "true", "yes", "1"];
const OFF: &[&str] = &["off", "false", "no", "0"];
const LEVELS: Accepts = OneOf(&[
    &["read committed"],
    &["read uncommitted"],
    &["repeatable read"],
    &["serializable"],
]);
/// The units of a duration, longest first, in milliseconds.
const UNITS: [(&str, u32); 5] = [
    ("d", 86_400_000),
    ("h", 3_600_000),
    ("min", 60_000),
    ("s", 1000),
    ("ms", 1),
];
/// Nothing is said below the level of a notice.
const MESSAGE_LEVELS: Accepts = OneOf(&[
    &["debug5"],
    &["debug4"],
    &["debug3"],
    &["debug2", "debug"],
    &["debug1"],
    &["log"],
    &["info"],
    &["notice"],
    &["warning"],
    &["error"],
]);
/// `SQL_ASCII` asks for no conversion, which leaves UTF-8.
const ENCODINGS: Accepts = OneOf(&[&["UTF8", "utf-8", "'utf-8'", "unicode"], &["SQL_ASCII"]]);

use Accepts::{Anything, Nothing, OneOf};

#[rustfmt::skip]
pub(super) const SETTINGS: &[Setting] = &[
    reported("application_name", "", Anything),
    quiet("bytea_output", "hex", OneOf(&[&["hex"]])),
    reported("client_encoding", "UTF8", ENCODINGS),
    quiet(MIN_MESSAGES, "notice", MESSAGE_LEVELS),
    reported("DateStyle", "ISO, MDY", OneOf(&[&["ISO, MDY", "ISO,MDY", "ISO", "MDY"]])),
    quiet("default_table_access_method", "heap", OneOf(&[&["heap"]])),
    quiet("default_tablespace", "", OneOf(&[&[""]])),
    quiet(DEFAULT_ISOLATION, "read committed", LEVELS),
    reported(DEFAULT_READ_ONLY, "off", OneOf(&[ON, OFF])),
    // Any positive value asks for the shortest digits that read back exactly.
    quiet("extra_float_digits", "1", OneOf(&[&["1"], &["2"], &["3"]])),
    quiet(IDLE_TIMEOUT, "10min", Accepts::Duration),
    reported(STANDBY, "off", Nothing),
    reported("integer_datetimes", "on", Nothing),
    reported("IntervalStyle", "postgres", OneOf(&[&["postgres"]])),
    reported(SUPERUSER, "off", Nothing),
    quiet("jit", "off", OneOf(&[OFF])),
    quiet("lc_collate", "C", Nothing),
    quiet("lc_ctype", "C", Nothing),
    quiet("lc_messages", "C", OneOf(&[&["C"]])),
    quiet("lc_monetary", "C", OneOf(&[&["C"]])),
    quiet("lc_numeric", "C", OneOf(&[&["C"]])),
    quiet("lc_time", "C", OneOf(&[&["C"]])),
    quiet(LOCK_TIMEOUT, "0", Accepts::Duration),
    quiet("max_identifier_length", "63", Nothing),
    quiet("max_index_keys", "32", Nothing),
    quiet(CLIENT_TIMEOUT, "1min", Accepts::Duration),
    quiet(RESULT_CACHE, "on", OneOf(&[ON, OFF])),
    quiet(ROUTING, "auto", OneOf(&[&["auto"], &["off"], &["required"]])),
    quiet("password_encryption", "scram-sha-256", OneOf(&[&["scram-sha-256"]])),
    quiet(ROLE, "none", Anything),
    quiet(ROW_SECURITY, "on", OneOf(&[ON, OFF])),
    reported(SEARCH_PATH, "\"$user\", public", Accepts::SearchPath),
    reported("server_encoding", "UTF8", Nothing),
    reported("server_version", crate::sql::SERVER_VERSION, Nothing),
    quiet("server_version_num", "180000", Nothing),
    reported(USER, "", Nothing),
    reported("standard_conforming_strings", "on", OneOf(&[ON])),
    quiet(STATEMENT_TIMEOUT, "0", Accepts::Duration),
    quiet("synchronous_commit", "on", OneOf(&[ON])),
    reported(TIME_ZONE, "UTC", Accepts::TimeZone),
    quiet(ISOLATION, "read committed", LEVELS),
    quiet(READ_ONLY, "off", OneOf(&[ON, OFF])),
    quiet("transaction_timeout", "0", OneOf(&[&["0", "0ms", "0s"]])),
];

const fn quiet(name: &'static str, default: &'static str, accepts: Accepts) -> Setting {
    Setting {
        name,
        default,
        reported: false,
        accepts,
    }
}

const fn reported(name: &'static str, default: &'static str, accepts: Accepts) -> Setting {
    Setting {
        reported: true,
        ..quiet(name, default, accepts)
    }
}

/// A setting's place in [`SETTINGS`].
pub(super) fn position(name: &str) -> Result<usize> {
    let is_named = |setting: &Setting| setting.name.eq_ignore_ascii_case(name);
    let found = SETTINGS.iter().position(is_named);
    found.ok_or_else(|| unknown_setting(name).hint("SHOW ALL lists the parameters."))
}

/// Refuses so many `bytes` of settings.
pub(super) fn check_size(bytes: usize) -> Result<()> {
    match bytes > MAX_SETTING_BYTES {
        true => Err(SqlState::LIMIT_EXCEEDED.error(format!(
            "settings can hold at most {MAX_SETTING_BYTES} bytes"
        ))),
        false => Ok(()),
    }
}

impl Setting {
    /// A value in the spelling that is shown.
    pub fn accept(&self, value: &str) -> Result<String> {
        check_size(value.len())?;
        match self.accepts {
            Nothing => Err(SqlState::CANNOT_CHANGE_SETTING
                .error(format!("parameter \"{}\" cannot be changed", self.name))),
            Anything => Ok(value.to_owned()),
            OneOf(choices) => {
                let is_value = |spelling: &&str| spelling.eq_ignore_ascii_case(value);
                let choice = choices.iter().find(|choice| choice.iter().any(is_value));
                choice.map(|choice| choice[0].to_owned()).ok_or_else(|| {
                    let shown: Vec<_> = choices.iter().map(|choice| choice[0]).collect();
                    self.invalid(value, format!("Available values: {}.", shown.join("; ")))
                })
            }
            Accepts::TimeZone => match time_zone(value) {
                Some(zone) => Ok(zone.name().to_owned()),
                None => Err(self.invalid(value, "Use a name such as 'Europe/Paris' or 'UTC'.")),
            },
            Accepts::Duration => match milliseconds(value) {
                Some(0) => Ok("0".into()),
                Some(total) => {
                    let (unit, length) = UNITS
                        .into_iter()
                        .find(|(_, length)| total % length == 0)
                        .unwrap_or(("ms", 1));
                    Ok(format!("{}{unit}", total / length))
                }
                None => Err(self.invalid(
                    value,
                    "Give milliseconds, or a number and a unit: ms, s, min, h or d.",
                )),
            },
            Accepts::SearchPath => match name_list(value) {
                Some(_) => Ok(value.to_owned()),
                None => Err(self.invalid(value, "List the names of schemas, with commas between.")),
            },
        }
    }

    fn invalid(&self, value: &str, hint: impl Into<String>) -> Error {
        let name = self.name;
        SqlState::INVALID_PARAMETER_VALUE
            .error(format!(
                "invalid value for parameter \"{name}\": \"{value}\""
            ))
            .hint(hint)
    }
}

/// A timeout that a setting has accepted, unless it is off.
pub(super) fn timeout(text: &str) -> Option<Duration> {
    milliseconds(text)
        .filter(|total| *total > 0)
        .map(|total| Duration::from_millis(total.into()))
}

fn milliseconds(text: &str) -> Option<u32> {
    let text = text.trim();
    let (number, unit) = text.split_at(
        text.trim_end_matches(|c: char| c.is_ascii_alphabetic())
            .len(),
    );
    let length = match unit {
        "" => 1,
        _ => UNITS.into_iter().find(|(name, _)| *name == unit)?.1,
    };
    let total = (number.trim_end().parse::<f64>().ok()? * f64::from(length)).round_ties_even();
    (0.0..=f64::from(i32::MAX))
        .contains(&total)
        .then_some(total as u32)
}

/// A zone by name, or by whole hours. As in PostgreSQL, a plain number counts east of Greenwich,
/// while `UTC+3` and `+03:00` follow POSIX and count west.
fn time_zone(text: &str) -> Option<Tz> {
    if let Some(zone) = zone_named(text) {
        return Some(zone);
    }
    let hours_west = match text.parse::<i8>() {
        Ok(east) => east.checked_neg()?,
        Err(_) => {
            let offset = text.trim_start_matches(|c: char| c.is_ascii_alphabetic());
            offset.strip_suffix(":00").unwrap_or(offset).parse().ok()?
        }
    };
    format!("Etc/GMT{hours_west:+}").parse().ok()
}
