//! Finds the blocks of one part that can have rows which pass a scan's filters, and those rows.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::Scan;
use super::code_set::CodeSet;
use super::filter::Filter;
use super::select::Selection;
use crate::catalog::Part;
use crate::cube::cuboid::{CuboidReader, Guide, Zones, load_domain};
use crate::cube::measure::Values;
use crate::cube::model::StoredCuboid;
use crate::ops::Codes;
use crate::types::Result;

pub struct PartRead<'a> {
    scan: &'a Scan,
    filters: &'a [Filter],
    /// The part's place among the edition's.
    part: usize,
    cuboid: &'a StoredCuboid,
    pub reader: CuboidReader<'a>,
    narrowed: Vec<Narrowed>,
}

/// A filter that some of the part's rows fail.
struct Narrowed {
    dimension: usize,
    /// Its place in the sort order, or past the dimensions if it has none.
    depth: usize,
    passing: CodeSet,
    zones: Arc<Zones>,
}

/// The selected rows of one block.
pub struct BlockRead {
    pub part: usize,
    pub selection: Selection,
    pub keys: Vec<Arc<Codes>>,
    pub states: Vec<Arc<Values>>,
}

impl<'a> PartRead<'a> {
    /// None if no row of the part can pass.
    pub fn new(
        scan: &'a Scan,
        filters: &'a [Filter],
        at: usize,
        part: &'a Part,
    ) -> Result<Option<Self>> {
        let model = &scan.edition.model;
        let (file, cuboid) = scan.file(part).expect("a fresh segment serves the scan");
        let (reader, mut narrowed) = (
            CuboidReader::new(&scan.cubes, model, part, file)?,
            Vec::new(),
        );
        for filter in filters {
            let domain = load_domain(&scan.cubes, model, part, filter.dimension)?;
            let passing = filter.passing(at, &domain)?;
            if !passing.overlaps(&domain.used) {
                return Ok(None);
            }
            if !passing.covers(&domain.used) {
                let depth = cuboid.dimensions[..cuboid.sorted]
                    .iter()
                    .position(|&at| at == filter.dimension);
                narrowed.push(Narrowed {
                    depth: depth.unwrap_or(cuboid.dimensions.len()),
                    dimension: filter.dimension,
                    zones: reader.zones(filter.dimension, &domain)?,
                    passing,
                });
            }
        }
        narrowed.sort_unstable_by_key(|filter| filter.depth);
        Ok(Some(Self {
            scan,
            filters,
            part: at,
            cuboid,
            reader,
            narrowed,
        }))
    }

    /// The blocks whose bounds allow a row to pass.
    pub fn blocks(&self) -> impl Iterator<Item = usize> {
        let may_pass = |&block: &usize| {
            (self.narrowed.iter()).all(|filter| filter.passing.overlaps(&filter.zones.0[block]))
        };
        (0..self.reader.blocks.count()).filter(may_pass)
    }

    pub fn read(&self, block: usize) -> Result<Option<BlockRead>> {
        let (scan, reader) = (self.scan, &self.reader);
        let selection = self.select(block)?;
        if selection.is_empty() {
            return Ok(None);
        }
        self.check_failures(block, &selection)?;
        Ok(Some(BlockRead {
            part: self.part,
            selection,
            keys: scan
                .keys
                .iter()
                .map(|&at| reader.codes(at, block))
                .try_collect()?,
            states: scan
                .states
                .iter()
                .map(|&at| reader.state(at, block))
                .try_collect()?,
        }))
    }

    fn select(&self, block: usize) -> Result<Selection> {
        let (reader, mut selection) =
            (&self.reader, Selection::all(self.reader.blocks.rows(block)));
        for Narrowed {
            dimension,
            depth,
            passing,
            zones,
        } in &self.narrowed
        {
            if selection.is_empty() || passing.covers(&zones.0[block]) {
                continue;
            }
            let order = self
                .cuboid
                .dimensions
                .get(..=*depth)
                .filter(|_| selection.has_only_ranges());
            let guide = order.map(|order| reader.guide(order, block)).transpose()?;
            let codes = || reader.codes(*dimension, block);
            match guide.as_deref() {
                Some(Guide::Runs { starts, codes }) => selection.test_runs(starts, codes, passing),
                Some(Guide::Ascending { starts }) => selection.seek(starts, &*codes()?, passing),
                Some(Guide::Rows) | None => selection.test_rows(&*codes()?, passing),
            }
        }
        selection.gather_short_ranges();
        Ok(selection)
    }

    /// Raises the error of a value for which a filter failed, if a selected row has it.
    fn check_failures(&self, block: usize, selection: &Selection) -> Result<()> {
        for filter in self.filters {
            let Some(tried) = filter
                .tried
                .as_ref()
                .filter(|tried| !tried.failures.is_empty())
            else {
                continue;
            };
            let (codes, map) = (
                self.reader.codes(filter.dimension, block)?,
                &tried.values.maps[self.part],
            );
            let used = selection.pieces().flat_map(|rows| codes.gather(&rows));
            let used = used.map(|code| map.as_ref().map_or(code, |map| map[code as usize]));
            let used: HashSet<u32> = used.collect();
            if let Some((_, error)) = tried.failures.iter().find(|(code, _)| used.contains(code)) {
                return Err(error.clone());
            }
        }
        Ok(())
    }
}
