//! String functions, under collation C: only ASCII letters have a case.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::datatypes::Int32Type;
use datafusion::functions::{crypto, string, unicode};
use datafusion::logical_expr::Operator;

use super::cast::out_of_range;
use super::functions::{builtin, call, typed};
use super::kernel::Kernel;
use super::lengthen::{CONCAT, CONCAT_WS, Join, REPLACE, pad, repeat};
use super::plain::{Plain, plain};
use super::rows::strict;
use super::term::{Term, no_operator};
use crate::types::PgType::{self, Bool, Int4, Int8, Text};
use crate::types::{Error, Result, SqlState, Tz};

/// Plans a string function, if `name` is one.
pub fn plan(name: &str, args: &[Term], zone: Tz) -> Result<Option<Term>> {
    let own = |kernel: Plain, types: &[PgType], optional| {
        Ok(Some(kernel.call(typed(name, args, types, optional)?, Text)))
    };
    let (function, types, optional, result): (_, &[_], _, _) = match (name, args) {
        ("||", [left, right]) if !left.fits(Text) && !right.fits(Text) => {
            return Err(no_operator(left, name, right));
        }
        ("||", _) => {
            let texts = args.iter().map(|arg| arg.clone().cast(Text, zone));
            return Ok(Some(Join.call(texts.collect::<Result<_>>()?, Text)));
        }
        ("concat", [_, ..]) => return Ok(Some(CONCAT.call(as_printed(args, zone)?, Text))),
        ("concat_ws", [_, ..]) => return Ok(Some(CONCAT_WS.call(as_printed(args, zone)?, Text))),
        ("replace", _) => return own(REPLACE, &[Text; 3], 0),
        ("lower", _) => {
            return own(
                plain!("lower", |args, _| map(args, str::to_ascii_lowercase)),
                &[Text],
                0,
            );
        }
        ("upper", _) => {
            return own(
                plain!("upper", |args, _| map(args, str::to_ascii_uppercase)),
                &[Text],
                0,
            );
        }
        ("initcap", _) => return own(plain!("initcap", |args, _| map(args, initcap)), &[Text], 0),
        ("overlay", _) => return own(plain!("overlay", overlay), &[Text, Text, Int4, Int4], 1),
        ("bit_length", _) => {
            let bytes = call("octet_length", args.to_vec(), zone)?;
            return bytes
                .arithmetic(Operator::Multiply, Term::integer(8), zone)
                .map(Some);
        }
        ("substring" | "substr", _) => {
            return own(plain!("substr", substr), &[Text, Int4, Int4], 1);
        }
        ("repeat", _) => return own(plain!("repeat", repeat), &[Text, Int4], 0),
        ("lpad", _) => {
            return own(
                plain!("lpad", |args, _| pad(args, true)),
                &[Text, Int4, Text],
                1,
            );
        }
        ("rpad", _) => {
            return own(
                plain!("rpad", |args, _| pad(args, false)),
                &[Text, Int4, Text],
                1,
            );
        }
        ("length" | "char_length" | "character_length", _) => {
            (unicode::character_length(), &[Text], 0, Int4)
        }
        ("octet_length", [padded]) if padded.is(|of| matches!(of, PgType::Bpchar(_))) => {
            return builtin(string::octet_length(), args.to_vec(), Int4).map(Some);
        }
        ("octet_length", _) => (string::octet_length(), &[Text], 0, Int4),
        ("btrim", _) => (string::btrim(), &[Text; 2], 1, Text),
        ("ltrim", _) => (string::ltrim(), &[Text; 2], 1, Text),
        ("rtrim", _) => (string::rtrim(), &[Text; 2], 1, Text),
        ("translate", _) => (unicode::translate(), &[Text; 3], 0, Text),
        ("left", _) => (unicode::left(), &[Text, Int8], 0, Text),
        ("right", _) => (unicode::right(), &[Text, Int8], 0, Text),
        ("reverse", _) => (unicode::reverse(), &[Text], 0, Text),
        ("strpos", _) => (unicode::strpos(), &[Text; 2], 0, Int4),
        ("split_part", _) => (string::split_part(), &[Text, Text, Int8], 0, Text),
        ("starts_with", _) => (string::starts_with(), &[Text; 2], 0, Bool),
        ("ascii", _) => (string::ascii(), &[Text], 0, Int4),
        ("chr", _) => return own(plain!("chr", character), &[Int4], 0),
        ("md5", _) => (crypto::md5(), &[Text], 0, Text),
        _ => return Ok(None),
    };
    builtin(function, typed(name, args, types, optional)?, result).map(Some)
}

