//! Finds the literals in a query's text in one pass over its bytes, without parsing it.

use std::borrow::Cow;

use memchr::memchr;

use crate::sql::lexeme::{comment_end, dollar_end, in_word, quoted_end, run, skip_blanks};
use crate::sql::statement::quote_string;
use crate::types::PgType;

// What stands for each kind of literal in a key. None of these bytes occurs in UTF-8.
const STRING: u8 = 0xF8;
const INT4: u8 = 0xF9;
const INT8: u8 = 0xFA;
/// Followed by the scale.
const NUMERIC: u8 = 0xFB;

const NUMERIC_DIGITS: u8 = 38;

/// The bytes that may start a literal, a quoted name or a comment, or end the statement.
const STOPS: [bool; 256] = {
    let stops = b"0123456789'\"$-/;";
    let mut table = [false; 256];
    let mut index = 0;
    while index < stops.len() {
        table[stops[index] as usize] = true;
        index += 1;
    }
    table
};

/// A query's text, split into its plain literals and the rest.
///
/// Two texts with one key parse to the same tree but for those literals.
#[derive(Debug)]
pub struct Shape<'a> {
    /// The text without comments, and with a marker of its kind for each of `literals`. Odd
    /// literals (`E'..'`, `$$..$$`, `1e5`) stay as written.
    pub key: Vec<u8>,
    /// In the order of the text.
    pub literals: Vec<Literal<'a>>,
}

/// A plain number or `'...'` string.
#[derive(Debug, PartialEq)]
pub struct Literal<'a> {
    /// Without quotes or escapes.
    pub text: Cow<'a, str>,
    /// `None` for a string.
    pub pg_type: Option<PgType>,
    /// Of its first byte in the query's text.
    pub(super) offset: usize,
}

impl<'a> Shape<'a> {
    /// This shape, no longer borrowing from the text.
    pub fn into_owned(self) -> Shape<'static> {
        let owned = |literal: Literal| Literal {
            text: literal.text.into_owned().into(),
            ..literal
        };
        Shape {
            key: self.key,
            literals: self.literals.into_iter().map(owned).collect(),
        }
    }

    /// The shape of one statement that starts with `SELECT`, `WITH` or `(`. Anything else has
    /// none, and nor has text whose quotes or comments do not plainly end.
    pub fn of(sql: &'a str) -> Option<Self> {
        let bytes = sql.as_bytes();
        let mut at = skip_blanks(bytes, 0)?;
        let starts_with = |word: &[u8]| {
            let head = bytes.get(at..at + word.len());
            head.is_some_and(|head| head.eq_ignore_ascii_case(word))
        };
        if !(starts_with(b"select") || starts_with(b"with") || starts_with(b"(")) {
            return None;
        }
        let mut shape = Self {
            key: Vec::with_capacity(bytes.len()),
            literals: Vec::with_capacity(8),
        };
        // The text from `kept` to `at` is yet to be copied to the key.
        let mut kept = at;
        loop {
            at += run(&bytes[at..], |byte| !STOPS[usize::from(byte)]);
            if matches!(bytes.get(at), None | Some(b';')) {
                break;
            }
            let (end, piece) = piece(sql, at)?;
            if !matches!(piece, Piece::Kept) {
                shape.key.extend_from_slice(&bytes[kept..at]);
                kept = end;
            }
            match piece {
                Piece::Kept => {}
                Piece::Comment => shape.key.push(b' '),
                Piece::Literal(text, pg_type) => shape.push(text, pg_type, at),
            }
            at = end;
        }
        shape.key.extend(bytes[kept..at].trim_ascii_end());
        while bytes.get(at) == Some(&b';') {
            at = skip_blanks(bytes, at + 1)?;
        }
        (at == bytes.len()).then_some(shape)
    }

    /// The text without comments, and with `?` for the literals at the places `hidden`.
    pub fn text(&self, hidden: &[usize]) -> String {
        let hidden: foldhash::HashSet<_> = hidden.iter().copied().collect();
        let (mut text, mut literals) = (Vec::new(), self.literals.iter().enumerate());
        let mut bytes = self.key.iter().copied();
        while let Some(byte) = bytes.next() {
            let Some((at, literal)) = (byte >= STRING).then(|| literals.next()).flatten() else {
                text.push(byte);
                continue;
            };
            match byte {
                _ if hidden.contains(&at) => text.push(b'?'),
                STRING => text.extend(quote_string(&literal.text).bytes()),
                _ => text.extend(literal.text.bytes()),
            }
            if byte == NUMERIC {
                bytes.next();
            }
        }
        String::from_utf8_lossy(&text).into_owned()
    }

    fn push(&mut self, text: Cow<'a, str>, pg_type: Option<PgType>, offset: usize) {
        match pg_type {
            None => self.key.push(STRING),
            Some(PgType::Int4) => self.key.push(INT4),
            Some(PgType::Numeric(_, scale)) => self.key.extend([NUMERIC, scale as u8]),
            Some(_) => self.key.push(INT8),
        }
        self.literals.push(Literal {
            text,
            pg_type,
            offset,
        });
    }
}

