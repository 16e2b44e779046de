//! Patterns in string constants, rewritten at planning.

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
