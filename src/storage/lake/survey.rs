//! A first look at a location, from which a table's columns are chosen.

use std::sync::Arc;

use datafusion::arrow::datatypes::Field;

use super::delta::DeltaLog;
use super::folder::{Site, names_object};
use super::{FileFormat, partitions};
use crate::backend::parse_key;
use crate::catalog::{FileSource, Location, StoredAs};
use crate::storage::{AllowedPaths, FileList, load_footers};
use crate::types::{PgType, Result};

pub struct Survey {
    /// Without their partitions' values. None for a Delta table.
    pub files: Arc<FileList>,
    /// The keys in the names of folders, with the types that their values suggest.
    pub keys: Vec<(String, PgType)>,
    /// A Delta table's columns, each with its stored name.
    pub logged: Vec<(Field, String)>,
}

impl Survey {
    /// Also settles whether a key on S3 is that of a folder.
    pub(in crate::storage) fn of(
        allowed: &AllowedPaths,
        source: &mut FileSource,
        format: FileFormat,
    ) -> Result<Self> {
        let mut site = Site::open(allowed, &source.location)?;
        if let (Site::S3(bucket, key), Location::S3(at)) = (&mut site, &mut source.location)
            && names_object(key)
            && bucket
                .find(&parse_key(key)?)?
                .is_none_or(|object| object.size == 0)
        {
            key.push('/');
            at.key.push('/');
        }
        if source.format == StoredAs::Delta {
            return Ok(Self {
                files: FileList::of(Vec::new()),
                keys: Vec::new(),
                logged: DeltaLog::columns(&site)?,
            });
        }
        let (mut found, _) = site.find(format)?;
        let mut keys: Vec<(String, Vec<String>)> = Vec::new();
        for (key, value) in found
            .files
            .iter()
            .flat_map(|(folder, _)| partitions::pairs(folder))
        {
            match keys
                .iter_mut()
                .find(|(known, _)| known.eq_ignore_ascii_case(&key))
            {
                Some((_, values)) => values.extend(value),
                None => keys.push((key, value.into_iter().collect())),
            }
        }
        found.keep_ready(source, format);
        let files = FileList::new(
            found.files.into_iter().map(|(_, file)| file).collect(),
            None,
        );
        if !matches!(format, FileFormat::Text(_)) {
            load_footers(&files.files)?;
        }
        let typed = keys
            .into_iter()
            .map(|(key, values)| (key, partitions::infer(&values)));
        Ok(Self {
            files,
            keys: typed.collect(),
            logged: Vec::new(),
        })
    }
}
