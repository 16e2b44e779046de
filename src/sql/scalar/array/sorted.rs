//! Sorts the elements of each array.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, make_comparator};
use datafusion::arrow::compute::SortOptions;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::build::{gather, places};
use crate::sql::scalar::{Kernel, portable};
use crate::types::{PgType, Result};

/// An array's elements in order, or NULL if none is left.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sorted {
    #[serde(with = "Order")]
    pub order: SortOptions,
    pub keep_nulls: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SortOptions")]
struct Order {
    descending: bool,
    nulls_first: bool,
}

portable!(Sorted);

impl Kernel for Sorted {
    fn name(&self) -> String {
        let nulls = match (self.keep_nulls, self.order.nulls_first) {
            (false, _) => "_without_nulls",
            (true, true) => "_nulls_first",
            (true, false) => "",
        };
        let direction = if self.order.descending { "_desc" } else { "" };
        format!("sorted{direction}{nulls}")
    }

    fn evaluate(&self, args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
        let list = args[0].as_list::<i32>();
        let elements = list.values();
        let compare = make_comparator(elements, elements, self.order)?;
        gather(&[elements], list.len(), |row| {
            let kept = places(list, row).filter(|at| self.keep_nulls || elements.is_valid(*at));
            let sorted = kept.sorted_by(|left, right| compare(*left, *right));
            (sorted.len() > 0).then(|| sorted.map(|at| (0, at)))
        })
    }
}
