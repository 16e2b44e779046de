//! The quickest way to the rows of a block that have certain codes of one dimension.
//!
//! A *run* is a stretch of rows that agree on a dimension and on all that the block is sorted by before it.

use std::sync::Arc;

use crate::ops::{Codes, Rows};
use crate::storage::{Cached, Held};

/// A search costs about as much as testing this many codes.
const SEEK_CODES: usize = 48;

/// Runs of fewer rows than this, on average, are not worth listing.
const RUN_ROWS: usize = 4;

/// Lists of starts end with the number of rows.
pub enum Guide {
    /// Test the code of each run.
    Runs { starts: Vec<u32>, codes: Vec<u32> },
    /// Search the rows in each run of the dimension before, where the codes ascend.
    Ascending { starts: Vec<u32> },
    /// Test each row.
    Rows,
}

impl Cached for Guide {
    fn held(&self) -> Held {
        Held::Cuboid
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Runs { starts, .. } => 8 * starts.len(),
            Self::Ascending { starts } => 4 * starts.len(),
            Self::Rows => 0,
        }
    }
}

impl Guide {
    /// For the last of `columns`, which are the first that the block's `rows` are sorted by.
    pub fn of(columns: &[Arc<Codes>], rows: usize) -> Self {
        let mut is_start = vec![false; rows + 1];
        (is_start[0], is_start[rows]) = (true, true);
        let mut starts_after = |columns: &[Arc<Codes>]| -> Vec<u32> {
            for codes in columns {
                let mut last = codes.get(0);
                codes.zip(&Rows::Range(0..rows), &mut is_start, |is_start, code| {
                    *is_start |= code != std::mem::replace(&mut last, code);
                });
            }
            (0..)
                .zip(&is_start)
                .filter_map(|(row, &is)| is.then_some(row))
                .collect()
        };
        let (before, own) = columns.split_at(columns.len() - 1);
        let (outer, starts) = (starts_after(before), starts_after(own));
        if starts.len() > SEEK_CODES * (outer.len() - 1) {
            Self::Ascending { starts: outer }
        } else if RUN_ROWS * starts.len() <= rows {
            let codes = own[0].gather(&Rows::Picked(&starts[..starts.len() - 1]));
            Self::Runs { starts, codes }
        } else {
            Self::Rows
        }
    }
}
