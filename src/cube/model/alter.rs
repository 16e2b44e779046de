//! Works out a cube's record after `ALTER CUBE`, such that its segments stay readable.

use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast;
use itertools::Itertools;

use super::binder::Binder;
use super::chosen::keep_chosen;
use super::define::bind_new;
use super::{Model, groups, invalid};
use crate::catalog::{Built, Cube};
use crate::cube::algebra::canonical;
use crate::sql::statement::{
    AggregationGroup, Alteration, CreateCube, NamedExpr, identifier, parse_expr,
};
use crate::types::{Result, SqlState};

/// A cube after a change.
pub struct Altered {
    pub record: Cube,
    /// Whether the segments still hold the rows that their ranges say. A new time zone can end that.
    pub keeps_segments: bool,
    /// Whether some dimension, measure or cuboid of the segments can no longer be read.
    pub is_lossy: bool,
}

pub fn alter(
    old: &Model,
    built: &Built,
    change: &Alteration,
    state: &SessionState,
) -> Result<Altered> {
    let definition = edited(old, change, state)?;
    let mut new = bind_new(
        definition.clone(),
        old.record.oid,
        old.tables.clone(),
        state,
    )?;
    if let Some(chosen) = old.record.chosen {
        let added = match change {
            Alteration::AddGroup(group) => {
                let binder = Binder::new(&definition, old.tables.clone(), state)?;
                groups::listed(&new, &binder, std::slice::from_ref(group), false)?
            }
            _ => Vec::new(),
        };
        keep_chosen(old, &mut new, chosen, added);
    }

    let columns = |model: &Model| {
        let dimensions = model.dimensions.iter().map(|d| d.column.clone());
        dimensions
            .chain(model.states.iter().map(|s| s.column.clone()))
            .collect_vec()
    };
    let mut taken = [columns(old), old.record.retired.clone()].concat();
    let mut rename = |column: &mut String, kept: Option<&String>| match kept {
        Some(kept) => column.clone_from(kept),
        None => {
            while taken.contains(column) {
                column.push('_');
            }
            taken.push(column.clone());
        }
    };
    for dimension in &mut new.dimensions {
        let same = old
            .dimensions
            .iter()
            .find(|d| d.canonical == dimension.canonical);
        rename(&mut dimension.column, same.map(|same| &same.column));
    }
    for state in &mut new.states {
        let same = old.state(&state.kind, &state.input);
        rename(&mut state.column, same.map(|at| &old.states[at].column));
    }
    let kept = columns(&new);
    let lost = columns(old)
        .into_iter()
        .filter(|column| !kept.contains(column))
        .collect_vec();

    let mut record = Cube {
        stored_dimensions: new.dimensions.iter().map(|d| d.column.clone()).collect(),
        stored_states: new.states.iter().map(|s| s.column.clone()).collect(),
        retired: [old.record.retired.as_slice(), &lost].concat(),
        layout: old.record.layout,
        earlier_layouts: old.record.earlier_layouts.clone(),
        disabled: match change {
            Alteration::Enable(is_on) => !is_on,
            _ => old.record.disabled,
        },
        ..Arc::unwrap_or_clone(new.record.clone())
    };
    if new.stored_layout() != old.stored_layout() {
        old.start_layout(built, &mut record);
    }
    let cuboids = new.stored_layout().cuboids;
    let is_covered = |old: &Vec<String>| {
        cuboids
            .iter()
            .any(|new| old.iter().all(|name| new.contains(name)))
    };
    let has_lost_cuboid = !old.stored_layout().cuboids.iter().all(is_covered);
    let rows = |model: &Model| {
        let joins = model.joins.iter().flat_map(|join| &join.conditions);
        joins
            .chain(&model.filter)
            .chain(&model.segment_by)
            .map(canonical)
            .collect_vec()
    };
    Ok(Altered {
        record,
        keeps_segments: rows(&new) == rows(old),
        is_lossy: !lost.is_empty() || has_lost_cuboid,
    })
}

fn edited(old: &Model, change: &Alteration, state: &SessionState) -> Result<CreateCube> {
    let before = Model::definition(&old.record)?;
    let binder = Binder::new(&before, old.tables.clone(), state)?;
    let mut definition = before.clone();
    match change.clone() {
        Alteration::AddDimension(dimension) => {
            if !old.options.base_cuboid {
                for group in &mut definition.groups {
                    group.includes.push(dimension.expr.clone());
                }
            }
            definition.dimensions.push(dimension);
        }
        Alteration::DropDimension(entry) => drop_dimension(&mut definition, old, &binder, &entry)?,
        Alteration::AddMeasure(measure) => definition.measures.push(measure),
        Alteration::DropMeasure(entry) => drop_measure(&mut definition, &binder, &entry)?,
        Alteration::AddGroup(group) => {
            // The first group ends the choice of cuboids by builds, so each dimension needs another to be in.
            if definition.groups.is_empty() {
                definition.groups.push(AggregationGroup {
                    includes: before.dimensions.iter().map(|d| d.expr.clone()).collect(),
                    max_dimensions: Some(1),
                    ..AggregationGroup::default()
                });
            }
            definition.groups.push(group);
        }
        Alteration::Set(options) => {
            let is_set = |name: &String| options.iter().any(|(set, _)| set == name);
            definition.options.retain(|(name, _)| !is_set(name));
            definition.options.extend(options);
        }
        Alteration::Rename(name) if name == definition.name => {
            return Err(SqlState::DUPLICATE_OBJECT.error(format!("cube \"{name}\" already exists")));
        }
        Alteration::Rename(name) => definition.name = name,
        Alteration::Enable(_) => {}
    }
    Ok(definition)
}

fn drop_dimension(
    definition: &mut CreateCube,
    old: &Model,
    binder: &Binder,
    entry: &ast::Expr,
) -> Result<()> {
    let dropped = binder.dimension(old, entry)?;
    let dropped = dropped.ok_or_else(|| lacks(definition, "dimension", entry))?;
    if definition.dimensions.len() == 1 {
        return Err(invalid(format!(
            "{entry} is the only dimension of cube \"{}\"",
            definition.name
        ))
        .hint("Add another first, or drop the cube."));
    }
    definition.dimensions.remove(dropped);
    for group in &mut definition.groups {
        for list in group.lists_mut() {
            list.retain(|entry| binder.dimension(old, entry).ok() != Some(Some(dropped)));
        }
        group.hierarchies.retain(|list| !list.is_empty());
        group.joints.retain(|list| !list.is_empty());
    }
    definition.groups.retain(|group| !group.includes.is_empty());
    Ok(())
}

fn drop_measure(definition: &mut CreateCube, binder: &Binder, entry: &ast::Expr) -> Result<()> {
    let count = definition.measures.len();
    if let ast::Expr::Identifier(name) = entry {
        definition
            .measures
            .retain(|measure| measure.name != Some(identifier(name)));
    } else {
        let wanted = binder.measure(entry)?;
        definition
            .measures
            .retain(|measure| binder.measure(&measure.expr).ok().as_ref() != Some(&wanted));
    }
    if definition.measures.len() == count {
        return Err(lacks(definition, "measure", entry));
    }
    if definition.measures.is_empty() {
        definition.measures.push(NamedExpr {
            expr: parse_expr("count(*)")?,
            name: None,
        });
    }
    Ok(())
}

fn lacks(definition: &CreateCube, noun: &str, entry: &ast::Expr) -> crate::types::Error {
    SqlState::UNDEFINED_OBJECT
        .error(format!(
            "{entry} is not a {noun} of cube \"{}\"",
            definition.name
        ))
        .hint("SHOW CREATE CUBE lists them.")
}
