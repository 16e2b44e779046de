//! What one session sees of one snapshot, in PostgreSQL's terms.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use parking_lot::Mutex;

use super::class::{Class, Kind};
use super::view::SCHEMAS;
use crate::catalog::{Access, Column, Key, Oid, Role};
use crate::exec::Context;
use crate::exec::access::Identity;
use crate::types::Result;

pub struct Inventory {
    /// The snapshot's id, the session's temporary schema, and its role.
    version: (u64, Option<Oid>, Oid),
    pub actor: Arc<Identity>,
    pub roles: BTreeMap<Oid, Arc<Role>>,
    /// Of the database, and of each schema and relation that has a record.
    accesses: BTreeMap<u32, Access>,
    /// Each one's name and comment.
    pub schemas: BTreeMap<u32, (String, Option<String>)>,
    pub classes: BTreeMap<u32, Class>,
    /// The table that each key belongs to.
    key_tables: BTreeMap<u32, u32>,
    batches: Mutex<BTreeMap<u32, RecordBatch>>,
}

impl Inventory {
    pub fn of(context: &Context) -> Arc<Self> {
        let version = (
            context.snapshot.id(),
            context.temporary_schema,
            context.actor.role.oid,
        );
        let mut latest = context.database.inventory.lock();
        latest.take_if(|known| known.version != version);
        latest
            .get_or_insert_with(|| Arc::new(Self::take(context, version)))
            .clone()
    }

    fn take(context: &Context, version: (u64, Option<Oid>, Oid)) -> Self {
        let built_in = SCHEMAS.map(|(oid, name)| (oid, (name.to_owned(), None)));
        let own = context
            .schemas()
            .map(|schema| (schema.oid.0, (schema.name.clone(), schema.comment.clone())));
        let classes: BTreeMap<_, _> = Class::all(context)
            .map(|class| (class.oid, class))
            .collect();
        let key_tables = classes
            .values()
            .flat_map(|class| class.keys().iter().map(|key| (key.oid.0, class.oid)))
            .collect();
        let mut accesses: BTreeMap<_, _> = context
            .snapshot
            .accesses()
            .map(|own| (own.object.0, own.clone()))
            .collect();
        for class in classes.values().filter(|class| class.is_temporary) {
            let (owner, initial) = (context.actor.role.oid, Access::initial(Oid(class.oid)));
            accesses.insert(class.oid, Access { owner, ..initial });
        }
        Self {
            version,
            actor: context.actor.clone(),
            roles: context
                .snapshot
                .roles()
                .map(|role| (role.oid, role.clone()))
                .collect(),
            accesses,
            schemas: built_in.into_iter().chain(own).collect(),
            classes,
            key_tables,
            batches: Mutex::default(),
        }
    }

    /// The rows of a system view, which are made once.
    pub fn kept(
        &self,
        view: u32,
        make: impl FnOnce() -> Result<RecordBatch>,
    ) -> Result<RecordBatch> {
        if let Some(known) = self.batches.lock().get(&view) {
            return Ok(known.clone());
        }
        let batch = make()?;
        self.batches.lock().insert(view, batch.clone());
        Ok(batch)
    }

    pub fn access(&self, object: u32) -> Cow<'_, Access> {
        let object = match self.classes.get(&object).map(|class| &class.kind) {
            Some(Kind::Index(table, ..)) => table.oid.0,
            _ => object,
        };
        let initial = || Cow::Owned(Access::initial(Oid(object)));
        self.accesses
            .get(&object)
            .map_or_else(initial, Cow::Borrowed)
    }

    /// That of `PUBLIC` is empty, as in an access list.
    pub fn role_name(&self, role: Oid) -> &str {
        self.roles.get(&role).map_or("", |role| &role.name)
    }

    pub fn owner_name(&self, object: u32) -> &str {
        self.role_name(self.access(object).owner)
    }

    pub fn schema_of(&self, class: &Class) -> &str {
        &self.schemas[&class.schema].0
    }

    /// Every column, with its relation.
    pub fn columns(&self) -> impl Iterator<Item = (&Class, &Column)> {
        self.classes
            .values()
            .flat_map(|class| class.columns().iter().map(move |column| (class, column)))
    }

    /// Every key, with its table.
    pub fn keys(&self) -> impl Iterator<Item = (&Class, &Key)> {
        self.classes
            .values()
            .flat_map(|class| class.keys().iter().map(move |key| (class, key)))
    }

    pub fn key(&self, oid: u32) -> Option<(&Class, &Key)> {
        let table = &self.classes[self.key_tables.get(&oid)?];
        Some((table, table.keys().iter().find(|key| key.oid.0 == oid)?))
    }

    /// The table and the unique key that a foreign key refers to.
    pub fn referred(&self, key: &Key) -> Option<(&Class, &Key)> {
        let (table, columns) = key.target()?;
        let table = self.classes.get(&table.0)?;
        let is_same = |unique: &&Key| {
            unique.target().is_none()
                && unique.columns.len() == columns.len()
                && columns.iter().all(|at| unique.columns.contains(at))
        };
        Some((table, table.keys().iter().find(is_same)?))
    }
}
