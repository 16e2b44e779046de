//! Reads a cuboid's parts and rolls the rows that pass up into groups.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use itertools::Itertools;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::BoundScan;
use super::filter::Filter;
use super::first_groups::FirstGroups;
use super::read::{BlockRead, PartRead};
use super::search::Search;
use crate::cube::cuboid::{Groups, Merged, Rollup};
use crate::cube::measure::Phase;
use crate::ops::{Grouper, KeyColumn, Rows, bits_for};
use crate::types::Result;

/// A read of more rows than this uses every core, and lets the thread's other clients move on.
const PARALLEL_ROWS: usize = 1 << 18;

/// So does one that searches blocks of more rows than this, and it then holds one block for each core.
const PARALLEL_SEARCHED_ROWS: usize = 1 << 22;

/// Groups whose codes are places in the values of `keys`.
pub struct Rolled {
    pub groups: Groups,
    pub keys: Vec<Arc<Merged>>,
    /// Whether the one group is the total of no rows.
    pub is_void: bool,
}

impl BoundScan {
    /// All the groups, or at least those that `first` asks for.
    pub(super) fn roll_up(&self, first: Option<FirstGroups>) -> Result<Rolled> {
        let (scan, filters) = (&self.scan, self.filters()?);
        scan.edition.model.hits[scan.cuboid].fetch_add(1, Ordering::Relaxed);
        match first.filter(|first| first.saves_work(scan)) {
            Some(first) => first.roll_up(self, filters),
            None => self.roll_up_passing(&filters),
        }
    }

    pub(super) fn roll_up_passing(&self, filters: &[Filter]) -> Result<Rolled> {
        let (scan, mut parts) = (&self.scan, Vec::new());
        for (at, (segment, part)) in scan.edition.parts().enumerate() {
            if self.reads(segment) {
                scan.edition.check_intact(segment)?;
                parts.extend(PartRead::new(scan, filters, at, part)?);
            }
        }
        let keys = scan
            .keys
            .iter()
            .map(|&key| scan.edition.merged(&scan.cubes, key));
        let keys: Vec<_> = keys.try_collect()?;

        let mut blocks = parts
            .iter()
            .flat_map(|part| part.blocks().map(move |block| (part, block)));
        let (mut reads, mut rows, mut searched) = (Vec::new(), 0, 0);
        let is_small = |rows, searched| rows < PARALLEL_ROWS && searched < PARALLEL_SEARCHED_ROWS;
        while is_small(rows, searched)
            && let Some((part, block)) = blocks.next()
        {
            searched += part.reader.blocks.rows(block);
            reads.extend(
                part.read(block)?
                    .inspect(|read| rows += read.selection.count()),
            );
        }
        let mut rollup = if is_small(rows, searched) {
            let mut rollup = self.rollup(&keys, rows)?;
            reads
                .iter()
                .try_for_each(|read| add(&mut rollup, &keys, read))?;
            rollup
        } else {
            tokio::task::block_in_place(|| self.share_out(&keys, reads, blocks.collect()))?
        };
        let is_void = rollup.grouper.count() == 0;
        if scan.is_total {
            rollup
                .grouper
                .assign(&[], &Rows::Range(0..1), &mut Vec::new());
        }
        Ok(Rolled {
            groups: rollup.finish()?,
            keys,
            is_void,
        })
    }

    /// One for about this many rows.
    fn rollup(&self, keys: &[Arc<Merged>], rows: usize) -> Result<Rollup> {
        let bits = keys
            .iter()
            .map(|key| bits_for(key.domain.values.len()))
            .collect();
        let states = self
            .scan
            .states
            .iter()
            .map(|&at| &self.scan.edition.model.states[at]);
        Rollup::new(Grouper::new(bits, 16 * rows + 4096), states, Phase::Merge)
    }

    /// Rolls up on every core what has been read, and the blocks that have not.
    fn share_out(
        &self,
        keys: &[Arc<Merged>],
        reads: Vec<BlockRead>,
        blocks: Vec<(&PartRead, usize)>,
    ) -> Result<Rollup> {
        let (reads, blocks) = (Mutex::new(reads), Mutex::new(blocks.into_iter()));
        let share = |_| {
            let mut rollup = self.rollup(keys, PARALLEL_ROWS)?;
            for read in std::iter::from_fn(|| reads.lock().pop()) {
                add(&mut rollup, keys, &read)?;
            }
            for (part, block) in std::iter::from_fn(|| blocks.lock().next()) {
                if let Some(read) = part.read(block)? {
                    add(&mut rollup, keys, &read)?;
                }
            }
            Ok(rollup)
        };
        let shares = (0..rayon::current_num_threads()).into_par_iter().map(share);
        let mut shares: Vec<Rollup> = shares.collect::<Result<_>>()?;
        let mut all = shares.pop().expect("there is a thread");
        for share in shares {
            all.add_groups(&share.finish()?, 0..keys.len())?;
        }
        Ok(all)
    }

    fn filters(&self) -> Result<Vec<Filter>> {
        let scan = &self.scan;
        let mut filters = Vec::with_capacity(scan.tests.len());
        for &(dimension, ref test) in &scan.tests {
            let values = || scan.edition.merged(&scan.cubes, dimension);
            filters.push(test.bind(dimension, &self.parameters, values)?);
        }
        for (ragged, &(whole, _)) in scan.ragged.iter().zip(&self.periods) {
            Filter::on(ragged.dimension, &mut filters)
                .searches
                .push(Search::Times(whole));
        }
        Ok(filters)
    }
}

fn add(rollup: &mut Rollup, keys: &[Arc<Merged>], read: &BlockRead) -> Result<()> {
    let columns = read.keys.iter().zip(keys).map(|(codes, all)| KeyColumn {
        codes,
        map: all.maps[read.part].as_deref(),
    });
    let (columns, states) = (
        columns.collect_vec(),
        read.states.iter().map(Arc::as_ref).collect_vec(),
    );
    (read.selection.pieces()).try_for_each(|rows| rollup.add(&columns, &states, &rows))
}
