//! Which columns and rows of its tables a cube takes along.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::{ShippedKey, ShippedTable, Slice};
use crate::catalog::{Column, CuboidFile, Key, KeyKind, LookupCopy, Snapshot, Table};
use crate::cube::algebra::{relation_of, relations_of};
use crate::cube::{Cubes, Model, Progress};
use crate::limits::REWRITE_BATCH_ROWS;
use crate::ops::fingerprints;
use crate::sql::statement::{expr_text, quote};
use crate::storage::{Staging, TableReader, cast_exactly, table_properties};
use crate::types::Result;

/// The columns of a relation that `exprs` read, in the table's order.
fn read_by<'a, 'e>(
    model: &'a Model,
    relation: usize,
    exprs: impl IntoIterator<Item = &'e Expr>,
) -> Vec<&'a Column> {
    let all = exprs.into_iter().flat_map(Expr::column_refs);
    let own = all.filter(|column| relation_of(column) == Some(relation));
    let names: BTreeSet<_> = own.map(|column| &column.name).collect();
    let columns = model.tables[relation].columns.iter();
    columns.filter(|own| names.contains(&own.name)).collect()
}

fn schema_of(columns: &[&Column]) -> SchemaRef {
    let fields = columns.iter().map(|own| own.pg_type.field(&own.name, true));
    Arc::new(Schema::new(fields.collect_vec()))
}

/// The columns that tell a lookup's rows apart: those that its own join reads.
fn key_columns(model: &Model, relation: usize) -> Vec<&Column> {
    read_by(model, relation, &model.joins[relation - 1].conditions)
}

/// All the columns of the facts, so that a query on any is told what the cube lacks, and those of
/// the lookups that the definition names.
pub fn tables(model: &Model, snapshot: &Snapshot, derived: &[Expr]) -> Vec<ShippedTable> {
    let is_named = |relation: usize, column: &Column| {
        let mut used = model.used_columns(relation).into_iter();
        relation == 0
            || used.any(|at| *model.schema.field(at).name() == column.name)
            || read_by(model, relation, derived).contains(&column)
    };
    let columns = |table: &Table| {
        let uses = || (model.tables.iter()).positions(|other| other.oid == table.oid);
        let columns = table.columns.iter();
        let named = columns.filter(|column| uses().any(|relation| is_named(relation, column)));
        named.cloned().collect_vec()
    };
    let all = model.tables.iter().map(|own| columns(own)).collect_vec();
    let names = |relation: usize, numbers: &[i16]| -> Option<Vec<String>> {
        let find = |number: &i16| all[relation].iter().find(|own| own.number == *number);
        (numbers.iter().map(|at| Some(find(at)?.name.clone()))).collect()
    };
    let key = |relation: usize, key: &Key| {
        let target = match key.target() {
            Some((oid, numbers)) => {
                let at = model.tables.iter().position(|table| table.oid == oid)?;
                Some((at, names(at, numbers)?))
            }
            None => None,
        };
        Some(ShippedKey {
            name: key.name.clone(),
            columns: names(relation, &key.columns)?,
            is_primary: key.kind == KeyKind::Primary,
            target,
        })
    };
    let table = |(at, table): (usize, &Arc<Table>)| ShippedTable {
        identity: table.identity,
        schema: schema_name(snapshot, table),
        name: table.name.clone(),
        columns: (all[at].iter().map(|own| (own.name.clone(), own.pg_type))).collect(),
        keys: table.keys.iter().filter_map(|own| key(at, own)).collect(),
    };
    model.tables.iter().enumerate().map(table).collect()
}

fn schema_name(snapshot: &Snapshot, table: &Table) -> String {
    let schema = snapshot.schema_by_oid(table.schema);
    schema.map(|own| own.name.clone()).unwrap_or_default()
}

/// The columns whose values are shipped: those that are joined on, derived, or dimensions as they
/// stand. One that only feeds a measure or an expression stays behind.
fn copied_columns<'a>(model: &'a Model, relation: usize, derived: &[Expr]) -> Vec<&'a Column> {
    let dimensions = model.dimensions.iter().map(|dimension| &dimension.expr);
    let exprs = (model.joins.iter().flat_map(|join| &join.conditions))
        .chain(dimensions.filter(|expr| expr.try_as_col().is_some()))
        .chain(derived);
    read_by(model, relation, exprs)
}

/// Whether the lookups may have changed under a segment that is never built again.
fn may_have_changed(model: &Model, snapshot: &Snapshot) -> bool {
    let built = snapshot.built(model.record.oid);
    built.real().any(|segment| model.is_final(segment))
}

