//! Reads strings, `bytea` and `boolean`.

use super::value::invalid_text;
use crate::types::{Error, PgType, Result, SqlState};

/// Checks that bytes from a client are UTF-8.
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| invalid_byte(bytes[error.valid_up_to()]))
}

fn invalid_byte(byte: u8) -> Error {
    SqlState::INVALID_ENCODING.error(format!(
        "invalid byte sequence for encoding \"UTF8\": {byte:#04x}"
    ))
}

/// Checks a string against its type. Only spaces may be cut to make it fit.
pub fn fit(text: &str, pg_type: PgType) -> Result<&str> {
    if text.as_bytes().contains(&0) {
        return Err(invalid_byte(0));
    }
    if let PgType::Varchar(Some(length)) | PgType::Bpchar(Some(length)) = pg_type
        && text.len() > length as usize
        && let Some((end, _)) = text.char_indices().nth(length as usize)
    {
        if text[end..].bytes().any(|byte| byte != b' ') {
            return Err(
                SqlState::STRING_TOO_LONG.error(format!("value too long for type {pg_type}"))
            );
        }
        return Ok(&text[..end]);
    }
    Ok(text)
}

pub fn boolean(text: &str) -> Result<bool> {
    // Each word, the shortest prefix of it that is accepted, and its meaning.
    const WORDS: [(&str, usize, bool); 8] = [
        ("true", 1, true),
        ("false", 1, false),
        ("yes", 1, true),
        ("no", 1, false),
        ("on", 2, true),
        ("off", 2, false),
        ("1", 1, true),
        ("0", 1, false),
    ];
    let given = text.trim_ascii();
    let found = WORDS.iter().find(|(word, shortest, _)| {
        given.len() >= *shortest
            && word
                .get(..given.len())
                .is_some_and(|prefix| prefix.eq_ignore_ascii_case(given))
    });
    found
        .map(|&(.., value)| value)
        .ok_or_else(|| invalid_text(text, PgType::Bool))
}

/// Reads the hex format (`\x4142`) or the escape format (`A\102`).
pub fn bytea(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(digits) = text.strip_prefix("\\x") {
        for run in digits.split_ascii_whitespace() {
            bytes.extend(hex::decode(run).map_err(|_| {
                SqlState::INVALID_PARAMETER_VALUE.error("invalid hexadecimal data")
            })?);
        }
        return Ok(bytes);
    }
    let mut rest = text.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => return Ok(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4)
            }
            [b'\\', ..] => return Err(invalid_text(text, PgType::Bytea)),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
