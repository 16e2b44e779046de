//! What a statement says of a text file. Whatever it leaves out is learned from the file.

use encoding_rs::{Encoding, UTF_8};

use super::dialect::{Dialect, mark};
use super::spelling::Readings;
use crate::catalog::TextFormat;
use crate::types::calendar::zone_named;
use crate::types::{Format, PgType, Result, SqlState, Tz, parse_value};

#[derive(Clone)]
pub struct Options {
    pub(super) format: TextFormat,
    pub(super) delimiter: Option<u8>,
    quote: u8,
    escape: Option<u8>,
    null: String,
    pub(super) header: Option<bool>,
    /// Whether the header must name the columns, where they might have been taken by position.
    pub(super) must_match: bool,
    /// Lines to pass over first.
    pub(super) skip: Option<usize>,
    pub(super) footer: Option<bool>,
    pub(super) keeps_blank_rows: bool,
    pub(super) trim: Option<bool>,
    /// None for UTF-8.
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) decimal: Option<Readings>,
    pub(super) date_order: Option<Readings>,
    pub(super) zone: Tz,
}

impl Options {
    /// Reads options by their lower-case names. `zone` is for times that name none.
    pub fn parse(format: TextFormat, given: &[(String, String)], zone: Tz) -> Result<Self> {
        let mut options = Self {
            format,
            delimiter: None,
            quote: b'"',
            escape: None,
            null: String::new(),
            header: None,
            must_match: false,
            skip: None,
            footer: None,
            keeps_blank_rows: false,
            trim: None,
            encoding: None,
            decimal: None,
            date_order: None,
            zone,
        };
        given
            .iter()
            .try_for_each(|(name, value)| options.set(name, value))?;
        if let Some(delimiter) = options.delimiter {
            options.dialect(delimiter).check()?;
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let bad = |allowed: &str| {
            SqlState::INVALID_PARAMETER_VALUE
                .error(format!("invalid value for option \"{name}\": \"{value}\""))
                .hint(format!("Use {allowed}."))
        };
        let (word, csv) = (value.to_lowercase(), self.format == TextFormat::Csv);
        match name {
            "delimiter" if csv && value == "\\t" => self.delimiter = Some(b'\t'),
            "delimiter" if csv => self.delimiter = Some(mark(value)?),
            "quote" if csv => self.quote = mark(value)?,
            "escape" if csv => self.escape = Some(mark(value)?),
            "null" if csv => self.null = value.to_owned(),
            "header" if csv && word == "match" => {
                (self.header, self.must_match) = (Some(true), true)
            }
            "header" if csv => self.header = Some(flag(name, value)?),
            "footer" if csv => self.footer = Some(flag(name, value)?),
            "keep_blank_rows" if csv => self.keeps_blank_rows = flag(name, value)?,
            "trim" if csv => self.trim = Some(flag(name, value)?),
            "skip" => self.skip = Some(value.parse().map_err(|_| bad("a number of lines"))?),
            "encoding" => {
                let known = encoding(&word).ok_or_else(|| {
                    bad("a name such as 'windows-1252', 'latin1', 'shift_jis' or 'utf-16le'")
                })?;
                self.encoding = Some(known).filter(|known| *known != UTF_8);
            }
            "decimal" => {
                self.decimal = Some(match value {
                    "." => Readings::POINT,
                    "," => Readings::COMMA,
                    _ => return Err(bad("'.' or ','")),
                });
            }
            "date_order" => {
                let order = ["mdy", "dmy", "ymd"]
                    .iter()
                    .position(|order| *order == word);
                self.date_order = Some(Readings::only(
                    order.ok_or_else(|| bad("'dmy', 'mdy' or 'ymd'"))?,
                ));
            }
            "time_zone" => {
                self.zone =
                    zone_named(value).ok_or_else(|| bad("a zone name such as 'Europe/Paris'"))?;
            }
            _ => {
                let own = if csv {
                    "delimiter, quote, escape, null, header, footer, keep_blank_rows, trim, "
                } else {
                    ""
                };
                return Err(SqlState::INVALID_PARAMETER_VALUE
                    .error(format!("option \"{name}\" is not one of this format's"))
                    .hint(format!(
                        "Its options are {own}skip, encoding, decimal, date_order and time_zone."
                    )));
            }
        }
        Ok(())
    }

    pub(super) fn dialect(&self, delimiter: u8) -> Dialect {
        Dialect {
            delimiter,
            quote: self.quote,
            escape: self.escape.unwrap_or(self.quote),
            null: self.null.clone(),
            is_file: true,
            ..Dialect::new(true)
        }
    }
}

/// The value of an option that is on or off.
pub fn flag(name: &str, value: &str) -> Result<bool> {
    match parse_value(value.as_bytes(), Format::Text, PgType::Bool, Tz::UTC) {
        Ok(flag) => Ok(flag == true.into()),
        Err(_) => Err(SqlState::SYNTAX_ERROR.error(format!("{name} requires a Boolean value"))),
    }
}

/// The encoding that has this name on the web, or in PostgreSQL.
fn encoding(name: &str) -> Option<&'static Encoding> {
    let spellings = [
        name.to_owned(),
        name.replace('_', "-"),
        name.replace("win", "windows-"),
        name.replace("latin", "l"),
    ];
    spellings
        .iter()
        .find_map(|name| Encoding::for_label_no_replacement(name.as_bytes()))
}
