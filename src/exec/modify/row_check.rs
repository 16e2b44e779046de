//! Refuses to write rows that a table's policies do not allow.

use datafusion::arrow::array::RecordBatch;
use futures::TryStreamExt;

use super::clauses::{Clauses, EditPlan, given_rows};
use crate::catalog::Table;
use crate::exec::Context;
use crate::exec::access::Test;
use crate::types::{Result, SqlState};

pub struct RowCheck {
    context: Context,
    /// A query for the rows that fail, if policies hold for the role.
    failing: Option<EditPlan>,
    table: String,
}

impl RowCheck {
    pub fn new(
        context: &Context,
        table: &Table,
        tests: impl IntoIterator<Item = Test>,
    ) -> Result<Self> {
        let mut failing = None;
        if context.snapshot.restricts(&context.actor, table.oid) {
            let tests: Vec<_> = tests.into_iter().collect();
            let rows = context.forbidden(table, given_rows(table, 1)?, &tests)?;
            failing = Some(Clauses::default().plan(context, table, &rows, &[])?);
        }
        Ok(Self {
            context: context.clone(),
            failing,
            table: table.name.clone(),
        })
    }

    /// Takes whole rows.
    pub async fn check(&self, rows: &RecordBatch) -> Result<()> {
        let Some(plan) = &self.failing else {
            return Ok(());
        };
        let mut failed = plan.run_on(&self.context, &[rows], &[])?;
        while let Some(batch) = failed.batches.try_next().await? {
            if batch.num_rows() > 0 {
                return Err(SqlState::INSUFFICIENT_PRIVILEGE.error(format!(
                    "new row violates row-level security policy for table \"{}\"",
                    self.table
                )));
            }
        }
        Ok(())
    }
}
