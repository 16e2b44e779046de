//! The names of a block's columns, and expressions with other columns in them.

use std::collections::BTreeSet;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, Result, TableReference};
use datafusion::logical_expr::Expr;

pub(super) fn qualifier(relation: usize) -> TableReference {
    TableReference::bare(format!("r{relation}"))
}

/// The column `name` of a block's relation.
pub fn column_of(relation: usize, name: &str) -> Column {
    Column::new(Some(qualifier(relation)), name)
}

/// The relation that [`column_of`] was given.
pub fn relation_of(column: &Column) -> Option<usize> {
    column
        .relation
        .as_ref()?
        .table()
        .strip_prefix('r')?
        .parse()
        .ok()
}

/// The relations that `expr` reads.
pub fn relations_of(expr: &Expr) -> BTreeSet<usize> {
    expr.column_refs()
        .into_iter()
        .filter_map(relation_of)
        .collect()
}

/// `expr` with relation `n` called `numbers[n]`.
pub fn renumber(expr: &Expr, numbers: &[usize]) -> Result<Expr> {
    let renumbered = expr.clone().transform_up(|node| {
        Ok(
            match node
                .try_as_col()
                .and_then(|column| Some((relation_of(column)?, column)))
            {
                Some((old, column)) => {
                    Transformed::yes(column_of(numbers[old], &column.name).into())
                }
                None => Transformed::no(node),
            },
        )
    });
    renumbered.data()
}

/// `expr` with `new` wherever it has `old`.
pub fn replace(expr: &Expr, old: &Expr, new: &Expr) -> Result<Expr> {
    let replaced = expr.clone().transform_up(|node| {
        Ok(match node == *old {
            true => Transformed::yes(new.clone()),
            false => Transformed::no(node),
        })
    });
    replaced.data()
}

/// `expr` without aliases, and with each column of `schema` replaced by its entry in `columns`.
pub fn substitute(expr: &Expr, schema: &DFSchema, columns: &[Expr]) -> Result<Expr> {
    let replaced = expr.clone().transform_up(|node| {
        Ok(match node {
            Expr::Column(column) => {
                Transformed::yes(columns[schema.index_of_column(&column)?].clone())
            }
            Expr::Alias(alias) => Transformed::yes(*alias.expr),
            _ => Transformed::no(node),
        })
    });
    replaced.data()
}