/// Queries whose first columns are the keys of the lookup rows that a slice refers to. The lookup is
/// of no use if there are none, or the first has no answer: it could not be joined to the cuboids.
pub fn referred_queries(
    cubes: &Cubes,
    model: &Model,
    snapshot: &Snapshot,
    slice: &Slice,
    relation: usize,
) -> Result<Vec<String>> {
    if !model.is_joinable(relation) {
        return Ok(Vec::new());
    }
    let mut definition = Model::definition(&model.record)?;
    slice.restrict(&mut definition);
    let item = |at: usize| {
        let (table, alias) = (&model.tables[at], quote(&model.aliases[at]));
        let schema = schema_name(snapshot, table);
        format!("{}.{} AS {alias}", quote(&schema), quote(&table.name))
    };
    let joins = (1..).zip(&definition.joins).map(|(at, join)| {
        let kind = if at == relation { "INNER" } else { "LEFT" };
        format!("{kind} JOIN {} ON {}", item(at), expr_text(&join.on))
    });
    let filter = definition.filter.iter().map(expr_text).join("");
    let rows = format!("FROM {} {} WHERE {filter}", item(0), joins.format(" "));
    let name =
        |at: usize, own: &Column| format!("{}.{}", quote(&model.aliases[at]), quote(&own.name));
    let keys = key_columns(model, relation).into_iter();
    let keys = keys.map(|key| name(relation, key)).join(", ");
    let mut queries = Vec::new();

    // A key may have found its row since, or the lookup before this one may have another key now.
    // A query follows that only if it reads the columns of the lookup that has changed.
    if may_have_changed(model, snapshot) {
        let derived = model.scalars(&definition.derived, "derived column", &cubes.state)?;
        let mut earlier = BTreeSet::from([relation]);
        for at in (1..=relation).rev() {
            if !earlier.contains(&at) {
                continue;
            }
            earlier.extend(model.joins[at - 1].conditions.iter().flat_map(relations_of));
            if model.is_joinable(at) {
                let own = copied_columns(model, at, &derived).into_iter();
                let own = own.map(|own| name(at, own) + " IS NULL").join(", ");
                queries.push(format!("SELECT DISTINCT {keys}, {own} {rows}"));
            }
        }
    }
    queries.push(format!("SELECT DISTINCT {keys} {rows}"));
    Ok(queries)
}

/// The fingerprints of the keys that [`referred_queries`] give.
pub struct Referred {
    keys: foldhash::HashSet<u64>,
    schema: SchemaRef,
    memory: MemoryReservation,
}

impl Referred {
    pub fn new(cubes: &Cubes, model: &Model, relation: usize) -> Self {
        Self {
            keys: Default::default(),
            schema: schema_of(&key_columns(model, relation)),
            memory: cubes.reservation("cube export"),
        }
    }

    pub fn add(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let columns = columns.iter().zip(self.schema.fields());
        let columns = columns.map(|(column, field)| cast_exactly(column, field.data_type()));
        (self.keys).extend(fingerprints(&columns.collect::<Result<Vec<_>>>()?)?);
        Ok(self.memory.try_resize(10 * self.keys.capacity())?)
    }
}

/// Writes copies of lookups.
pub struct Copier<'a> {
    pub cubes: &'a Cubes,
    pub model: &'a Model,
    pub snapshot: &'a Snapshot,
    pub derived: &'a [Expr],
    pub staging: &'a Staging,
    pub progress: &'a dyn Progress,
}

impl Copier<'_> {
    /// All of its rows, unless only some are `referred` to.
    pub fn copy(&self, relation: usize, referred: Option<&Referred>) -> Result<LookupCopy> {
        let (model, table) = (self.model, &self.model.tables[relation]);
        let columns = copied_columns(model, relation, self.derived);
        let schema = schema_of(&columns);
        let mut writer = (self.staging).writer(schema.clone(), table_properties(&schema))?;
        for file in &self.cubes.store.list(self.snapshot, table)?.files {
            file.check_columns(&table.columns)?;
            for batch in TableReader::new(file, table, schema.clone(), None, REWRITE_BATCH_ROWS)? {
                self.progress.check()?;
                let mut batch = batch?;
                if let Some(Referred { keys, schema, .. }) = referred {
                    let own = schema.fields().iter();
                    let own = own.map(|key| batch[key.name().as_str()].clone());
                    let prints = fingerprints(&own.collect_vec())?.into_iter();
                    let is_kept: BooleanArray = prints.map(|key| keys.contains(&key)).collect();
                    batch = filter_record_batch(&batch, &is_kept)?;
                }
                if batch.num_rows() > 0 {
                    writer.write(&batch)?;
                }
            }
        }
        let (file, rows, bytes) = writer.finish()?;
        Ok(LookupCopy {
            columns: columns.iter().map(|own| own.name.clone()).collect(),
            is_whole: referred.is_none(),
            may_be_newer: may_have_changed(model, self.snapshot),
            file: CuboidFile { file, rows, bytes },
        })
    }
}
