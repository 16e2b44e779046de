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
use super::origin::{Origin, origin_below, view_qualifier};
use crate::catalog::{Column, Relation, Use, UsedColumn};
use crate::limits::MAX_INLINED_VIEWS;
use crate::sql::statement::parse_query;
use crate::sql::{Planned, Planner, Relations, Typed};
use crate::storage::ParquetTable;
use crate::types::{Result, SqlState};

impl Context {
    /// Plans the query of a new view, and says what the names in it mean.
    pub(super) fn plan_new_view(&self, query: &str) -> Result<(Planned, Vec<Use>)> {
        let names = NewNames {
            context: self,
            inlined: Cell::new(1),
            uses: RefCell::default(),
        };
        let planned = self.plan_with(&names, query, self.zone)?;
        let references = references(&planned.plan)?;
        let mut uses = names.uses.into_inner();
        for Use { oid, columns, .. } in &mut uses {
            for column in columns {
                column.read = references.contains(&Reference::To((*oid, column.number)))
                    || references.contains(&Reference::Named(column.name.clone()));
            }
        }
        Ok((planned, uses))
    }

    /// A relation as the planner takes it. `inlined` counts the views planned for the outermost one.
    pub(super) fn source(&self, relation: Relation, inlined: &Cell<usize>) -> Result<Typed> {
        let view = match relation {
            Relation::Table(table) => return ParquetTable::new(table.clone(), None).into_plan(),
            Relation::View(view) => view,
        };
        if inlined.replace(inlined.get() + 1) > MAX_INLINED_VIEWS {
            return Err(SqlState::TOO_COMPLEX.error(format!(
                "a view reads other views more than {MAX_INLINED_VIEWS} times"
            )));
        }
        let names = KeptNames {
            context: self,
            inlined,
            uses: &view.uses,
        };
        let plan = self
            .plan_with(&names, &view.query, view.zone.parse().unwrap_or(self.zone))?
            .plan;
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

/// Resolves the names in a new view by the session's search path, and notes what they stand for.
struct NewNames<'a> {
    context: &'a Context,
    inlined: Cell<usize>,
    uses: RefCell<Vec<Use>>,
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
            let column = |column: &Column| UsedColumn {
                number: column.number,
                name: column.name.clone(),
                read: true,
            };
            uses.push(Use {
                schema: schema.map(str::to_owned),
                name: name.to_owned(),
                oid: relation.oid(),
                columns: relation.columns().iter().map(column).collect(),
            });
        }
        context.source(relation, &self.inlined)
    }
}

/// Resolves the names in a stored view as its record says.
struct KeptNames<'a> {
    context: &'a Context,
    inlined: &'a Cell<usize>,
    uses: &'a [Use],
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
                SqlState::DATA_CORRUPTED.error(format!("a view has lost its relation \"{name}\""))
            })?;
        let (source, now) = (
            self.context.source(relation, self.inlined)?,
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
