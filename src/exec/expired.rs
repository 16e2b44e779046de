//! Refuses the statements that would need a table's expired rows.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::logical_expr::Expr;

use super::{Context, Database, Session};
use crate::catalog::{Expiry, Key, Table};
use crate::cube;
use crate::ops::ScanGuard;
use crate::types::{Error, Result, Tz};

struct ExpiryGuard {
    database: Arc<Database>,
    table: Arc<Table>,
    zone: Tz,
}

impl fmt::Debug for ExpiryGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.expiry.fmt(f)
    }
}

impl ScanGuard for ExpiryGuard {
    fn check(&self, filters: &[Expr]) -> Result<()> {
        match cube::avoids_expired(&self.table, filters, &self.database.state)? {
            true => Ok(()),
            false => Err(cube::expired(&self.table, self.zone)?.hint(
                "Only a cube can count them now. Leave them out with a condition on that column.",
            )),
        }
    }
}

impl Context {
    /// What a scan of all of a table's files must pass, if the table has expired rows.
    pub(super) fn expiry_guard(&self, table: &Arc<Table>) -> Option<Arc<dyn ScanGuard>> {
        table.expiry?;
        let (database, table, zone) = (self.database.clone(), table.clone(), self.zone);
        Some(Arc::new(ExpiryGuard {
            database,
            table,
            zone,
        }))
    }

    /// Refuses `ON CONFLICT` on a key whose values any expired row could have too.
    pub(super) fn check_key_unexpired(&self, table: &Table, key: &Key) -> Result<()> {
        if table
            .expiry
            .is_some_and(|expiry| !key.columns.contains(&expiry.column))
        {
            return Err(cube::expired(table, self.zone)?
                .detail(format!(
                    "One of them could have the same value of key \"{}\".",
                    key.name
                ))
                .hint("ON CONFLICT needs a key that includes that column."));
        }
        Ok(())
    }

    /// Refuses whole `rows` that may replace others, if any of them is as old as the expired ones.
    pub(super) fn check_unexpired(&self, table: &Table, rows: &RecordBatch) -> Result<()> {
        match table.expiry {
            Some(expiry) if cube::expired_rows(table, expiry, rows.columns()).true_count() > 0 => {
                Err(cube::expired(table, self.zone)?
                    .hint("A row of those times can only be added, by a plain INSERT or COPY."))
            }
            _ => Ok(()),
        }
    }
}

/// Keeps rows as old as the expired ones out of a table with an enforced key, since they could be
/// those same rows again.
pub(super) struct LateRows {
    expiry: Expiry,
    pub refusal: Error,
}

impl LateRows {
    /// None if the table takes late rows. The session holds the table's lock if it has a key.
    pub fn of(session: &mut Session, table: &Table) -> Result<Option<Self>> {
        let Some(key) = table.keys.iter().find(|key| key.enforced) else {
            return Ok(None);
        };
        let context = session.latest_context(table.oid)?;
        let latest = context.table(table.oid)?;
        let Some(expiry) = latest.expiry else {
            return Ok(None);
        };
        let refusal = cube::expired(latest, context.zone)?
            .detail(format!(
                "Key \"{}\" cannot be checked for a row of those times.",
                key.name
            ))
            .hint("If the row is new, drop the key, add the row, and add the key again.");
        Ok(Some(Self { expiry, refusal }))
    }

    /// Which of these whole rows are late.
    pub fn among(&self, table: &Table, rows: &RecordBatch) -> BooleanArray {
        cube::expired_rows(table, self.expiry, rows.columns())
    }

    pub fn check(&self, table: &Table, rows: &RecordBatch) -> Result<()> {
        match self.among(table, rows).true_count() {
            0 => Ok(()),
            _ => Err(self.refusal.clone()),
        }
    }
}
