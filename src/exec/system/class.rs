//! A table, view or index as `pg_class` has it.

use std::sync::Arc;

use super::view::SystemView;
use crate::catalog::{Column, Key, Oid, Relation, Source, Table, View};
use crate::exec::Context;
use crate::types::Privilege;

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
    /// The system views, and the relations and indexes of the schemas that the session sees.
    pub fn all(context: &Context) -> impl Iterator<Item = Self> {
        let views = SystemView::all()
            .iter()
            .filter(|view| !view.name.ends_with("()"));
        let views = views.map(|view| {
            Self::new(
                context,
                view.oid,
                Oid(view.schema.0),
                view.name,
                Kind::System(view),
            )
        });
        let relations = context
            .schemas()
            .flat_map(|schema| context.snapshot.relations_in(schema.oid));
        views.chain(relations.flat_map(|relation| match relation {
            Relation::Table(table) => Self::of_table(context, table),
            Relation::View(view) => vec![Self::of_view(context, view)],
        }))
    }

    fn new(context: &Context, oid: u32, schema: Oid, name: &str, kind: Kind) -> Self {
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
        Self {
            oid,
            schema: schema.0,
            name: name.to_owned(),
            is_temporary: context.temporary_schema == Some(schema),
            is_granted: guarded.is_none_or(is_granted),
            is_revealed: guarded.is_none_or(|own| context.reveals(own)),
            kind,
        }
    }

    fn of_view(context: &Context, view: &Arc<View>) -> Self {
        let mut columns = view.columns.clone();
        for column in &mut columns {
            column.pg_type = column.pg_type.as_computed();
        }
        let kind = Kind::View(view.clone(), columns);
        Self::new(context, view.oid.0, view.schema, &view.name, kind)
    }

    /// With an index for each of its primary and unique keys.
    fn of_table(context: &Context, table: &Arc<Table>) -> Vec<Self> {
        let files = context.snapshot.files(table.oid);
        let rows = match table.source {
            _ if !context.reveals(table.oid) => None,
            Source::Managed => Some(files.iter().map(|file| file.rows).sum()),
            _ => table.statistics.values().map(|found| found.rows).max(),
        };
        let kind = Kind::Table(table.clone(), rows);
        let own = Self::new(context, table.oid.0, table.schema, &table.name, kind);
        let index = |key: &Key| {
            let keyed = key.columns.iter().filter_map(|&number| own.column(number));
            let columns = (1..)
                .zip(keyed)
                .map(|(at, column)| Column::new(at, column.name.clone(), column.pg_type));
            let kind = Kind::Index(table.clone(), key.clone(), columns.collect());
            Self::new(context, index_oid(key), table.schema, &key.name, kind)
        };
        let unique = table.keys.iter().filter(|key| key.target().is_none());
        let mut all: Vec<_> = unique.map(index).collect();
        all.push(own);
        all
    }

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

pub fn index_oid(key: &Key) -> u32 {
    key.oid.0 + 1
}
