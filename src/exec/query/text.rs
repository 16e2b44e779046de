//! A query as text, which finds its plan by its shape without being parsed.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast;
use tokio::task::block_in_place;

use super::cache::Plan;
use super::execute::{plan, start};
use super::results::kept_or;
use crate::exec::dispatch::Description;
use crate::exec::log::Text;
use crate::exec::{Context, Database, Routing, Rows};
use crate::sql::shape::{Shape, lift_literals};
use crate::sql::statement::parse_query;
use crate::sql::{no_parameter, parameter_index};
use crate::types::{Format, PgType, Result, parse_value};

pub struct QueryText {
    sql: String,
    shape: Shape<'static>,
}

impl QueryText {
    /// `sql`, if it is one query.
    pub fn of(sql: &str) -> Option<Self> {
        Shape::of(sql).map(|shape| Self {
            sql: sql.into(),
            shape: shape.into_owned(),
        })
    }

    /// Whether text of this shape has been seen to parse.
    pub fn is_known(&self, database: &Database) -> bool {
        database.plans.lifted.contains_key(&self.shape.key)
    }

    pub fn describe(&self, context: &Context, declared: &[Option<PgType>]) -> Result<Description> {
        let (plan, lifted) = self.plan(context, declared)?;
        let types = &plan.planned.parameters;
        Ok((
            types[..types.len() - lifted.len()].to_vec(),
            Some(plan.columns.clone()),
        ))
    }

    pub fn run(
        &self,
        context: &Context,
        declared: &[Option<PgType>],
        mut values: Vec<ScalarValue>,
    ) -> Result<Rows> {
        let began = Instant::now();
        let (plan, lifted) = self.plan(context, declared)?;
        let types = &plan.planned.parameters;
        if values.len() + lifted.len() < types.len() {
            return Err(no_parameter(&format!("${}", types.len() - lifted.len())));
        }
        for (&literal, &pg_type) in lifted.iter().zip(&types[values.len()..]) {
            let text = self.shape.literals[literal].text.as_bytes();
            values.push(parse_value(text, Format::Text, pg_type, context.zone)?);
        }
        let as_written = || self.plan_as_written(context, &types[..types.len() - lifted.len()]);
        let as_written = (!lifted.is_empty()).then_some(&as_written as _);
        let parameters = context.parameters(values);
        let start = || start(context, &plan, &parameters, as_written);
        let text = || Text::new(context, self.shape.text(&lifted), &self.sql, declared);
        Ok(kept_or(context, &plan, &parameters, start)?.logged(context, &plan, began, text))
    }

    /// Its plan with parameters for the lifted literals, and then without if there are any.
    pub fn plans(
        &self,
        context: &Context,
        declared: &[Option<PgType>],
    ) -> Result<Vec<LogicalPlan>> {
        let (plan, lifted) = self.plan(context, declared)?;
        let types = &plan.planned.parameters;
        let as_written = || self.plan_as_written(context, &types[..types.len() - lifted.len()]);
        let as_written = (!lifted.is_empty()).then(as_written).transpose()?;
        Ok([&plan]
            .into_iter()
            .chain(&as_written)
            .map(|plan| plan.planned.plan.clone())
            .collect())
    }

    /// The plan for this very text, whose own parameters have these types.
    fn plan_as_written(&self, context: &Context, types: &[PgType]) -> Result<Arc<Plan>> {
        let declared: Vec<_> = types.iter().copied().map(Some).collect();
        let (plans, key) = (
            &context.database.plans.plans,
            self.key(context, &declared, &[]),
        );
        if let Some(plan) = plans.get(&key) {
            return Ok(plan);
        }
        let plan = Arc::new(Plan::new(plan(
            context,
            parse_query(&self.sql)?,
            &declared,
        )?));
        plans.insert(key, plan.clone());
        Ok(plan)
    }

    /// The plan for this text, and the literals that are its last parameters.
    fn plan(
        &self,
        context: &Context,
        declared: &[Option<PgType>],
    ) -> Result<(Arc<Plan>, Arc<[usize]>)> {
        let cache = &context.database.plans;
        if let Some(lifted) = cache.lifted.get(&self.shape.key)
            && let Some(plan) = cache.plans.get(&self.key(context, declared, &lifted))
        {
            return Ok((plan, lifted));
        }
        block_in_place(|| {
            let mut query = parse_query(&self.sql)?;
            let mut types = declared.to_vec();
            types.resize(declared.len().max(last_parameter(&query)), None);
            let lifted: Arc<[usize]> =
                lift_literals(&mut query, &self.sql, &self.shape, types.len() + 1).into();
            types.extend(
                lifted
                    .iter()
                    .map(|&literal| self.shape.literals[literal].pg_type),
            );
            let planned = match context.planner().query(query, &types) {
                Ok(planned) => planned,
                // Some literals must be known to plan, and errors are to speak of what was written.
                Err(_) if !lifted.is_empty() => {
                    let planned = context.planner().query(parse_query(&self.sql)?, declared)?;
                    return Ok((Arc::new(Plan::new(planned)), Arc::default()));
                }
                Err(error) => return Err(error),
            };
            let plan = Arc::new(Plan::new(planned));
            cache
                .plans
                .insert(self.key(context, declared, &lifted), plan.clone());
            cache.lifted.insert(self.shape.key.clone(), lifted.clone());
            Ok((plan, lifted))
        })
    }

    fn key(&self, context: &Context, declared: &[Option<PgType>], lifted: &[usize]) -> Vec<u8> {
        let mut key = Vec::with_capacity(self.shape.key.len() + 128);
        context.write_names_key(&mut key);
        key.extend(
            [
                context.routing == Routing::Off,
                context.settings.row_security,
            ]
            .map(u8::from),
        );
        key.extend((declared.len() as u32).to_le_bytes());
        for pg_type in declared {
            key.extend(pg_type.map_or(0, PgType::oid).to_le_bytes());
            key.extend(pg_type.map_or(0, PgType::typmod).to_le_bytes());
        }
        let mut stays = vec![true; self.shape.literals.len()];
        lifted.iter().for_each(|&literal| stays[literal] = false);
        let literals = self
            .shape
            .literals
            .iter()
            .zip(stays)
            .filter(|(_, stays)| *stays);
        let texts = literals.map(|(literal, _)| literal.text.as_bytes());
        for text in [context.zone.name().as_bytes(), &self.shape.key]
            .into_iter()
            .chain(texts)
        {
            key.extend((text.len() as u32).to_le_bytes());
            key.extend_from_slice(text);
        }
        key
    }
}

/// The highest `n` of any `$n` in `query`, or 0.
fn last_parameter(query: &ast::Query) -> usize {
    let mut last = 0;
    let _ = ast::visit_expressions(query, |expr| {
        if let ast::Expr::Value(value) = expr
            && let ast::Value::Placeholder(id) = &value.value
        {
            last = last.max(parameter_index(id).map_or(0, |index| index + 1));
        }
        ControlFlow::<()>::Continue(())
    });
    last
}
