//! Makes a table of each of the user's files.

use std::path::{Path, PathBuf};

use crate::catalog::TextFormat;
use crate::sql::statement::quote;
use crate::storage::{Compression, FileFormat};
use crate::types::{Result, SqlState};

pub struct Source {
    pub path: PathBuf,
    table: String,
    format: &'static str,
}

impl Source {
    /// The tables are named after the files.
    pub fn all(files: &[PathBuf]) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for file in files {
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
            });
        }
        Ok(all)
    }

    pub fn statement(&self) -> String {
        format!(
            "CREATE EXTERNAL TABLE {} STORED AS {} LOCATION '{}'",
            quote(&self.table),
            self.format,
            self.path.to_string_lossy().replace('\'', "''")
        )
    }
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
