//! Functions that return a set of rows. Each makes an array, and stands for its elements.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int32Array, Int64Array, StructArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::logical_expr::expr::Unnest;
use datafusion::logical_expr::{ColumnarValue, Expr, Volatility, create_udf};
use serde::{Deserialize, Serialize};

use super::build::{gather, places};
use super::functions::{CARDINALITY, plan};
use crate::limits::MAX_SERIES_ROWS;
use crate::sql::scalar::{Kernel, Term, call, no_function, plain, portable, unify};
use crate::types::PgType::{self, Int4, Int8};
use crate::types::{Error, Reg, Result, SqlState, Tz, lists, unsupported};

/// Plans a function that returns a set, if `name` is one. The term is an [`Expr::Unnest`].
pub fn set_function(name: &str, args: &[Term], zone: Tz) -> Result<Option<Term>> {
    let element = args.first().and_then(|first| first.pg_type?.element());
    let array = match (name, args, element) {
        ("unnest", [array], Some(_)) => array.clone(),
        ("generate_series", [_, _, _], _) if !args.iter().all(|arg| arg.fits(PgType::Float8)) => {
            super::moments::series(args, zone)?
        }
        ("generate_series", [_, _] | [_, _, _], _) => series(args, zone)?,
        ("generate_subscripts", [_, _], Some(_)) => {
            let bound = |bound| plan(bound, args, zone)?.ok_or_else(|| no_function(name, args));
            series(&[bound("array_lower")?, bound("array_upper")?], zone)?
        }
        ("information_schema._pg_expandarray", [array], Some(element)) => {
            let pair = PgType::Indexed(element.as_element()?);
            return Ok(Some(each(
                with_places(array.expr.clone(), element, pair),
                pair,
            )));
        }
        // No table is a partition, so none has ancestors.
        ("pg_partition_ancestors", [_], _) => Term::null(PgType::Reg(Reg::Class).array()?)?,
        _ => return Ok(None),
    };
    let element = array.type_or_text().element();
    Ok(element.map(|element| each(array.expr, element)))
}

fn each(array: Expr, element: PgType) -> Term {
    Term::new(Expr::Unnest(Unnest::new(array)), element)
}

/// The column of `WITH ORDINALITY`, which counts the rows of the longest of these arrays.
pub fn ordinality(arrays: Vec<Expr>, zone: Tz) -> Result<Term> {
    let length = |array| CARDINALITY.call(vec![Term::new(array, PgType::Void)], Int4);
    let longest = call("greatest", arrays.into_iter().map(length).collect(), zone)?;
    Ok(each(
        series(&[Term::integer(1), longest.cast(Int8, zone)?], zone)?.expr,
        Int8,
    ))
}

fn series(args: &[Term], zone: Tz) -> Result<Term> {
    if !args.iter().all(|arg| arg.fits(Int8)) {
        return Err(
            unsupported("generate_series of anything but integers and timestamps")
                .hint("Multiply a series of integers by the step."),
        );
    }
    let mut args = args.to_vec();
    args.resize(3, Term::integer(1));
    let (args, pg_type) = unify("generate_series", args, zone)?;
    let args = args.into_iter().map(|arg| arg.cast(Int8, zone));
    Ok(plain!("generate_series", count).call(args.collect::<Result<_>>()?, pg_type.array()?))
}

fn count(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    let (mut values, mut lengths) = (Vec::new(), Vec::new());
    for row in 0..args[0].len() {
        if args.iter().any(|arg| arg.is_null(row)) {
            lengths.push(None);
            continue;
        }
        let [first, last, step] =
            [0, 1, 2].map(|at| i128::from(args[at].as_primitive::<Int64Type>().value(row)));
        let length = (last - first + step)
            .checked_div(step)
            .ok_or_else(no_step)?;
        check_rows(values.len() as i128 + length)?;
        values.extend((0..length).map(|at| (first + at * step) as i64));
        lengths.push(Some(length.max(0) as usize));
    }
    let element = result.element().unwrap_or(Int8);
    lists(cast(&Int64Array::from(values), &element.arrow())?, &lengths)
}

pub fn no_step() -> Error {
    SqlState::INVALID_PARAMETER_VALUE.error("step size cannot equal zero")
}

pub fn check_rows(rows: i128) -> Result<()> {
    match rows > MAX_SERIES_ROWS as i128 {
        true => Err(SqlState::LIMIT_EXCEEDED
            .error(format!(
                "a computed series has more than {MAX_SERIES_ROWS} rows"
            ))
            .hint("One of integers in FROM with constant bounds has no limit.")),
        false => Ok(()),
    }
}

/// Pairs each element of `array` with its place, from 1.
fn with_places(array: Expr, element: PgType, pair: PgType) -> Expr {
    let pairs = move |args: &[ColumnarValue]| {
        let arrays = ColumnarValue::values_to_arrays(args)?;
        let list = arrays[0].as_list::<i32>();
        let own = |row| Some(places(list, row).map(|at| (0, at)));
        let values = gather(&[list.values()], list.len(), own)?;
        let lengths: Vec<_> = (0..list.len())
            .map(|row| Some(places(list, row).len()))
            .collect();
        let numbers = lengths
            .iter()
            .flatten()
            .flat_map(|length| 1..=*length as i32);
        let numbers = Arc::new(Int32Array::from_iter_values(numbers));
        let columns = vec![values.as_list::<i32>().values().clone(), numbers];
        let DataType::Struct(fields) = pair.arrow() else {
            unreachable!("a pair is a struct")
        };
        Ok(lists(
            Arc::new(StructArray::try_new(fields, columns, None)?),
            &lengths,
        )?
        .into())
    };
    let [from, to] = [element, pair].map(|of| DataType::new_list(of.arrow(), true));
    create_udf(
        "_pg_expandarray",
        vec![from],
        to,
        Volatility::Immutable,
        Arc::new(pairs),
    )
    .call(vec![array])
}

/// The field at `index` of a struct.
pub fn field_of(record: Expr, index: usize, pg_type: PgType) -> Term {
    Field(index).call(vec![Term::new(record, PgType::Void)], pg_type)
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Field(usize);

portable!(Field);

impl Kernel for Field {
    fn name(&self) -> String {
        format!("field_{}", self.0)
    }

    fn evaluate(&self, args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
        let is_null = datafusion::arrow::compute::is_null(&args[0])?;
        Ok(datafusion::arrow::compute::nullif(
            args[0].as_struct().column(self.0),
            &is_null,
        )?)
    }
}
