//! Which table or view a name stands for, and where a new one goes.

use std::fmt::Display;
use std::sync::Arc;

use super::access::Need;
use super::system::{SystemView, is_built_in};
use super::{Context, Session};
use crate::catalog::{Change, Oid, Relation, Schema, Table};
use crate::sql::statement::RelationName;
use crate::types::{Error, Privilege, Result, SqlState};

/// What each session calls its own temporary schema.
const TEMPORARY: &str = "pg_temp";

impl Context {
    /// The server's own relation that a name stands for. `pg_catalog` is always searched first.
    pub(super) fn find_built_in(
        &self,
        schema: Option<&str>,
        name: &str,
    ) -> Option<&'static SystemView> {
        let listed = self.search_path.iter().map(String::as_str);
        match schema {
            Some(schema) => SystemView::named(schema, name),
            None => SystemView::named("pg_catalog", name).or_else(|| {
                let mut earlier =
                    listed.take_while(|schema| self.find(Some(schema), name).is_none());
                earlier.find_map(|schema| SystemView::named(schema, name))
            }),
        }
    }
    /// The schemas that this session can see: all but other sessions' temporary ones.
    pub(super) fn schemas(&self) -> impl Iterator<Item = &Arc<Schema>> {
        let is_seen =
            |schema: &&Arc<Schema>| !schema.temporary || Some(schema.oid) == self.temporary_schema;
        self.snapshot.schemas().filter(is_seen)
    }

    pub(super) fn schema(&self, name: &str) -> Option<&Arc<Schema>> {
        self.schemas()
            .find(|schema| schema.name == name || (schema.temporary && name == TEMPORARY))
    }

    fn usable_schema(&self, name: &str) -> Option<&Arc<Schema>> {
        self.schema(name)
            .filter(|schema| self.allows(Privilege::Usage, schema.oid))
    }

    /// The schemas in which a bare name is looked up, in order.
    pub(super) fn searched_schemas(&self) -> impl Iterator<Item = &Arc<Schema>> {
        let listed = self.search_path.iter().map(String::as_str);
        let implied = Some(TEMPORARY).filter(|_| listed.clone().all(|name| name != TEMPORARY));
        implied
            .into_iter()
            .chain(listed)
            .filter_map(|name| self.usable_schema(name))
    }

    /// The user's table or view that a name stands for.
    pub(super) fn find(&self, schema: Option<&str>, name: &str) -> Option<Relation<'_>> {
        let look_in = |schema: &Arc<Schema>| self.snapshot.relation(schema.oid, name);
        match schema {
            Some(schema) => look_in(self.schema(schema)?),
            None => self.searched_schemas().find_map(look_in),
        }
    }

    pub(super) fn named(&self, name: &RelationName) -> Option<Relation<'_>> {
        self.find(name.schema.as_deref(), &name.name)
    }

    /// As [`Self::find`], for a statement that cannot do without it and has this `need` of it.
    pub(super) fn require(
        &self,
        name: &RelationName,
        need: impl Into<Need>,
    ) -> Result<Relation<'_>> {
        let found = self.named(name).ok_or_else(|| match &name.schema {
            Some(schema) if self.schema(schema).is_none() => unusable_schema(schema),
            _ => undefined_relation(name),
        })?;
        self.check_schema(found.schema())?;
        self.check(need, found.oid()).map(|()| found)
    }

    pub(super) fn table(&self, oid: Oid) -> Result<&Arc<Table>> {
        self.snapshot.table_by_oid(oid).ok_or_else(|| {
            SqlState::UNDEFINED_TABLE.error(format!("there is no table with OID {}", oid.0))
        })
    }

    /// A name for a table that does not depend on the search path.
    pub(super) fn full_name(&self, table: &Table) -> RelationName {
        let schema = self.snapshot.schema_by_oid(table.schema);
        RelationName {
            schema: schema.map(|schema| schema.name.clone()),
            name: table.name.clone(),
        }
    }

    /// Appends bytes that are equal for two contexts only if every name means the same in both, and
    /// gives the same rows.
    pub(super) fn write_names_key(&self, key: &mut Vec<u8>) {
        let private = self
            .temporary_schema
            .map(|own| self.snapshot.private_definitions(own));
        key.extend(self.snapshot.definitions().to_le_bytes());
        key.extend(private.unwrap_or(0).to_le_bytes());
        // `$user` seldom names a schema, and then logins of the same standing share their plans.
        let exists =
            |name: &&String| *name == TEMPORARY || is_built_in(name) || self.schema(name).is_some();
        let names = self.search_path.iter().filter(exists).map(String::as_bytes);
        for part in [&self.actor.standing[..]]
            .into_iter()
            .chain(names)
            .chain([&[][..]])
        {
            key.extend((part.len() as u32).to_le_bytes());
            key.extend_from_slice(part);
        }
    }
}

impl Session {
    /// Tells the client `why` a statement with `IF [NOT] EXISTS` does nothing.
    pub(super) fn skip(&self, why: impl Display) {
        self.notifier().notice(format!("{why}, skipping"));
    }

    /// Fails for something that is `missing`, unless the statement has `IF EXISTS`.
    pub(super) fn skip_if(&self, if_exists: bool, missing: Error) -> Result<()> {
        if !if_exists {
            return Err(missing);
        }
        self.skip(missing);
        Ok(())
    }

    /// The schema for a new table or view. The session's temporary one is made on first use.
    pub(super) fn schema_for(&mut self, name: &RelationName, temporary: bool) -> Result<Oid> {
        let context = self.context();
        let exists = |name: &&String| *name == TEMPORARY || context.usable_schema(name).is_some();
        let chosen = match &name.schema {
            Some(schema) => schema,
            None if temporary => TEMPORARY,
            None => context.search_path.iter().find(exists).ok_or_else(|| {
                SqlState::INVALID_SCHEMA_NAME.error("no schema has been selected to create in")
            })?,
        };
        match context.schema(chosen) {
            Some(schema) if temporary && !schema.temporary => {
                Err(SqlState::INVALID_TABLE_DEFINITION
                    .error("cannot create temporary relation in non-temporary schema"))
            }
            Some(schema) if !schema.temporary => context
                .check(Privilege::Create, schema.oid)
                .map(|()| schema.oid),
            Some(schema) => context
                .check(Privilege::Temporary, Oid::DATABASE)
                .map(|()| schema.oid),
            None if chosen == TEMPORARY => {
                context.check(Privilege::Temporary, Oid::DATABASE)?;
                let oid = self
                    .temporary_schema
                    .unwrap_or_else(|| self.database.catalog.next_oid());
                let name = format!("{TEMPORARY}_{}", oid.0);
                self.add_change(Change::CreateSchema(Schema {
                    oid,
                    name,
                    temporary: true,
                    comment: None,
                }))?;
                self.temporary_schema = Some(oid);
                Ok(oid)
            }
            None => Err(unusable_schema(chosen)),
        }
    }
}

/// The error for a schema that has no record.
pub(super) fn unusable_schema(name: &str) -> Error {
    match is_built_in(name) {
        true => SqlState::INSUFFICIENT_PRIVILEGE
            .error(format!("permission denied for system schema {name}")),
        false => SqlState::INVALID_SCHEMA_NAME.error(format!("schema \"{name}\" does not exist")),
    }
}

pub(super) fn undefined_relation(name: &RelationName) -> Error {
    SqlState::UNDEFINED_TABLE.error(format!("relation \"{name}\" does not exist"))
}
