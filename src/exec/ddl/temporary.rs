//! The end of a temporary table's rows, or of the table: at a commit, or with its session.

use super::drop::Removal;
use crate::catalog::{OnCommit, Relation};
use crate::exec::Session;
use crate::exec::modify::empty_table;
use crate::exec::transaction::Isolation;
use crate::types::Result;

impl Session {
    /// Adds to the transaction what the `ON COMMIT` clauses ask for.
    pub(in crate::exec) fn apply_on_commit(&mut self) -> Result<()> {
        let Some(schema) = self.temporary_schema else {
            return Ok(());
        };
        self.close_writer()?;
        let snapshot = self.context().snapshot;
        let mut dropped = Vec::new();
        for relation in snapshot.relations_in(schema) {
            match relation {
                Relation::Table(table) if table.on_commit == OnCommit::Drop => {
                    dropped.push(table.oid)
                }
                Relation::Table(table) if table.on_commit == OnCommit::DeleteRows => {
                    empty_table(self, table.oid)?
                }
                _ => {}
            }
        }
        match dropped.is_empty() {
            true => Ok(()),
            false => Removal::of(&snapshot, &dropped).apply(self),
        }
    }

    /// Drops the session's temporary schema with all that is in it.
    pub(in crate::exec) fn drop_temporary(&mut self) -> Result<()> {
        let snapshot = self.context().snapshot;
        match self
            .temporary_schema
            .and_then(|oid| snapshot.schema_by_oid(oid))
        {
            Some(schema) => Removal::of(&snapshot, &[schema.oid]).apply(self),
            None => Ok(()),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.roll_back();
        if self.temporary_schema.is_none() {
            return;
        }
        self.transaction();
        if self.check_temporary_kept().is_ok()
            && let Err(error) = self.drop_temporary().and_then(|()| {
                let (transaction, database) = self.transaction_on_database();
                transaction.commit(&database.catalog, Isolation::ReadCommitted)
            })
        {
            tracing::warn!("could not drop a session's temporary tables: {error}");
        }
    }
}
