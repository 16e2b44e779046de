//! A lookup table's rows as a cube reads them, and digests of those rows.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, Int64Array, new_null_array};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::Schema;
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use crate::catalog::LookupUse;
use crate::cube::algebra::column_of;
use crate::cube::cuboid::{load_keys, write_list};
use crate::cube::model::MATCHED;
use crate::cube::{Cubes, Model};
use crate::ops::{Formula, Parameters, fingerprints, one_key};
use crate::storage::{Cached, FileList, Owner, Staging, TableReader};
use crate::types::Result;

/// Row 0 is all NULL: it is what a fact row with no match is joined to.
pub struct LookupRows {
    pub rows: usize,
    /// The columns that the cube uses, with their places in its schema.
    columns: Vec<(usize, ArrayRef)>,
    /// Their numbers in the table.
    numbers: Vec<i16>,
    /// The values of the join's key expressions.
    pub keys: Vec<ArrayRef>,
    /// The fingerprint of each row's key.
    pub fingerprints: Vec<u64>,
    /// The digest of each row's used columns, and 0 if its key is NULL.
    digests: Vec<u64>,
}

fn numbers(model: &Model, join: usize, used: &[usize]) -> Vec<i16> {
    let column = |&at: &usize| model.tables[join + 1].column(model.schema.field(at).name());
    used.iter()
        .filter_map(column)
        .map(|column| column.number)
        .collect()
}

impl Cached for LookupRows {
    fn bytes(&self) -> usize {
        16 * self.rows
            + self
                .columns
                .iter()
                .map(|(_, c)| c.get_array_memory_size())
                .sum::<usize>()
    }
}

impl LookupRows {
    /// As [`Self::read`], kept for the next caller.
    pub fn cached(
        cubes: &Cubes,
        model: &Model,
        join: usize,
        used: Vec<usize>,
        files: &FileList,
    ) -> Result<Arc<Self>> {
        let numbers = numbers(model, join, &used);
        let owner = Owner::named(&format!("{} {join} {numbers:?}", model.record.oid.0));
        cubes.cache.get(owner, files.version, || {
            Self::read(cubes, model, join, used, files)
        })
    }

    /// Reads the columns at the places `used` in the cube's schema.
    pub fn read(
        cubes: &Cubes,
        model: &Model,
        join: usize,
        used: Vec<usize>,
        files: &FileList,
    ) -> Result<Self> {
        let numbers = numbers(model, join, &used);
        let schema = Arc::new(Schema::new(
            used.iter()
                .map(|&at| model.schema.field(at).clone())
                .collect_vec(),
        ));
        let mut pieces = schema
            .fields()
            .iter()
            .map(|f| vec![new_null_array(f.data_type(), 1)])
            .collect_vec();
        for file in &files.files {
            file.check_columns(&model.tables[join + 1].columns)?;
            for batch in
                TableReader::new(file, &model.tables[join + 1], schema.clone(), None, 1 << 16)?
            {
                pieces
                    .iter_mut()
                    .zip(batch?.columns())
                    .for_each(|(all, piece)| all.push(piece.clone()));
            }
        }
        let whole = |pieces: Vec<ArrayRef>| concat(&pieces.iter().map(AsRef::as_ref).collect_vec());
        let arrays: Vec<ArrayRef> = pieces.into_iter().map(whole).try_collect()?;
        let rows = arrays[0].len();
        let digests = fingerprints(&arrays)?
            .iter()
            .map(|row| xxh3_64(&row.to_le_bytes()))
            .collect();

        let mut columns = used.into_iter().zip(arrays).collect_vec();
        let matched: BooleanArray = (0..rows).map(|row| row > 0).collect();
        columns.push((
            model
                .schema
                .index_of_column(&column_of(join + 1, MATCHED))?,
            Arc::new(matched),
        ));
        let mut lookup = Self {
            rows,
            columns,
            numbers,
            keys: Vec::new(),
            fingerprints: Vec::new(),
            digests,
        };
        for (_, key) in &model.joins[join].keys {
            let key = lookup.evaluate(&Formula::compile(key, &model.schema, &cubes.state)?)?;
            // Row 0 must match nothing, even if the key makes a value of NULL.
            lookup.keys.push(concat(&[
                &new_null_array(key.data_type(), 1),
                &key.slice(1, rows - 1),
            ])?);
        }
        lookup.fingerprints = fingerprints(&lookup.keys)?;
        let key = one_key(&lookup.keys);
        (0..rows)
            .filter(|&row| key.is_null(row))
            .for_each(|row| lookup.digests[row] = 0);
        Ok(lookup)
    }

    /// The column at this place in the cube's schema, if it is this lookup's.
    pub fn column(&self, place: usize) -> Option<&ArrayRef> {
        self.columns
            .iter()
            .find(|(at, _)| *at == place)
            .map(|(_, column)| column)
    }

    /// The value, for each row, of a formula that reads only this lookup.
    pub fn evaluate(&self, formula: &Formula) -> Result<ArrayRef> {
        let column = |place| {
            Ok(self
                .column(place)
                .expect("the cube uses the column")
                .clone())
        };
        formula.evaluate(self.rows, column, &Parameters::default())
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
                None => write_list(staging, Arc::new(Int64Array::from(keys)))?,
            },
        })
    }

    /// A digest, in any order, of the rows whose keys are among these sorted fingerprints.
    pub fn digest(&self, keys: &[i64]) -> u64 {
        let rows = self.fingerprints.iter().zip(&self.digests);
        let referred = rows.filter(|(key, _)| keys.binary_search(&(**key as i64)).is_ok());
        referred.fold(0, |sum, (_, &digest)| sum.wrapping_add(digest))
    }
}
