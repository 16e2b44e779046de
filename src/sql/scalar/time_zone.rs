//! `AT TIME ZONE`.

use super::term::{Term, no_function};
use crate::types::calendar::{abbreviated_zone, zone_named};
use crate::types::{PgType, Result, SqlState, Tz};

/// The zone that a constant argument names.
pub fn named_zone(name: &Term, session: Tz) -> Result<Tz> {
    let name = name.constant_text("a time zone")?;
    abbreviated_zone(name, session)
        .or_else(|| zone_named(name))
        .ok_or_else(|| {
            SqlState::INVALID_PARAMETER_VALUE.error(format!("time zone \"{name}\" not recognized"))
        })
}

/// `timezone(zone, moment)`: the cast between the two kinds of timestamp, in the named zone.
pub fn timezone(args: Vec<Term>, zone: Tz) -> Result<Term> {
    match args.as_slice() {
        [name, moment] if moment.pg_type == Some(PgType::Timestamp) => moment
            .clone()
            .cast(PgType::Timestamptz, named_zone(name, zone)?),
        [name, moment] if moment.fits(PgType::Timestamptz) => {
            let instant = moment.clone().cast(PgType::Timestamptz, zone)?;
            instant.cast(PgType::Timestamp, named_zone(name, zone)?)
        }
        _ => Err(no_function("timezone", &args)),
    }
}
