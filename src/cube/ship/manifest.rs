//! What a bundle says of itself. It is a released format, and on import it is not trusted.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::catalog::{CuboidFile, LookupCopy, Origin, Part, StoredLayout, TimeRange};
use crate::limits::{MAX_BUNDLE_LAYOUTS, MAX_COLUMNS, MAX_CUBE_JOINS, MAX_CUBOIDS, MAX_DIMENSIONS};
use crate::sql::statement::{CreateCube, Statement, parse};
use crate::storage::Bundle;
use crate::types::{PgType, Result};

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub origin: Origin,
    /// The `CREATE CUBE` statement, whose `WHERE` includes the slice.
    pub(super) statement: String,
    /// The fact table, then each join's lookup. One that is joined twice is here twice.
    pub tables: Vec<ShippedTable>,
    /// These five are as in [`crate::catalog::Cube`].
    pub(super) stored_dimensions: Vec<String>,
    pub(super) stored_states: Vec<String>,
    pub(super) layout: u32,
    pub(super) cuboids: Vec<Vec<u8>>,
    pub(super) earlier_layouts: BTreeMap<u32, StoredLayout>,
    /// Sorted and disjoint. The times between them were not shipped.
    pub(super) segments: Vec<ShippedSegment>,
    /// For each join.
    pub(super) lookups: Vec<Option<LookupCopy>>,
    /// By a digest of the exporter's name for it, each file that the next export need not read.
    pub(super) sources: BTreeMap<u64, CuboidFile>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ShippedTable {
    pub identity: u64,
    pub schema: String,
    pub name: String,
    pub columns: Vec<(String, PgType)>,
    pub keys: Vec<ShippedKey>,
}

/// A key for tools to see.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShippedKey {
    pub name: String,
    pub columns: Vec<String>,
    pub is_primary: bool,
    /// For a foreign key: the place of a table in the manifest, and the columns there.
    pub target: Option<(usize, Vec<String>)>,
}

/// With no parts, it says that its times have no rows.
#[derive(Serialize, Deserialize)]
pub(super) struct ShippedSegment {
    pub range: TimeRange,
    pub parts: Vec<Part>,
    pub built_at: i64,
}

impl Manifest {
    pub fn read(bundle: &Bundle) -> Result<Self> {
        serde_json::from_slice(&bundle.manifest()?)
            .map_err(|error| bundle.damaged(format!("Its manifest cannot be read: {error}.")))
    }

    /// The cube's definition, if all that the manifest says fits it.
    pub fn definition(&self, bundle: &Bundle) -> Result<CreateCube> {
        let unfit = |what: &str| bundle.damaged(format!("Its manifest has the wrong {what}."));
        let statements = parse(&self.statement).map_err(|_| unfit("statement"))?;
        let Ok([Statement::CreateCube(definition)]) = <[_; 1]>::try_from(statements) else {
            return Err(unfit("statement"));
        };
        let (dimensions, joins) = (definition.dimensions.len(), definition.joins.len());
        let is_order = |order: &Vec<u8>| {
            order.iter().all_unique() && order.iter().all(|&at| usize::from(at) < dimensions)
        };
        let files = |layout: u32| match self.earlier_layouts.get(&layout) {
            Some(earlier) => earlier.cuboids.len(),
            None => self.cuboids.len() * usize::from(layout == self.layout),
        };
        let is_whole =
            |part: &Part| !part.cuboids.is_empty() && part.cuboids.len() == files(part.layout);
        let ranges = self.segments.iter().map(|segment| segment.range);
        let checks = [
            ("dimensions", dimensions <= MAX_DIMENSIONS),
            ("joins", joins <= MAX_CUBE_JOINS),
            ("tables", self.tables.len() == joins + 1),
            ("tables", self.tables.iter().all(ShippedTable::is_sound)),
            (
                "tables",
                self.tables
                    .first()
                    .is_some_and(|facts| facts.identity == self.origin.facts),
            ),
            ("lookups", self.lookups.len() == joins),
            (
                "dimensions",
                self.stored_dimensions.len() == dimensions + joins,
            ),
            (
                "columns",
                self.stored_dimensions
                    .iter()
                    .chain(&self.stored_states)
                    .all_unique(),
            ),
            (
                "cuboids",
                (1..=2 * MAX_CUBOIDS).contains(&self.cuboids.len()),
            ),
            ("cuboids", self.cuboids.iter().all(is_order)),
            ("layouts", !self.earlier_layouts.contains_key(&self.layout)),
            ("layouts", self.earlier_layouts.len() <= MAX_BUNDLE_LAYOUTS),
            ("parts", self.parts().all(is_whole)),
            ("segments", ranges.clone().all(|range| !range.is_empty())),
            (
                "segments",
                ranges.tuple_windows().all(|(a, b)| a.end <= b.start),
            ),
        ];
        match checks.iter().find(|(_, holds)| !holds) {
            Some((what, _)) => Err(unfit(what)),
            None => Ok(*definition),
        }
    }

    /// The number of segments that have rows.
    pub fn segment_count(&self) -> usize {
        let segments = self.segments.iter();
        segments.filter(|segment| !segment.parts.is_empty()).count()
    }

    /// The times that were not shipped.
    pub fn missing(&self) -> Vec<TimeRange> {
        let shipped = || self.segments.iter().map(|segment| segment.range);
        let sides = [TimeRange::NULL, TimeRange::NOT_NULL];
        sides.map(|side| side.subtract(shipped())).concat()
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.segments.iter().flat_map(|segment| &segment.parts)
    }

    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut CuboidFile> {
        let parts = self.segments.iter_mut().flat_map(|own| &mut own.parts);
        let copies = self.lookups.iter_mut().flatten();
        (parts.flat_map(|part| &mut part.cuboids)).chain(copies.map(|copy| &mut copy.file))
    }
}

impl ShippedTable {
    fn is_sound(&self) -> bool {
        let is_type = |pg_type: &PgType| !matches!(pg_type, PgType::Numeric(0 | 39.., _));
        let columns = self.columns.iter().map(|(name, _)| name);
        let keys = self.keys.iter().map(|key| &key.name);
        let mut names = columns.chain(keys).chain([&self.schema, &self.name]);
        names.all(|name| !name.is_empty() && !name.contains('\0'))
            && self.keys.len() <= MAX_COLUMNS
            && self.columns.iter().all(|(_, pg_type)| is_type(pg_type))
    }
}
