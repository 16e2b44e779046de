//! Takes an `INSERT`'s rows through its table's keys, `ON CONFLICT` and `RETURNING`.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{self, OnInsert};
use futures::TryStreamExt;
use itertools::{EitherOrBoth, Itertools};

use super::clauses::{Clauses, EditPlan};
use super::conflict::{Conflict, Resolved};
use super::key_index::TableKey;
use super::returned::Returned;
use super::row_check::RowCheck;
use super::unique::add_unique;
use crate::catalog::Table;
use crate::exec::access::Test;
use crate::exec::dispatch::Description;
use crate::exec::expired::LateRows;
use crate::exec::{Context, Outcome, Session};
use crate::limits::KEYED_MEMORY_SHARE;
use crate::sql::statement::identifier;
use crate::types::{Error, PgType, Privilege, Result, SqlState, unsupported};

pub struct Inserter {
    /// What the statement's subqueries see.
    context: Context,
    table: Arc<Table>,
    keys: Vec<TableKey>,
    conflict: Option<Conflict>,
    returning: Option<EditPlan>,
    returned: Returned,
    policies: RowCheck,
    /// Rows are gathered, since each check of a key may read the whole table's.
    gathered: Vec<RecordBatch>,
    gathered_bytes: usize,
}

impl Inserter {
    pub fn plan(
        context: &Context,
        table: &Arc<Table>,
        with: Option<&ast::With>,
        insert: &ast::Insert,
        declared: &[Option<PgType>],
    ) -> Result<Self> {
        let names_key =
            matches!(&insert.on, Some(OnInsert::OnConflict(on)) if on.conflict_target.is_some());
        let mut tests = vec![Test::Check(Privilege::Insert)];
        if names_key || insert.returning.is_some() {
            context.check(Privilege::Select, table.oid)?;
            tests.push(Test::Using(Privilege::Select));
        }
        let alias = insert.table_alias.as_ref();
        let clauses = |returning| Clauses {
            with,
            names: vec![alias.map_or(table.name.clone(), |alias| identifier(&alias.alias))],
            returning,
            ..Clauses::default()
        };
        let conflict = insert.on.as_ref().map(|on| match on {
            OnInsert::OnConflict(on) => Conflict::plan(context, table, on, clauses(&[]), declared),
            _ => Err(unsupported("ON DUPLICATE KEY").hint("Write ON CONFLICT.")),
        });
        let conflict = conflict.transpose()?;
        let plan = |items| clauses(items).plan_for_given(context, table, declared);
        let returning = insert.returning.as_deref().map(plan).transpose()?;
        Ok(Self {
            context: context.clone(),
            table: table.clone(),
            keys: TableKey::all(table)?,
            policies: RowCheck::new(context, table, tests)?,
            conflict,
            returned: Returned::new(returning.as_ref().and_then(EditPlan::returned)),
            returning,
            gathered: Vec::new(),
            gathered_bytes: 0,
        })
    }

    /// A parameter has the first type other than `text` that the `source` or a clause gives it.
    pub fn describe(&self, source: Vec<PgType>) -> Description {
        let update = self.conflict.iter().flat_map(|conflict| &conflict.update);
        let types = update.chain(&self.returning).fold(source, |known, plan| {
            let pairs = known
                .into_iter()
                .zip_longest(plan.planned.parameters.iter().copied());
            let first = |a, b| if a == PgType::Text { b } else { a };
            pairs
                .map(|pair| EitherOrBoth::reduce(pair, first))
                .collect()
        });
        (types, self.returning.as_ref().and_then(EditPlan::returned))
    }

    /// Takes whole rows.
    pub async fn add(
        &mut self,
        session: &mut Session,
        rows: RecordBatch,
        parameters: &[ScalarValue],
    ) -> Result<()> {
        self.gathered_bytes += rows.get_array_memory_size();
        self.gathered.push(rows);
        let most = self.context.database.config.memory_limit / KEYED_MEMORY_SHARE;
        if self.keys.is_empty() || self.gathered_bytes > most {
            self.flush(session, parameters).await?;
        }
        Ok(())
    }

    pub async fn finish(
        mut self,
        session: &mut Session,
        parameters: &[ScalarValue],
    ) -> Result<Outcome> {
        self.flush(session, parameters).await?;
        self.returned.finish("INSERT 0")
    }

    async fn flush(&mut self, session: &mut Session, parameters: &[ScalarValue]) -> Result<()> {
        self.gathered_bytes = 0;
        let rows = match &std::mem::take(&mut self.gathered)[..] {
            [] => return Ok(()),
            all @ [first, ..] => concat_batches(&first.schema(), all)?,
        };
        self.policies.check(&rows).await?;
        if let Some(late) = LateRows::of(session, &self.table)? {
            late.check(&self.table, &rows)?;
        }
        let Resolved { new, affected } = match &mut self.conflict {
            Some(conflict) => {
                conflict
                    .resolve(session, &self.context, rows, parameters)
                    .await?
            }
            None => Resolved {
                new: rows.clone(),
                affected: rows,
            },
        };
        if new.num_rows() > 0
            && let Err(error) = add_unique(session, &self.table, &self.keys, &new).await
        {
            return Err(self.explain(session, error));
        }
        let Some(plan) = &self.returning else {
            return self.returned.add(&self.context, &affected);
        };
        let mut rows = plan.run_on(&self.context, &[&affected], parameters)?;
        while let Some(batch) = rows.batches.try_next().await? {
            self.returned.add(&self.context, &batch)?;
        }
        Ok(())
    }

    /// `ON CONFLICT` cannot act on a row that was committed after the transaction's snapshot.
    fn explain(&self, session: &mut Session, error: Error) -> Error {
        let (transaction, database) = session.transaction_on_database();
        let is_unseen = error.state == SqlState::UNIQUE_VIOLATION
            && self.conflict.is_some()
            && transaction.is_behind(&database.catalog.snapshot(), self.table.oid);
        match is_unseen {
            true => SqlState::SERIALIZATION_FAILURE
                .error("could not serialize access due to concurrent update")
                .hint("Run the transaction again."),
            false => error,
        }
    }
}
