//! Plans views. A view's text keeps the meaning that it had when the view was made.
//!
//! The record says which relation each name stood for, and what its columns were called. If `t`
//! has since had `a` renamed to `b` and gained `c`, then inside the view it is `SELECT b AS a FROM t`.

use std::cell::{Cell, RefCell};

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use foldhash::HashSet;

use super::Context;
use super::access::{Test, denied};
use super::origin::{Origin, origin_below, view_qualifier};
use crate::catalog::{Actor, Column, Relation, Use, UsedColumn};
use crate::limits::MAX_INLINED_VIEWS;
use crate::ops::RawTable;
use crate::sql::statement::parse_query;
use crate::sql::{Barrier, Planned, Planner, Relations, Typed};
use crate::types::{Privilege, Result, SqlState};

impl Context {
    /// Plans the query of a new view, and says what the names in it mean.
    pub(super) fn plan_new_view(&self, query: &str) -> Result<(Planned, Vec<Use>)> {
        let names = NewNames::new(self);
        let planned = self.plan_with(&names, query, self.zone)?;
        let uses = names.into_uses(&planned.plan, None)?;
        Ok((planned, uses))
    }

    /// A relation as the planner takes it, with the rows that `reader` may see. `inlined` counts
    /// the views planned for the outermost one.
    pub(super) fn source(
        &self,
        reader: &Actor,
        relation: Relation,
        inlined: &Cell<usize>,
    ) -> Result<Typed> {
        self.check_for(reader, Privilege::Select.into(), relation.oid())?;
        let view = match relation {
            Relation::Table(table) => {
                let rows = RawTable::new(table.clone(), None).into_plan()?;
                return self.permitted(
                    reader,
                    table,
                    rows,
                    &[Test::Using(Privilege::Select)],
                    inlined,
                );
            }
            Relation::View(view) => view,
        };
        count_inlined(inlined)?;
        let role = match self.temporary_schema == Some(view.schema) {
            // Also inside another view, as in PostgreSQL.
            _ if view.security_invoker => &self.actor.role,
            true => &reader.role,
            false => (self
                .snapshot
                .role_by_oid(self.snapshot.access(view.oid).owner))
            .ok_or_else(|| denied(format!("for view {}, whose owner is gone", view.name)))?,
        };
        let names = KeptNames {
            context: self,
            reader: &self.snapshot.actor(role),
            inlined,
            uses: &view.uses,
        };
        let mut plan = self
            .plan_with(&names, &view.query, view.zone.parse().unwrap_or(self.zone))?
            .plan;
        if !view.used().all(|used| self.reveals(used)) {
            plan = Barrier::over(plan);
        }
        let columns = plan.schema().columns().into_iter().zip(&view.columns);
        let named = columns.map(|(planned, column)| {
            (
                Expr::Column(planned).alias_qualified(Some(view_qualifier(view.oid)), &column.name),
                column.pg_type,
            )
        });
        inline(plan, named.collect())
    }

    fn plan_with(
        &self,
        relations: &dyn Relations,
        query: &str,
        literal_zone: crate::types::Tz,
    ) -> Result<Planned> {
        Planner {
            relations,
            literal_zone,
            ..self.planner()
        }
        .query(parse_query(query)?, &[])
    }
}

pub(super) fn count_inlined(inlined: &Cell<usize>) -> Result<()> {
    if inlined.replace(inlined.get() + 1) > MAX_INLINED_VIEWS {
        return Err(SqlState::TOO_COMPLEX
            .error(format!(
                "a view or row policy reads other ones more than {MAX_INLINED_VIEWS} times"
            ))
            .hint("Check that no policy reads its own table."));
    }
    Ok(())
}

/// What a name stands for now.
pub(super) fn use_of(schema: Option<&str>, name: &str, relation: Relation) -> Use {
    let column = |column: &Column| UsedColumn {
        number: column.number,
        name: column.name.clone(),
        read: true,
    };
    Use {
        schema: schema.map(str::to_owned),
        name: name.to_owned(),
        oid: relation.oid(),
        columns: relation.columns().iter().map(column).collect(),
    }
}

/// Resolves the names in a new view or policy by the session's search path, and notes what they
/// stand for.
pub(super) struct NewNames<'a> {
    context: &'a Context,
    inlined: Cell<usize>,
    uses: RefCell<Vec<Use>>,
}

