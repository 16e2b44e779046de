//! Gathers the queries that share their joins, and writes a cube for each gathering.

use std::cmp::Reverse;
use std::sync::Arc;

use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::Advice;
use super::draft::{Fitted, Joins};
use super::run::{Advisor, Wish, passing, saving};
use crate::catalog::Oid;
use crate::cube::design::{Wanted, choose, default_budget, sort_order};
use crate::cube::lattice::DimensionSet;
use crate::cube::route::free_names;
use crate::cube::{Edition, define};
use crate::limits::MAX_DIMENSIONS;
use crate::sql::statement::{AggregationGroup, CreateCube, parse_expr};
use crate::types::Result;

/// What a query must gain from a cuboid of its own, where a wider one serves it already.
const LEAST_SPEED_UP: f64 = 1.5;

struct Gathering<'a> {
    joins: Joins,
    wishes: Vec<Fitted<'a>>,
}

impl<'a> Gathering<'a> {
    /// Whether the cube would still be a good one for the others with this wish in it.
    fn has_room(&self, new: &Fitted) -> bool {
        let (first, all) = (
            &self.wishes[0],
            self.wishes.iter().map(|fitted| &fitted.needs),
        );
        let dimensions = all
            .chain([&new.needs])
            .flat_map(|needs| &needs.dimensions)
            .unique();
        first.needs.has_sets == new.needs.has_sets
            && first.wish.asked.zone == new.wish.asked.zone
            && dimensions.count() <= MAX_DIMENSIONS
    }
}

