//! Digests of a lookup's rows, which tell whether those that a segment used have changed.

use std::sync::Arc;

use datafusion::arrow::array::{Array, Int64Array};
use datafusion::arrow::datatypes::DataType;
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::LookupReader;
use crate::catalog::LookupUse;
use crate::cube::cuboid::{load_keys, write_list};
use crate::cube::{Cubes, Model};
use crate::ops::{fingerprints, one_key};
use crate::storage::{Cached, FileList, Owner, Staging};
use crate::types::Result;

pub struct LookupDigests {
    /// The numbers in the table of the columns that are digested.
    numbers: Vec<i16>,
    /// For each row whose key is not NULL: the key's fingerprint, and the row's digest. Sorted.
    rows: Vec<(i64, u64)>,
}

impl Cached for LookupDigests {
    fn bytes(&self) -> usize {
        size_of_val(self.rows.as_slice())
    }
}

impl LookupDigests {
    /// Of the columns at the places `used` in the cube's schema.
    pub fn of(
        cubes: &Cubes,
        model: &Model,
        join: usize,
        used: Vec<usize>,
        files: &FileList,
    ) -> Result<Arc<Self>> {
        let column = |&at: &usize| model.tables[join + 1].column(model.schema.field(at).name());
        let numbers = used
            .iter()
            .filter_map(column)
            .map(|column| column.number)
            .collect_vec();
        let owner = Owner::named(&format!("{} {join} {numbers:?}", model.record.oid.0));
        cubes.cache.get(owner, files.version, || {
            let mut rows = Vec::with_capacity(files.rows()? as usize);
            LookupReader::new(cubes, model, join, used)?.read(files, |columns, keys| {
                let (key, pairs) = (
                    one_key(keys),
                    fingerprints(keys)?.into_iter().zip(fingerprints(columns)?),
                );
                let keyed = pairs.enumerate().filter(|(row, _)| key.is_valid(*row));
                rows.extend(keyed.map(|(_, (key, row))| (key as i64, xxh3_64(&row.to_le_bytes()))));
                Ok(())
            })?;
            rows.sort_unstable();
            Ok(Self { numbers, rows })
        })
    }

    /// What a segment takes from these rows, which are in `files`: those with the sorted `keys`, and
    /// those that its `earlier` uses took, which must not have changed since.
    pub fn record_use<'a>(
        &self,
        cubes: &Cubes,
        files: &FileList,
        mut keys: Vec<i64>,
        earlier: impl IntoIterator<Item = &'a LookupUse>,
        staging: &Staging,
    ) -> Result<LookupUse> {
        let mut same = None;
        for used in earlier {
            let known = load_keys(&cubes.store, &used.keys)?;
            keys = keys
                .into_iter()
                .merge(known.iter().copied())
                .dedup()
                .collect();
            same = (keys.len() == known.len()).then(|| used.keys.clone());
        }
        Ok(LookupUse {
            version: files.version,
            digest: self.digest(&keys),
            columns: Some(self.numbers.clone()),
            keys: match same {
                Some(file) => file,
                None => write_list(
                    staging,
                    &DataType::Int64,
                    [Ok(Arc::new(Int64Array::from(keys)) as _)],
                )?,
            },
        })
    }

    /// One use of each of `lookups` in place of several, each of which has one for every join.
    pub fn join_uses<'a>(
        cubes: &Cubes,
        model: &Model,
        lookups: &[(usize, Arc<FileList>)],
        uses: impl Iterator<Item = &'a [LookupUse]> + Clone,
        staging: &Staging,
    ) -> Result<Vec<LookupUse>> {
        let joined = lookups.iter().map(|(join, files)| {
            let rows = Self::of(cubes, model, *join, model.used_columns(join + 1), files)?;
            rows.record_use(
                cubes,
                files,
                Vec::new(),
                uses.clone().map(|uses| &uses[*join]),
                staging,
            )
        });
        joined.collect()
    }

    /// A digest, in any order, of the rows whose keys are among these sorted fingerprints.
    fn digest(&self, keys: &[i64]) -> u64 {
        let mut keys = keys.iter().peekable();
        let referred = self.rows.iter().filter(|(key, _)| {
            while keys.next_if(|other| *other < key).is_some() {}
            keys.peek() == Some(&key)
        });
        referred.fold(0, |sum, (_, digest)| sum.wrapping_add(*digest))
    }
}

struct Unchanged(bool);

impl Cached for Unchanged {
    fn bytes(&self) -> usize {
        0
    }
}

/// Whether the lookup rows that a segment referred to, or found missing, are as they were.
pub(super) fn is_unchanged(
    cubes: &Cubes,
    model: &Model,
    join: usize,
    used: &LookupUse,
    files: &FileList,
) -> Result<bool> {
    if used.version == files.version {
        return Ok(true);
    }
    let compare = || {
        let Some(columns) = model.used_by(join, used) else {
            return Ok(Unchanged(false));
        };
        let rows = LookupDigests::of(cubes, model, join, columns, files)?;
        let digest = rows.digest(&load_keys(&cubes.store, &used.keys)?);
        Ok(Unchanged(digest == used.digest))
    };
    let owner = Owner::named(&format!("{} {}", used.keys.0, used.digest));
    Ok(cubes.cache.get(owner, files.version, compare)?.0)
}
