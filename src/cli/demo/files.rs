//! Makes a table of each of the user's files.

use std::path::{Path, PathBuf};

use crate::catalog::TextFormat;
use crate::sql::statement::{quote, quote_string};
use crate::storage::{Compression, FileFormat};
use crate::types::{Result, SqlState};

pub struct Source {
    pub path: PathBuf,
    table: String,
    format: &'static str,
    /// Each as `name = 'value'`.
    options: Vec<String>,
}

impl Source {
    /// The tables are named after the files. An argument `name=value` is an option of the file before it.
    pub fn all(files: &[PathBuf]) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for file in files {
            if let (Some(source), Some(option)) = (all.last_mut(), option(file)) {
                source.options.push(option);
                continue;
            }
            let path = std::fs::canonicalize(file).map_err(|error| {
                SqlState::UNDEFINED_FILE.error(format!("cannot read {file:?}: {error}"))
            })?;
            let stem = file
                .file_prefix()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase();
            let mut table = stem.replace(|c: char| !c.is_alphanumeric(), "_");
            while all.iter().any(|other| other.table == table) {
                table.push('_');
            }
            all.push(Self {
                format: format(&path)?,
                path,
                table,
                options: Vec::new(),
            });
        }
        Ok(all)
    }

    pub fn statement(&self) -> String {
        let (table, path) = (
            quote(&self.table),
            quote_string(&self.path.to_string_lossy()),
        );
        let plain = format!(
            "CREATE EXTERNAL TABLE {table} STORED AS {} LOCATION {path}",
            self.format
        );
        match self.options.is_empty() {
            true => plain,
            false => format!("{plain}\n  WITH ({})", self.options.join(", ")),
        }
    }
}

fn option(argument: &Path) -> Option<String> {
    let (name, value) = argument.to_str()?.split_once('=')?;
    let is_name = name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    (is_name && !argument.exists()).then(|| format!("{name} = {}", quote_string(value)))
}

fn format(path: &Path) -> Result<&'static str> {
    let formats = [
        ("PARQUET", FileFormat::Parquet),
        ("CSV", FileFormat::Text(TextFormat::Csv)),
        ("JSON", FileFormat::Text(TextFormat::Json)),
    ];
    let (_, extension) = Compression::of(path);
    let found = formats
        .into_iter()
        .find(|(_, format)| format.extensions().contains(&&*extension));
    found.map(|(name, _)| name).ok_or_else(|| {
        SqlState::INVALID_PARAMETER_VALUE
            .error(format!(
                "{path:?} is not a Parquet, CSV or JSON Lines file, going by its name"
            ))
            .hint("For anything else, run orthant serve and use CREATE EXTERNAL TABLE.")
    })
}
