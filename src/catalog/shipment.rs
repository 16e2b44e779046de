//! The record of where an imported cube came from, and of the lookup rows that came with it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{CuboidFile, Oid};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shipment {
    pub origin: Origin,
    /// For each of the cube's tables, the names of the columns that the bundle declared.
    pub columns: Vec<Vec<String>>,
    /// For each join. The rows belong to the cube, so that several bundles can share a table.
    pub lookups: Vec<Option<LookupCopy>>,
    /// Its files by their names in the bundle, so that the next import can tell what is new.
    pub files: BTreeMap<String, CuboidFile>,
}

/// Which cube, or slice of one, a bundle holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// The [`super::Table::identity`] of its fact table.
    pub facts: u64,
    /// Its oid and its name on the server that exported it.
    pub cube: Oid,
    pub name: String,
    /// The condition of `EXPORT CUBE ... WHERE`, as SQL.
    pub slice: Option<String>,
}

/// Some columns of a lookup.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LookupCopy {
    pub columns: Vec<String>,
    /// If not, it has only the rows that a slice refers to.
    pub is_whole: bool,
    /// Whether a segment may have been built with earlier values of its rows.
    #[serde(default)]
    pub may_be_newer: bool,
    pub file: CuboidFile,
}

impl Origin {
    /// A cube stays the same when it is renamed, and when it is created again under its name.
    pub fn is_same(&self, other: &Self) -> bool {
        self.facts == other.facts
            && (self.cube == other.cube || self.name == other.name)
            && self.slice == other.slice
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cube \"{}\"", self.name)?;
        (self.slice.iter()).try_for_each(|slice| write!(f, " where {slice}"))
    }
}
