//! Picks, by the words of their definitions alone, the cubes that are worth planning and trying.

use std::sync::Arc;

use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::grouping::Grouping;
use crate::catalog::Cube;
use crate::cube::algebra::relation_of;

/// The cubes that are tried though they do not name every column. One of them tells best what is
/// lacking, and a query may name a column that its answer does not depend on.
const NEAREST: usize = 8;

/// Of `cubes`, in their order, those that name all the columns that `grouping` reads of relation
/// `fact`, and the nearest of the others.
pub fn shortlist<'a>(
    cubes: Vec<&'a Arc<Cube>>,
    grouping: &Grouping,
    fact: usize,
) -> Vec<&'a Arc<Cube>> {
    if cubes.len() <= NEAREST {
        return cubes;
    }
    let wanted = (grouping.keys.iter())
        .chain(&grouping.aggregates)
        .chain(&grouping.block.conditions)
        .flat_map(Expr::column_refs)
        .filter(|column| relation_of(column) == Some(fact))
        .flat_map(|column| words(&column.name))
        .unique()
        .collect_vec();
    let lacking = |cube: &Cube| {
        let is_named =
            |word: &str| words(&cube.statement).any(|own| own.eq_ignore_ascii_case(word));
        wanted.iter().filter(|word| !is_named(word)).count()
    };
    let ranked = cubes.iter().map(|cube| lacking(cube)).zip(0..).sorted();
    let whole = ranked.clone().take_while(|(lacks, _)| *lacks == 0).count();
    let places = ranked.take(whole + NEAREST).map(|(_, at): (_, usize)| at);
    places.sorted().map(|at| cubes[at]).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    parts.filter(|word| !word.is_empty())
}
