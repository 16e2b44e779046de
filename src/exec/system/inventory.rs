//! What one session sees of one snapshot, in PostgreSQL's terms.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use parking_lot::Mutex;

use super::view::{SCHEMAS, SystemView};
use crate::catalog::{Column, Key, Oid, Relation, Source, Table, View};
use crate::exec::Context;
use crate::types::Result;

/// The oid of the one role, which owns everything.
pub const OWNER: u32 = 10;

pub struct Inventory {
    /// The snapshot's id, and the session's temporary schema.
    version: (u64, Option<Oid>),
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
    pub kind: Kind,
}

pub enum Kind {
    /// With its rows, if they are known.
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
        let version = (context.snapshot.id(), context.temporary_schema);
        let mut latest = context.database.inventory.lock();
        latest.take_if(|known| known.version != version);
        latest
            .get_or_insert_with(|| Arc::new(Self::take(context, version)))
            .clone()
    }

    fn take(context: &Context, version: (u64, Option<Oid>)) -> Self {
        let built_in = SCHEMAS.map(|(oid, name)| (oid, (name.to_owned(), None)));
        let own = context
            .schemas()
            .map(|schema| (schema.oid.0, (schema.name.clone(), schema.comment.clone())));
        let (mut classes, mut key_tables) = (BTreeMap::new(), BTreeMap::new());
        let mut add = |oid, schema: u32, name: &str, kind| {
            let is_temporary = context.temporary_schema == Some(Oid(schema));
            classes.insert(
                oid,
                Class {
                    oid,
                    schema,
                    name: name.to_owned(),
                    is_temporary,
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
        Self {
            version,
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
