//! The build side of a star join: finds a lookup table's rows by key.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, StructArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{Field, Fields};

use super::Dictionary;
use crate::types::Result;

/// Several key columns as one, which is NULL wherever any of them is.
pub fn one_key(columns: &[ArrayRef]) -> ArrayRef {
    if let [only] = columns {
        return only.clone();
    }
    let field = |column: &ArrayRef| Field::new("key", column.data_type().clone(), true);
    let fields: Fields = columns.iter().map(field).collect();
    let nulls = (columns.iter()).fold(None, |nulls, column| {
        NullBuffer::union(nulls.as_ref(), column.nulls())
    });
    Arc::new(StructArray::new(fields, columns.to_vec(), nulls))
}

/// An index of rows by key. Row 0 stands for "no match", so the indexed column starts with a NULL.
pub struct Lookup {
    keys: Dictionary,
    /// For each key's code, its first row.
    first: Vec<u32>,
    /// For each row, the next row with its key, or 0.
    next: Vec<u32>,
}

impl Lookup {
    pub fn new(key: &ArrayRef) -> Result<Self> {
        let mut keys = Dictionary::new(key.data_type().clone());
        let codes = keys.encode(key)?;
        let (mut first, mut next) = (vec![0; keys.count()], vec![0; codes.len()]);
        for (row, &code) in codes
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, code)| **code != 0)
        {
            next[row] = std::mem::replace(&mut first[code as usize], row as u32);
        }
        // Unique keys without NULLs are coded by their row, which saves `probe` a step.
        if first.iter().zip(0..).all(|(&row, code)| row == code) {
            first = Vec::new();
        }
        Ok(Self { keys, first, next })
    }

    /// A row whose key another row has too.
    pub fn duplicate(&self) -> Option<usize> {
        self.next.iter().position(|&next| next != 0)
    }

    /// The first row with each key, or 0.
    pub fn probe(&self, key: &ArrayRef) -> Result<Vec<u32>> {
        let mut rows = self.keys.find(key)?;
        if !self.first.is_empty() {
            rows.iter_mut()
                .for_each(|row| *row = self.first[*row as usize]);
        }
        Ok(rows)
    }

    /// `row` and the later rows with its key.
    pub fn same_key(&self, row: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(row), |&row| Some(self.next[row as usize]))
            .take_while(|&row| row != 0)
    }

    pub fn bytes(&self) -> usize {
        self.keys.bytes() + 4 * (self.first.len() + self.next.len())
    }
}
