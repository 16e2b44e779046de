//! A field of a root cuboid's key: the code of an axis, without the dimensions that the cuboid lacks.

use itertools::Itertools;

use super::axis::{Axis, combine};
use super::coder::{CodedBatch, Coder};
use crate::ops::{Codes, KeyColumn, Rows, bits_for, sort_rows};
use crate::types::Result;

pub struct Component {
    axis: usize,
    lookup: Option<Reduced>,
    /// Each dimension that it stands for, with its code for each of the component's if they differ.
    pub dimensions: Vec<(usize, Option<Codes>)>,
}

/// The combinations of some of a lookup's dimensions. They are numbered in the cuboid's sort order, but
/// for that of a fact with no match, which is last. So that one costs nothing while there is none.
struct Reduced {
    join: usize,
    /// For each of the axis's codes.
    codes: Vec<u32>,
    count: usize,
}

impl Component {
    /// Those of a cuboid with the dimensions in `order`, in that order as far as they allow. The first is the segment.
    pub fn all(coder: &Coder, order: &[usize]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for (axis, kind) in coder.axes.iter().enumerate() {
            let (lookup, dimensions) = match kind {
                Axis::Period => (None, Vec::new()),
                Axis::Dimension(at, _) if order.contains(at) => (None, vec![(*at, None)]),
                Axis::Dimension(..) => continue,
                Axis::Lookup {
                    join,
                    count,
                    dimensions,
                    ..
                } => {
                    let kept = order
                        .iter()
                        .filter_map(|wanted| dimensions.iter().find(|(at, _)| at == wanted));
                    let (reduced, dimensions) = reduce(coder, *join, &kept.collect_vec(), *count)?;
                    (Some(reduced), dimensions)
                }
            };
            all.push(Self {
                axis,
                lookup,
                dimensions,
            });
        }
        all.sort_by_key(|component| {
            let first = component.dimensions.first();
            first.and_then(|(first, _)| order.iter().position(|at| at == first))
        });
        Ok(all)
    }

    pub fn key<'a>(&'a self, batch: &'a CodedBatch) -> KeyColumn<'a> {
        KeyColumn {
            codes: &batch.axes[self.axis],
            map: self.lookup.as_ref().map(|lookup| lookup.codes.as_slice()),
        }
    }

    /// The codes that it has had, where each axis has had as many as `counts` says.
    pub fn count(&self, coder: &Coder, counts: &[usize]) -> usize {
        match &self.lookup {
            Some(Reduced { join, count, .. }) => {
                count - usize::from(coder.references[*join].all_matched())
            }
            None => counts[self.axis],
        }
        .max(1)
    }

    /// Whether later facts are likely to bring new codes.
    pub fn grows(&self) -> bool {
        self.lookup.is_none()
    }
}

type Dimensions = Vec<(usize, Option<Codes>)>;

/// `kept` has some dimensions' codes for each of an axis's `count` codes, of which 0 is for no match.
fn reduce(
    coder: &Coder,
    join: usize,
    kept: &[&(usize, Codes)],
    count: usize,
) -> Result<(Reduced, Dimensions)> {
    let dictionaries = kept.iter().map(|(at, _)| coder.dictionaries[*at].read());
    let ranks: Vec<_> = dictionaries
        .map(|dictionary| dictionary.sorted().map(|sorted| sorted.ranks))
        .try_collect()?;
    let bits = ranks
        .iter()
        .map(|ranks| bits_for(ranks.len()))
        .collect_vec();
    let (combinations, count, columns) = combine(kept.iter().copied(), bits.clone(), count);
    let ranked = columns.iter().zip(&ranks).map(|(codes, ranks)| {
        let codes = codes.gather(&Rows::Range(0..count)).into_iter();
        Codes::U32(codes.map(|code| ranks[code as usize]).collect())
    });
    let ranked = ranked.collect_vec();
    let mut order = sort_rows(&ranked.iter().zip(bits).collect_vec(), count, count);
    order.retain(|&combination| combination != 0);
    order.push(0);
    let mut places = vec![0; count];
    (0..)
        .zip(&order)
        .for_each(|(place, &combination)| places[combination as usize] = place);
    let codes = combinations
        .iter()
        .map(|&combination| places[combination as usize])
        .collect();
    let dimensions = kept
        .iter()
        .zip(&columns)
        .map(|((at, _), codes)| (*at, Some(codes.take(&order))));
    Ok((Reduced { join, codes, count }, dimensions.collect()))
}
