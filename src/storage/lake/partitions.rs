//! Columns whose values are in the names of folders, as Hive writes them: `day=2026-01-31`.

use datafusion::common::ScalarValue;
use percent_encoding::percent_decode_str;

use crate::types::{Format, PgType, Result, Tz, parse_value};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The keys and values in a path of folders.
pub(super) fn pairs(folder: &str) -> impl Iterator<Item = (String, Option<String>)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = folder.split('/').filter_map(|name| name.split_once('='));
    let pairs = pairs.filter(|(key, _)| !key.is_empty());
    pairs.map(move |(key, value)| (decoded(key), (value != NULL).then(|| decoded(value))))
}

/// What the files in `folder` have in those of `columns` that it names.
pub(super) fn constants(
    folder: &str,
    columns: &[(String, PgType)],
) -> Result<Vec<(String, ScalarValue)>> {
    let mut found = Vec::new();
    for (key, text) in pairs(folder) {
        if let Some((name, pg_type)) = columns
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&key))
        {
            let value = value(text.as_deref(), *pg_type).map_err(|error| {
                error
                    .detail(format!(
                        "It is the value of column \"{name}\" in folder {folder:?}."
                    ))
                    .hint("Rename the folder, or give the column another type in PARTITIONED BY.")
            })?;
            found.retain(|(outer, _)| outer != name);
            found.push((name.clone(), value));
        }
    }
    Ok(found)
}

pub(super) fn value(text: Option<&str>, pg_type: PgType) -> Result<ScalarValue> {
    match text.filter(|text| !text.is_empty() || pg_type == PgType::Text) {
        None => Ok(ScalarValue::try_new_null(&pg_type.arrow())?),
        Some(text) if pg_type == PgType::Bytea => Ok(ScalarValue::Binary(Some(text.into()))),
        Some(text) => parse_value(text.as_bytes(), Format::Text, pg_type, Tz::UTC),
    }
}

/// The type of a key with these values. `month=01` is a number, and `zip=00501` is not.
pub(super) fn infer(values: &[String]) -> PgType {
    let is_integer = |text: &String| {
        text.parse::<i64>()
            .is_ok_and(|number| *text == number.to_string() || *text == format!("{number:02}"))
    };
    let is_date = |text: &String| text.len() == 10 && text.parse::<chrono::NaiveDate>().is_ok();
    match values {
        [] => PgType::Text,
        _ if values.iter().all(is_integer) => PgType::Int8,
        _ if values.iter().all(is_date) => PgType::Date,
        _ => PgType::Text,
    }
}