enum Piece<'a> {
    Kept,
    Comment,
    Literal(Cow<'a, str>, Option<PgType>),
}

/// What starts at one of [`STOPS`], and where it ends. `at` is past the statement's first byte.
fn piece(sql: &str, at: usize) -> Option<(usize, Piece<'_>)> {
    let bytes = sql.as_bytes();
    let before = bytes[at - 1];
    Some(match bytes[at..] {
        [b'\'', ..] => string(sql, at)?,
        [b'"', ..] => (quoted_end(bytes, at)?, Piece::Kept),
        [b'$', ..] if !in_word(before) => (dollar_end(bytes, at)?, Piece::Kept),
        [b'-', b'-', ..] | [b'/', b'*', ..] => (comment_end(bytes, at)?, Piece::Comment),
        [b'0'..=b'9', ..] if !in_word(before) && before != b'.' => number(sql, at),
        _ => (at + 1, Piece::Kept),
    })
}

fn string(sql: &str, at: usize) -> Option<(usize, Piece<'_>)> {
    let end = quoted_end(sql.as_bytes(), at)?;
    let before = sql.as_bytes()[at - 1];
    if in_word(before) || before == b'&' {
        // After a prefix such as E, a backslash may escape what looks like the closing quote.
        return (!sql[at..end].contains("\\'")).then_some((end, Piece::Kept));
    }
    let text = &sql[at + 1..end - 1];
    let text = match memchr(b'\'', text.as_bytes()) {
        Some(_) => text.replace("''", "'").into(),
        None => text.into(),
    };
    Some((end, Piece::Literal(text, None)))
}

fn number(sql: &str, at: usize) -> (usize, Piece<'_>) {
    let bytes = sql.as_bytes();
    let digits = |from: usize| run(&bytes[from..], |byte| byte.is_ascii_digit());
    let whole = digits(at);
    let scale = (bytes.get(at + whole) == Some(&b'.')).then(|| digits(at + whole + 1));
    let end = at + whole + scale.map_or(0, |scale| scale + 1);
    match bytes[end..] {
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => return (end + 3, Piece::Kept),
        [next, ..] if in_word(next) || next == b'.' => return (end, Piece::Kept),
        _ => {}
    }
    let text = &sql[at..end];
    let scale = scale.unwrap_or(0);
    let pg_type = match text.parse::<i64>() {
        Ok(value) if i32::try_from(value).is_ok() => PgType::Int4,
        Ok(_) => PgType::Int8,
        Err(_) if whole + scale > usize::from(NUMERIC_DIGITS) => return (end, Piece::Kept),
        Err(_) => PgType::Numeric(NUMERIC_DIGITS, scale as i8),
    };
    (end, Piece::Literal(text.into(), Some(pg_type)))
}
