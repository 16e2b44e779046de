//! Checks a new definition, and makes its catalog record.

use std::sync::Arc;

use datafusion::execution::SessionState;

use super::binder::Binder;
use super::{Model, groups, invalid, joins};
use crate::catalog::{Cube, Oid, Table};
use crate::limits::{MAX_CUBE_JOINS, MAX_DIMENSIONS};
use crate::sql::statement::CreateCube;
use crate::types::{Result, SqlState, Tz};

/// `tables` are those that the definition names, in order, and `zone` is the creating session's.
pub fn define(
    mut definition: CreateCube,
    oid: Oid,
    tables: Vec<Arc<Table>>,
    state: &SessionState,
    zone: Tz,
) -> Result<Cube> {
    definition.if_not_exists = false;
    if !definition
        .options
        .iter()
        .any(|(name, _)| name == "time_zone")
    {
        definition
            .options
            .push(("time_zone".into(), zone.name().into()));
    }
    Ok(Arc::unwrap_or_clone(
        bind_new(definition, oid, tables, state)?.record,
    ))
}

/// Checks a definition, and makes a model whose record knows of no earlier one.
pub(super) fn bind_new(
    definition: CreateCube,
    oid: Oid,
    tables: Vec<Arc<Table>>,
    state: &SessionState,
) -> Result<Model> {
    if definition.dimensions.len() > MAX_DIMENSIONS || definition.joins.len() > MAX_CUBE_JOINS {
        return Err(SqlState::LIMIT_EXCEEDED
            .error(format!("cube \"{}\" is too wide", definition.name))
            .detail(format!(
                "The limits are {MAX_DIMENSIONS} dimensions and {MAX_CUBE_JOINS} joins."
            ))
            .hint("Split it into several cubes."));
    }
    let mut record = Cube {
        oid,
        name: definition.name.clone(),
        statement: definition.stored_text()?,
        tables: tables.iter().map(|table| table.oid).collect(),
        cuboids: Vec::new(),
        stored_dimensions: Vec::new(),
        stored_states: Vec::new(),
        retired: Vec::new(),
        layout: 0,
        earlier_layouts: Default::default(),
        disabled: false,
        chosen: None,
        shipment: None,
    };
    let binder = Binder::new(&definition, tables, state)?;
    let mut model = binder.model(Arc::new(record.clone()))?;
    for derived in &definition.derived {
        joins::check_derived(&model, &binder.scalar(derived, "derived column")?)?;
    }
    if model.options.retention.is_some() && model.segment_by.is_none() {
        return Err(invalid("retention needs SEGMENT BY")
            .hint("Say which date or timestamp of the fact table makes a row old."));
    }
    record.cuboids = groups::listed(
        &model,
        &binder,
        &definition.groups,
        model.options.base_cuboid,
    )?;
    if let Some(unused) = groups::unused(&model, &record.cuboids).next() {
        return Err(invalid(format!(
            "dimension {} is in no cuboid",
            model.labels([unused])
        ))
        .hint("Include it in an aggregation group, or keep the base cuboid."));
    }
    model.record = Arc::new(record);
    Ok(model)
}
