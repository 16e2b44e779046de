//! `ON CONFLICT`: sorts an `INSERT`'s rows into those to add, to skip, and to update others with.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{
    concat_batches, filter_record_batch, interleave_record_batch, take_record_batch,
};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{self, ConflictTarget, OnConflictAction};
use foldhash::HashSet;
use futures::TryStreamExt;
use itertools::Itertools;

use super::clauses::{Clauses, EditPlan};
use super::editor::Editor;
use super::key_index::{Digest, TableKey};
use super::rivals::{Rivals, opposed};
use super::row_check::RowCheck;
use super::row_number::read_rows;
use crate::catalog::Table;
use crate::exec::access::Test;
use crate::exec::ddl::position_of;
use crate::exec::{Context, Session};
use crate::sql::statement::{column_of, identifier};
use crate::types::{PgType, Privilege, Result, SqlState};

pub struct Conflict {
    /// The keys whose conflicts it handles.
    keys: Vec<TableKey>,
    /// None for `DO NOTHING`.
    pub update: Option<EditPlan>,
    /// The values of the rows that `DO UPDATE` has added or updated.
    affected: HashSet<Digest>,
}

/// What becomes of some of an `INSERT`'s rows.
pub struct Resolved {
    /// Those that are left to add.
    pub new: RecordBatch,
    /// Those, and the new versions of the updated rows, in the statement's order.
    pub affected: RecordBatch,
}

impl Conflict {
    /// `clauses` has the statement's `WITH`, and its name for the table.
    pub fn plan<'a>(
        context: &Context,
        table: &Arc<Table>,
        conflict: &'a ast::OnConflict,
        mut clauses: Clauses<'a>,
        declared: &[Option<PgType>],
    ) -> Result<Self> {
        let mut keys = TableKey::all(table)?;
        if let Some(target) = &conflict.conflict_target {
            keys = vec![arbiter(table, keys, target)?];
        }
        let update = match &conflict.action {
            OnConflictAction::DoNothing => None,
            OnConflictAction::DoUpdate(_) if conflict.conflict_target.is_none() => {
                return Err(SqlState::SYNTAX_ERROR
                    .error(
                        "ON CONFLICT DO UPDATE requires inference specification or constraint name",
                    )
                    .hint("For example, ON CONFLICT (column_name)."));
            }
            OnConflictAction::DoUpdate(update) => {
                context.check(Privilege::Update, table.oid)?;
                clauses.names.push("excluded".into());
                (clauses.assignments, clauses.selection) =
                    (&update.assignments, update.selection.as_ref());
                Some(clauses.plan_for_given(context, table, declared)?)
            }
        };
        Ok(Self {
            keys,
            update,
            affected: HashSet::default(),
        })
    }

    /// Makes the updates that whole `rows` call for. Subqueries run in the `statement`'s context.
    pub async fn resolve(
        &mut self,
        session: &mut Session,
        statement: &Context,
        rows: RecordBatch,
        parameters: &[ScalarValue],
    ) -> Result<Resolved> {
        let mut all = Vec::new();
        for key in &self.keys {
            statement.check_key_unexpired(&key.table, &key.key)?;
            all.push(Rivals::find(session, key, &rows, self.update.is_some()).await?);
        }
        let Some(plan) = &self.update else {
            let opposed = opposed(session, &all, rows.num_rows());
            let is_new: BooleanArray = opposed.iter().map(Option::is_none).collect();
            let new = filter_record_batch(&rows, &is_new)?;
            return Ok(Resolved {
                affected: new.clone(),
                new,
            });
        };
        let (rivals, table, context) = (&all[0], &self.keys[0].table, session.context());
        let pairs = rivals
            .rows
            .iter()
            .zip(0u32..)
            .filter_map(|(old, new)| Some(((*old)?, new)));
        let (numbers, places): (Vec<i64>, Vec<u32>) = pairs.sorted_unstable().unzip();

        // For each row, its place among the updated ones, unless `WHERE` has turned it down.
        let (mut updates, mut edit) = (vec![None; rows.num_rows()], None);
        if !numbers.is_empty() {
            let old = read_rows(&context, table, &numbers).await?;
            let tests = [Privilege::Update, Privilege::Select].map(Test::Using);
            RowCheck::new(statement, table, tests)?.check(&old).await?;
            let excluded = take_record_batch(&rows, &UInt32Array::from(places.clone()))?;
            let chosen = plan.run_on(statement, &[&old, &excluded], parameters)?;
            let chosen: Vec<_> = chosen.batches.try_collect().await?;
            if let Some(first) = chosen.first() {
                let chosen = concat_batches(&first.schema(), &chosen)?;
                let pairs = chosen.column(0).as_primitive::<Int64Type>();
                for (at, &pair) in pairs.values().iter().enumerate() {
                    updates[places[pair as usize] as usize] = Some(at);
                }
                let numbers = pairs
                    .values()
                    .iter()
                    .map(|&pair| numbers[pair as usize])
                    .collect_vec();
                edit = Some((
                    numbers,
                    take_record_batch(&old, pairs)?,
                    chosen.columns()[1..].to_vec(),
                ));
            }
        }
        let order = affect_once(&mut self.affected, rivals, &updates)?;

        let mut updated = rows.slice(0, 0);
        if let Some((numbers, old, values)) = edit {
            let mut editor = Editor::new(&context, table, plan.assigned.clone(), true)?;
            updated = editor.updated(&old, &values)?;
            editor.edit(session, &numbers, &values).await?;
            editor.finish(session).await?;
        }
        let is_new: BooleanArray = rivals.rows.iter().map(Option::is_none).collect();
        Ok(Resolved {
            new: filter_record_batch(&rows, &is_new)?,
            affected: interleave_record_batch(&[&rows, &updated], &order)?,
        })
    }
}

