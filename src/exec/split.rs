//! From the text of a message to its statements, with their memory charged to the budget.

use tokio::task::block_in_place;

use super::Database;
use super::modify::Modification;
use super::prepared::{Body, Prepared};
use super::query::QueryText;
use crate::limits::{
    MAX_INLINE_SQL_BYTES, MAX_SQL_BYTES, MEMORY_PER_SQL_BYTE, MEMORY_PER_SQL_TOKEN,
};
use crate::sql::statement::{Outline, Statement, parse};
use crate::types::{Result, SqlState};

/// Short text is charged only if it `is_kept` for long.
pub(super) fn split(database: &Database, sql: &str, is_kept: bool) -> Result<Vec<Prepared>> {
    if sql.len() > MAX_SQL_BYTES {
        return Err(SqlState::LIMIT_EXCEEDED
            .error("statement is too long")
            .detail(format!("The limit is {MAX_SQL_BYTES} bytes."))
            .hint("Load rows with COPY, or in several statements."));
    }
    if sql.len() > MAX_INLINE_SQL_BYTES {
        // Other clients share this thread.
        return block_in_place(|| each_statement(database, sql, true));
    }
    match query(sql).filter(|_| !is_kept) {
        Some(query) => Ok(vec![Prepared::of(Body::Query(query), None)]),
        // The whole text gives an error its right line.
        None => each_statement(database, sql, is_kept)
            .map_err(|error| parse(sql).err().unwrap_or(error)),
    }
}

fn each_statement(database: &Database, sql: &str, is_charged: bool) -> Result<Vec<Prepared>> {
    let (mut all, mut outlines) = (Vec::new(), Outline::all(sql).peekable());
    while let Some(outline) = outlines.next() {
        outline.check_length()?;
        let bytes =
            outline.text.len() * MEMORY_PER_SQL_BYTE + outline.tokens * MEMORY_PER_SQL_TOKEN;
        let mut memory = is_charged
            .then(|| database.reserve("a statement", bytes))
            .transpose()?;
        let Some(query) = query(outline.text) else {
            let bodies = outline.parse()?.into_iter().map(Body::Statement);
            all.extend(bodies.map(|body| Prepared::of(body, memory.take())));
            continue;
        };
        // No statement of a message runs if another does not parse.
        if (!all.is_empty() || outlines.peek().is_some()) && !query.is_known(database) {
            outline.parse()?;
        }
        all.push(Prepared::of(Body::Query(query), memory));
    }
    Ok(all)
}

fn query(sql: &str) -> Option<QueryText> {
    QueryText::of(sql).filter(|_| !writes(sql))
}

/// Whether what starts as a query makes a table or changes rows. Few have one of the words for
/// that in them, so few are parsed to find out.
fn writes(sql: &str) -> bool {
    let mut words = sql
        .as_bytes()
        .split(|byte| !byte.is_ascii_alphabetic() && *byte != b'_');
    let is_sign = |word: &[u8]| {
        [&b"into"[..], b"update", b"delete"]
            .iter()
            .any(|sign| word.eq_ignore_ascii_case(sign))
    };
    words.any(is_sign)
        && matches!(parse(sql).as_deref(), Ok([statement])
            if matches!(statement, Statement::Define(_)) || Modification::of(statement).is_some())
}
