//! The five tables and how each grows with the scale.

use super::{dates, lineorder, lookups};
use crate::generate::Scale;
use crate::generate::rows::Table;

/// The highest key of each lookup table.
#[derive(Clone, Copy)]
pub(super) struct Keys {
    pub customers: i32,
    pub suppliers: i32,
    pub parts: i32,
}

pub(in crate::generate) fn tables(scale: Scale) -> Vec<Table> {
    let (customers, suppliers) = (scale.of(30_000), scale.of(2_000));
    let parts = if scale.0 < 1.0 {
        scale.of(200_000)
    } else {
        200_000 * (1 + scale.0.log2() as u64)
    };
    let keys = Keys {
        customers: customers as i32,
        suppliers: suppliers as i32,
        parts: parts as i32,
    };
    vec![
        lineorder::table(scale.of(1_500_000), keys),
        Table::new("customer", customers, lookups::customers),
        Table::new("supplier", suppliers, lookups::suppliers),
        Table::new("part", parts, lookups::parts),
        Table::new("dates", dates::DAYS, |rows, _| dates::columns(rows)),
    ]
}
