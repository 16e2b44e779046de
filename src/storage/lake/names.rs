//! What a file's name says about it.

use std::path::Path;

use crate::catalog::{StoredAs, TextFormat};
use crate::storage::Compression;
use crate::types::{Result, SqlState, unsupported};

pub(super) const SUCCESS: &str = "_SUCCESS";
pub(super) const DELTA_LOG: &str = "_delta_log";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileFormat {
    Parquet,
    Orc,
    Text(TextFormat),
}

impl FileFormat {
    pub fn of(format: &StoredAs) -> Self {
        match format {
            StoredAs::Parquet | StoredAs::Delta => Self::Parquet,
            StoredAs::Orc => Self::Orc,
            StoredAs::Text(text) => Self::Text(text.format),
        }
    }

    /// How the names of a folder's files end, before any extension of their compression.
    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Parquet => &["parquet", "parq", "pq"],
            Self::Orc => &["orc"],
            Self::Text(TextFormat::Csv) => &["csv", "tsv"],
            Self::Text(TextFormat::Json) => &["json", "jsonl", "ndjson"],
        }
    }

    /// Whether a file in a folder has rows. Hive and its kin write names such as `000000_0` and
    /// `part-00000-c000`, which tell no format.
    pub(super) fn has_rows(self, name: &str) -> bool {
        let (compression, extension) = Compression::of(Path::new(name));
        let is_numbered =
            name.starts_with(|c: char| c.is_ascii_digit()) || name.starts_with("part-");
        let is_bare = extension
            .trim_start_matches('c')
            .bytes()
            .all(|byte| byte.is_ascii_digit())
            && !name.ends_with("$folder$");
        (self.extensions().contains(&&*extension) || (is_numbered && is_bare))
            && (matches!(self, Self::Text(_)) || compression == Compression::None)
    }
}

/// Whether to pass over a file or folder: writers keep their markers and unfinished work under names
/// that start with `.` or `_`. Refuses the marks of formats in which not every file counts.
pub(super) fn is_skipped(name: &str, is_folder: bool) -> Result<bool> {
    let is_transaction = ["base_", "delta_", "delete_delta_"].iter().any(|start| {
        name.strip_prefix(start)
            .is_some_and(|rest| rest.bytes().take_while(u8::is_ascii_digit).count() >= 7)
    });
    match name {
        DELTA_LOG => Err(SqlState::WRONG_OBJECT_TYPE
            .error("the location holds a Delta table, some of whose files may no longer count")
            .hint("Use STORED AS DELTA, with the folder that has _delta_log in it.")),
        ".hoodie" => Err(unsupported("a Hudi table")),
        _ if name.ends_with(".metadata.json") => Err(unsupported("an Iceberg table")),
        _ if is_folder && is_transaction => Err(unsupported("a transactional Hive table")),
        _ => {
            Ok(name.starts_with('.')
                || (name.starts_with('_') && !(is_folder && name.contains('='))))
        }
    }
}
