//! Tells late rows from sealed ones that have come back in a renamed or repacked file.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::Extents;
use super::extent::timed_batches;
use crate::catalog::{Consumed, Segment, TimeRange, Witnesses};
use crate::cube::time::HOUR;
use crate::cube::{Cubes, Model};
use crate::limits::WITNESS_ROWS;
use crate::ops::fingerprints;
use crate::storage::{Cached, DataFile, FileList, Owner, table_schema};
use crate::types::Result;

/// Some rows of a file, each as its fingerprint and its time. Sorted.
struct Rows(Vec<(u64, i64)>);

impl Cached for Rows {
    fn bytes(&self) -> usize {
        size_of_val(self.0.as_slice())
    }
}

impl Witnesses {
    /// Of a file's rows in `range`. The file is read once for all ranges.
    pub(super) fn of(
        cubes: &Cubes,
        model: &Model,
        file: &Arc<DataFile>,
        range: TimeRange,
    ) -> Result<Option<Self>> {
        let numbers = model.tables[0].columns.iter().map(|column| column.number);
        let last_column = numbers.clone().max().unwrap_or_default();
        let owner = format!(
            "{} witnesses {:?}",
            model.record.oid.0,
            numbers.collect_vec()
        );
        let sample = cubes.cache.get(Owner::named(&owner), file.version, || {
            let mut hours: HashMap<i64, BTreeSet<(u64, i64)>> = HashMap::new();
            read_rows(cubes, model, file, last_column, |row| {
                let least = hours.entry(row.1.div_euclid(HOUR)).or_default();
                if least.len() < WITNESS_ROWS {
                    least.insert(row);
                } else if least.last().is_some_and(|last| row < *last) && least.insert(row) {
                    least.pop_last();
                }
            })?;
            Ok(Rows(hours.into_values().flatten().sorted().collect()))
        })?;
        let within = sample.0.iter().filter(|(_, time)| range.contains(*time));
        let fingerprints = within.map(|row| row.0).cycle().next_array();
        Ok(fingerprints.map(|fingerprints| Self {
            last_column,
            fingerprints,
        }))
    }
}

/// The ranges of the sealed `segments` that have lost a file whose rows are now in other files.
pub(super) fn returned(
    cubes: &Cubes,
    model: &Model,
    segments: &[&Arc<Segment>],
    files: &FileList,
) -> Result<Vec<TimeRange>> {
    let mut departed = Vec::new();
    let by_origin: HashMap<_, _> = files.files.iter().map(|file| (file.origin, file)).collect();
    for &segment in segments {
        let Consumed::Files { givers, .. } = &segment.consumed else {
            continue;
        };
        for giver in givers {
            let has_left = match by_origin.get(&giver.origin) {
                Some(file) if giver.version == Some(file.version) => false,
                Some(file) => Extents::count(cubes, model, file, segment.range)? < giver.rows,
                None => true,
            };
            departed.extend(
                giver
                    .witnesses
                    .filter(|_| has_left)
                    .map(|own| (segment, own)),
            );
        }
    }
    let sought: HashSet<u64> = departed
        .iter()
        .flat_map(|(_, own)| own.fingerprints)
        .collect();
    let sought_digest = sought
        .iter()
        .fold(0, |sum: u64, one| sum.wrapping_add(*one));
    let bereft = (departed
        .iter()
        .map(|(segment, own)| (*segment, own.last_column)))
    .unique_by(|(segment, last_column)| (segment.range.start, *last_column));
    let mut found = HashSet::new();
    for (segment, last_column) in bereft {
        let owner = format!(
            "{} sought {last_column} {sought_digest}",
            model.record.oid.0
        );
        for file in files
            .files
            .iter()
            .filter(|file| !segment.consumed.has(file))
        {
            let extents = Extents::of(cubes, model, file)?;
            if !(extents.0.iter().flatten()).any(|times| times.overlaps(segment.range)) {
                continue;
            }
            let rows = cubes.cache.get(Owner::named(&owner), file.version, || {
                let mut rows = BTreeSet::new();
                read_rows(cubes, model, file, last_column, |row| {
                    rows.extend(sought.contains(&row.0).then_some(row));
                })?;
                Ok(Rows(rows.into_iter().collect()))
            })?;
            let within = rows.0.iter().filter(|row| segment.range.contains(row.1));
            found.extend(within.map(|row| row.0));
        }
    }
    departed.retain(|(_, own)| own.fingerprints.iter().all(|one| found.contains(one)));
    Ok(departed
        .iter()
        .map(|(segment, _)| segment.range)
        .dedup()
        .collect())
}

/// Gives `visit` each row's fingerprint, of the columns up to `last_column`, and its time.
fn read_rows(
    cubes: &Cubes,
    model: &Model,
    file: &Arc<DataFile>,
    last_column: i16,
    mut visit: impl FnMut((u64, i64)),
) -> Result<()> {
    let (table, Some(_)) = (&model.tables[0], &model.segment_by) else {
        return Ok(());
    };
    let places = (table.columns.iter()).positions(|column| column.number <= last_column);
    let schema = table_schema(table).project(&places.collect_vec())?;
    for timed in timed_batches(cubes, model, file, Some(schema), None)? {
        let (batch, times) = timed?;
        let rows = fingerprints(batch.columns())?.into_iter().zip(times);
        rows.for_each(&mut visit);
    }
    Ok(())
}
