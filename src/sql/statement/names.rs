//! Names as PostgreSQL reads and writes them.

use std::borrow::Cow;
use std::fmt;

use datafusion::sql::sqlparser::ast;

use crate::types::{Result, SqlState, unsupported};

/// The words that PostgreSQL does not take as a bare name everywhere.
const RESERVED: &str = "all analyse analyze and any array as asc asymmetric authorization binary \
    both case cast check collate collation column concurrently constraint create cross \
    current_catalog current_date current_role current_schema current_time current_timestamp \
    current_user default deferrable desc distinct do else end except false fetch for foreign \
    freeze from full grant group having ilike in initially inner intersect into is isnull join \
    lateral leading left like limit localtime localtimestamp natural not notnull null offset on \
    only or order outer overlaps placing primary references returning right select session_user \
    similar some symmetric system_user table tablesample then to trailing true union unique user \
    using variadic verbose when where window with";

/// The name that an identifier stands for: in lower case unless it was quoted.
pub fn identifier(ident: &ast::Ident) -> String {
    match ident.quote_style {
        Some(_) => ident.value.clone(),
        None => ident.value.to_ascii_lowercase(),
    }
}

pub fn reserved_words() -> impl Iterator<Item = &'static str> {
    RESERVED.split(' ')
}

pub(super) fn is_reserved(word: &str) -> bool {
    reserved_words().any(|reserved| reserved.eq_ignore_ascii_case(word))
}

/// A name as SQL, in quotes only if it needs them.
pub fn quote(name: &str) -> Cow<'_, str> {
    let is_letter = |c: char| c.is_ascii_lowercase() || c == '_';
    let is_plain =
        name.starts_with(is_letter) && name.chars().all(|c| is_letter(c) || c.is_ascii_digit());
    if is_plain && !is_reserved(name) {
        name.into()
    } else {
        format!("\"{}\"", name.replace('"', "\"\"")).into()
    }
}

/// The names in a setting such as `search_path`, or `None` if the list is malformed.
pub fn name_list(text: &str) -> Option<Vec<String>> {
    let (mut names, mut rest) = (Vec::new(), text.trim());
    while !rest.is_empty() {
        if !names.is_empty() {
            rest = rest.strip_prefix(',')?.trim_start();
        }
        let mut pieces = Vec::new();
        while let Some(quoted) = rest.strip_prefix('"') {
            let (piece, after) = quoted.split_once('"')?;
            pieces.push(piece);
            rest = after;
        }
        if pieces.is_empty() {
            let end = rest.find(|c: char| c == ',' || c.is_whitespace());
            let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
            names.push((!word.is_empty()).then(|| word.to_ascii_lowercase())?);
            rest = after;
        } else {
            names.push(pieces.join("\""));
        }
        rest = rest.trim_start();
    }
    Some(names)
}

/// The name of a table or view. It displays as messages show it, without quotes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RelationName {
    pub schema: Option<String>,
    pub name: String,
}

impl RelationName {
    /// Reads `t`, `schema.t` or `orthant.schema.t`.
    pub fn of(name: &ast::ObjectName) -> Result<Self> {
        let improper = || SqlState::SYNTAX_ERROR.error(format!("improper qualified name: {name}"));
        let mut parts = object_name(name)?;
        let (last, schema) = (parts.pop().ok_or_else(improper)?, parts.pop());
        match parts.as_slice() {
            [_, _, ..] => Err(improper()),
            [database] if database != "orthant" => Err(SqlState::FEATURE_NOT_SUPPORTED.error(
                format!("cross-database references are not implemented: {name}"),
            )),
            _ => Ok(Self { schema, name: last }),
        }
    }

    /// The name as SQL.
    pub fn quoted(&self) -> String {
        match &self.schema {
            Some(schema) => format!("{}.{}", quote(schema), quote(&self.name)),
            None => quote(&self.name).into(),
        }
    }
}

impl fmt::Display for RelationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "{schema}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// The name of a column, or of anything else that has no schema. A dotted one names nothing.
pub fn column_of(name: &ast::ObjectName) -> String {
    match name.0.as_slice() {
        [ast::ObjectNamePart::Identifier(name)] => identifier(name),
        _ => name.to_string(),
    }
}

/// The folded parts of a dotted name.
pub fn object_name(name: &ast::ObjectName) -> Result<Vec<String>> {
    let parts = name.0.iter().map(|part| part.as_ident().map(identifier));
    parts
        .collect::<Option<_>>()
        .ok_or_else(|| unsupported(format!("the name {name}")))
}

/// Text as a string constant.
pub fn quote_string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
