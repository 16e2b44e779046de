//! Writes a cube that would answer one aggregate, with other tables joined to its cuboid.

use super::{Grouping, Inside};
use crate::catalog::{Snapshot, Table};
use crate::cube::algebra::Relation;
use crate::sql::statement::quote;

/// A `CREATE CUBE` on `fact`, unless no cube could answer.
pub fn propose_cube(grouping: &Grouping, fact: &Relation, snapshot: &Snapshot) -> Option<String> {
    let table = fact.table.as_ref()?;
    let inside = Inside {
        relations: &[fact.number],
        joins: &[],
        name: &|column| quote(&column.name).to_string(),
    };
    let needs = inside.needs(grouping)?;
    let list = |texts: Vec<String>, otherwise: &str| match texts.is_empty() {
        true => otherwise.into(),
        false => texts.join(", "),
    };
    Some(format!(
        "CREATE CUBE {} FROM {} DIMENSIONS ({}) MEASURES ({})",
        quote(&free_names(table, snapshot).next()?),
        quote(&table.name),
        list(needs.dimensions, "true AS total"),
        list(needs.measures, "count(*)"),
    ))
}

/// Names for new cubes on a table.
pub fn free_names(table: &Table, snapshot: &Snapshot) -> impl Iterator<Item = String> {
    let names = (1..).map(|number| format!("{}_{number}", table.name));
    names.filter(|name| snapshot.cube(name).is_none())
}
