//! What the codes of a fact row stand for.

use itertools::Itertools;

use super::star::Star;
use crate::cube::algebra::relations_of;
use crate::cube::{Cubes, Model};
use crate::ops::{Codes, Dictionary, Formula, Grouper, KeyColumn, Rows, bits_for};
use crate::types::Result;

/// Something that each fact row is given one code for.
pub enum Axis {
    /// The row's segment.
    Period,
    /// A dimension that is worked out for each fact row.
    Dimension(usize, Formula),
    /// All the dimensions that read only this join's lookup. They are worked out once for each
    /// lookup row, and the code numbers their distinct combinations, which are usually few.
    Lookup {
        join: usize,
        code_of_row: Codes,
        count: usize,
        dimensions: Vec<(usize, Codes)>,
    },
}

/// The axes of a pass. The values of the lookups' dimensions go into `dictionaries` at once.
pub fn axes(
    cubes: &Cubes,
    model: &Model,
    star: &Star,
    dictionaries: &mut [Dictionary],
) -> Result<Vec<Axis>> {
    let mut axes = vec![Axis::Period];
    let mut of_lookups = model.joins.iter().map(|_| Vec::new()).collect_vec();
    for (at, dimension) in model.dimensions.iter().enumerate() {
        let formula = cubes.compile(model, &dimension.expr)?;
        // A value that cannot be worked out matters only if a fact row refers to its row.
        let of_lookup = match relations_of(&dimension.expr).into_iter().exactly_one() {
            Ok(relation @ 1..) => star.joins[relation - 1]
                .rows
                .evaluate(&formula)
                .ok()
                .zip(Some(relation - 1)),
            _ => None,
        };
        match of_lookup {
            Some((values, join)) => {
                of_lookups[join].push((at, Codes::U32(dictionaries[at].encode(&values)?)))
            }
            None => axes.push(Axis::Dimension(at, formula)),
        }
    }
    for (join, columns) in of_lookups.iter().enumerate() {
        let bits = columns
            .iter()
            .map(|(at, _)| bits_for(dictionaries[*at].count()))
            .collect();
        let (code_of_row, count, codes) = combine(columns, bits, star.joins[join].rows.rows);
        let dimensions = columns.iter().map(|(at, _)| *at).zip(codes).collect();
        let code_of_row = Codes::narrow(code_of_row.into_iter(), count);
        axes.push(Axis::Lookup {
            join,
            code_of_row,
            count,
            dimensions,
        });
    }
    Ok(axes)
}

/// Numbers the distinct combinations of some dimensions' codes in `rows` rows. Returns each row's
/// combination, their count, and each dimension's code for each combination.
pub fn combine<'c>(
    columns: impl IntoIterator<Item = &'c (usize, Codes)>,
    bits: Vec<u32>,
    rows: usize,
) -> (Vec<u32>, usize, Vec<Codes>) {
    let keys = columns
        .into_iter()
        .map(|(_, codes)| KeyColumn::from(codes))
        .collect_vec();
    let (mut grouper, mut combinations) = (Grouper::new(bits, rows), Vec::new());
    grouper.assign(&keys, &Rows::Range(0..rows), &mut combinations);
    (combinations, grouper.count(), grouper.codes())
}
