//! An imported cube and its tables are as their bundle has them. Only names and access can change.

use crate::catalog::{Cube, Source, Table};
use crate::cube::Model;
use crate::sql::statement::{Action, Alteration};
use crate::types::{Result, SqlState};

pub const CHANGE_AT_ORIGIN: &str =
    "Do that on the server that exported it, then export and import it again.";

pub fn check_not_imported(cube: &Cube) -> Result<()> {
    match cube.shipment {
        Some(_) => Err(SqlState::WRONG_OBJECT_TYPE
            .error(format!("cube \"{}\" is imported", cube.name))
            .hint(CHANGE_AT_ORIGIN)),
        None => Ok(()),
    }
}

/// The record of an imported cube after `ALTER CUBE`.
pub fn altered(old: &Cube, change: &Alteration) -> Result<Cube> {
    let mut cube = old.clone();
    match change {
        Alteration::Enable(is_on) => cube.disabled = !is_on,
        Alteration::Rename(name) => {
            let mut definition = Model::definition(old)?;
            definition.name.clone_from(name);
            (cube.statement, cube.name) = (definition.stored_text()?, definition.name);
        }
        _ => check_not_imported(old)?,
    }
    Ok(cube)
}

pub fn check_alterable(table: &Table, action: &Action) -> Result<()> {
    use Action::{
        AddKey, DropKey, ForceRowSecurity, Owner, Rename, RenameKey, RowSecurity, SetSchema,
    };
    match action {
        _ if table.source != Source::Shipped => Ok(()),
        Rename(_) | SetSchema(_) | Owner(_) | RowSecurity(_) | ForceRowSecurity(_) => Ok(()),
        AddKey(_) | DropKey { .. } | RenameKey { .. } => Ok(()),
        _ => Err(SqlState::WRONG_OBJECT_TYPE
            .error(format!(
                "this change cannot be made to imported table \"{}\"",
                table.name
            ))
            .hint(CHANGE_AT_ORIGIN)),
    }
}
