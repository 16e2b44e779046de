//! Finds which of a query's relations are a cube's fact table and lookups.

use std::collections::BTreeSet;

use datafusion::common::Column;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, lit};
use itertools::Itertools;

use super::refusal::{Refusal, Stage};
use crate::cube::Model;
use crate::cube::algebra::{Block, Prover, Relation, canonical, column_of, relation_of, renumber};
use crate::cube::model::{Join, MATCHED};
use crate::sql::statement::quote;

/// A query's block in a cube's terms. The relations that the cube stands in for have the cube's
/// numbers, and those outside it have higher ones.
pub struct Matched {
    pub numbers: Vec<usize>,
    pub block: Block,
    /// The cube's joins that the query makes, and whether each is an inner one.
    pub joins: Vec<(usize, bool)>,
    /// What a cuboid's rows, joined to the outside relations, must still satisfy.
    pub conditions: Vec<Expr>,
    /// See [`Self::keep_stored`]: the columns as they are called outside the cube, and inside.
    pub kept: Vec<(Column, Column)>,
}

impl Matched {
    /// Matches `model` with relation `fact` as its fact table. The lookups in `left_out` stay outside.
    pub fn new(
        block: &Block,
        fact: usize,
        model: &Model,
        left_out: &BTreeSet<usize>,
        state: &SessionState,
    ) -> Result<Self, Refusal> {
        let inside = model.tables.len();
        let mut numbers = (inside..inside + block.relations.len()).collect_vec();
        numbers[fact] = 0;
        let mut joins = Vec::new();
        for (at, join) in model
            .joins
            .iter()
            .enumerate()
            .filter(|(at, _)| !left_out.contains(&(at + 1)))
        {
            for relation in &block.relations {
                let is_lookup = relation
                    .table
                    .as_ref()
                    .is_some_and(|table| table.oid == model.tables[at + 1].oid);
                if !is_lookup || numbers[relation.number] < inside {
                    continue;
                }
                let outside = std::mem::replace(&mut numbers[relation.number], at + 1);
                let written = relation.left_on.as_ref().unwrap_or(&block.conditions);
                let written: Vec<Expr> = written
                    .iter()
                    .map(|c| renumber(c, &numbers).map(|c| canonical(&c)))
                    .try_collect()?;
                // More in WHERE only drops rows, but more in a left join's ON changes them.
                let is_inner = relation.left_on.is_none();
                if join
                    .conditions
                    .iter()
                    .all(|condition| written.contains(condition))
                    && (is_inner
                        || written
                            .iter()
                            .all(|condition| join.conditions.contains(condition)))
                {
                    joins.push((at, is_inner));
                    break;
                }
                numbers[relation.number] = outside;
            }
        }

        let block = block.renumbered(&numbers)?;
        let schema = &model.schema;
        let prover = Prover { schema, state };
        let is_open = |condition: &&Expr| !prover.implies(&block.conditions, condition);
        // The match with no lookup left out has come first. `join_copies` checks that its proof stands.
        let is_proved = !left_out.is_empty() && model.record.shipment.is_some();
        if let Some(condition) = model.filter.iter().find(is_open).filter(|_| !is_proved) {
            let (name, text) = (quote(model.name()), model.sql_text(condition));
            let reason = format!(
                "cube {name} holds only the rows where {text}, and the query may need others"
            );
            return Err(Refusal::new(Stage::Filter, reason));
        }
        let inner = joins
            .iter()
            .filter(|(_, is_inner)| *is_inner)
            .map(|&(at, _)| at);
        let joined = inner.clone().flat_map(|at| &model.joins[at].conditions);
        let joined = joined.collect_vec();
        let open = block.conditions.iter().filter(|condition| {
            !joined.contains(&&canonical(condition)) && !prover.implies(&model.filter, condition)
        });
        let matched = inner.map(|at| Expr::from(column_of(at + 1, MATCHED)).eq(lit(true)));
        let conditions = open.cloned().chain(matched).collect();
        Ok(Self {
            numbers,
            block,
            joins,
            conditions,
            kept: Vec::new(),
        })
    }

    /// Has the cuboid give the columns that it stores of the lookups which stay outside, since a
    /// segment may hold older values of them. `whole` is the match with no lookup left out.
    pub fn keep_stored(&mut self, whole: &Self, model: &Model) {
        let stored = model
            .offered()
            .filter_map(|(_, dimension)| dimension.expr.try_as_col());
        for own in stored {
            let Some(lookup @ 1..) = relation_of(own) else {
                continue;
            };
            let is_joined_on = model
                .joins
                .iter()
                .flat_map(|join| &join.conditions)
                .any(|c| c.column_refs().contains(own));
            let outside = whole
                .numbers
                .iter()
                .position(|&number| number == lookup)
                .map(|at| self.numbers[at]);
            if let Some(outside) = outside.filter(|&outside| outside != lookup && !is_joined_on) {
                self.kept.push((column_of(outside, &own.name), own.clone()));
            }
        }
    }

    /// The cube's joins whose lookups the cuboid's rows depend on.
    pub fn used_joins(&self) -> Vec<usize> {
        let kept = self
            .kept
            .iter()
            .filter_map(|(_, own)| relation_of(own))
            .map(|lookup| lookup - 1);
        self.joins
            .iter()
            .map(|&(at, _)| at)
            .chain(kept)
            .unique()
            .collect()
    }

    /// Says so if the query joins one of the cube's lookups in a way that the cube does not.
    pub fn other_join(&self, model: &Model) -> Option<String> {
        let is_matched = |at: usize| self.joins.iter().any(|&(other, _)| other == at);
        let is_outside = |at: usize| {
            let mut tables = self
                .outside(model)
                .filter_map(|relation| relation.table.as_ref());
            tables.any(|table| table.oid == model.tables[at + 1].oid)
        };
        let at = (0..model.joins.len()).find(|&at| !is_matched(at) && is_outside(at))?;
        let Join { keys, validity, .. } = &model.joins[at];
        let keys = keys.iter().map(|(a, b)| a.clone().eq(b.clone()));
        let on = keys.chain(validity.clone()).map(|c| model.sql_text(&c));
        Some(format!(
            "the query does not join {} on just {}, as cube {} does",
            quote(&model.tables[at + 1].name),
            on.format(" AND "),
            quote(model.name()),
        ))
    }

    pub fn outside(&self, model: &Model) -> impl Iterator<Item = &Relation> {
        let inside = model.tables.len();
        self.block
            .relations
            .iter()
            .filter(move |relation| relation.number >= inside)
    }
}
