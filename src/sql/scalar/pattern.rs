//! Small languages inside string constants, rewritten at planning: patterns and array literals.

use super::term::Term;
use crate::types::{Result, SqlState};

/// A `LIKE` pattern with the escape character `escape`, as one that escapes by backslash.
pub fn with_backslash_escapes(pattern: Term, escape: &Term) -> Result<Term> {
    let mut escape = escape.constant_text("an escape character")?.chars();
    let escape = match (escape.next(), escape.next()) {
        (Some('\\'), None) => return Ok(pattern),
        (escape, None) => escape,
        _ => return Err(SqlState::INVALID_PARAMETER_VALUE.error("invalid escape string")),
    };
    let mut chars = pattern.constant_text("a pattern with ESCAPE")?.chars();
    let mut rewritten = String::new();
    while let Some(next) = chars.next() {
        match next {
            _ if Some(next) == escape => {
                rewritten.extend(std::iter::once('\\').chain(chars.next()))
            }
            '\\' => rewritten.push_str("\\\\"),
            _ => rewritten.push(next),
        }
    }
    Ok(Term::text(rewritten))
}

/// The regular expression that a `SIMILAR TO` pattern means.
pub fn similar_to_regex(pattern: &str) -> String {
    let (mut regex, mut chars, mut in_class) = (String::from("^(?:"), pattern.chars(), false);
    while let Some(next) = chars.next() {
        match next {
            '\\' => regex.extend(std::iter::once(next).chain(chars.next())),
            '%' if !in_class => regex.push_str(".*"),
            '_' if !in_class => regex.push('.'),
            '(' if !in_class => regex.push_str("(?:"),
            '.' | '^' | '$' if !in_class => regex.extend(['\\', next]),
            _ => {
                in_class = next == '[' || (in_class && next != ']');
                regex.push(next);
            }
        }
    }
    regex + ")$"
}

/// The elements of a one-dimensional array literal such as `{1,NULL,"a b"}`.
pub fn array_elements(text: &str) -> Result<Vec<Term>> {
    let malformed = || SqlState::INVALID_TEXT.error(format!("malformed array literal: \"{text}\""));
    let body = text
        .trim()
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'));
    let mut chars = body.ok_or_else(malformed)?.trim().chars().peekable();
    let mut elements = Vec::new();
    while chars.peek().is_some() {
        while chars.next_if(char::is_ascii_whitespace).is_some() {}
        let quoted = chars.next_if_eq(&'"').is_some();
        let mut value = String::new();
        while let Some(next) =
            chars.next_if(|next| *next != '"' && (quoted || !"{},".contains(*next)))
        {
            value.push(if next == '\\' {
                chars.next().ok_or_else(malformed)?
            } else {
                next
            });
        }
        let complete = if quoted {
            chars.next().is_some()
        } else {
            !value.is_empty()
        };
        while chars.next_if(char::is_ascii_whitespace).is_some() {}
        if !complete
            || chars
                .next()
                .is_some_and(|next| next != ',' || chars.peek().is_none())
        {
            return Err(malformed());
        }
        elements.push(Term::unknown(match value.trim_end() {
            _ if quoted => Some(value),
            bare => (!bare.eq_ignore_ascii_case("null")).then(|| bare.to_owned()),
        }));
    }
    Ok(elements)
}
