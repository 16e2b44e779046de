//! Refuses the statements that would need a table's expired rows.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::logical_expr::Expr;

use super::{Context, Database};
use crate::catalog::{Key, Table};
use crate::cube;
use crate::ops::ScanGuard;
use crate::types::{Result, Tz};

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

    /// Refuses whole `rows` whose values of `key` an expired row could have too.
    pub(super) fn check_key_unexpired(
        &self,
        table: &Table,
        key: &Key,
        rows: &RecordBatch,
    ) -> Result<()> {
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
        self.check_unexpired(table, rows)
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
