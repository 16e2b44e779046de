//! Reads a cuboid's parts and rolls the rows that pass up into groups.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use itertools::Itertools;
use rayon::prelude::*;

use super::BoundScan;
use super::filter::{CodeSet, Failures};
use super::select::{Level, Selection};
use crate::catalog::CuboidFile;
use crate::cube::cuboid::{Coded, Groups, Merged, Rollup, load_dimension, load_state};
use crate::cube::measure::{Phase, Values};
use crate::cube::model::StoredCuboid;
use crate::ops::{Grouper, KeyColumn, Rows, bits_for};
use crate::types::Result;

/// A read of more rows than this uses every core, and lets the thread's other clients move on.
const PARALLEL_ROWS: usize = 1 << 18;

/// Groups whose codes are places in the values of `keys`.
pub struct Rolled {
    pub groups: Groups,
    pub keys: Vec<Arc<Merged>>,
    /// Whether the one group is the total of no rows.
    pub is_void: bool,
}

struct Filter {
    dimension: usize,
    values: Arc<Merged>,
    passing: CodeSet,
    failures: Failures,
}

/// The selected rows of one part.
struct PartRead {
    part: usize,
    selection: Selection,
    keys: Vec<Arc<Coded>>,
    states: Vec<Arc<Values>>,
}

impl BoundScan {
    pub(super) fn roll_up(&self) -> Result<Rolled> {
        let scan = &self.scan;
        scan.edition.model.hits[scan.cuboid].fetch_add(1, Ordering::Relaxed);
        let filters = self.filters()?;
        let mut reads = Vec::new();
        for (at, (segment, part)) in scan.edition.parts().enumerate() {
            if self.reads(segment) {
                scan.edition.check_intact(segment)?;
                let (file, cuboid) = scan.file(part).expect("a fresh segment serves the scan");
                reads.extend(self.read(at, file, cuboid, &filters)?);
            }
        }

        let keys: Vec<_> = scan
            .keys
            .iter()
            .map(|&key| scan.edition.merged(&scan.cubes, key))
            .try_collect()?;
        let rows: usize = reads.iter().map(|read| read.selection.count()).sum();
        let start = || {
            let bits = keys.iter().map(|key| bits_for(key.values.len())).collect();
            let states = scan.states.iter().map(|&at| &scan.edition.model.states[at]);
            Rollup::new(Grouper::new(bits, 16 * rows + 4096), states, Phase::Merge)
        };
        let roll = |pieces: &[(&PartRead, Rows)]| {
            let mut rollup = start()?;
            for (read, rows) in pieces {
                let columns = read.keys.iter().zip(&keys);
                let columns = columns.map(|(own, all)| KeyColumn {
                    codes: &own.codes,
                    map: all.maps[read.part].as_deref(),
                });
                rollup.add(
                    &columns.collect_vec(),
                    &read.states.iter().map(Arc::as_ref).collect_vec(),
                    rows,
                )?;
            }
            if scan.is_total {
                rollup
                    .grouper
                    .assign(&[], &Rows::Range(0..1), &mut Vec::new());
            }
            rollup.finish()
        };
        let pieces = reads
            .iter()
            .flat_map(|read| read.selection.pieces().map(move |rows| (read, rows)))
            .collect_vec();
        let groups = if rows < PARALLEL_ROWS {
            roll(&pieces)?
        } else {
            tokio::task::block_in_place(|| {
                let shares = pieces.par_chunks(pieces.len().div_ceil(rayon::current_num_threads()));
                let mut rollup = start()?;
                for share in shares.map(roll).collect::<Result<Vec<_>>>()? {
                    rollup.add_groups(&share, 0..keys.len())?;
                }
                rollup.finish()
            })?
        };
        Ok(Rolled {
            groups,
            keys,
            is_void: rows == 0,
        })
    }

    fn filters(&self) -> Result<Vec<Filter>> {
        let scan = &self.scan;
        let mut filters = Vec::new();
        for &(dimension, ref test) in &scan.tests {
            let (values, mut failures) = (
                scan.edition.merged(&scan.cubes, dimension)?,
                Failures::default(),
            );
            let passing = test.passing(&values, &self.parameters, &mut failures)?;
            filters.push(Filter {
                dimension,
                values,
                passing,
                failures,
            });
        }
        for (ragged, (whole, _)) in scan.ragged.iter().zip(&self.periods) {
            let values = scan.edition.merged(&scan.cubes, ragged.dimension)?;
            let passing = CodeSet::of_times(&values, *whole);
            match filters
                .iter_mut()
                .find(|filter| filter.dimension == ragged.dimension)
            {
                Some(filter) => filter.passing = filter.passing.intersect(&passing),
                None => filters.push(Filter {
                    dimension: ragged.dimension,
                    values,
                    passing,
                    failures: Failures::default(),
                }),
            }
        }
        Ok(filters)
    }

    fn read(
        &self,
        part: usize,
        file: &CuboidFile,
        cuboid: &StoredCuboid,
        filters: &[Filter],
    ) -> Result<Option<PartRead>> {
        let scan = &self.scan;
        let model = &scan.edition.model;
        let load = |dimension: usize| load_dimension(&scan.cubes, model, &file.file, dimension);
        let mut narrowed = Vec::new();
        for filter in filters {
            let passing = filter.passing.within(filter.values.maps[part].as_deref());
            if passing.0.is_empty() {
                return Ok(None);
            }
            if !load(filter.dimension)?.is_within(passing.0[0].clone()) {
                narrowed.push((filter.dimension, passing));
            }
        }
        let passing = |dimension: usize| {
            narrowed
                .iter()
                .find(|(at, _)| *at == dimension)
                .map(|(_, set)| set)
        };
        let order = &cuboid.dimensions[..cuboid.sorted];
        let sought = order.iter().rposition(|&at| passing(at).is_some());
        let sought = sought.map_or(0, |last| last + 1);
        let (prefix, rest) = cuboid.dimensions.split_at(sought);
        let rest = rest
            .iter()
            .copied()
            .chain(model.declared()..model.dimensions.len());
        let columns = prefix
            .iter()
            .copied()
            .chain(rest.filter(|&at| passing(at).is_some()));
        let columns: Vec<_> = columns
            .map(|at| load(at).map(|column| (at, column)))
            .try_collect()?;
        let levels = columns.iter().map(|(at, column)| Level {
            codes: &column.codes,
            passing: passing(*at),
        });
        let selection = Selection::of(&levels.collect_vec(), sought, file.rows as usize);
        if selection.count() == 0 {
            return Ok(None);
        }

        for Filter {
            dimension,
            values,
            failures,
            ..
        } in filters.iter().filter(|f| !f.failures.codes.is_empty())
        {
            let column = load(*dimension)?;
            let used = selection
                .pieces()
                .flat_map(|rows| column.codes.gather(&rows));
            let used = used.map(|code| {
                values.maps[part]
                    .as_ref()
                    .map_or(code, |map| map[code as usize])
            });
            let used: std::collections::HashSet<u32> = used.collect();
            if let Some((_, error)) = failures.codes.iter().find(|(code, _)| used.contains(code)) {
                return Err(error.clone());
            }
        }
        let keys = scan.keys.iter().map(|&key| load(key)).try_collect()?;
        let states = scan
            .states
            .iter()
            .map(|&at| load_state(&scan.cubes, model, &file.file, at))
            .try_collect()?;
        Ok(Some(PartRead {
            part,
            selection,
            keys,
            states,
        }))
    }
}
