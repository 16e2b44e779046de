//! Builds the plan that turns partial aggregates into a query's groups.
//!
//! ```sql
//! SELECT month(day), count(*) FROM facts GROUP BY 1            -- before
//!
//! SELECT k0, coalesce(sum(p0), 0) FROM (                       -- after
//!   SELECT month(d0) AS k0, rows AS p0 FROM cuboid
//!   UNION ALL                                                  -- in a hybrid read
//!   SELECT month(day), count(*) FROM uncounted_facts GROUP BY 1
//! ) GROUP BY 1
//! ```

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, lit};
use itertools::Itertools;

use super::refusal::{Refusal, Stage};
use super::split_aggregate::Split;
use crate::cube::measure::{Kind, bitmap_count, bitmap_of};
use crate::cube::scan::Reading;
use crate::cube::{Cubes, Edition};
use crate::sql::merged_value;
use crate::sql::statement::quote;
use crate::types::Result;

/// The column of partial rows that has this key.
pub fn key(at: usize) -> Column {
    Column::from_name(format!("k{at}"))
}

pub fn partial(at: usize) -> Column {
    Column::from_name(format!("p{at}"))
}

/// Projects `keys` and `partials` under the names that the merge knows them by.
pub fn partial_rows(
    input: LogicalPlanBuilder,
    keys: impl IntoIterator<Item = Expr>,
    partials: impl IntoIterator<Item = Expr>,
) -> Result<LogicalPlanBuilder> {
    let keys = keys
        .into_iter()
        .enumerate()
        .map(|(at, expr)| expr.alias(key(at).name));
    let partials = partials
        .into_iter()
        .enumerate()
        .map(|(at, expr)| expr.alias(partial(at).name));
    Ok(input.project(keys.chain(partials).collect_vec())?)
}

/// The partial aggregates of raw rows, in the same columns as a cuboid's.
pub fn raw_partials(
    cubes: &Cubes,
    edition: &Edition,
    input: LogicalPlanBuilder,
    keys: &[Expr],
    splits: &[Split],
) -> Result<LogicalPlanBuilder, Refusal> {
    let rows = partial_rows(
        input,
        keys.to_vec(),
        splits.iter().map(|split| split.argument.clone()),
    )?;
    let mut groups = (0..keys.len()).map(|at| Expr::from(key(at))).collect_vec();
    let (mut aggregates, mut results) = (Vec::new(), Vec::new());
    for (at, split) in splits.iter().enumerate() {
        let argument = Expr::from(partial(at));
        let function = match &split.kind {
            None => {
                groups.push(argument.clone());
                results.push(argument);
                continue;
            }
            Some(Kind::Set) => {
                let state = split.set_state().expect("a distinct count has one state");
                let ids = edition.value_ids(cubes, state)?.ok_or_else(|| {
                    let name = quote(edition.model.name());
                    let reason = format!(
                        "cube {name} has too many distinct values in a count to hold them beside raw rows; to bring it up to date: BUILD CUBE {name}"
                    );
                    Refusal::new(Stage::Segment, reason)
                })?;
                bitmap_of(ids, edition.model.states[state].input_type.clone())
            }
            Some(_) => split.aggregate.func.clone(),
        };
        let result = Column::from_name(format!("a{at}"));
        aggregates.push(function.call(vec![argument]).alias(&result.name));
        results.push(result.into());
    }
    let keys = (0..keys.len()).map(|at| key(at).into());
    Ok(partial_rows(
        rows.aggregate(groups, aggregates)?,
        keys,
        results,
    )?)
}

/// Groups partial rows by `groups`, which are over their keys.
pub fn merge(
    rows: LogicalPlanBuilder,
    groups: &[Expr],
    splits: &[Split],
    wanted: &DFSchema,
) -> Result<LogicalPlan> {
    let aggregates = splits.iter().enumerate().map(|(at, split)| {
        let distinct = split.kind.is_none() && split.aggregate.params.distinct;
        let call = AggregateFunction::new_udf(
            split.merge(),
            vec![partial(at).into()],
            distinct,
            None,
            Vec::new(),
            None,
        );
        Expr::AggregateFunction(call)
    });
    let merged = rows.aggregate(groups.to_vec(), aggregates.collect_vec())?;
    let mut columns = merged
        .schema()
        .columns()
        .into_iter()
        .map(Expr::from)
        .collect_vec();
    let first = columns.len() - splits.len();
    for (column, split) in columns[first..].iter_mut().zip(splits) {
        let state = if split.kind == Some(Kind::Set) {
            bitmap_count(column.clone())
        } else {
            column.clone()
        };
        *column = finish(state, split, merged.schema())?;
    }
    named_as(merged, columns, wanted)
}

/// The query's groups from a scan whose rows are already those groups.
pub fn project(
    scan: LogicalPlanBuilder,
    keys: Vec<Expr>,
    splits: &[Split],
    wanted: &DFSchema,
) -> Result<LogicalPlan> {
    let mut columns = keys;
    for split in splits {
        columns.push(finish(split.partial.clone(), split, scan.schema())?);
    }
    named_as(scan, columns, wanted)
}

/// Has a distinct count read its sets' sizes rather than the sets, which nothing will merge.
pub fn count_in_scan(split: &mut Split) -> Result<()> {
    let Some(state) = split.set_state() else {
        return Ok(());
    };
    let counted = split.partial.clone().transform_up(|node| {
        Ok(match node {
            Expr::Column(column) if Reading::of(&column) == Some(Reading::State(state)) => {
                Transformed::yes(Reading::Distinct(state).column().into())
            }
            Expr::Literal(ScalarValue::LargeBinary(None), _) => {
                Transformed::yes(lit(ScalarValue::Int64(None)))
            }
            other => Transformed::no(other),
        })
    });
    split.partial = counted.data()?;
    Ok(())
}

fn finish(state: Expr, split: &Split, schema: &DFSchema) -> Result<Expr> {
    let is_count =
        matches!(split.kind, Some(Kind::Nulls | Kind::Set)) && split.data_type == DataType::Int64;
    merged_value(state, &split.data_type, is_count, schema)
}

/// Projects `columns` with the names and types of the aggregate that they replace.
fn named_as(
    input: LogicalPlanBuilder,
    columns: Vec<Expr>,
    wanted: &DFSchema,
) -> Result<LogicalPlan> {
    let mut named = Vec::new();
    for (column, (qualifier, field)) in columns.into_iter().zip_eq(wanted.iter()) {
        named.push(
            column
                .cast_to(field.data_type(), input.schema())?
                .alias_qualified(qualifier.cloned(), field.name()),
        );
    }
    Ok(input.project(named)?.build()?)
}
