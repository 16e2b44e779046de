//! The functions of `bytea`, and conversions between bytes and text.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use datafusion::arrow::array::{ArrayRef, AsArray, BinaryArray, Int32Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int32Type, Int64Type};
use datafusion::functions::crypto;
use itertools::Itertools;

use super::functions::{builtin, typed};
use super::kernel::Kernel;
use super::plain::plain;
use super::rows::strict;
use super::term::{Term, no_function};
use super::text::each_row;
use crate::types::PgType::{self, Bytea, Int4, Int8, Text};
use crate::types::{Result, SqlState, unsupported, utf8};

/// Plans a function of bytes, if `name` is one for these arguments.
pub fn plan(name: &str, args: &[Term]) -> Result<Option<Term>> {
    let of_bytes = args.iter().any(|arg| arg.pg_type == Some(Bytea));
    let (kernel, types, result): (_, &[_], _) = match (name, args) {
        ("length" | "octet_length", _) if of_bytes => (plain!("length", lengths), &[Bytea], Int4),
        ("||", _) if of_bytes && args.iter().all(|arg| arg.fits(Bytea)) => {
            (plain!("bytea_concat", joined), &[Bytea; 2], Bytea)
        }
        ("md5", [_]) if of_bytes => return builtin(crypto::md5(), args.to_vec(), Text).map(Some),
        ("sha256" | "sha512", _) => {
            let digest = match name {
                "sha256" => crypto::sha256(),
                _ => crypto::sha512(),
            };
            return builtin(digest, typed(name, args, &[Bytea], 0)?, Bytea).map(Some);
        }
        ("encode", _) => (plain!("encode", encode), &[Bytea, Text], Text),
        ("decode", _) => (plain!("decode", decode), &[Text; 2], Bytea),
        ("convert_to" | "convert_from", [_, encoding]) => {
            let encoding = encoding.constant_text("an encoding")?;
            if !encoding.replace('-', "").eq_ignore_ascii_case("utf8") {
                return Err(unsupported(format!("the encoding {encoding}")));
            }
            match name {
                "convert_to" => (plain!("convert_to", to_bytes), &[Text; 2], Bytea),
                _ => (plain!("convert_from", to_text), &[Bytea, Text], Text),
            }
        }
        ("to_hex", [value]) => match value.pg_type {
            Some(Int4) => (plain!("to_hex", hexadecimal), &[Int4], Text),
            Some(Int8) => (plain!("to_hex", hexadecimal), &[Int8], Text),
            _ => return Err(no_function(name, args)),
        },
        _ => return Ok(None),
    };
    Ok(Some(kernel.call(typed(name, args, types, 0)?, result)))
}

fn bytes_of(array: &ArrayRef) -> Result<BinaryArray> {
    Ok(cast(array, &DataType::Binary)?.as_binary().clone())
}

fn each_bytea(args: &[ArrayRef], f: impl FnMut(usize) -> Result<Vec<u8>>) -> Result<ArrayRef> {
    Ok(cast(&strict::<_, BinaryArray>(args, f)?, &Bytea.arrow())?)
}

fn lengths(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let bytes = bytes_of(&args[0])?;
    let lengths: Int32Array = strict(args, |row| Ok(bytes.value_length(row)))?;
    Ok(Arc::new(lengths))
}

fn joined(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let (left, right) = (bytes_of(&args[0])?, bytes_of(&args[1])?);
    each_bytea(args, |row| Ok([left.value(row), right.value(row)].concat()))
}

fn to_bytes(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    Ok(cast(&args[0], &result.arrow())?)
}

fn to_text(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let bytes = bytes_of(&args[0])?;
    each_row(args, |row| match utf8(bytes.value(row))? {
        text if text.contains('\0') => {
            Err(SqlState::INVALID_ENCODING
                .error("invalid byte sequence for encoding \"UTF8\": 0x00"))
        }
        text => Ok(text),
    })
}

fn hexadecimal(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    each_row(args, |row| {
        Ok(match args[0].as_primitive_opt::<Int32Type>() {
            Some(values) => format!("{:x}", values.value(row)),
            None => format!("{:x}", args[0].as_primitive::<Int64Type>().value(row)),
        })
    })
}

/// Whether the second argument names `hex`, rather than `base64`.
fn is_hex(args: &[ArrayRef], row: usize) -> Result<bool> {
    match args[1]
        .as_string_view()
        .value(row)
        .to_ascii_lowercase()
        .as_str()
    {
        "hex" => Ok(true),
        "base64" => Ok(false),
        other => Err(unsupported(format!("the encoding \"{other}\""))),
    }
}

fn encode(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    /// A line of base64 has 76 characters, and ends with a newline if it is full.
    const LINE_BYTES: usize = 57;
    let bytes = bytes_of(&args[0])?;
    let line = |line: &[u8]| {
        let is_full = line.len() == LINE_BYTES;
        STANDARD.encode(line) + if is_full { "\n" } else { "" }
    };
    each_row(args, |row| {
        Ok(match is_hex(args, row)? {
            true => hex::encode(bytes.value(row)),
            false => bytes.value(row).chunks(LINE_BYTES).map(line).join(""),
        })
    })
}

fn decode(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    each_bytea(args, |row| {
        let words = args[0].as_string_view().value(row).split_ascii_whitespace();
        let bytes = match is_hex(args, row)? {
            true => words.map(|word| hex::decode(word).ok()).collect(),
            false => STANDARD
                .decode(words.collect::<String>())
                .ok()
                .map(|all| vec![all]),
        };
        let bytes: Vec<Vec<u8>> =
            bytes.ok_or_else(|| SqlState::INVALID_PARAMETER_VALUE.error("invalid encoded data"))?;
        Ok(bytes.concat())
    })
}