/// Where each affected row is: among the statement's own (0), or among the updated ones (1).
fn affect_once(
    affected: &mut HashSet<Digest>,
    rivals: &Rivals,
    updates: &[Option<usize>],
) -> Result<Vec<(usize, usize)>> {
    let mut order = Vec::new();
    for (row, value) in rivals.values.iter().enumerate() {
        if value.is_some_and(|value| affected.contains(&value)) {
            return Err(SqlState::CARDINALITY_VIOLATION
                .error("ON CONFLICT DO UPDATE command cannot affect row a second time")
                .hint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values."));
        }
        order.push(match (rivals.rows[row], updates[row]) {
            (None, _) => (0, row),
            (Some(_), Some(at)) => (1, at),
            (Some(_), None) => continue,
        });
        affected.extend(*value);
    }
    Ok(order)
}

/// The enforced key that `ON CONFLICT` names.
fn arbiter(table: &Table, keys: Vec<TableKey>, target: &ConflictTarget) -> Result<TableKey> {
    let mut keys = keys.into_iter();
    match target {
        ConflictTarget::Columns(names) => {
            let position = |name| position_of(&table.columns, &table.name, &identifier(name));
            let named: HashSet<usize> = names.iter().map(position).try_collect()?;
            let found = keys.find(|key| named == key.positions.iter().copied().collect());
            found.ok_or_else(|| {
                SqlState::INVALID_COLUMN_REFERENCE
                    .error("there is no unique or exclusion constraint matching the ON CONFLICT specification")
                    .hint("It needs a PRIMARY KEY or UNIQUE constraint that is enforced.")
            })
        }
        ConflictTarget::OnConstraint(name) => {
            let name = column_of(name);
            let found = keys.find(|key| key.key.name == name);
            found.ok_or_else(|| match table.keys.iter().any(|key| key.name == name) {
                true => SqlState::WRONG_OBJECT_TYPE.error(format!(
                    "constraint \"{name}\" in ON CONFLICT clause is not enforced"
                )),
                false => SqlState::UNDEFINED_OBJECT.error(format!(
                    "constraint \"{name}\" for table \"{}\" does not exist",
                    table.name
                )),
            })
        }
    }
}
