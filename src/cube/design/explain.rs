//! What a cube would hold, before it is built.

use std::sync::Arc;

use rayon::prelude::*;

use super::Sizes;
use super::optimize::{for_data, leaves_choice};
use crate::catalog::{Cube, Snapshot};
use crate::cube::lattice::DimensionSet;
use crate::cube::{Cubes, Edition, Model, Progress};
use crate::types::Result;

/// A dimension is called costly if it at least doubles a cuboid's rows. No more than this many are named.
const NAMED_DIMENSIONS: usize = 3;

pub struct Estimate {
    pub dimensions: String,
    pub rows: u64,
    pub bytes: u64,
    /// The dimensions that multiply its rows most, and by how much.
    pub costly: Vec<(String, f64)>,
}

/// One for each cuboid, largest first.
pub fn estimate(
    cubes: &Cubes,
    record: Cube,
    snapshot: &Snapshot,
    progress: &dyn Progress,
) -> Result<Vec<Estimate>> {
    let model = Arc::new(Model::bind(Arc::new(record), snapshot, &cubes.state)?);
    let sizes = Sizes::of(cubes, &model, snapshot, progress)?;
    let cuboids = match leaves_choice(
        &model,
        cubes.store.list(snapshot, &model.tables[0])?.rows()?,
    ) {
        true => for_data(
            &Edition::draft(model.clone(), &cubes.store),
            &sizes,
            progress,
        )?,
        false => model.record.cuboids.clone(),
    };
    let estimate = |order: &Vec<u8>| {
        progress.check()?;
        let set = DimensionSet::of_order(order);
        let factor = |at: usize| {
            let others: Vec<usize> = sizes.axes_of(set.without(at)).collect();
            (model.labels([at]), sizes.fanout(at, &others))
        };
        let mut costly: Vec<_> = set
            .iter()
            .map(factor)
            .filter(|(_, factor)| *factor >= 2.0)
            .collect();
        costly.sort_by(|a, b| b.1.total_cmp(&a.1));
        costly.truncate(NAMED_DIMENSIONS);
        Ok(Estimate {
            dimensions: model.labels(order.iter().map(|&at| at.into())),
            rows: sizes.rows(set).round() as u64,
            bytes: sizes.bytes(order) as u64,
            costly,
        })
    };
    let mut estimates: Vec<Estimate> = cuboids.par_iter().map(estimate).collect::<Result<_>>()?;
    estimates.sort_by_key(|estimate| std::cmp::Reverse(estimate.bytes));
    Ok(estimates)
}
