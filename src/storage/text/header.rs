//! Matches the fields of a CSV file to the columns that are to be filled.

use itertools::Itertools;

use super::layout::Layout;
use super::names::{find_name, missing_column};
use crate::types::Result;

/// The name that a field goes by if its header gives none.
pub(super) fn unnamed(field: usize) -> String {
    format!("column{}", field + 1)
}

/// Each column's place in a row. This also tells the layout which fields a row must have.
pub(super) fn fields(
    layout: &mut Layout,
    columns: &[&str],
    is_copy: bool,
    must_match: bool,
    remarks: &mut Vec<String>,
) -> Result<Vec<Option<usize>>> {
    let (lines, by_position) = (&mut layout.lines, (0..columns.len()).map(Some).collect());
    lines.fields = columns.iter().map(|name| (*name).to_owned()).collect();
    let Some(header) = &layout.header else {
        return Ok(by_position);
    };
    let name = |(field, name): (usize, &String)| match name.trim() {
        "" => unnamed(field),
        name => name.to_owned(),
    };
    let names = header.iter().enumerate().map(name).collect_vec();
    let named = header
        .iter()
        .rposition(|name| !name.trim().is_empty())
        .map_or(0, |last| last + 1);
    let mut fields: Vec<_> = columns
        .iter()
        .map(|column| find_name(column, &names))
        .try_collect()?;
    // Of two columns with close names, a field belongs to the closer.
    for field in fields.iter().flatten().copied().duplicates().collect_vec() {
        let owner = find_name(&names[field], columns)?;
        let others = fields
            .iter_mut()
            .enumerate()
            .filter(|(at, _)| Some(*at) != owner);
        others.for_each(|(_, other)| *other = other.filter(|other| *other != field));
    }
    if let Some(missing) = fields.iter().position(Option::is_none) {
        let is_in_order = fields
            .iter()
            .enumerate()
            .all(|(at, field)| field.is_none_or(|field| field == at));
        if is_copy && !must_match && is_in_order && named == columns.len() {
            let name = columns[missing];
            remarks.push(format!(
                "the header has no column \"{name}\", so the fields are taken in order"
            ));
            return Ok(by_position);
        }
        if is_copy || fields.iter().all(Option::is_none) {
            return Err(missing_column(columns[missing], &header[..named]));
        }
    }
    let unused = (0..named).filter(|field| !fields.contains(&Some(*field)));
    let unused = unused
        .map(|field| format!("\"{}\"", names[field]))
        .join(", ");
    if !unused.is_empty() {
        remarks.push(format!("columns of the file that are left out: {unused}"));
    }
    let needed = fields
        .iter()
        .flatten()
        .fold(named, |needed, field| needed.max(field + 1));
    lines.fields = names[..needed].to_vec();
    Ok(fields)
}
