//! What one statement sees, and what the names in it mean.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableSource};

use super::system_views::{SYSTEM_SCHEMA, SystemView};
use super::{Database, Routing};
use crate::catalog::{Oid, Snapshot, View};
use crate::limits::MAX_INLINED_VIEWS;
use crate::ops::Parameters;
use crate::sql::statement::parse_query;
use crate::sql::{Planned, Planner, Relations};
use crate::storage::ParquetTable;
use crate::types::{Error, Result, SqlState, Tz};

/// The snapshot and settings of one statement.
#[derive(Clone)]
pub struct Context {
    pub database: Arc<Database>,
    pub snapshot: Arc<Snapshot>,
    pub zone: Tz,
    pub routing: Routing,
    /// When the transaction began, in microseconds since 1970.
    pub now: i64,
}

impl Context {
    /// A planner of queries on this snapshot.
    pub(super) fn planner(&self) -> Planner<'_> {
        Planner {
            state: &self.database.state,
            relations: self,
            zone: self.zone,
        }
    }

    /// The values of a statement's placeholders.
    pub(super) fn parameters(&self, values: Vec<ScalarValue>) -> Arc<Parameters> {
        Arc::new(Parameters {
            values,
            now: self.now,
        })
    }

    /// Plans a view's query, and lists the relations that it names.
    ///
    /// `inlined` counts the views that have been planned for the outermost one.
    pub(super) fn plan_view(
        &self,
        query: &str,
        inlined: &Cell<usize>,
    ) -> Result<(Planned, Vec<Oid>)> {
        if inlined.replace(inlined.get() + 1) > MAX_INLINED_VIEWS {
            return Err(SqlState::TOO_COMPLEX.error(format!(
                "a view reads other views more than {MAX_INLINED_VIEWS} times"
            )));
        }
        let names = ViewNames {
            context: self,
            inlined,
            used: RefCell::default(),
        };
        let planner = Planner {
            relations: &names,
            ..self.planner()
        };
        let planned = planner.query(parse_query(query)?, &[])?;
        Ok((planned, names.used.into_inner()))
    }

    fn source(
        &self,
        schema: Option<&str>,
        name: &str,
        inlined: &Cell<usize>,
    ) -> Result<Arc<dyn TableSource>> {
        if schema == Some(SYSTEM_SCHEMA)
            && let Some(view) = SystemView::named(name)
        {
            return Ok(provider_as_source(Arc::new(view)));
        }
        if let Some(schema) = schema.filter(|schema| *schema != "public") {
            return Err(undefined_relation(&format!("{schema}.{name}")));
        }
        if let Some(table) = self.snapshot.table(name) {
            let table = ParquetTable::new(table.clone(), None);
            return Ok(provider_as_source(Arc::new(table)));
        }
        let view = self.snapshot.view(name);
        let view = view.ok_or_else(|| undefined_relation(name))?;
        let (planned, _) = self.plan_view(&view.query, inlined)?;
        let view = ViewTable::new(name_columns(planned.plan, view)?, None);
        Ok(provider_as_source(Arc::new(view)))
    }
}

impl Relations for Context {
    fn relation(&self, schema: Option<&str>, name: &str) -> Result<Arc<dyn TableSource>> {
        self.source(schema, name, &Cell::new(0))
    }
}

/// Resolves the names inside a view, and notes what they stand for.
struct ViewNames<'a> {
    context: &'a Context,
    inlined: &'a Cell<usize>,
    used: RefCell<Vec<Oid>>,
}

impl Relations for ViewNames<'_> {
    fn relation(&self, schema: Option<&str>, name: &str) -> Result<Arc<dyn TableSource>> {
        let source = self.context.source(schema, name, self.inlined)?;
        if matches!(schema, None | Some("public")) {
            let oid = self.context.snapshot.relation(name);
            self.used.borrow_mut().extend(oid);
        }
        Ok(source)
    }
}

fn name_columns(plan: LogicalPlan, view: &View) -> Result<LogicalPlan> {
    let columns = plan.schema().columns().into_iter().zip(&view.columns);
    let named = columns.map(|(planned, column)| Expr::Column(planned).alias(&column.name));
    Ok(LogicalPlanBuilder::from(plan).project(named)?.build()?)
}

pub(super) fn undefined_relation(name: &str) -> Error {
    SqlState::UNDEFINED_TABLE.error(format!("relation \"{name}\" does not exist"))
}
