//! The options of `COPY`.

use itertools::Itertools;

use crate::sql::statement::{Copy, CopyValue};
use crate::types::{Result, SqlState, unsupported};

/// How lines of text or CSV are written.
pub struct Dialect {
    pub csv: bool,
    pub header: bool,
    pub delimiter: u8,
    pub quote: u8,
    pub escape: u8,
    pub null: String,
    /// For each column that is copied.
    pub force_quote: Vec<bool>,
    pub force_not_null: Vec<bool>,
    pub force_null: Vec<bool>,
}

/// The dialect that the options describe, or `None` for the binary format.
pub(super) fn dialect(
    Copy {
        options, is_out, ..
    }: &Copy,
    columns: &[&String],
) -> Result<Option<Dialect>> {
    if !options.iter().map(|(name, _)| name).all_unique() {
        return Err(SqlState::SYNTAX_ERROR.error("conflicting or redundant options"));
    }
    let format = options.iter().find(|(name, _)| name == "format");
    let format = format.map_or(Ok("text"), |(name, value)| text(name, value))?;
    if !matches!(format, "text" | "csv" | "binary") {
        return Err(SqlState::INVALID_PARAMETER_VALUE
            .error(format!("COPY format \"{format}\" not recognized")));
    }
    let (csv, binary) = (format == "csv", format == "binary");
    let mut dialect = Dialect {
        csv,
        header: false,
        delimiter: if csv { b',' } else { b'\t' },
        quote: b'"',
        escape: b'"',
        null: if csv { "" } else { "\\N" }.to_owned(),
        force_quote: vec![false; columns.len()],
        force_not_null: vec![false; columns.len()],
        force_null: vec![false; columns.len()],
    };
    let mut escape = None;
    for (name, value) in options {
        let text = || text(name, value);
        match name.as_str() {
            "format" => {}
            "freeze" | "header" if !boolean(name, text()?)? => {}
            "encoding" => check_encoding(text()?)?,
            "header" if !binary => dialect.header = true,
            "delimiter" if !binary => dialect.delimiter = byte(text()?)?,
            "null" if !binary => dialect.null = text()?.to_owned(),
            "quote" if csv => dialect.quote = byte(text()?)?,
            "escape" if csv => escape = Some(byte(text()?)?),
            "force_quote" if csv && *is_out => dialect.force_quote = flags(name, value, columns)?,
            "force_not_null" if csv && !is_out => {
                dialect.force_not_null = flags(name, value, columns)?
            }
            "force_null" if csv && !is_out => dialect.force_null = flags(name, value, columns)?,
            _ => {
                let (name, way) = (name.to_uppercase(), if *is_out { "TO" } else { "FROM" });
                return Err(unsupported(format!("{name} in COPY {way} of {format}")));
            }
        }
    }
    dialect.escape = escape.unwrap_or(dialect.quote);
    check_unambiguous(&dialect)?;
    Ok((!binary).then_some(dialect))
}

fn text<'a>(name: &str, value: &'a CopyValue) -> Result<&'a str> {
    match value {
        CopyValue::Text(text) => Ok(text),
        _ => {
            Err(SqlState::SYNTAX_ERROR.error(format!("option \"{name}\" takes no list of columns")))
        }
    }
}

fn boolean(name: &str, text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "on" | "1" => Ok(true),
        "false" | "off" | "0" => Ok(false),
        "match" => Err(unsupported("HEADER MATCH")),
        _ => Err(SqlState::SYNTAX_ERROR.error(format!("{name} requires a Boolean value"))),
    }
}

fn check_encoding(name: &str) -> Result<()> {
    if name.replace('-', "").eq_ignore_ascii_case("utf8") {
        return Ok(());
    }
    Err(unsupported(format!("the encoding \"{name}\""))
        .hint("Convert the file to UTF-8 first, for example with iconv."))
}

fn byte(mark: &str) -> Result<u8> {
    match *mark.as_bytes() {
        [b'\r' | b'\n'] => Err(SqlState::INVALID_PARAMETER_VALUE
            .error("a COPY delimiter, quote or escape cannot be a line break")),
        [byte] => Ok(byte),
        _ => Err(SqlState::FEATURE_NOT_SUPPORTED
            .error("a COPY delimiter, quote or escape must be one ASCII character")),
    }
}

/// For each of `columns`, whether an option names it.
fn flags(option: &str, value: &CopyValue, columns: &[&String]) -> Result<Vec<bool>> {
    let names = match value {
        CopyValue::AllColumns => return Ok(vec![true; columns.len()]),
        CopyValue::Columns(names) => names,
        CopyValue::Text(_) => {
            return Err(SqlState::INVALID_PARAMETER_VALUE
                .error(format!("option \"{option}\" takes a list of columns")));
        }
    };
    if let Some(name) = names.iter().find(|name| !columns.contains(name)) {
        return Err(SqlState::UNDEFINED_COLUMN
            .error(format!("column \"{name}\" is not among those copied")));
    }
    Ok(columns
        .iter()
        .map(|column| names.contains(column))
        .collect())
}

fn check_unambiguous(dialect: &Dialect) -> Result<()> {
    let Dialect {
        csv,
        delimiter,
        quote,
        ..
    } = *dialect;
    let in_null = |byte| dialect.null.as_bytes().contains(&byte);
    let problem = if csv && delimiter == quote {
        "COPY delimiter and quote must be different"
    } else if !csv && matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') {
        "COPY delimiter cannot be a character that has a meaning after a backslash"
    } else if in_null(delimiter) || in_null(b'\n') || in_null(b'\r') || (csv && in_null(quote)) {
        "COPY null string cannot hold the delimiter, the quote or a line break"
    } else {
        return Ok(());
    };
    Err(SqlState::INVALID_PARAMETER_VALUE.error(problem))
}
