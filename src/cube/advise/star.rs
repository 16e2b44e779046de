//! Finds the fact table of a query, and the tables that a cube could join to it as lookups.

use std::sync::Arc;

use datafusion::arrow::array::Array;
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use itertools::Itertools;

use super::run::Advisor;
use crate::catalog::Table;
use crate::cube::algebra::{Block, Relation, relation_of, relations_of, without_lossless_casts};
use crate::limits::{MAX_CUBE_JOINS, REWRITE_BATCH_ROWS};
use crate::ops::{fingerprints, one_key};
use crate::sql::has_placeholder;
use crate::storage::{Cached, Owner, TableReader};
use crate::types::Result;

/// A table of a query, and the conditions that join it to earlier ones.
#[derive(Clone)]
pub struct Member {
    pub relation: usize,
    pub table: Arc<Table>,
    pub on: Vec<Expr>,
}

struct IsUnique(bool);

impl Cached for IsUnique {
    fn bytes(&self) -> usize {
        0
    }
}

impl Advisor<'_> {
    /// The largest table, and then each that is joined to those before it by a key that is unique in it.
    pub(super) fn star(&self, block: &Block) -> Result<Vec<Member>> {
        let mut tables = Vec::new();
        for relation in &block.relations {
            if let Some(table) = relation
                .table
                .as_ref()
                .filter(|table| self.snapshot.temporary_schema_of(table.oid).is_none())
            {
                tables.push((
                    relation,
                    table,
                    self.cubes.store.list(self.snapshot, table)?.rows()?,
                ));
            }
        }
        let member = |relation: &Relation, table: &Arc<Table>, on| Member {
            relation: relation.number,
            table: table.clone(),
            on,
        };
        let inner = tables
            .iter()
            .rev()
            .filter(|(relation, ..)| relation.left_on.is_none());
        let fact = inner.max_by_key(|(.., rows)| *rows);
        let mut star =
            Vec::from_iter(fact.map(|(relation, table, _)| member(relation, table, Vec::new())));
        'growing: while (1..=MAX_CUBE_JOINS).contains(&star.len()) {
            let inside = star.iter().map(|member| member.relation).collect_vec();
            for (relation, table, _) in tables
                .iter()
                .filter(|(relation, ..)| !inside.contains(&relation.number))
            {
                if let Some(on) = self.unique_join(block, relation, table, &inside)? {
                    star.push(member(relation, table, on));
                    continue 'growing;
                }
            }
            break;
        }
        Ok(star)
    }

    /// The fewest equalities with the relations `inside` that find at most one row of `relation`.
    fn unique_join(
        &self,
        block: &Block,
        relation: &Relation,
        table: &Table,
        inside: &[usize],
    ) -> Result<Option<Vec<Expr>>> {
        let (schema, written) = (
            block.schema()?,
            relation.left_on.as_ref().unwrap_or(&block.conditions),
        );
        let key = |own: &Expr, other: &Expr| {
            let (column, read) = (
                without_lossless_casts(own, &schema).try_as_col()?,
                relations_of(other),
            );
            let is_earlier = !read.is_empty()
                && read.iter().all(|at| inside.contains(at))
                && !has_placeholder(other);
            (is_earlier && relation_of(column) == Some(relation.number))
                .then(|| column.name.clone())
        };
        let equalities = written.iter().filter_map(|condition| match condition {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Eq,
                right,
            }) => Some((
                key(left, right).or_else(|| key(right, left))?,
                condition.clone(),
            )),
            _ => None,
        });
        let all = equalities.collect_vec();
        for some in all.chunks(1).chain([all.as_slice()]) {
            // A cube answers a left join only if it has the whole `ON`.
            let is_enough = relation.left_on.is_none() || some.len() == written.len();
            let (columns, on): (Vec<_>, Vec<_>) = some.iter().cloned().unzip();
            if is_enough && !on.is_empty() && self.is_unique(table, &columns)? {
                return Ok(Some(on));
            }
        }
        Ok(None)
    }

    fn is_unique(&self, table: &Table, columns: &[String]) -> Result<bool> {
        let files = self.cubes.store.list(self.snapshot, table)?;
        let columns = columns
            .iter()
            .unique()
            .filter_map(|name| table.column(name))
            .collect_vec();
        let owner = Owner::named(&format!(
            "{} {}",
            table.oid.0,
            columns.iter().map(|column| column.number).join(" ")
        ));
        let fields = columns
            .iter()
            .map(|column| Field::new(&column.name, column.pg_type.arrow(), true));
        let schema = Arc::new(Schema::new(fields.collect_vec()));
        let answer = self.cubes.cache.get(owner, files.version, || {
            let mut seen = foldhash::HashSet::default();
            for file in &files.files {
                for batch in
                    TableReader::new(file, table, schema.clone(), None, REWRITE_BATCH_ROWS)?
                {
                    self.progress.check()?;
                    let batch = batch?;
                    let (key, prints) = (one_key(batch.columns()), fingerprints(batch.columns())?);
                    if !(0..key.len()).all(|row| key.is_null(row) || seen.insert(prints[row])) {
                        return Ok(IsUnique(false));
                    }
                }
            }
            Ok(IsUnique(true))
        })?;
        Ok(answer.0)
    }
}