impl Advisor<'_> {
    pub(super) fn create(&self, wishes: &[&Wish]) -> Result<Vec<Advice>> {
        let (mut advice, mut names) = (Vec::new(), Vec::new());
        for gathering in self.gather(wishes)? {
            let free = free_names(&gathering.joins.tables[0], self.snapshot)
                .find(|name| !names.contains(name));
            let name = free.expect("the names have no end");
            if let Some(found) = passing(self.design(&gathering, &name))?.flatten() {
                advice.push(found);
                names.push(name);
            }
        }
        Ok(advice)
    }

    /// A cube answers queries that leave some of its joins out, so those with the most go first.
    fn gather<'a>(&self, wishes: &[&'a Wish<'a>]) -> Result<Vec<Gathering<'a>>> {
        let mut stars = Vec::new();
        for &wish in wishes {
            let star = passing(self.star(&wish.grouping.block))?.filter(|star| !star.is_empty());
            stars.extend(star.map(|star| (wish, star)));
        }
        stars.sort_by_key(|(_, star)| Reverse(star.len()));
        let mut gatherings: Vec<Gathering> = Vec::new();
        for (wish, star) in stars {
            self.progress.check()?;
            let joins = Joins::of(wish, &star)?;
            let is_answered = |alone: &Fitted| {
                let draft = self.define(&joins, &[alone]);
                draft.is_ok_and(|(_, edition)| self.demand(wish, &edition).is_some())
            };
            let Some(alone) = joins.fit(wish, &star).filter(is_answered) else {
                continue;
            };
            let shared = gatherings.iter_mut().find_map(|gathering| {
                let fitted = gathering
                    .joins
                    .fit(wish, &star)
                    .filter(|fitted| gathering.has_room(fitted))?;
                Some((gathering, fitted))
            });
            match shared {
                Some((gathering, fitted)) => gathering.wishes.push(fitted),
                None => gatherings.push(Gathering {
                    joins,
                    wishes: vec![alone],
                }),
            }
        }
        Ok(gatherings)
    }

    fn define(&self, joins: &Joins, wishes: &[&Fitted]) -> Result<(CreateCube, Arc<Edition>)> {
        let (mut definition, tables) = joins.definition(wishes, self.snapshot, self.zone)?;
        // Rows expire only if every cube on their table is segmented by the same column.
        let facts = &tables[0];
        if let Some(other) = self
            .snapshot
            .cubes_on(facts.oid)
            .next()
            .filter(|_| facts.keep_raw.is_some() || facts.expiry.is_some())
        {
            let other = self.cubes.model(self.snapshot, other)?;
            let column = other.segment_by.iter().flat_map(Expr::column_refs).next();
            definition.segment_by = column
                .map(|column| parse_expr(&joins.name(0, &column.name)))
                .transpose()?;
        }
        let record = define(
            definition.clone(),
            Oid(0),
            tables,
            &self.cubes.state,
            self.zone,
        )?;
        Ok((definition, self.draft(record)?))
    }

    /// A cube for the wishes that are worth their bytes. Without the others it has fewer measures, so
    /// it is then designed again.
    fn design(&self, gathering: &Gathering, name: &str) -> Result<Option<Advice>> {
        let mut wishes = gathering.wishes.iter().collect_vec();
        while !wishes.is_empty() {
            let (definition, edition) = self.define(&gathering.joins, &wishes)?;
            let Some(sizes) = passing(self.sizes(&edition))? else {
                // An expression fails for some row that its query's conditions would have dropped.
                let count = wishes.len();
                wishes.retain(|&alone| {
                    self.define(&gathering.joins, &[alone])
                        .is_ok_and(|(_, draft)| self.sizes(&draft).is_ok())
                });
                self.progress.check()?;
                if wishes.len() == count {
                    break;
                }
                continue;
            };
            let worthwhile = wishes.iter().filter_map(|&fitted| {
                let demand = self.demand(fitted.wish, &edition)?;
                let weight = fitted.wish.seconds + f64::EPSILON;
                Some((fitted, Wanted { demand, weight }, saving(&sizes, demand)?))
            });
            let mut served = worthwhile.collect_vec();
            let wanted = served.iter().map(|(_, wanted, _)| *wanted).collect_vec();
            let cuboids = choose(
                &sizes,
                &wanted,
                &[],
                default_budget(&sizes),
                LEAST_SPEED_UP,
                self.progress,
            )?;
            served.retain(|(_, wanted, _)| {
                cuboids
                    .iter()
                    .any(|set| set.covers(wanted.demand.dimensions))
            });
            if served.len() < wishes.len() {
                wishes = served.into_iter().map(|(fitted, ..)| fitted).collect();
                continue;
            }
            let used = cuboids
                .iter()
                .fold(DimensionSet::default(), |all, &set| all | set);
            let order = sort_order(used.listed_order(), wanted.iter());
            let sorted = |set: &DimensionSet| {
                order
                    .iter()
                    .copied()
                    .filter(|&at| set.contains(at.into()))
                    .collect_vec()
            };
            let cuboids = cuboids.iter().sorted().map(sorted).collect_vec();
            let bytes = cuboids.iter().map(|order| sizes.bytes(order)).sum();
            let served = served
                .into_iter()
                .map(|(fitted, _, share)| (fitted.wish, share))
                .collect_vec();
            let ddl = with_cuboids(definition, name, &order, &cuboids).to_string();
            return Ok(Some(Advice::new(ddl, &served, bytes)));
        }
        Ok(None)
    }
}

/// `definition` with only the dimensions in `order`, and a group for each cuboid.
fn with_cuboids(
    mut definition: CreateCube,
    name: &str,
    order: &[u8],
    cuboids: &[Vec<u8>],
) -> CreateCube {
    let all = std::mem::take(&mut definition.dimensions);
    let group = |cuboid: &Vec<u8>| {
        let entries = cuboid
            .iter()
            .map(|&at| all[usize::from(at)].expr.clone())
            .collect_vec();
        AggregationGroup {
            includes: entries.clone(),
            mandatory: entries,
            ..AggregationGroup::default()
        }
    };
    definition
        .options
        .push(("base_cuboid".into(), "false".into()));
    CreateCube {
        name: name.into(),
        dimensions: order
            .iter()
            .map(|&at| all[usize::from(at)].clone())
            .collect(),
        groups: cuboids.iter().map(group).collect(),
        ..definition
    }
}
