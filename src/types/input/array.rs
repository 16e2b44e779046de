//! Reads one-dimensional arrays and vectors.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, ListArray, StringViewArray};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::Field;

use super::ColumnParser;
use super::value::invalid_binary;
use crate::types::{Error, PgType, Result, SqlState, Tz};

/// Cuts `values` into arrays of these lengths, where `None` is a NULL array.
pub fn lists(values: ArrayRef, lengths: &[Option<usize>]) -> Result<ArrayRef> {
    let field = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
    let nulls: NullBuffer = lengths.iter().map(Option::is_some).collect();
    Ok(Arc::new(ListArray::try_new(
        field,
        offsets,
        values,
        Some(nulls),
    )?))
}

/// A column of any type from text forms. A `regclass` or its kin is given as it is held.
pub fn parse_column<T: AsRef<str>>(
    texts: impl IntoIterator<Item = Option<T>>,
    pg_type: PgType,
    zone: Tz,
) -> Result<ArrayRef> {
    if let PgType::Reg(_) = pg_type {
        return Ok(Arc::new(StringViewArray::from_iter(texts)));
    }
    let element = pg_type.element();
    let mut parser = ColumnParser::new(element.unwrap_or(pg_type), zone);
    let mut push = |text: Option<&str>| match text {
        Some(text) => parser.push_text(text),
        None => {
            parser.push_null();
            Ok(())
        }
    };
    let mut lengths = Vec::new();
    for text in texts {
        let elements = match (text.as_ref().map(T::as_ref), pg_type) {
            (Some(text), PgType::Array(_)) => Some(array_elements(text)?),
            (Some(text), PgType::Vector(_)) => Some(
                text.split_whitespace()
                    .map(|word| Some(word.into()))
                    .collect(),
            ),
            (None, PgType::Array(_) | PgType::Vector(_)) => None,
            (text, _) => {
                push(text)?;
                continue;
            }
        };
        lengths.push(elements.as_ref().map(Vec::len));
        for element in elements.into_iter().flatten() {
            push(element.as_deref())?;
        }
    }
    match element {
        Some(_) => lists(parser.finish(), &lengths),
        None => Ok(parser.finish()),
    }
}

/// A column of one array, from its binary form.
pub fn from_binary(mut bytes: &[u8], pg_type: PgType, element: PgType) -> Result<ArrayRef> {
    let invalid = || invalid_binary(pg_type);
    let int = |bytes: &mut &[u8]| {
        let (first, rest) = bytes.split_first_chunk().ok_or_else(invalid)?;
        *bytes = rest;
        Ok::<_, Error>(i32::from_be_bytes(*first))
    };
    let (dimensions, _has_nulls, oid) = (int(&mut bytes)?, int(&mut bytes)?, int(&mut bytes)?);
    if oid as u32 != element.oid() {
        return Err(
            SqlState::DATATYPE_MISMATCH.error(format!("binary data is not an array of {element}"))
        );
    }
    let length = match dimensions {
        0 => 0,
        1 => match (int(&mut bytes)?, int(&mut bytes)?) {
            (length @ 0.., lower) if lower == pg_type.lower_bound() || length == 0 => length,
            _ => return Err(unusual()),
        },
        _ => return Err(unusual()),
    };
    let mut parser = ColumnParser::new(element, Tz::UTC);
    for _ in 0..length {
        match int(&mut bytes)? {
            -1 => parser.push_null(),
            size => parser.push_binary(bytes.split_off(..size as usize).ok_or_else(invalid)?)?,
        }
    }
    match bytes.is_empty() {
        true => lists(parser.finish(), &[Some(length as usize)]),
        false => Err(invalid()),
    }
}

fn unusual() -> Error {
    SqlState::FEATURE_NOT_SUPPORTED
        .error("an array with several dimensions or its own bounds is not supported")
}

/// The elements of a literal such as `{1,NULL,"a b"}`.
pub fn array_elements(text: &str) -> Result<Vec<Option<String>>> {
    let malformed = || SqlState::INVALID_TEXT.error(format!("malformed array literal: \"{text}\""));
    let body = text.trim().strip_prefix('{');
    if body
        .unwrap_or(text)
        .trim_start()
        .starts_with(if body.is_some() { '{' } else { '[' })
    {
        return Err(unusual());
    }
    let body = body.and_then(|rest| rest.strip_suffix('}'));
    let mut chars = body.ok_or_else(malformed)?.trim_start().chars().peekable();
    let mut elements = Vec::new();
    while chars.peek().is_some() {
        while chars.next_if(char::is_ascii_whitespace).is_some() {}
        let quoted = chars.next_if_eq(&'"').is_some();
        let (mut value, mut escaped_to) = (String::new(), 0);
        while let Some(next) =
            chars.next_if(|next| *next != '"' && (quoted || !"{},".contains(*next)))
        {
            value.push(match next {
                '\\' => chars.next().ok_or_else(malformed)?,
                _ => next,
            });
            if next == '\\' {
                escaped_to = value.len();
            }
        }
        let complete = match quoted {
            true => chars.next().is_some(),
            false => !value.is_empty(),
        };
        while chars.next_if(char::is_ascii_whitespace).is_some() {}
        let is_stray = |next| next != ',' || chars.clone().nth(1).is_none();
        if !complete || chars.clone().next().is_some_and(is_stray) {
            return Err(malformed());
        }
        chars.next();
        elements.push(match value.trim_end() {
            _ if quoted => Some(value),
            bare if escaped_to > 0 => Some(value[..bare.len().max(escaped_to)].to_owned()),
            bare => (!bare.eq_ignore_ascii_case("null")).then(|| bare.to_owned()),
        });
    }
    Ok(elements)
}
