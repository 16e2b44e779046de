//! Matches the names in a file to those of columns, whatever their case and spaces.

use itertools::Itertools;

use crate::types::{Error, Result, SqlState};

/// The name of the column that a header or a key stands for: `Store ID` is `store_id`.
pub(super) fn column_name(written: &str) -> String {
    written.split_whitespace().join("_").to_lowercase()
}

/// What is left of a name without its case and the marks between its words.
pub(super) fn bare(name: &str) -> String {
    let is_kept = |c: &char| !c.is_whitespace() && !matches!(c, '_' | '-' | '.');
    let mut chars = name.trim().chars();
    // A mark in front sets a name apart: `_id` is not `id`.
    let first = chars.next();
    first
        .into_iter()
        .chain(chars.filter(is_kept))
        .flat_map(char::to_lowercase)
        .collect()
}

/// Which of `names` is closest to `name`, if any is close.
pub fn find_name(name: &str, names: &[impl AsRef<str>]) -> Result<Option<usize>> {
    let mut close = names
        .iter()
        .positions(|other| other.as_ref() == name)
        .collect_vec();
    for form in [column_name, bare] {
        if close.is_empty() {
            let wanted = form(name);
            close = names
                .iter()
                .positions(|other| form(other.as_ref()) == wanted)
                .collect();
        }
    }
    match close[..] {
        [first, second, ..] => {
            let (first, second) = (names[first].as_ref(), names[second].as_ref());
            Err(SqlState::AMBIGUOUS_COLUMN
                .error(format!("\"{name}\" could be \"{first}\" or \"{second}\""))
                .hint("Rename one of them. To take the fields of a CSV file by position, list the columns, and set the options header to false and skip to 1."))
        }
        _ => Ok(close.pop()),
    }
}

/// The error for a column that is not among a file's `names`.
pub fn missing_column(name: &str, names: &[impl AsRef<str>]) -> Error {
    let names = names
        .iter()
        .map(|name| format!("\"{}\"", name.as_ref().trim()));
    SqlState::UNDEFINED_COLUMN
        .error(format!("the file has no column \"{name}\""))
        .detail(format!("It has {}.", names.format(", ")))
        .hint("List only the columns that the file has. To take the fields of a CSV file by position, set the option header to false, and skip to the number of lines above the rows.")
}
