//! What one statement sees, and what the names in it mean.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::ScalarValue;

use super::access::Identity;
use super::namespace::undefined_relation;
use super::settings::{Assignments, Values};
use super::system::SystemView;
use super::{Database, Routing};
use crate::catalog::{Oid, Snapshot};
use crate::ops::Parameters;
use crate::sql::statement::RelationName;
use crate::sql::{Planner, Relations, Typed};
use crate::types::{Result, Tz};

/// The snapshot and settings of one statement.
#[derive(Clone)]
pub struct Context {
    pub database: Arc<Database>,
    pub snapshot: Arc<Snapshot>,
    /// The role that it runs as.
    pub(super) actor: Arc<Identity>,
    pub zone: Tz,
    pub routing: Routing,
    /// The names in `search_path`, with the user's in place of `$user`.
    pub search_path: Arc<[String]>,
    /// The session's own schema, if it has ever made one.
    pub temporary_schema: Option<Oid>,
    pub(super) settings: Arc<Values>,
    /// What `set_config` has asked for. The session applies it when the statement ends.
    pub(super) assignments: Assignments,
    /// The number by which a client cancels the session's statements.
    pub process: i32,
    /// Held for as long as someone waits for the statement's rows.
    pub(super) awaited: Arc<()>,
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
            literal_zone: self.zone,
        }
    }

    /// The values of a statement's placeholders.
    pub(super) fn parameters(&self, values: Vec<ScalarValue>) -> Arc<Parameters> {
        Arc::new(Parameters {
            values,
            now: self.now,
            role: Some(self.actor.role.clone()),
            settings: self.settings.custom.clone(),
        })
    }

    /// One of the server's own relations. These come before a user's of the same name.
    pub(super) fn built_in(&self, schema: Option<&str>, name: &str) -> Option<Result<Typed>> {
        self.find_built_in(schema, name).map(SystemView::plan)
    }
}

impl Relations for Context {
    fn relation(&self, schema: Option<&str>, name: &str) -> Result<Typed> {
        if let Some(rows) = self.built_in(schema, name) {
            return rows;
        }
        let relation = self.find(schema, name).ok_or_else(|| {
            undefined_relation(&RelationName {
                schema: schema.map(str::to_owned),
                name: name.to_owned(),
            })
        })?;
        self.check_schema(relation.schema())?;
        self.source(&self.actor, relation, &Cell::new(0))
    }
}
