//! A lookup's rows in memory, or a slice of them.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, new_null_array};
use datafusion::arrow::compute::{concat, filter};
use itertools::Itertools;

use super::slices::Slice;
use crate::cube::algebra::column_of;
use crate::cube::coverage::LookupReader;
use crate::cube::model::MATCHED;
use crate::cube::{Cubes, Model};
use crate::ops::{Formula, Parameters, compact};
use crate::storage::FileList;
use crate::types::Result;

/// Row 0 is all NULL: it is what a fact row with no match is joined to.
pub struct LookupRows {
    pub rows: usize,
    /// The columns that the cube uses, with their places in its schema.
    columns: Vec<(usize, ArrayRef)>,
    /// The values of the join's key expressions.
    pub keys: Vec<ArrayRef>,
}

impl LookupRows {
    pub fn read(
        cubes: &Cubes,
        model: &Model,
        join: usize,
        files: &FileList,
        slice: Slice,
    ) -> Result<Self> {
        let reader = LookupReader::new(cubes, model, join, model.used_columns(join + 1))?;
        let types = reader.schema.fields().iter().map(|field| field.data_type());
        let types = types.chain(reader.keys.iter().map(Formula::data_type));
        let mut pieces = types
            .map(|data_type| vec![new_null_array(data_type, 1)])
            .collect_vec();
        reader.read(files, |columns, keys| {
            let own = slice.holds(keys)?;
            for (all, piece) in pieces.iter_mut().zip(columns.iter().chain(keys)) {
                all.push(match &own {
                    Some(own) => compact(filter(piece, own)?),
                    None => piece.clone(),
                });
            }
            Ok(())
        })?;
        let whole = |pieces: Vec<ArrayRef>| concat(&pieces.iter().map(AsRef::as_ref).collect_vec());
        let mut arrays: Vec<ArrayRef> = pieces.into_iter().map(whole).try_collect()?;
        let (rows, keys) = (arrays[0].len(), arrays.split_off(reader.used.len()));
        let mut columns = reader.used.into_iter().zip(arrays).collect_vec();
        let matched: BooleanArray = (0..rows).map(|row| row > 0).collect();
        let place = model
            .schema
            .index_of_column(&column_of(join + 1, MATCHED))?;
        columns.push((place, Arc::new(matched)));
        Ok(Self {
            rows,
            columns,
            keys,
        })
    }

    pub fn bytes(&self) -> usize {
        let arrays = self
            .columns
            .iter()
            .map(|(_, column)| column)
            .chain(&self.keys);
        arrays.map(|array| array.get_array_memory_size()).sum()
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
}
