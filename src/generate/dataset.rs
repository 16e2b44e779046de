//! The data sets that can be generated, and their sizes.

use std::path::Path;
use std::str::FromStr;

use super::write::{Written, write_table};
use super::{shop, ssb};
use crate::limits::MAX_GENERATED_SCALE;
use crate::types::Result;

/// A set of tables.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Dataset {
    /// The Star Schema Benchmark: 6 million fact rows at scale 1
    Ssb,
    /// The events of a marketplace: 30 million rows at scale 1
    Shop,
}

impl Dataset {
    /// Writes `NAME.parquet` in `folder` for each table, replacing any that is there.
    ///
    /// A crash leaves each of those files whole or as it was, and may leave a hidden temporary one.
    pub fn generate(self, scale: Scale, seed: u64, folder: &Path) -> Result<Vec<Written>> {
        std::fs::create_dir_all(folder)?;
        let tables = match self {
            Self::Ssb => ssb::tables(scale),
            Self::Shop => vec![shop::events(scale)],
        };
        let written = tables.iter().map(|table| write_table(table, seed, folder));
        written.collect()
    }
}

/// A scale factor: above 0, and at most [`MAX_GENERATED_SCALE`].
#[derive(Clone, Copy, Debug)]
pub struct Scale(pub(super) f64);

impl Scale {
    /// The size of something that has `at_one` members at scale 1. It is never 0.
    pub(super) fn of(self, at_one: u64) -> u64 {
        ((at_one as f64 * self.0).round() as u64).max(1)
    }
}

impl FromStr for Scale {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(factor) if factor > 0.0 && factor <= MAX_GENERATED_SCALE => Ok(Self(factor)),
            _ => Err(format!(
                "a scale is a number above 0 and at most {MAX_GENERATED_SCALE}"
            )),
        }
    }
}
