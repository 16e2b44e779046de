//! Splits text into statements and weighs them, before any memory is spent on tokens.
//!
//! A parsed value takes some hundred times its text. So the rows of a long `INSERT` are set aside
//! as text, to be parsed a lot at a time.

use std::ops::Range;

use datafusion::sql::sqlparser::ast;

use super::{Statement, parse};
use crate::limits::{INSERT_LOT_BYTES, MAX_SQL_TOKENS};
use crate::sql::lexeme::{comment_end, dollar_end, in_word, quoted_end, run, skip_blanks};
use crate::types::{Result, SqlState};

/// The text of one statement, or of all that follow a quote which does not plainly end.
pub struct Outline<'a> {
    pub text: &'a str,
    /// About how many tokens it has, spaces included, apart from the rows that are set aside.
    pub tokens: usize,
    /// The lots of rows after the first, each from the comma before it.
    lots: Vec<Range<usize>>,
}

/// Where the lexeme at `at` ends, if that is plain.
fn lexeme_end(sql: &str, at: usize) -> Option<usize> {
    let bytes = sql.as_bytes();
    match bytes[at..] {
        [b'e' | b'E', b'\'', ..] => {
            let mut end = at + 2;
            loop {
                end += match bytes.get(end..)? {
                    [b'\\', ..] | [b'\'', b'\'', ..] => 2,
                    [b'\'', ..] => return Some(end + 1),
                    _ => 1,
                };
            }
        }
        [b'\'', ..] => {
            let is_prefixed = at > 0 && (in_word(bytes[at - 1]) || bytes[at - 1] == b'&');
            quoted_end(bytes, at).filter(|&end| !is_prefixed || !sql[at..end].contains("\\'"))
        }
        [b'"', ..] => quoted_end(bytes, at),
        [b'$', ..] => dollar_end(bytes, at),
        [b'-', b'-', ..] | [b'/', b'*', ..] => comment_end(bytes, at),
        [first, ..] if in_word(first) => {
            let end = at + run(&bytes[at..], in_word);
            (!first.is_ascii_digit() || !bytes[at..end].contains(&b'$')).then_some(end)
        }
        _ => Some(at + 1),
    }
}

/// How far the rows of an `INSERT ... VALUES` have been followed.
#[derive(Clone, Copy, PartialEq)]
enum Rows {
    Before,
    /// With the place where the current lot starts.
    Within(usize),
    After,
}

impl<'a> Outline<'a> {
    /// Those of the statements in `sql`. Empty ones are left out.
    pub fn all(mut sql: &'a str) -> impl Iterator<Item = Self> {
        let each = std::iter::from_fn(move || {
            let outline = (!sql.is_empty()).then(|| Self::first(sql, true))?;
            sql = sql.get(outline.text.len() + 1..).unwrap_or_default();
            Some(outline)
        });
        each.filter(|own| skip_blanks(own.text.as_bytes(), 0) != Some(own.text.len()))
    }

    /// If `as_statement`, it ends at a semicolon, and long rows are set aside.
    fn first(sql: &'a str, as_statement: bool) -> Self {
        let bytes = sql.as_bytes();
        let start = skip_blanks(bytes, 0).and_then(|start| sql.get(start..start + 6));
        let is_insert = start.is_some_and(|word| word.eq_ignore_ascii_case("insert"));
        let mut rows = if is_insert && as_statement {
            Rows::Before
        } else {
            Rows::After
        };
        let (mut at, mut depth, mut tokens) = (0, 0_usize, 0);
        let (mut cuts, mut last_row_end) = (Vec::new(), 0);
        while bytes
            .get(at)
            .is_some_and(|&byte| byte != b';' || !as_statement)
        {
            let Some(end) = lexeme_end(sql, at) else {
                (tokens, at) = (tokens + bytes.len() - at, bytes.len());
                cuts.clear();
                break;
            };
            match (&bytes[at..end], rows) {
                ([b'(', ..], _) => depth += 1,
                ([b')', ..], _) => {
                    depth = depth.saturating_sub(1);
                    if depth == 0 && rows != Rows::After {
                        last_row_end = end;
                    }
                }
                // The types of parameters must be known before any row is added.
                ([b'$', b'0'..=b'9', ..], Rows::Within(_)) => rows = Rows::After,
                _ if depth > 0 => {}
                (word, Rows::Before) if word.eq_ignore_ascii_case(b"values") => {
                    rows = Rows::Within(end);
                }
                (b",", Rows::Within(lot)) if at - lot > INSERT_LOT_BYTES => {
                    cuts.push(at);
                    rows = Rows::Within(at);
                }
                (b",", _) => {}
                (blank, _) if skip_blanks(blank, 0) == Some(blank.len()) => {}
                (_, Rows::Within(_)) => rows = Rows::After,
                _ => {}
            }
            if depth > 0 && rows == Rows::After && bytes[at] == b'$' {
                cuts.clear();
            }
            (at, tokens) = (end, tokens + 1);
        }
        cuts.retain(|&cut| cut < last_row_end);
        let ends = cuts.iter().skip(1).chain([&last_row_end]);
        let lots: Vec<_> = cuts.iter().zip(ends).map(|(&from, &to)| from..to).collect();
        let aside = lots.iter().map(|lot| tokens_in(&sql[lot.clone()]));
        Self {
            text: &sql[..at],
            tokens: tokens.saturating_sub(aside.sum()),
            lots,
        }
    }

    pub fn check_length(&self) -> Result<()> {
        check_tokens(self.tokens)
    }

    pub fn parse(&self) -> Result<Vec<Statement>> {
        if let (Some(first), Some(last)) = (self.lots.first(), self.lots.last())
            && let head = [&self.text[..first.start], &self.text[last.end..]].concat()
            && let Ok([Statement::Standard(insert)]) = <[_; 1]>::try_from(parse(&head)?)
            && has_only_values(&insert)
        {
            let lot = |lot: &Range<usize>| format!("VALUES {}", &self.text[lot.clone()][1..]);
            let lots = self.lots.iter().map(lot).collect();
            return Ok(vec![Statement::LongInsert(insert, lots)]);
        }
        parse(self.text)
    }
}

fn has_only_values(statement: &ast::Statement) -> bool {
    matches!(statement, ast::Statement::Insert(ast::Insert { source: Some(source), .. })
        if matches!(*source.body, ast::SetExpr::Values(_))
            && source.with.is_none()
            && source.order_by.is_none()
            && source.limit_clause.is_none()
            && source.fetch.is_none())
}

fn tokens_in(sql: &str) -> usize {
    Outline::first(sql, false).tokens
}

/// Refuses text that has too many tokens to parse at once.
pub(super) fn check_length(sql: &str) -> Result<()> {
    match sql.len() > MAX_SQL_TOKENS {
        true => check_tokens(tokens_in(sql)),
        false => Ok(()),
    }
}

fn check_tokens(count: usize) -> Result<()> {
    if count <= MAX_SQL_TOKENS {
        return Ok(());
    }
    Err(SqlState::TOO_COMPLEX
        .error("statement is too long")
        .detail(format!(
            "The limit is {MAX_SQL_TOKENS} words, values, signs and spaces."
        ))
        .hint("Put a long list of values in a temporary table, or in an array."))
}
