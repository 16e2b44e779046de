//! The options of `COPY`, in the current syntax and the older one.

use std::mem::discriminant;

use datafusion::sql::sqlparser::ast::{CopyLegacyCsvOption, CopyLegacyOption, CopyOption, Ident};
use itertools::Itertools;

use super::Target;
use crate::exec::outcome::not_supported;
use crate::sql::statement::identifier;
use crate::types::{Result, SqlState};

/// How lines of text or CSV are written.
pub(super) struct Dialect {
    pub csv: bool,
    pub header: bool,
    pub delimiter: u8,
    pub quote: u8,
    pub escape: u8,
    pub null: String,
    /// For each of the target's columns.
    pub force_not_null: Vec<bool>,
    pub force_null: Vec<bool>,
}

/// The dialect that the options describe, or `None` for the binary format.
pub(super) fn dialect(
    options: &[CopyOption],
    legacy: &[CopyLegacyOption],
    target: &Target,
) -> Result<Option<Dialect>> {
    let mut options = options.to_vec();
    for option in legacy {
        modernize(option, &mut options)?;
    }
    if !options.iter().map(discriminant).all_unique() {
        return Err(SqlState::SYNTAX_ERROR.error("conflicting or redundant options"));
    }
    let format = options.iter().find_map(|option| match option {
        CopyOption::Format(name) => Some(identifier(name)),
        _ => None,
    });
    let format = format.as_deref().unwrap_or("text");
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
        force_not_null: vec![false; target.width()],
        force_null: vec![false; target.width()],
    };
    let mut escape = None;
    for option in &options {
        match option {
            CopyOption::Format(_) | CopyOption::Freeze(false) | CopyOption::Header(false) => {}
            CopyOption::Encoding(name) => check_encoding(name)?,
            CopyOption::Header(true) if !binary => dialect.header = true,
            CopyOption::Delimiter(mark) if !binary => dialect.delimiter = byte(*mark)?,
            CopyOption::Null(text) if !binary => dialect.null = text.clone(),
            CopyOption::Quote(mark) if csv => dialect.quote = byte(*mark)?,
            CopyOption::Escape(mark) if csv => escape = Some(byte(*mark)?),
            CopyOption::ForceNotNull(names) if csv => {
                dialect.force_not_null = flags(names, target)?
            }
            CopyOption::ForceNull(names) if csv => dialect.force_null = flags(names, target)?,
            _ => return Err(not_supported(format!("{option} in COPY FROM of {format}"))),
        }
    }
    dialect.escape = escape.unwrap_or(dialect.quote);
    check_unambiguous(&dialect)?;
    Ok((!binary).then_some(dialect))
}

fn modernize(legacy: &CopyLegacyOption, options: &mut Vec<CopyOption>) -> Result<()> {
    let modern = |option: &CopyLegacyCsvOption| match option.clone() {
        CopyLegacyCsvOption::Header => CopyOption::Header(true),
        CopyLegacyCsvOption::Quote(mark) => CopyOption::Quote(mark),
        CopyLegacyCsvOption::Escape(mark) => CopyOption::Escape(mark),
        CopyLegacyCsvOption::ForceQuote(names) => CopyOption::ForceQuote(names),
        CopyLegacyCsvOption::ForceNotNull(names) => CopyOption::ForceNotNull(names),
    };
    let option = match legacy {
        CopyLegacyOption::Binary => CopyOption::Format("binary".into()),
        CopyLegacyOption::Delimiter(mark) => CopyOption::Delimiter(*mark),
        CopyLegacyOption::Null(text) => CopyOption::Null(text.clone()),
        CopyLegacyOption::Header => CopyOption::Header(true),
        CopyLegacyOption::Csv(more) => {
            options.extend(more.iter().map(modern));
            CopyOption::Format("csv".into())
        }
        other => return Err(not_supported(format!("the COPY option {other}"))),
    };
    options.push(option);
    Ok(())
}

fn check_encoding(name: &str) -> Result<()> {
    if name.replace('-', "").eq_ignore_ascii_case("utf8") {
        return Ok(());
    }
    Err(not_supported(format!("the encoding \"{name}\""))
        .hint("Convert the file to UTF-8 first, for example with iconv."))
}

fn byte(mark: char) -> Result<u8> {
    if !mark.is_ascii() || matches!(mark, '\r' | '\n') {
        return Err(SqlState::INVALID_PARAMETER_VALUE.error(
            "a COPY delimiter, quote or escape must be one ASCII character, and not a line break",
        ));
    }
    Ok(mark as u8)
}

fn flags(names: &[Ident], target: &Target) -> Result<Vec<bool>> {
    let mut flags = vec![false; target.width()];
    for name in names {
        flags[target.place_of(&identifier(name))?] = true;
    }
    Ok(flags)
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
