//! Picks the order that a cuboid is sorted by.

use super::Wanted;

/// `order` with the dimensions that `served` filters by first: by a few values, and then by a range.
/// The rows that such a query selects then lie together.
pub fn sort_order<'a>(
    mut order: Vec<u8>,
    served: impl Iterator<Item = &'a Wanted> + Clone,
) -> Vec<u8> {
    let score = |&at: &u8| {
        let each = served.clone().map(|Wanted { demand, weight }| {
            let has = [demand.points, demand.filtered].map(|set| u8::from(set.contains(at.into())));
            weight * f64::from(has[0] + has[1])
        });
        each.fold(0.0, |sum, score| sum + score)
    };
    order.sort_by(|a, b| score(b).total_cmp(&score(a)));
    order
}