/// Values as text, as they are sent to clients: a boolean is `t` or `f`, unlike in the cast.
pub fn as_printed(args: &[Term], zone: Tz) -> Result<Vec<Term>> {
    let print = |arg: &Term| {
        let text = arg.clone().cast(Text, zone)?;
        Ok(match arg.pg_type {
            Some(Bool) => {
                plain!("substr", substr).call(vec![text, Term::integer(1), Term::integer(1)], Text)
            }
            Some(PgType::Bpchar(_)) => Term::new(arg.expr.clone(), Text),
            _ => text,
        })
    };
    args.iter().map(print).collect()
}

/// The first `count` characters.
pub fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices()
        .nth(count)
        .map_or(text, |(end, _)| &text[..end])
}

/// Makes a `text` column from each row in which no argument is NULL.
pub fn each_row<T: AsRef<str>>(
    args: &[ArrayRef],
    f: impl FnMut(usize) -> Result<T>,
) -> Result<ArrayRef> {
    Ok(Arc::new(strict::<_, StringViewArray>(args, f)?))
}

fn map(args: &[ArrayRef], f: fn(&str) -> String) -> Result<ArrayRef> {
    let texts = args[0].as_string_view();
    each_row(args, |row| Ok(f(texts.value(row))))
}

fn initcap(text: &str) -> String {
    let mut in_word = false;
    let recase = |next: char| match std::mem::replace(&mut in_word, next.is_ascii_alphanumeric()) {
        true => next.to_ascii_lowercase(),
        false => next.to_ascii_uppercase(),
    };
    text.chars().map(recase).collect()
}

fn overlay(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let number = |at: usize, row| args[at].as_primitive::<Int32Type>().value(row);
    each_row(args, |row| {
        let [text, patch] = [0, 1].map(|at| args[at].as_string_view().value(row));
        let count = match args.len() {
            4 => number(3, row),
            _ => patch.chars().count() as i32,
        };
        let start = number(2, row);
        if start < 1 {
            return Err(negative_length());
        }
        let end = start.checked_add(count).ok_or_else(|| out_of_range(Int4))?;
        let [head, covered] = [start, end].map(|at| first_chars(text, at.max(1) as usize - 1));
        Ok([head, patch, &text[covered.len()..]].concat())
    })
}

fn character(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    each_row(args, |row| {
        let code = u32::try_from(args[0].as_primitive::<Int32Type>().value(row)).map_err(|_| {
            SqlState::INVALID_PARAMETER_VALUE.error("character number must be positive")
        })?;
        let found = char::from_u32(code).filter(|_| code != 0).map(String::from);
        found.ok_or_else(|| {
            SqlState::LIMIT_EXCEEDED.error(format!("text cannot hold character number {code}"))
        })
    })
}

fn negative_length() -> Error {
    SqlState::SUBSTRING_ERROR.error("negative substring length not allowed")
}

fn substr(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let (texts, starts) = (
        args[0].as_string_view(),
        args[1].as_primitive::<Int32Type>(),
    );
    let counts = args.get(2).map(|counts| counts.as_primitive::<Int32Type>());
    each_row(args, |row| {
        let (text, skip) = (texts.value(row), i64::from(starts.value(row)) - 1);
        let rest = &text[first_chars(text, skip.max(0) as usize).len()..];
        match counts.map(|counts| i64::from(counts.value(row))) {
            None => Ok(rest),
            Some(..0) => Err(negative_length()),
            Some(count) => Ok(first_chars(rest, (count + skip.min(0)).max(0) as usize)),
        }
    })
}
