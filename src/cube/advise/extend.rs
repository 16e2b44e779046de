//! Alters a cube that nearly answers some queries.

use std::sync::Arc;

use itertools::Itertools;

use super::Advice;
use super::run::{Advisor, Wish, passing, saving};
use crate::cube::route::Probed;
use crate::cube::{Edition, Model, alter};
use crate::limits::MIN_STORAGE_BUDGET;
use crate::sql::statement::{Statement, parse, quote};
use crate::types::{Result, SqlState};

/// A cube nearly fits if it lacks no more dimensions and measures than this.
const MOST_ADDITIONS: usize = 2;

/// A cube with the statements that have led to it.
#[derive(Clone)]
struct Extended {
    edition: Arc<Edition>,
    statements: Vec<String>,
}

impl Advisor<'_> {
    /// Takes the wishes that the cube could serve out of `wishes`, unless a cube of their own costs far less.
    pub(super) fn extend(
        &self,
        edition: &Arc<Edition>,
        wishes: &mut Vec<&Wish>,
    ) -> Result<Option<Advice>> {
        let mut cube = Extended {
            edition: edition.clone(),
            statements: Vec::new(),
        };
        let (mut fitting, mut others) = (Vec::new(), Vec::new());
        for &wish in &*wishes {
            match passing(self.fitted(cube.clone(), wish))?.flatten() {
                Some(fitted) => {
                    cube = fitted;
                    fitting.push(wish);
                }
                None => others.push(wish),
            }
        }
        if fitting.is_empty() {
            return Ok(None);
        }
        let model = &cube.edition.model;
        let sizes = self.sizes(&cube.edition)?;
        let demands = fitting
            .iter()
            .map(|wish| self.demand(wish, &cube.edition))
            .collect_vec();
        let shares = demands.iter().map(|&demand| saving(&sizes, demand?));
        let Some(shares) = shares.collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let own = demands
            .iter()
            .flatten()
            .map(|demand| demand.dimensions)
            .unique();
        let own: f64 = own.map(|set| sizes.bytes(&set.listed_order())).sum();
        let stored = edition
            .parts()
            .flat_map(|(_, part)| &part.cuboids)
            .map(|file| file.bytes as f64);
        let stored: f64 = stored.sum();
        let growth = model
            .record
            .cuboids
            .iter()
            .map(|order| sizes.bytes(order))
            .sum::<f64>()
            - stored;
        if growth > (stored + 2.0 * own).max(MIN_STORAGE_BUDGET as f64) {
            return Ok(None);
        }
        *wishes = others;
        let served = fitting.into_iter().zip(shares).collect_vec();
        Ok(Some(Advice::new(
            cube.statements.join(";\n"),
            &served,
            growth.max(0.0),
        )))
    }

    /// Follows the router's cures until the cube answers.
    fn fitted(&self, mut cube: Extended, wish: &Wish) -> Result<Option<Extended>> {
        for added in 0..=MOST_ADDITIONS {
            match self.probe(wish, &cube.edition)? {
                Probed::Reads(_) if self.is_covered(wish, &cube.edition) => return Ok(Some(cube)),
                Probed::Reads(demand) => {
                    let definition = Model::definition(&cube.edition.model.record)?;
                    let list = demand
                        .dimensions
                        .iter()
                        .map(|at| definition.dimensions[at].reference())
                        .join(", ");
                    let group =
                        format!("ADD AGGREGATION GROUP (INCLUDES ({list}) MANDATORY ({list}))");
                    return self.altered(cube, &group).map(Some);
                }
                Probed::Lacks(cure) if added < MOST_ADDITIONS => {
                    cube = self.altered(cube, &cure)?
                }
                _ => break,
            }
        }
        Ok(None)
    }

    fn altered(&self, mut cube: Extended, clause: &str) -> Result<Extended> {
        let model = &cube.edition.model;
        let statement = format!("ALTER CUBE {} {clause}", quote(model.name()));
        let Some(Statement::AlterCube { change, .. }) = parse(&statement)?.pop() else {
            return Err(SqlState::INTERNAL.error("a cure is no alteration"));
        };
        cube.edition =
            self.draft(alter(model, &cube.edition.built, &change, &self.cubes.state)?.record)?;
        cube.statements.push(statement);
        Ok(cube)
    }
}
