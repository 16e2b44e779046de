//! Reads only one end of a large cuboid, for a page of groups in the order that it is sorted by.
//!
//! ```sql
//! SELECT store, day, sum(price) FROM sales WHERE store > 90 GROUP BY 1, 2 ORDER BY 1, 2 LIMIT 100
//! ```
//!
//! reads a few stores from 91 on, and more if they have too few groups. Every group of a later
//! store would come after those.

use super::filter::Filter;
use super::run::Rolled;
use super::{BoundScan, Scan};
use crate::types::Result;

/// A cuboid of fewer rows is read whole in about a tenth of a millisecond.
const LEAST_ROWS: u64 = 1 << 14;

/// Asks for the first `count` groups in an order that starts with a dimension, with NULL as its greatest value.
#[derive(Clone, Copy)]
pub struct FirstGroups {
    pub dimension: usize,
    pub ascending: bool,
    pub count: usize,
}

impl FirstGroups {
    pub fn saves_work(self, scan: &Scan) -> bool {
        scan.rows() >= LEAST_ROWS
            && scan.edition.model.sort_order(scan.cuboid).first() == Some(&self.dimension)
    }

    pub fn roll_up(self, bound: &BoundScan, mut filters: Vec<Filter>) -> Result<Rolled> {
        let scan = &bound.scan;
        let all = scan.edition.merged(&scan.cubes, self.dimension)?;
        let span = Filter::on(self.dimension, &mut filters).span(&all.domain)?;
        // The values that should be enough, if so many of them have so many groups.
        let enough = |values: usize, groups: usize| {
            (1.25 * self.count as f64 * values as f64 / groups.max(1) as f64) as usize
        };
        let mut values = enough(all.domain.values.len(), scan.rows() as usize).max(1);
        loop {
            let taken = values.min(span.len()) as u32;
            let stretch = match self.ascending {
                true => span.start..span.start + taken,
                false => span.end - taken..span.end,
            };
            Filter::on(self.dimension, &mut filters).stretch = Some((all.clone(), stretch));
            let rolled = bound.roll_up_passing(&filters)?;
            if rolled.groups.count >= self.count || values >= span.len() {
                return Ok(rolled);
            }
            values = enough(values, rolled.groups.count).max(4 * values);
        }
    }
}
