//! `format`, and the functions that quote names and values.

use std::borrow::Cow;
use std::iter::Peekable;
use std::str::Chars;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringViewArray};

use super::functions::typed;
use super::kernel::Kernel;
use super::lengthen::spend;
use super::plain::plain;
use super::rows::text_at;
use super::term::Term;
use super::text::{as_printed, each_row};
use crate::limits::MAX_PADDED_BYTES;
use crate::sql::statement::{quote, quote_string};
use crate::types::PgType::{self, Text};
use crate::types::{Result, SqlState, Tz, unsupported};

/// The words that `quote_ident` quotes although a column may be named by them.
const TYPE_WORDS: &str = "between bigint bit boolean char character coalesce dec decimal exists \
    extract float greatest grouping inout int integer interval json json_array json_arrayagg \
    json_exists json_object json_objectagg json_query json_scalar json_serialize json_table \
    json_value least merge_action national nchar none normalize nullif numeric out overlay \
    position precision real row setof smallint substring time timestamp treat trim values varchar \
    xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot \
    xmlserialize xmltable";

/// Plans `format` or a quoting function, if `name` is one.
pub fn plan(name: &str, args: &[Term], zone: Tz) -> Result<Option<Term>> {
    let (kernel, args) = match (name, args) {
        ("format", [template, ..]) if template.fits(Text) => {
            (plain!("format", formatted), as_printed(args, zone)?)
        }
        ("quote_ident", _) => (
            plain!("quote_ident", |args, _| {
                each_row(args, |row| {
                    Ok(quote_ident(args[0].as_string_view().value(row)))
                })
            }),
            typed(name, args, &[Text], 0)?,
        ),
        ("quote_literal", [value]) => (
            plain!("quote_literal", |args, _| {
                each_row(args, |row| {
                    Ok(quote_literal(Some(args[0].as_string_view().value(row))))
                })
            }),
            vec![value.clone().cast(Text, zone)?],
        ),
        ("quote_nullable", [value]) => (
            plain!("quote_nullable", |args, _| {
                let texts = args[0].as_string_view().iter().map(quote_literal);
                Ok(Arc::new(StringViewArray::from_iter_values(texts)))
            }),
            vec![value.clone().cast(Text, zone)?],
        ),
        _ => return Ok(None),
    };
    Ok(Some(kernel.call(args, Text)))
}

/// A name as PostgreSQL prints it.
pub fn quote_ident(name: &str) -> Cow<'_, str> {
    match TYPE_WORDS.split(' ').any(|word| word == name) {
        true => format!("\"{name}\"").into(),
        false => quote(name),
    }
}

pub fn quote_literal(text: Option<&str>) -> String {
    let Some(text) = text else {
        return "NULL".into();
    };
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}{}", quote_string(&text.replace('\\', "\\\\")))
}

fn formatted(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let mut budget = MAX_PADDED_BYTES;
    each_row(&args[..1], |row| {
        let values = args.iter().map(|arg| text_at(arg, row));
        fill(&values.collect::<Vec<_>>(), &mut budget)
    })
}

/// Fills the template `values[0]`, whose specifiers are `%[position$][-][width]type`.
fn fill(values: &[Option<&str>], budget: &mut usize) -> Result<String> {
    let invalid = |why: &str| SqlState::INVALID_PARAMETER_VALUE.error(why);
    let mut chars = values[0].unwrap_or_default().chars().peekable();
    let (mut out, mut position) = (String::new(), 0);
    while let Some(next) = chars.next() {
        if next != '%' || chars.next_if_eq(&'%').is_some() {
            out.push(next);
            continue;
        }
        let mut width = number(&mut chars);
        position = match width.take_if(|_| chars.next_if_eq(&'$').is_some()) {
            Some(0) => return Err(invalid("format arguments are numbered from 1")),
            Some(given) => given,
            None => position + 1,
        };
        let pads_right = width.is_none() && chars.next_if_eq(&'-').is_some();
        let width = width.or_else(|| number(&mut chars)).unwrap_or(0);
        let value = values.get(position).copied();
        let text: Cow<str> = match (chars.next(), value) {
            (Some('*'), _) => return Err(unsupported("a format width of *")),
            (Some('s' | 'I' | 'L'), None) => return Err(invalid("too few arguments for format()")),
            (Some('s'), Some(value)) => value.unwrap_or_default().into(),
            (Some('L'), Some(value)) => quote_literal(value).into(),
            (Some('I'), Some(value)) => quote_ident(value.ok_or_else(|| {
                SqlState::NULL_NOT_ALLOWED
                    .error("null values cannot be formatted as an SQL identifier")
            })?),
            _ => return Err(invalid("unrecognized format() type specifier")),
        };
        spend(budget, width.max(text.len()))?;
        let padding = " ".repeat(width.saturating_sub(text.chars().count()));
        out.extend(match pads_right {
            true => [&*text, &padding],
            false => [&padding, &*text],
        });
    }
    Ok(out)
}

fn number(chars: &mut Peekable<Chars>) -> Option<usize> {
    let digits = std::iter::from_fn(|| chars.next_if(char::is_ascii_digit));
    let digits = digits.map(|digit| digit as usize - '0' as usize);
    digits.reduce(|number, digit| number.saturating_mul(10).saturating_add(digit))
}
