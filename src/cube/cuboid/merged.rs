//! A dimension's values across several parts.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use itertools::Itertools;

use super::Domain;
use crate::ops::{Dictionary, SortedValues};
use crate::storage::{Cached, Held};
use crate::types::Result;

pub struct Merged {
    pub domain: Arc<Domain>,
    /// For each part, the place in `domain` of each of its codes; none where that is the code.
    pub maps: Vec<Option<Vec<u32>>>,
}

impl Cached for Merged {
    fn held(&self) -> Held {
        Held::Cuboid
    }

    fn bytes(&self) -> usize {
        self.domain.bytes() + 4 * self.maps.iter().flatten().map(Vec::len).sum::<usize>()
    }
}

impl Merged {
    /// A part that has no domain is never read for this dimension.
    pub fn of(parts: &[Option<Arc<Domain>>], data_type: &DataType) -> Result<Self> {
        if let Ok(only) = parts.iter().flatten().exactly_one() {
            return Ok(Self {
                domain: only.clone(),
                maps: vec![None; parts.len()],
            });
        }
        let (mut dictionary, mut codes) = (Dictionary::new(data_type.clone()), Vec::new());
        for part in parts {
            let own = part
                .as_ref()
                .map(|domain| dictionary.encode(&domain.values));
            codes.push(own.transpose()?.unwrap_or_default());
        }
        let SortedValues { values, ranks } = dictionary.sorted()?;
        let map = |codes: Vec<u32>| {
            (codes.len() < ranks.len())
                .then(|| codes.iter().map(|&code| ranks[code as usize]).collect())
        };
        let has_nulls = |part: &Arc<Domain>| part.used.len() == part.values.len();
        Ok(Self {
            maps: codes.into_iter().map(map).collect(),
            domain: Arc::new(Domain::new(values, parts.iter().flatten().any(has_nulls))),
        })
    }
}
