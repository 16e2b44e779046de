//! A relation whose rows are made from the catalog when a statement reads it.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::internal_err;
use datafusion::datasource::{TableType, source_as_provider};
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown};
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;

use super::{
    Inventory, absent, access, cache, constraints, cubes, history, information_schema, jobs, log,
    relations, server, servers, sources, statistics, streams, types,
};
use crate::catalog::Column;
use crate::cube::Edition;
use crate::exec::Context;
use crate::sql::{self, Typed};
use crate::types::{PgType, Reg, Result, Tz, parse_column};

/// The schemas that hold these relations, and have no record.
pub const SCHEMAS: [(u32, &str); 3] = [
    (11, "pg_catalog"),
    (13_000, "information_schema"),
    (13_001, "orthant"),
];

pub fn is_built_in(schema: &str) -> bool {
    SCHEMAS.iter().any(|(_, name)| *name == schema)
}

/// Cells as text, by the names of their columns.
pub type Row = Vec<(&'static str, Option<String>)>;

#[derive(Clone, Copy, Debug)]
pub enum Rows {
    None,
    /// They follow from the snapshot, and are kept with its inventory.
    Kept(fn(&Inventory) -> Vec<Row>),
    Live(fn(&Context) -> Result<Vec<Row>>),
    /// Those of one cube, less `cube_name`. A condition on that column spares the other cubes.
    OfCube(fn(&Context, &Edition) -> Result<Vec<Row>>),
}

/// An oid, a name, columns as `name type [default]`, and rows. A column that states no default has
/// false, zero or, if it is of neither kind, NULL.
pub struct Definition(pub u32, pub &'static str, pub &'static str, pub Rows);

#[derive(Debug)]
pub struct SystemView {
    pub oid: u32,
    pub schema: (u32, &'static str),
    pub name: &'static str,
    pub columns: Vec<Column>,
    rows: Rows,
}

impl SystemView {
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<SystemView>> = LazyLock::new(|| {
            let [catalog, standard, own] = SCHEMAS;
            let groups = [
                (catalog, relations::VIEWS),
                (catalog, constraints::VIEWS),
                (catalog, types::VIEWS),
                (catalog, server::VIEWS),
                (catalog, access::VIEWS),
                (standard, access::STANDARD_VIEWS),
                (catalog, statistics::VIEWS),
                (catalog, absent::VIEWS),
                (standard, information_schema::VIEWS),
                (own, cubes::VIEWS),
                (own, sources::VIEWS),
                (own, history::VIEWS),
                (own, jobs::VIEWS),
                (own, cache::VIEWS),
                (own, log::VIEWS),
                (own, streams::VIEWS),
                (own, servers::VIEWS),
            ];
            let views = groups.iter().flat_map(|&(schema, views)| {
                views
                    .iter()
                    .map(move |&Definition(oid, name, columns, rows)| SystemView {
                        columns: (1..).zip(columns.split(',')).map(column).collect(),
                        oid,
                        schema,
                        name,
                        rows,
                    })
            });
            views.collect()
        });
        &ALL
    }

    pub fn named(schema: &str, name: &str) -> Option<&'static Self> {
        Self::all()
            .iter()
            .find(|view| view.name == name && view.schema.1 == schema)
    }

    pub fn plan(&'static self) -> Result<Typed> {
        Ok(Typed {
            plan: sql::scan(self.oid.to_string(), Arc::new(Unread(self)))?.build()?,
            types: self.columns.iter().map(|column| column.pg_type).collect(),
        })
    }

    /// The view that `plan` scans.
    pub fn of(plan: &LogicalPlan) -> Option<&'static Self> {
        let LogicalPlan::TableScan(scan) = plan else {
            return None;
        };
        Some(
            source_as_provider(&scan.source)
                .ok()?
                .downcast_ref::<Unread>()?
                .0,
        )
    }

    /// Its rows, perhaps without some that fail one of `filters`.
    pub fn rows(&self, context: &Context, filters: &[Expr]) -> Result<Arc<dyn TableProvider>> {
        let batch = match self.rows {
            Rows::None => RecordBatch::new_empty(self.arrow()),
            Rows::Live(rows) => self.batch(&rows(context)?)?,
            Rows::OfCube(rows) => self.batch(&cubes::of_each_cube(context, filters, rows)?)?,
            Rows::Kept(rows) => {
                let inventory = Inventory::of(context);
                inventory.kept(self.oid, || self.batch(&rows(&inventory)))?
            }
        };
        Ok(Arc::new(MemTable::try_new(
            batch.schema(),
            vec![vec![batch]],
        )?))
    }

    fn arrow(&self) -> SchemaRef {
        let fields = self.columns.iter().map(|column| {
            datafusion::arrow::datatypes::Field::new(&column.name, column.pg_type.arrow(), true)
        });
        Arc::new(Schema::new(fields.collect_vec()))
    }

    fn batch(&self, rows: &[Row]) -> Result<RecordBatch> {
        debug_assert!(
            rows.iter()
                .flatten()
                .all(|(name, _)| self.columns.iter().any(|column| column.name == *name))
        );
        let array = |column: &Column| {
            let cells = rows.iter().map(|row| {
                let given = row.iter().find(|(name, _)| *name == column.name);
                given.map_or(&column.default, |(_, cell)| cell).as_deref()
            });
            parse_column(cells, column.pg_type, Tz::UTC)
        };
        Ok(RecordBatch::try_new(
            self.arrow(),
            self.columns.iter().map(array).try_collect()?,
        )?)
    }
}

fn column((number, text): (i16, &str)) -> Column {
    let mut words = text.split_whitespace();
    let (name, type_name) = words.next_tuple().expect("a column has a name and a type");
    let pg_type = PgType::all()
        .find(|known| known.internal_name() == type_name)
        .expect("the type exists");
    let default = words.next().map(str::to_owned).or(match pg_type {
        PgType::Bool
        | PgType::Int2
        | PgType::Int4
        | PgType::Int8
        | PgType::Float4
        | PgType::Oid => Some("0".into()),
        PgType::Char => Some(String::new()),
        PgType::Reg(_) => Some(Reg::hold(0, None)),
        _ => None,
    });
    Column {
        default,
        ..Column::new(number, name.to_owned(), pg_type)
    }
}

/// A view in a plan that may be kept, and so has no rows yet.
#[derive(Debug)]
struct Unread(&'static SystemView);

#[async_trait]
impl TableProvider for Unread {
    fn schema(&self) -> SchemaRef {
        self.0.arrow()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::common::Result<Vec<TableProviderFilterPushDown>> {
        let support = match self.0.rows {
            Rows::OfCube(_) => TableProviderFilterPushDown::Inexact,
            _ => TableProviderFilterPushDown::Unsupported,
        };
        Ok(vec![support; filters.len()])
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        internal_err!("a system view is scanned before it has its rows")
    }
}
