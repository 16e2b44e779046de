//! The functions whose text can be far longer than their input. Each checks that before making it.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::compute::kernels::concat_elements::concat_elements_dyn;
use datafusion::arrow::datatypes::Int32Type;
use serde::{Deserialize, Serialize};

use super::kernel::{Kernel, portable};
use super::plain::{Plain, plain};
use super::rows::text_at;
use super::text::{each_row, first_chars};
use crate::limits::{MAX_PADDED_BYTES, MAX_VALUE_BYTES};
use crate::types::{PgType, Result, SqlState};

/// Takes the `bytes` of one value from what one batch may grow by.
pub fn spend(budget: &mut usize, bytes: usize) -> Result<()> {
    let too_large = || {
        SqlState::LIMIT_EXCEEDED.error("requested length too large").detail(format!(
            "The limit is {MAX_VALUE_BYTES} bytes in a value, and {MAX_PADDED_BYTES} in one batch of rows."
        ))
    };
    let left = budget
        .checked_sub(bytes)
        .filter(|_| bytes <= MAX_VALUE_BYTES);
    *budget = left.ok_or_else(too_large)?;
    Ok(())
}

/// The operator `||`.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Join;

portable!(Join);

impl Kernel for Join {
    fn name(&self) -> String {
        "textcat".into()
    }

    fn sql(&self, args: &[String]) -> String {
        format!("({} || {})", args[0], args[1])
    }

    fn evaluate(&self, args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
        let [left, right] = [0, 1].map(|at| args[at].as_string_view().lengths());
        let mut budget = MAX_PADDED_BYTES;
        left.zip(right)
            .try_for_each(|(a, b)| spend(&mut budget, a as usize + b as usize))?;
        Ok(concat_elements_dyn(&args[0], &args[1])?)
    }
}

pub const CONCAT: Plain = plain!("concat", |args, _| {
    joined(args[0].len(), args, |_| Some(""))
});

pub const CONCAT_WS: Plain = plain!("concat_ws", |args, _| {
    joined(args[0].len(), &args[1..], |row| text_at(&args[0], row))
});

/// Each row's parts that are not NULL, with its separator between them.
fn joined<'a>(
    rows: usize,
    columns: &[ArrayRef],
    separator: impl Fn(usize) -> Option<&'a str>,
) -> Result<ArrayRef> {
    let (mut budget, mut parts) = (MAX_PADDED_BYTES, Vec::new());
    let texts = (0..rows).map(|row| {
        let Some(separator) = separator(row) else {
            return Ok(None);
        };
        parts.clear();
        parts.extend(columns.iter().filter_map(|column| text_at(column, row)));
        let bytes = parts.iter().map(|part| part.len() + separator.len());
        spend(&mut budget, bytes.sum()).map(|()| Some(parts.join(separator)))
    });
    Ok(Arc::new(texts.collect::<Result<StringViewArray>>()?))
}

pub const REPLACE: Plain = plain!("replace", |args, _| {
    let mut budget = MAX_PADDED_BYTES;
    each_row(args, |row| {
        let [text, old, new] = [0, 1, 2].map(|at| args[at].as_string_view().value(row));
        if old.is_empty() {
            return Ok(text.to_owned());
        }
        if new.len() > old.len() {
            let added = text.matches(old).count() * (new.len() - old.len());
            spend(&mut budget, text.len() + added)?;
        }
        Ok(text.replace(old, new))
    })
});

pub fn repeat(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let (texts, counts) = (
        args[0].as_string_view(),
        args[1].as_primitive::<Int32Type>(),
    );
    let mut budget = MAX_PADDED_BYTES;
    each_row(args, |row| {
        let (text, count) = (texts.value(row), counts.value(row).max(0) as usize);
        spend(&mut budget, text.len() * count).map(|()| text.repeat(count))
    })
}

pub fn pad(args: &[ArrayRef], on_left: bool) -> Result<ArrayRef> {
    let (texts, widths) = (
        args[0].as_string_view(),
        args[1].as_primitive::<Int32Type>(),
    );
    let mut budget = MAX_PADDED_BYTES;
    each_row(args, |row| {
        let width = widths.value(row).max(0) as usize;
        spend(&mut budget, width)?;
        let text = first_chars(texts.value(row), width);
        let fill = args
            .get(2)
            .map_or(" ", |fills| fills.as_string_view().value(row));
        let fill: String = fill
            .chars()
            .cycle()
            .take(width - text.chars().count())
            .collect();
        Ok(if on_left {
            fill + text
        } else {
            text.to_owned() + &fill
        })
    })
}
