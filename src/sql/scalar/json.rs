//! Making JSON from SQL values.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use itertools::Itertools;

use super::coerce::is_number;
use super::kernel::Kernel;
use super::plain::plain;
use super::rows::text_at;
use super::term::Term;
use super::text::each_row;
use crate::types::PgType::{self, Json};
use crate::types::{Result, SqlState, Tz, unsupported};

/// Plans a JSON function, if `name` is one.
pub fn plan(name: &str, args: &[Term], zone: Tz) -> Result<Option<Term>> {
    let values = || args.iter().map(|arg| to_json(arg.clone(), zone));
    Ok(Some(match (name, args) {
        ("to_json", [value]) => to_json(value.clone(), zone)?,
        ("json_build_array", [_, ..]) => {
            let kernel = plain!("json_build_array", |args, _| {
                each_json(args, |row| {
                    Ok(format!(
                        "[{}]",
                        args.iter().map(|arg| or_null(arg, row)).join(", ")
                    ))
                })
            });
            kernel.call(values().try_collect()?, Json)
        }
        ("json_build_object", [_, ..]) if args.len().is_multiple_of(2) => {
            let parts = values()
                .zip(args)
                .enumerate()
                .map(|(at, (value, arg))| match at % 2 {
                    0 => to_json(arg.clone().cast(PgType::Text, zone)?, zone),
                    _ => value,
                });
            plain!("json_build_object", object).call(parts.try_collect()?, Json)
        }
        ("json_build_object", [_, ..]) => {
            return Err(SqlState::INVALID_PARAMETER_VALUE
                .error("argument list must have even number of elements"));
        }
        _ => return Ok(None),
    }))
}

fn to_json(value: Term, zone: Tz) -> Result<Term> {
    let value = value.or_text()?;
    let kernel = match value.type_or_text() {
        Json => return Ok(value),
        PgType::Bool => return Ok(Term::new(value.cast(PgType::Text, zone)?.expr, Json)),
        // NaN and the infinities are not JSON numbers, and become strings.
        number if is_number(number) => plain!("json_number", |args, _| {
            let texts = args[0].as_string_view();
            each_row(args, |row| match texts.value(row) {
                text if text.ends_with(|last: char| last.is_ascii_digit()) => Ok(text.to_owned()),
                text => Ok(string(text)),
            })
        }),
        other
            if other.element().is_some()
                || matches!(
                    other,
                    PgType::Timestamp | PgType::Timestamptz | PgType::Indexed(_)
                ) =>
        {
            return Err(unsupported(format!("JSON of type {other}")).hint("Cast it to text."));
        }
        _ => plain!("json_string", |args, _| {
            let texts = args[0].as_string_view();
            each_row(args, |row| Ok(string(texts.value(row))))
        }),
    };
    Ok(kernel.call(vec![value.printed(zone)], Json))
}

fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn or_null(json: &ArrayRef, row: usize) -> &str {
    text_at(json, row).unwrap_or("null")
}

fn each_json(args: &[ArrayRef], f: impl Fn(usize) -> Result<String>) -> Result<ArrayRef> {
    let texts: Vec<_> = (0..args[0].len()).map(f).try_collect()?;
    Ok(std::sync::Arc::new(StringViewArray::from_iter_values(
        texts,
    )))
}

fn object(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    each_json(args, |row| {
        if args.iter().step_by(2).any(|key| key.is_null(row)) {
            return Err(SqlState::NULL_NOT_ALLOWED.error("null value not allowed for object key"));
        }
        let pair = |pair: &[ArrayRef]| pair.iter().map(|part| or_null(part, row)).join(" : ");
        Ok(format!("{{{}}}", args.chunks(2).map(pair).join(", ")))
    })
}