impl<'a> NewNames<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            context,
            inlined: Cell::new(1),
            uses: RefCell::default(),
        }
    }

    /// What was noted and then `last`, with the columns marked that `plan` reads.
    pub fn into_uses(self, plan: &LogicalPlan, last: Option<Use>) -> Result<Vec<Use>> {
        let (references, mut uses) = (references(plan)?, self.uses.into_inner());
        uses.extend(last);
        for Use { oid, columns, .. } in &mut uses {
            for column in columns {
                column.read = references.contains(&Reference::To((*oid, column.number)))
                    || references.contains(&Reference::Named(column.name.clone()));
            }
        }
        Ok(uses)
    }
}

impl Relations for NewNames<'_> {
    fn relation(&self, schema: Option<&str>, name: &str) -> Result<Typed> {
        let context = self.context;
        let (None, Some(relation)) = (context.built_in(schema, name), context.find(schema, name))
        else {
            return context.relation(schema, name);
        };
        let mut uses = self.uses.borrow_mut();
        if find_use(&uses, schema, name).is_none() {
            uses.push(use_of(schema, name, relation));
        }
        context.check_schema(relation.schema())?;
        context.source(&context.actor, relation, &self.inlined)
    }
}

/// Resolves the names in a stored view or policy as its record says.
pub(super) struct KeptNames<'a> {
    pub context: &'a Context,
    /// Whose privileges and policies hold.
    pub reader: &'a Actor,
    pub inlined: &'a Cell<usize>,
    pub uses: &'a [Use],
}

impl Relations for KeptNames<'_> {
    fn relation(&self, schema: Option<&str>, name: &str) -> Result<Typed> {
        let Some(used) = find_use(self.uses, schema, name) else {
            return self.context.relation(schema, name);
        };
        let relation = self
            .context
            .snapshot
            .relation_by_oid(used.oid)
            .ok_or_else(|| {
                SqlState::DATA_CORRUPTED
                    .error(format!("a view or policy has lost its relation \"{name}\""))
            })?;
        let (source, now) = (
            self.context.source(self.reader, relation, self.inlined)?,
            relation.columns(),
        );
        let then = used
            .columns
            .iter()
            .map(|column| (column.number, &column.name));
        if then
            .clone()
            .eq(now.iter().map(|column| (column.number, &column.name)))
        {
            return Ok(source);
        }
        let fields = source.plan.schema().columns();
        let as_then = then.map(|(number, name)| {
            match now.iter().position(|column| column.number == number) {
                Some(at) => (
                    Expr::Column(fields[at].clone()).alias(name),
                    source.types[at],
                ),
                // A dropped column is never read, but it keeps its place for lists of aliases.
                None => (
                    lit(ScalarValue::Boolean(None)).alias(name),
                    crate::types::PgType::Bool,
                ),
            }
        });
        inline(source.plan.clone(), as_then.collect())
    }
}

fn find_use<'a>(uses: &'a [Use], schema: Option<&str>, name: &str) -> Option<&'a Use> {
    uses.iter()
        .find(|used| used.schema.as_deref() == schema && used.name == name)
}

fn inline(plan: LogicalPlan, columns: Vec<(Expr, crate::types::PgType)>) -> Result<Typed> {
    let (columns, types): (Vec<_>, _) = columns.into_iter().unzip();
    let plan = LogicalPlanBuilder::from(plan).project(columns)?.build()?;
    Ok(Typed { plan, types })
}

#[derive(PartialEq, Eq, Hash)]
enum Reference {
    To(Origin),
    /// A column that cannot be traced, and so may be any of this name.
    Named(String),
}

/// Every column that a plan refers to.
fn references(plan: &LogicalPlan) -> Result<HashSet<Reference>> {
    let mut found = HashSet::default();
    plan.apply_with_subqueries(|node| {
        let mut note = |expr: &Expr| {
            let named = |column: &datafusion::common::Column| Reference::Named(column.name.clone());
            found.extend(match expr {
                Expr::Column(column) => {
                    Some(origin_below(node, column).map_or_else(|| named(column), Reference::To))
                }
                Expr::OuterReferenceColumn(_, column) => Some(named(column)),
                _ => None,
            });
            Ok(TreeNodeRecursion::Continue)
        };
        node.apply_expressions(|expr| expr.apply(&mut note))
    })?;
    Ok(found)
}
