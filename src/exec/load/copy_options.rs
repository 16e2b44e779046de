//! The options of `COPY`.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::catalog::TextFormat;
use crate::sql::statement::{Copy, CopyValue};
use crate::storage::text::{Dialect, Options, flag, mark};
use crate::storage::{Compression, FileFormat};
use crate::types::{Result, SqlState, Tz, unsupported};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CopyFormat {
    Text,
    Csv,
    Binary,
    Json,
    Parquet,
}

const FORMATS: [(&str, CopyFormat); 5] = [
    ("text", CopyFormat::Text),
    ("csv", CopyFormat::Csv),
    ("binary", CopyFormat::Binary),
    ("json", CopyFormat::Json),
    ("parquet", CopyFormat::Parquet),
];

pub(super) struct CopyOptions {
    pub format: CopyFormat,
    /// None for the client.
    pub path: Option<PathBuf>,
    is_out: bool,
    /// For each column that is copied.
    pub force_quote: Vec<bool>,
    pub force_not_null: Vec<bool>,
    pub force_null: Vec<bool>,
    /// Those whose meaning depends on the format.
    others: Vec<(String, String)>,
}

impl CopyOptions {
    pub fn of(copy: &Copy, columns: &[&String]) -> Result<Self> {
        if !copy.options.iter().map(|(name, _)| name).all_unique() {
            return Err(SqlState::SYNTAX_ERROR.error("conflicting or redundant options"));
        }
        let path = copy.file.as_deref().map(local_path).transpose()?;
        let mut options = Self {
            format: format(copy, path.as_deref())?,
            path,
            is_out: copy.is_out,
            force_quote: vec![false; columns.len()],
            force_not_null: vec![false; columns.len()],
            force_null: vec![false; columns.len()],
            others: Vec::new(),
        };
        let (csv, is_out) = (options.format == CopyFormat::Csv, copy.is_out);
        for (name, value) in &copy.options {
            let flags = || flags(name, value, columns);
            match name.as_str() {
                "format" => {}
                "freeze" if !flag(name, text(name, value)?)? => {}
                "force_quote" if csv && is_out => options.force_quote = flags()?,
                "force_not_null" if csv && !is_out => options.force_not_null = flags()?,
                "force_null" if csv && !is_out => options.force_null = flags()?,
                "freeze" | "force_quote" | "force_not_null" | "force_null" => {
                    return options.refuse(name);
                }
                _ => options
                    .others
                    .push((name.clone(), text(name, value)?.to_owned())),
            }
        }
        Ok(options)
    }

    /// The dialect of text or CSV that follows PostgreSQL's rules. For another format, this refuses
    /// the options that would describe one.
    pub fn dialect(&self) -> Result<Dialect> {
        let csv = self.format == CopyFormat::Csv;
        let has_lines = csv || self.format == CopyFormat::Text;
        let (mut dialect, mut escape) = (Dialect::new(csv), None);
        for (name, value) in &self.others {
            match name.as_str() {
                "header" if value.eq_ignore_ascii_case("match") => {
                    return Err(unsupported("HEADER MATCH"));
                }
                "header" if !flag(name, value)? => {}
                "encoding" if has_lines && self.path.is_some() && !self.is_out => {}
                "encoding" => check_encoding(value)?,
                "header" if has_lines => dialect.header = true,
                "delimiter" if has_lines => dialect.delimiter = mark(value)?,
                "null" if has_lines => dialect.null.clone_from(value),
                "quote" if csv => dialect.quote = mark(value)?,
                "escape" if csv => escape = Some(mark(value)?),
                _ => return self.refuse(name),
            }
        }
        dialect.escape = escape.unwrap_or(dialect.quote);
        dialect.is_file = csv && self.path.is_some();
        dialect.check()?;
        Ok(dialect)
    }

    /// How to read a file. Of one in the text format, this is only its encoding.
    pub fn for_file(&self, zone: Tz) -> Result<Options> {
        let is_meant =
            |(name, _): &&(String, String)| self.format != CopyFormat::Text || name == "encoding";
        let given = self.others.iter().filter(is_meant).cloned().collect_vec();
        let is_json = self.format == CopyFormat::Json;
        Options::parse(
            if is_json {
                TextFormat::Json
            } else {
                TextFormat::Csv
            },
            &given,
            zone,
        )
    }

    fn refuse<T>(&self, option: &str) -> Result<T> {
        let format = FORMATS.iter().find(|(_, format)| *format == self.format);
        let (option, format) = (option.to_uppercase(), format.map_or("", |(name, _)| name));
        let way = match (self.is_out, &self.path) {
            (true, _) => "TO",
            (false, Some(_)) => "FROM",
            (false, None) => "FROM STDIN",
        };
        Err(unsupported(format!("{option} in COPY {way} of {format}")))
    }
}

/// A file or folder that a statement names.
pub fn local_path(written: &str) -> Result<PathBuf> {
    if written.contains("://") {
        return Err(unsupported("a URL as a location").hint("Name a local file or folder."));
    }
    Ok(std::path::absolute(written)?)
}

/// The format that the statement names, or else that its file's name does, or else text.
fn format(copy: &Copy, path: Option<&Path>) -> Result<CopyFormat> {
    let (compression, extension) = path.map_or((Compression::None, String::new()), Compression::of);
    let name = match copy.options.iter().find(|(name, _)| name == "format") {
        Some((name, value)) => text(name, value)?,
        None if extension == "csv" => "csv",
        None if FileFormat::Text(TextFormat::Json)
            .extensions()
            .contains(&&*extension) =>
        {
            "json"
        }
        None if FileFormat::Parquet.extensions().contains(&&*extension) => "parquet",
        None => "text",
    };
    let known = FORMATS
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name));
    match known.map(|(_, format)| *format) {
        Some(CopyFormat::Json | CopyFormat::Parquet) if path.is_none() => {
            Err(unsupported(format!("COPY of {name} from or to the client"))
                .hint("Name a file on the server."))
        }
        Some(CopyFormat::Parquet) if compression != Compression::None => {
            Err(unsupported("a Parquet file inside a compressed file")
                .hint("Parquet compresses its own columns."))
        }
        Some(format) => Ok(format),
        None => Err(SqlState::INVALID_PARAMETER_VALUE
            .error(format!("COPY format \"{name}\" not recognized"))),
    }
}

fn text<'a>(name: &str, value: &'a CopyValue) -> Result<&'a str> {
    match value {
        CopyValue::Text(text) => Ok(text),
        _ => {
            Err(SqlState::SYNTAX_ERROR.error(format!("option \"{name}\" takes no list of columns")))
        }
    }
}

fn check_encoding(name: &str) -> Result<()> {
    if name.replace('-', "").eq_ignore_ascii_case("utf8") {
        return Ok(());
    }
    Err(unsupported(format!("the encoding \"{name}\""))
        .detail("Other encodings are only read, and only from files on the server.")
        .hint("Convert the file, for example with iconv."))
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
