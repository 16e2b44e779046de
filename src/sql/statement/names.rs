//! Names as PostgreSQL reads and writes them.

use std::borrow::Cow;

use datafusion::sql::sqlparser::ast;

use crate::types::{Result, SqlState};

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

pub(super) fn is_reserved(word: &str) -> bool {
    RESERVED
        .split(' ')
        .any(|reserved| reserved.eq_ignore_ascii_case(word))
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

/// The name of a user's table, view or cube, written as `t`, `public.t` or `orthant.public.t`.
pub fn relation_name(name: &ast::ObjectName) -> Result<String> {
    let improper = || SqlState::SYNTAX_ERROR.error(format!("improper qualified name: {name}"));
    let parts = name.0.iter().map(|part| part.as_ident().map(identifier));
    let parts = parts.collect::<Option<Vec<_>>>().ok_or_else(improper)?;
    match parts.as_slice() {
        [database, _, _] if database != "orthant" => Err(SqlState::FEATURE_NOT_SUPPORTED.error(
            format!("cross-database references are not implemented: {name}"),
        )),
        [schema, _] | [_, schema, _] if schema != "public" => Err(SqlState::INVALID_SCHEMA_NAME
            .error(format!("schema \"{schema}\" cannot be used here"))
            .hint("Tables, views and cubes are in the schema \"public\".")),
        [relation] | [_, relation] | [_, _, relation] => Ok(relation.clone()),
        _ => Err(improper()),
    }
}
