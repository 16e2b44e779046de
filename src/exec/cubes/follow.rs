//! Keeps a cube's statement meaning the same when the columns of one of its tables change.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{self, Expr, Ident};
use itertools::Itertools;
use tokio::task::block_in_place;

use crate::catalog::{Cube, Table};
use crate::cube::Model;
use crate::exec::Context;
use crate::sql::statement::{identifier, quote};
use crate::types::Result;

/// The record of `cube` once `altered` replaces its table, or none if it reads a dropped column.
pub fn follow_columns(
    context: &Context,
    cube: &Arc<Cube>,
    altered: &Table,
) -> Result<Option<Cube>> {
    let edition = block_in_place(|| context.database.cubes.edition(&context.snapshot, cube))?;
    let (model, mut definition) = (&edition.model, Model::definition(cube)?);
    let dimensions = definition
        .dimensions
        .iter()
        .filter_map(|dimension| dimension.name.clone())
        .collect_vec();
    let names = Names {
        model,
        altered,
        dimensions: &dimensions,
    };
    let mut groups = std::mem::take(&mut definition.groups);
    let entries = groups
        .iter_mut()
        .flat_map(|group| group.lists_mut().flatten());
    let entries = entries.filter(
        |entry| !matches!(entry, Expr::Identifier(name) if dimensions.contains(&identifier(name))),
    );
    for expr in definition.exprs_mut().chain(entries) {
        if ast::visit_expressions_mut(expr, |part| names.rewrite(part)).is_break() {
            return Ok(None);
        }
    }
    definition.groups = groups;
    Ok(Some(Cube {
        statement: definition.to_string(),
        stored_dimensions: model
            .dimensions
            .iter()
            .map(|dimension| dimension.column.clone())
            .collect(),
        ..Cube::clone(cube)
    }))
}

struct Names<'a> {
    model: &'a Model,
    altered: &'a Table,
    /// The names that the statement gives to dimensions.
    dimensions: &'a [String],
}

impl Names<'_> {
    fn after(&self, relation: usize) -> &Table {
        let table = &self.model.tables[relation];
        if table.oid == self.altered.oid {
            self.altered
        } else {
            table
        }
    }

    /// Gives a reference its column's new name, qualified if that could now mean something else.
    fn rewrite(&self, expr: &mut Expr) -> ControlFlow<()> {
        let (alias, name) = match &*expr {
            Expr::Identifier(name) => (None, identifier(name)),
            Expr::CompoundIdentifier(parts) if let [.., alias, name] = &parts[..] => {
                (Some(identifier(alias)), identifier(name))
            }
            _ => return ControlFlow::Continue(()),
        };
        let (tables, aliases) = (&self.model.tables, &self.model.aliases);
        let mut candidates = (0..tables.len())
            .filter(|&at| alias.as_ref().is_none_or(|alias| *alias == aliases[at]));
        let Some((at, before)) = candidates.find_map(|at| Some((at, tables[at].column(&name)?)))
        else {
            return ControlFlow::Continue(());
        };
        let Some(after) = self.after(at).numbered(before.number) else {
            return ControlFlow::Break(());
        };
        let holders = (0..tables.len()).filter(|&at| self.after(at).column(&after.name).is_some());
        let is_taken = after.name != name && self.dimensions.contains(&after.name);
        *expr = match alias.is_some() || holders.count() > 1 || is_taken {
            true => Expr::CompoundIdentifier(vec![ident(&aliases[at]), ident(&after.name)]),
            false => Expr::Identifier(ident(&after.name)),
        };
        ControlFlow::Continue(())
    }
}

/// An identifier that prints as [`quote`] has it.
fn ident(name: &str) -> Ident {
    Ident::new(quote(name))
}
