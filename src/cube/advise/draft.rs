//! A new cube's joins, and its definition for some of the queries that share them.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::run::Wish;
use super::star::Member;
use crate::catalog::{Snapshot, Table};
use crate::cube::algebra::{canonical, relation_of, renumber, sql_text};
use crate::cube::route::{Inside, Needs};
use crate::sql::statement::{
    CreateCube, CubeJoin, CubeTable, NamedExpr, RelationName, parse_expr, quote,
};
use crate::types::{Result, Tz};

/// Relation 0 is the fact table.
pub struct Joins {
    pub tables: Vec<Arc<Table>>,
    aliases: Vec<String>,
    on: Vec<Vec<Expr>>,
}

/// A wish in terms of some [`Joins`].
pub struct Fitted<'a> {
    pub wish: &'a Wish<'a>,
    pub needs: Needs,
    /// The relations that it uses.
    used: Vec<usize>,
    /// The fact's times that it puts bounds on.
    times: Vec<String>,
}

/// For each relation of a query that has this many, its place in `star`, or one past them all.
fn places(star: &[Member], relations: usize) -> Vec<usize> {
    let place = |relation: usize| star.iter().position(|member| member.relation == relation);
    (0..relations)
        .map(|relation| place(relation).unwrap_or(usize::MAX))
        .collect()
}

impl Joins {
    pub fn of(wish: &Wish, star: &[Member]) -> Result<Self> {
        let (numbers, mut aliases) = (
            places(star, wish.grouping.block.relations.len()),
            Vec::new(),
        );
        for Member { table, .. } in star {
            let names = [table.name.clone()]
                .into_iter()
                .chain((2..).map(|n| format!("{}_{n}", table.name)));
            aliases.extend({ names }.find(|name| !aliases.contains(name)));
        }
        let on = |member: &Member| {
            member
                .on
                .iter()
                .map(|condition| renumber(condition, &numbers))
                .try_collect()
        };
        Ok(Self {
            tables: star.iter().map(|member| member.table.clone()).collect(),
            aliases,
            on: star.iter().map(on).try_collect()?,
        })
    }

    /// None unless these have every join of `star`, and a cube could answer.
    pub fn fit<'a>(&self, wish: &'a Wish<'a>, star: &[Member]) -> Option<Fitted<'a>> {
        let (mut numbers, mut used) = (
            vec![usize::MAX; wish.grouping.block.relations.len()],
            Vec::new(),
        );
        for member in star {
            let is_same = |&at: &usize| {
                numbers[member.relation] = at;
                let theirs = member
                    .on
                    .iter()
                    .filter_map(|condition| renumber(condition, &numbers).ok());
                let theirs = theirs.map(|condition| canonical(&condition)).collect_vec();
                self.tables[at].oid == member.table.oid
                    && !used.contains(&at)
                    && theirs.len() == self.on[at].len()
                    && self.on[at]
                        .iter()
                        .all(|ours| theirs.contains(&canonical(ours)))
            };
            used.push((0..self.tables.len()).find(is_same)?);
        }
        let name = |column: &Column| {
            self.name(
                relation_of(column).map_or(0, |at| numbers[at]),
                &column.name,
            )
        };
        let inside = Inside {
            relations: &star.iter().map(|member| member.relation).collect_vec(),
            joins: &star
                .iter()
                .flat_map(|member| member.on.clone())
                .collect_vec(),
            name: &name,
        };
        let needs = inside.needs(&wish.grouping)?;
        let times = needs
            .times
            .iter()
            .filter(|time| relation_of(time) == Some(star[0].relation));
        Some(Fitted {
            times: times.map(name).collect(),
            wish,
            needs,
            used,
        })
    }

    pub fn name(&self, relation: usize, column: &str) -> String {
        match self
            .tables
            .iter()
            .filter(|table| table.column(column).is_some())
            .count()
        {
            1 => quote(column).into_owned(),
            _ => format!("{}.{}", quote(&self.aliases[relation]), quote(column)),
        }
    }

    /// A cube with all that `wishes` need and no groups, and its tables. It is segmented by a time that
    /// they all put bounds on, which therefore adds no row.
    pub fn definition(
        &self,
        wishes: &[&Fitted],
        snapshot: &Snapshot,
        session: Tz,
    ) -> Result<(CreateCube, Vec<Arc<Table>>)> {
        let used = wishes
            .iter()
            .flat_map(|fitted| fitted.used.iter().copied())
            .sorted()
            .dedup()
            .collect_vec();
        let named = |at: usize| {
            let (table, alias) = (&self.tables[at], &self.aliases[at]);
            let schema = snapshot
                .schema_by_oid(table.schema)
                .map(|schema| schema.name.clone());
            CubeTable {
                table: RelationName {
                    schema: schema.filter(|schema| schema != "public"),
                    name: table.name.clone(),
                },
                alias: (*alias != table.name).then(|| alias.clone()),
            }
        };
        let join = |&at: &usize| -> Result<CubeJoin> {
            let name = |column: &Column| self.name(relation_of(column).unwrap_or(0), &column.name);
            Ok(CubeJoin {
                lookup: named(at),
                left: false,
                on: parse_expr(
                    &self.on[at]
                        .iter()
                        .map(|condition| sql_text(condition, &name))
                        .join(" AND "),
                )?,
            })
        };
        let list = |texts: fn(&Needs) -> &Vec<String>, otherwise: &str| -> Result<Vec<NamedExpr>> {
            let all = wishes
                .iter()
                .flat_map(|fitted| texts(&fitted.needs))
                .map(String::as_str)
                .unique();
            let all = all.pad_using(1, |_| otherwise);
            all.map(|text| parse_expr(text).map(|expr| NamedExpr { expr, name: None }))
                .collect()
        };
        let mut times = wishes[0].times.iter();
        let time = times.find(|time| wishes.iter().all(|fitted| fitted.times.contains(time)));
        let zone = Some(wishes[0].wish.asked.zone).filter(|&zone| zone != session);
        let definition = CreateCube {
            name: "draft".into(),
            if_not_exists: false,
            fact: named(0),
            joins: used[1..].iter().map(join).try_collect()?,
            filter: None,
            dimensions: list(|needs| &needs.dimensions, "true")?,
            derived: Vec::new(),
            measures: list(|needs| &needs.measures, "count(*)")?,
            groups: Vec::new(),
            segment_by: time.map(|time| parse_expr(time)).transpose()?,
            options: zone
                .map(|zone| ("time_zone".into(), zone.name().into()))
                .into_iter()
                .collect(),
        };
        Ok((
            definition,
            used.iter().map(|&at| self.tables[at].clone()).collect(),
        ))
    }
}
