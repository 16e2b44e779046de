//! The records of cubes and of what has been built for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CommitNumber, FileName, Oid, Shipment, TimeRange};
use crate::limits::WITNESS_ROWS;

/// A cube's definition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cube {
    pub oid: Oid,
    pub name: String,
    /// The `CREATE CUBE` statement, with its time zone written out.
    pub statement: String,
    /// The fact table, then each join's lookup table.
    pub tables: Vec<Oid>,
    /// For each cuboid, the positions of its dimensions in the order that it is sorted by.
    pub cuboids: Vec<Vec<u8>>,
    /// What cuboid files call each dimension, once a change may have made the statement say otherwise.
    pub stored_dimensions: Vec<String>,
    /// The same for each state.
    #[serde(default)]
    pub stored_states: Vec<String>,
    /// The stored names of dropped dimensions and states, which are never used again.
    #[serde(default)]
    pub retired: Vec<String>,
    /// The number of the layout that this definition builds. It grows when the files' contents change.
    #[serde(default)]
    pub layout: u32,
    /// By their numbers, the layouts that parts built before a change may still have.
    #[serde(default)]
    pub earlier_layouts: BTreeMap<u32, StoredLayout>,
    /// Whether queries and schedules pass it by.
    #[serde(default)]
    pub disabled: bool,
    /// How Orthant chose `cuboids`, unless they follow from the statement.
    #[serde(default)]
    pub chosen: Option<Chosen>,
    /// What came with it, if it was imported.
    #[serde(default)]
    pub shipment: Option<Arc<Shipment>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chosen {
    /// From the data alone, when the fact table had this many rows.
    ForRows(u64),
    FromLog,
}

/// What the files of a part hold, by the names of their columns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredLayout {
    /// For each file, its dimensions in the order that it is sorted by.
    pub cuboids: Vec<Vec<String>>,
    pub states: Vec<String>,
}

/// The aggregates of those fact rows that lie in `range` and in a file that was `consumed`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segment {
    pub range: TimeRange,
    /// Whether this only records that a stretch of time held no rows. Users do not see gaps.
    pub gap: bool,
    /// Whether its raw rows have expired. It is then their only copy, and never stale.
    #[serde(default)]
    pub sealed: bool,
    pub consumed: Consumed,
    /// One for each join, or none if no fact row lay in the range.
    pub lookups: Vec<LookupUse>,
    /// Each fact row is counted in exactly one part.
    pub parts: Vec<Part>,
    /// Microseconds since 1970.
    pub built_at: i64,
}

impl Segment {
    /// Every file that it needs.
    pub fn file_names(&self) -> impl Iterator<Item = &FileName> {
        let cuboids = self.parts.iter().flat_map(|part| &part.cuboids);
        let keys = self.lookups.iter().map(|lookup| &lookup.keys);
        cuboids.map(|cuboid| &cuboid.file).chain(keys)
    }
}

/// The files of the fact table that a build took account of.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Consumed {
    /// The rows of a managed table up to and including this commit.
    Commit(CommitNumber),
    /// Sorted versions of an external table's files: all that were there, and those that gave rows.
    Files {
        seen: Vec<u64>,
        used: Vec<u64>,
        /// For a sealed segment, in place of `used`. Sorted.
        #[serde(default)]
        givers: Vec<Giver>,
    },
    /// Segments that were stale have been merged into this one, which is stale in turn.
    Unknown,
}

/// An external file that gave a sealed segment rows. A later version of it would bring them again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Giver {
    /// A digest of its path.
    pub origin: u64,
    /// The version that gave them, unless several did.
    pub version: Option<u64>,
    pub rows: u64,
    #[serde(default)]
    pub witnesses: Option<Witnesses>,
}

/// A few of the rows that a file gave, by which they are known again under another path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Witnesses {
    /// The number of the table's last column at the time. Later ones are not in the fingerprints.
    pub last_column: i16,
    /// Some repeat if the file gave fewer rows.
    pub fingerprints: [u64; WITNESS_ROWS],
}

/// What a segment took from one lookup table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LookupUse {
    /// The version of the table's whole list of files.
    pub version: u64,
    /// Fingerprints of the keys that fact rows referred to, dangling ones included.
    pub keys: FileName,
    /// A digest of the used columns of the lookup rows that have those keys.
    pub digest: u64,
    /// The numbers of those columns, or none for those that the cube uses now.
    #[serde(default)]
    pub columns: Option<Vec<i16>>,
}

/// Every cuboid of a cube, over some of a segment's fact rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    /// The [`Cube::layout`] that it was built with.
    #[serde(default)]
    pub layout: u32,
    /// In the order of that layout's cuboids.
    pub cuboids: Vec<CuboidFile>,
    /// What went into each exact sum, by the name of its column.
    pub inputs: BTreeMap<String, InputRange>,
}

/// One cuboid of a part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CuboidFile {
    pub file: FileName,
    pub rows: u64,
    pub bytes: u64,
}

/// Bounds on the unscaled values that went into a sum.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct InputRange {
    pub min: i128,
    pub max: i128,
    pub has_nulls: bool,
}

impl InputRange {
    pub fn union(self, other: Self) -> Self {
        let has_nulls = self.has_nulls || other.has_nulls;
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            has_nulls,
        }
    }
}

/// A stretch of the append-only dictionary that gives ids to an exact distinct count's values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ValueFile {
    /// The name of the cuboid column whose bitmaps hold the ids.
    pub column: String,
    pub file: FileName,
}

/// What has been built for a cube.
#[derive(Clone, Debug, Default)]
pub struct Built {
    /// Sorted by range, and disjoint.
    pub segments: Vec<Arc<Segment>>,
    /// In the order of appending.
    pub values: Vec<ValueFile>,
}

impl Built {
    /// The segments that users see: all but the gaps.
    pub fn real(&self) -> impl DoubleEndedIterator<Item = &Arc<Segment>> + Clone {
        self.segments.iter().filter(|segment| !segment.gap)
    }

    /// Whether it is the only copy of some rows.
    pub fn has_sealed(&self) -> bool {
        self.real().any(|segment| segment.sealed)
    }
}
