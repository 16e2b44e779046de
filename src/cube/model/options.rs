//! The options in a cube's `WITH` clause.

use bytesize::ByteSize;

use crate::cube::schedule::{Age, Schedule};
use crate::sql::Grain;
use crate::types::calendar::zone_named;
use crate::types::{Result, SqlState, Tz, boolean};

#[derive(Clone, Debug)]
pub struct Options {
    pub base_cuboid: bool,
    pub segment_grain: Grain,
    pub time_zone: Tz,
    pub auto_refresh: Option<Schedule>,
    pub auto_merge: bool,
    pub retention: Option<Age>,
    /// Whether segments answer whatever their tables have done since.
    pub is_as_built: bool,
    /// Bytes for the cuboids that Orthant chooses, unless that is left to it too.
    pub storage_budget: Option<u64>,
}

impl Options {
    pub fn parse(given: &[(String, String)]) -> Result<Self> {
        let mut options = Self {
            base_cuboid: true,
            segment_grain: Grain::Month,
            time_zone: Tz::UTC,
            auto_refresh: Schedule::parse("10m"),
            auto_merge: true,
            retention: None,
            is_as_built: false,
            storage_budget: None,
        };
        for (name, value) in given {
            let bad = |allowed: &str| {
                SqlState::INVALID_PARAMETER_VALUE
                    .error(format!(
                        "invalid value for cube option \"{name}\": \"{value}\""
                    ))
                    .hint(format!("Use {allowed}."))
            };
            let flag = || boolean(value).map_err(|_| bad("true or false"));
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
                    options.time_zone =
                        zone_named(value).ok_or_else(|| bad("a zone name such as Europe/Paris"))?;
                }
                ("auto_refresh", "off") => options.auto_refresh = None,
                ("auto_refresh", _) => {
                    let allowed =
                        "an interval such as '10m', a cron line such as '0 3 * * *', or 'off'";
                    options.auto_refresh =
                        Some(Schedule::parse(value).ok_or_else(|| bad(allowed))?);
                }
                ("auto_merge", _) => options.auto_merge = flag()?,
                ("retention", "none") => options.retention = None,
                ("retention", _) => {
                    let allowed = "an interval such as '3 years', or 'none'";
                    options.retention = Some(Age::parse(value).ok_or_else(|| bad(allowed))?);
                }
                ("freshness", freshness @ ("exact" | "as_built")) => {
                    options.is_as_built = freshness == "as_built";
                }
                ("freshness", _) => return Err(bad("exact or as_built")),
                ("storage_budget", "auto") => options.storage_budget = None,
                ("storage_budget", _) => {
                    let size = value.parse::<ByteSize>();
                    let size =
                        size.map_err(|_| bad("a size such as '500MiB' or '2GB', or 'auto'"))?;
                    options.storage_budget = Some(size.as_u64());
                }
                _ => {
                    return Err(SqlState::INVALID_PARAMETER_VALUE
                        .error(format!("unknown cube option \"{name}\""))
                        .hint("The options are auto_merge, auto_refresh, base_cuboid, freshness, retention, segment_grain, storage_budget and time_zone."));
                }
            }
        }
        Ok(options)
    }
}
