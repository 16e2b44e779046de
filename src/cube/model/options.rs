//! The options in a cube's `WITH` clause.

use crate::sql::Grain;
use crate::types::{Error, Format, PgType, Result, SqlState, Tz, parse_value};

#[derive(Debug)]
pub struct Options {
    pub base_cuboid: bool,
    pub segment_grain: Grain,
    pub time_zone: Tz,
}

impl Options {
    pub fn parse(given: &[(String, String)]) -> Result<Self> {
        let mut options = Self {
            base_cuboid: true,
            segment_grain: Grain::Month,
            time_zone: Tz::UTC,
        };
        for (name, value) in given {
            let bad = |allowed: &str| {
                SqlState::INVALID_PARAMETER_VALUE
                    .error(format!(
                        "invalid value for cube option \"{name}\": \"{value}\""
                    ))
                    .hint(format!("Use {allowed}."))
            };
            let flag = || match parse_value(value.as_bytes(), Format::Text, PgType::Bool, Tz::UTC) {
                Ok(flag) => Ok(flag == true.into()),
                Err(_) => Err(bad("true or false")),
            };
            match (name.as_str(), value.to_lowercase().as_str()) {
                ("base_cuboid", _) => options.base_cuboid = flag()?,
                ("segment_grain", grain) => {
                    options.segment_grain = match grain {
                        "hour" => Grain::Hour,
                        "day" => Grain::Day,
                        "week" => Grain::Week,
                        "month" => Grain::Month,
                        "quarter" => Grain::Quarter,
                        "year" => Grain::Year,
                        _ => return Err(bad("hour, day, week, month, quarter or year")),
                    }
                }
                ("time_zone", _) => {
                    options.time_zone = (chrono_tz::TZ_VARIANTS.into_iter())
                        .find(|zone| zone.name().eq_ignore_ascii_case(value))
                        .ok_or_else(|| bad("a zone name such as Europe/Paris"))?;
                }
                // These values ask for what Orthant does anyway.
                ("freshness", "exact") | ("auto_refresh", "off") => {}
                ("auto_merge", _) if !flag()? => {}
                (
                    "freshness" | "auto_refresh" | "auto_merge" | "retention" | "storage_budget",
                    _,
                ) => {
                    return Err(unsupported(name, value));
                }
                _ => {
                    return Err(SqlState::INVALID_PARAMETER_VALUE
                        .error(format!("unknown cube option \"{name}\""))
                        .hint("The options are base_cuboid, segment_grain and time_zone."));
                }
            }
        }
        Ok(options)
    }
}

fn unsupported(name: &str, value: &str) -> Error {
    SqlState::FEATURE_NOT_SUPPORTED
        .error(format!("cube option {name} = '{value}' is not supported"))
        .hint("Leave it out. Answers are always exact, and BUILD CUBE brings a cube up to date.")
}
