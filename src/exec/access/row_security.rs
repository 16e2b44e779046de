//! Applies a table's policies to a plan of its rows.
//!
//! ```sql
//! CREATE POLICY own ON sales USING (store = current_setting('app.store')::int)
//!
//! sales                                                                         -- before
//! barrier(SELECT * FROM sales WHERE store = current_setting('app.store')::int)  -- after
//! ```

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, lit};
use itertools::Itertools;

use crate::catalog::{Actor, Condition, Policy, Relation, Table};
use crate::exec::Context;
use crate::exec::views::{KeptNames, NewNames, count_inlined, use_of};
use crate::ops::RawTable;
use crate::sql::statement::parse_expr;
use crate::sql::{Barrier, Planner, Relations, Typed};
use crate::types::{Privilege, Result, SqlState, refuse_clauses};

/// What the policies for a command ask of a row.
#[derive(Clone, Copy)]
pub enum Test {
    /// Of one that is there.
    Using(Privilege),
    /// Of one that is being written.
    Check(Privilege),
}

impl Context {
    /// Those of `rows` that pass all `tests` for `reader`. They start with the table's columns.
    pub(in crate::exec) fn permitted(
        &self,
        reader: &Actor,
        table: &Table,
        rows: Typed,
        tests: &[Test],
        inlined: &Cell<usize>,
    ) -> Result<Typed> {
        if !self.snapshot.restricts(reader, table.oid) {
            return Ok(rows);
        }
        let rows = aliased(table, rows)?;
        let condition = self.policy_condition(reader, table, &rows, tests, inlined)?;
        let Typed { plan, types } = filtered(rows, condition)?;
        let plan = Barrier::over(plan);
        Ok(Typed { plan, types })
    }

    /// Those of `rows` that fail one of `tests` for the statement's role.
    pub(in crate::exec) fn forbidden(
        &self,
        table: &Table,
        rows: Typed,
        tests: &[Test],
    ) -> Result<Typed> {
        let rows = aliased(table, rows)?;
        let condition = self.policy_condition(&self.actor, table, &rows, tests, &Cell::new(0))?;
        filtered(rows, condition.is_not_true())
    }

    fn policy_condition(
        &self,
        reader: &Actor,
        table: &Table,
        rows: &Typed,
        tests: &[Test],
        inlined: &Cell<usize>,
    ) -> Result<Expr> {
        if !self.settings.row_security {
            return Err(SqlState::INSUFFICIENT_PRIVILEGE.error(format!(
                "query would be affected by row-level security policy for table \"{}\"",
                table.name
            )));
        }
        let (access, mut all) = (self.snapshot.access(table.oid), Vec::new());
        for &test in tests {
            let mut any = Vec::new();
            for policy in &access.policies {
                let Some(condition) = asked_by(policy, reader, test) else {
                    continue;
                };
                if !condition.uses.is_empty() {
                    count_inlined(inlined)?;
                }
                let names = KeptNames {
                    context: self,
                    reader,
                    inlined,
                    uses: &condition.uses,
                };
                let planned = self.plan_condition(&names, table, rows, condition)?;
                if policy.is_permissive {
                    &mut any
                } else {
                    &mut all
                }
                .push(planned);
            }
            all.push(any.into_iter().tree_reduce(Expr::or).unwrap_or(lit(false)));
        }
        Ok(all
            .into_iter()
            .unique()
            .tree_reduce(Expr::and)
            .unwrap_or(lit(true)))
    }

    fn plan_condition(
        &self,
        relations: &dyn Relations,
        table: &Table,
        rows: &Typed,
        condition: &Condition,
    ) -> Result<Expr> {
        let then = &condition.table;
        let name = |number| Some(&*then.columns.iter().find(|own| own.number == number)?.name);
        let names = table
            .columns
            .iter()
            .map(|column| name(column.number))
            .collect_vec();
        let planner = Planner {
            relations,
            literal_zone: condition.zone.parse().unwrap_or(self.zone),
            ..self.planner()
        };
        planner.condition(rows, &then.name, &names, &parse_expr(&condition.text)?)
    }

    /// Checks the text of a policy's condition, and notes what its names stand for.
    pub(super) fn new_condition(&self, table: &Arc<Table>, text: &str) -> Result<Condition> {
        let mut condition = Condition {
            text: text.to_owned(),
            table: use_of(None, &table.name, Relation::Table(table)),
            uses: Vec::new(),
            zone: self.zone.name().into(),
        };
        let (names, rows) = (NewNames::new(self), RawTable::new(table.clone(), None));
        let rows = aliased(table, rows.into_plan()?)?;
        let planned = self.plan_condition(&names, table, &rows, &condition)?;
        let mut uses = names.into_uses(&filtered(rows, planned)?.plan, Some(condition.table))?;
        condition.table = uses.pop().expect("it was added");
        let is_temporary = uses
            .iter()
            .any(|used| self.snapshot.temporary_schema_of(used.oid).is_some());
        refuse_clauses(&[(is_temporary, "a policy that reads a temporary relation")])?;
        Ok(Condition { uses, ..condition })
    }
}

/// The condition of `policy` for `test`, if it holds for `reader`.
fn asked_by<'a>(policy: &'a Policy, reader: &Actor, test: Test) -> Option<&'a Condition> {
    let (command, condition) = match test {
        Test::Using(command) => (command, policy.using.as_ref()),
        Test::Check(command) => (command, policy.check.as_ref().or(policy.using.as_ref())),
    };
    let holds = policy.command.is_none_or(|own| own == command)
        && policy.roles.iter().any(|&role| reader.is_in(role));
    condition.filter(|_| holds)
}

/// `rows` under a name that no subquery's table has.
fn aliased(table: &Table, Typed { plan, types }: Typed) -> Result<Typed> {
    let name = TableReference::bare(format!("#policy{}", table.oid.0));
    let plan = LogicalPlanBuilder::from(plan).alias(name)?.build()?;
    Ok(Typed { plan, types })
}

fn filtered(Typed { plan, types }: Typed, condition: Expr) -> Result<Typed> {
    let plan = LogicalPlanBuilder::from(plan).filter(condition)?.build()?;
    Ok(Typed { plan, types })
}
