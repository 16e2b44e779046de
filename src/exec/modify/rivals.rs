//! Finds the rows that already have the keys' values of rows that are to be added.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use foldhash::HashSet;
use itertools::Itertools;
use tokio::task::block_in_place;

use super::key_index::{Digest, TableKey};
use super::row_number::place_of;
use super::unique::violation;
use crate::catalog::Table;
use crate::exec::Session;
use crate::exec::expired::LateRows;
use crate::types::{Error, Result};

/// For each of an `INSERT`'s rows: its value of a key, and the row of the table that has that too.
pub struct Rivals {
    pub values: Vec<Option<Digest>>,
    pub rows: Vec<Option<i64>>,
}

impl Rivals {
    /// A row that is still in the transaction's open file has no number, unless `to_update`.
    pub async fn find(
        session: &mut Session,
        key: &TableKey,
        rows: &RecordBatch,
        to_update: bool,
    ) -> Result<Self> {
        let (sought, open) = (
            block_in_place(|| key.sought(rows))?,
            &session.transaction().open_keys,
        );
        if to_update && sought.entries.iter().any(|entry| open.contains(&entry.0)) {
            session.close_writer()?;
        }
        let (mut values, mut rows) = (vec![None; rows.num_rows()], vec![None; rows.num_rows()]);
        for &(value, row) in &sought.entries {
            values[row as usize] = Some(value);
        }
        let found = |own, other| rows[own as usize] = Some(other);
        let context = session.context();
        key.find(&context, &sought, |_| false, found).await?;
        let (transaction, database) = session.transaction_on_database();
        let places = rows.iter().flatten().map(|&row| place_of(row)).unique();
        let files = places.map(|place| &context.snapshot.files(key.table.oid)[place]);
        transaction.check_unreplaced(&database.catalog, key.table.oid, files)?;
        Ok(Self { values, rows })
    }
}

/// The whole `rows` that the table's keys do not let in, each with the error that a plain `INSERT` gives.
/// The caller holds the table's lock.
pub async fn repeated_keys(
    session: &mut Session,
    table: &Arc<Table>,
    rows: &RecordBatch,
) -> Result<Vec<(usize, Error)>> {
    let (keys, mut all) = (TableKey::all(table)?, Vec::new());
    for key in &keys {
        all.push(Rivals::find(session, key, rows, false).await?);
    }
    let mut refused = Vec::new();
    if let Some(late) = LateRows::of(session, table)? {
        for row in late.among(table, rows).values().set_indices() {
            // It is not added, so it takes no value from a later row.
            for key in &mut all {
                (key.values[row], key.rows[row]) = (None, None);
            }
            refused.push((row, late.refusal.clone()));
        }
    }
    let (opposed, context) = (opposed(session, &all, rows.num_rows()), session.context());
    for (row, key) in opposed.into_iter().enumerate() {
        if let Some(key) = key {
            refused.push((row, violation(&context, &keys[key], &rows.slice(row, 1))?));
        }
    }
    Ok(refused)
}

/// For each row, the first key in which it conflicts with one of the table's, or with one that is
/// added before it.
pub fn opposed(session: &mut Session, keys: &[Rivals], rows: usize) -> Vec<Option<usize>> {
    let (open, mut added) = (&session.transaction().open_keys, HashSet::default());
    let first_key = |row: usize| {
        let is_taken = |value: Digest| open.contains(&value) || added.contains(&value);
        let first = (keys.iter())
            .position(|key| key.rows[row].is_some() || key.values[row].is_some_and(is_taken));
        if first.is_none() {
            added.extend(keys.iter().filter_map(|key| key.values[row]));
        }
        first
    };
    (0..rows).map(first_key).collect()
}
