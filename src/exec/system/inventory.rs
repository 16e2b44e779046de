//! What one session sees of one snapshot, in PostgreSQL's terms.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use parking_lot::Mutex;

use super::view::{SCHEMAS, SystemView};
use crate::catalog::{Access, Column, Key, Oid, Relation, Role, Source, Table, View};
use crate::exec::Context;
use crate::exec::access::Identity;
use crate::types::{Privilege, Result};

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

/// A row of `pg_class`.
pub struct Class {
    pub oid: u32,
    pub schema: u32,
    pub name: String,
    pub is_temporary: bool,
    /// Whether the role has any privilege on it.
    pub is_granted: bool,
    /// Whether the role may read all of its rows.
    pub is_revealed: bool,
    pub kind: Kind,
}

pub enum Kind {
    /// With its rows, if they are known and revealed.
    Table(Arc<Table>, Option<u64>),
    /// With its columns as clients are told of them.
    View(Arc<View>, Vec<Column>),
    /// PostgreSQL would keep this key of the table in an index, and tools look for it there.
    Index(Arc<Table>, Key, Vec<Column>),
    System(&'static SystemView),
}

impl Class {
    pub fn columns(&self) -> &[Column] {
        match &self.kind {
            Kind::Table(table, _) => &table.columns,
            Kind::View(_, columns) | Kind::Index(.., columns) => columns,
            Kind::System(view) => &view.columns,
        }
    }

    pub fn column(&self, number: i16) -> Option<&Column> {
        self.columns().iter().find(|column| column.number == number)
    }

    pub fn table(&self) -> Option<&Arc<Table>> {
        match &self.kind {
            Kind::Table(table, _) => Some(table),
            _ => None,
        }
    }

    /// Whether it is a user's table or view.
    pub fn is_own_relation(&self) -> bool {
        matches!(self.kind, Kind::Table(..) | Kind::View(..))
    }

    pub fn is_managed(&self) -> bool {
        self.table()
            .is_some_and(|table| matches!(table.source, Source::Managed))
    }

    pub fn keys(&self) -> &[Key] {
        self.table().map_or(&[], |table| &table.keys)
    }

    pub fn comment(&self) -> Option<&String> {
        match &self.kind {
            Kind::Table(table, _) => table.comment.as_ref(),
            Kind::View(view, _) => view.comment.as_ref(),
            Kind::Index(..) | Kind::System(_) => None,
        }
    }

    /// The columns of a table that have a default, each with that.
    pub fn defaults(&self) -> impl Iterator<Item = (&Column, &String)> {
        let columns = self.table().into_iter().flat_map(|table| &table.columns);
        columns.filter_map(|column| Some((column, column.default.as_ref()?)))
    }

    /// An oid for the default or the `NOT NULL` of a column, above those that the catalog gives out.
    pub fn column_oid(&self, column: &Column) -> u32 {
        1 << 31 | self.oid << 11 | column.number as u32
    }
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
        let (mut classes, mut key_tables) = (BTreeMap::new(), BTreeMap::new());
        let mut add = |oid, schema: u32, name: &str, kind| {
            let is_temporary = context.temporary_schema == Some(Oid(schema));
            let guarded = match &kind {
                Kind::Index(table, ..) => Some(table.oid),
                Kind::System(_) => None,
                _ => Some(Oid(oid)),
            };
            let is_granted = |own| {
                Privilege::OF_RELATION
                    .iter()
                    .any(|&any| context.allows(any, own))
            };
            classes.insert(
                oid,
                Class {
                    oid,
                    schema,
                    name: name.to_owned(),
                    is_temporary,
                    is_granted: guarded.is_none_or(is_granted),
                    is_revealed: guarded.is_none_or(|own| context.reveals(own)),
                    kind,
                },
            );
        };
        for view in SystemView::all()
            .iter()
            .filter(|view| !view.name.ends_with("()"))
        {
            add(view.oid, view.schema.0, view.name, Kind::System(view));
        }
        for relation in context
            .schemas()
            .flat_map(|schema| context.snapshot.relations_in(schema.oid))
        {
            let (oid, schema) = (relation.oid(), relation.schema().0);
            let table = match relation {
                Relation::Table(table) => table,
                Relation::View(view) => {
                    let mut columns = view.columns.clone();
                    columns
                        .iter_mut()
                        .for_each(|column| column.pg_type = column.pg_type.as_computed());
                    add(oid.0, schema, &view.name, Kind::View(view.clone(), columns));
                    continue;
                }
            };
            let rows = context
                .snapshot
                .files(oid)
                .iter()
                .map(|file| file.rows)
                .sum();
            add(
                oid.0,
                schema,
                &table.name,
                Kind::Table(
                    table.clone(),
                    match table.source {
                        _ if !context.reveals(oid) => None,
                        Source::Managed => Some(rows),
                        _ => table.statistics.values().map(|found| found.rows).max(),
                    },
                ),
            );
            key_tables.extend(table.keys.iter().map(|key| (key.oid.0, oid.0)));
            for key in table.keys.iter().filter(|key| key.target().is_none()) {
                let keyed = key.columns.iter().filter_map(|&number| {
                    table.columns.iter().find(|column| column.number == number)
                });
                let columns = (1..)
                    .zip(keyed)
                    .map(|(at, column)| Column::new(at, column.name.clone(), column.pg_type));
                add(
                    index_oid(key),
                    schema,
                    &key.name,
                    Kind::Index(table.clone(), key.clone(), columns.collect()),
                );
            }
        }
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

pub fn index_oid(key: &Key) -> u32 {
    key.oid.0 + 1
}
