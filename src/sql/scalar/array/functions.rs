//! The functions and operators that take or make arrays.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, StringViewArray, make_comparator,
};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::Int32Type;
use itertools::Itertools;

use super::build::{CONCATENATE, construct, gather, places};
use crate::sql::scalar::functions::typed;
use crate::sql::scalar::rows::text_at;
use crate::sql::scalar::{Kernel, Plain, Term, no_function, plain, strict, unify};
use crate::types::PgType::{self, Bool, Int4, Text};
use crate::types::{Error, Result, Tz, lists};

/// The number of elements in a list of anything.
pub const CARDINALITY: Plain = plain!("cardinality", |args, _| {
    let list = args[0].as_list::<i32>();
    let lengths: Int32Array = strict(args, |row| Ok(list.value_length(row)))?;
    Ok(Arc::new(lengths))
});

/// Plans an array function, if `name` is one for these arguments.
pub fn plan(name: &str, args: &[Term], zone: Tz) -> Result<Option<Term>> {
    let is_array = |term: &Term| term.is(|pg_type| pg_type.element().is_some());
    let wrapped = |term: &Term, like: &Term| {
        let element = like.type_or_text().element().unwrap_or(Text);
        construct(vec![term.clone().or_type(element, zone)?], zone)
    };
    let alike = |left: Term, right: Term| {
        let (pair, pg_type) =
            unify(name, vec![left, right], zone).map_err(|_| no_function(name, args))?;
        let element = pg_type.element().ok_or_else(|| no_function(name, args))?;
        Ok::<_, Error>((pair, element.array()?))
    };
    let joined = |left, right| alike(left, right).map(|(pair, to)| CONCATENATE.call(pair, to));
    let compared = |kernel: Plain, left, right, result| {
        let (pair, _) = alike(left, right)?;
        Ok::<_, Error>(kernel.call(pair.into_iter().map(Term::unpadded).collect(), result))
    };
    Ok(Some(match (name, args) {
        ("string_to_array", _) => {
            plain!("string_to_array", split).call(typed(name, args, &[Text; 3], 1)?, Text.array()?)
        }
        _ if !args.iter().any(is_array) => return Ok(None),
        ("cardinality", [_]) => CARDINALITY.call(args.to_vec(), Int4),
        ("array_lower" | "array_upper" | "array_length", [array, dimension])
            if dimension.fits(Int4) =>
        {
            let lower = array.type_or_text().lower_bound();
            let (first, step) = match name {
                "array_lower" => (lower, 0),
                "array_upper" => (lower - 1, 1),
                _ => (0, 1),
            };
            let dimension = dimension.clone().cast(Int4, zone)?;
            let args = vec![
                array.clone(),
                dimension,
                Term::integer(first),
                Term::integer(step),
            ];
            plain!("array_bound", bound).call(args, Int4)
        }
        ("array_to_string", [array, rest @ ..]) if is_array(array) => {
            let mut args = typed(name, rest, &[Text; 2], 1)?;
            args.insert(0, array.clone().printed_elements(zone)?);
            plain!("array_to_string", join).call(args, Text)
        }
        ("||" | "array_cat", [left, right])
            if [left, right]
                .iter()
                .all(|side| is_array(side) || side.pg_type.is_none()) =>
        {
            joined(left.clone(), right.clone())?
        }
        ("||" | "array_append", [array, last]) if is_array(array) => {
            joined(array.clone(), wrapped(last, array)?)?
        }
        ("||" | "array_prepend", [first, array]) => joined(wrapped(first, array)?, array.clone())?,
        ("array_remove", [array, value]) => {
            let (pair, result) = alike(array.clone(), wrapped(value, array)?)?;
            let mut args = pair.iter().cloned().map(Term::unpadded).collect_vec();
            if args[0] != pair[0] {
                args.push(pair[0].clone());
            }
            plain!("array_remove", remove).call(args, result)
        }
        ("array_position", [array, value]) => {
            let skipped = Term::integer(array.type_or_text().lower_bound());
            let kernel = plain!("array_position", position);
            compared(kernel, array.clone(), wrapped(value, array)?, Int4)?.arithmetic(
                datafusion::logical_expr::Operator::Plus,
                skipped,
                zone,
            )?
        }
        ("@>", [outer, inner]) | ("<@", [inner, outer]) => {
            let kernel = plain!("array_contains", |args, _| shared(args, true));
            compared(kernel, outer.clone(), inner.clone(), Bool)?
        }
        ("&&", [left, right]) => {
            let kernel = plain!("array_overlaps", |args, _| shared(args, false));
            compared(kernel, left.clone(), right.clone(), Bool)?
        }
        _ => return Ok(None),
    }))
}

/// `first + step * length`, of an array that has elements in the dimension.
fn bound(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let list = args[0].as_list::<i32>();
    let [dimension, first, step] = [1, 2, 3].map(|at| args[at].as_primitive::<Int32Type>());
    let bounds = dimension.iter().enumerate().map(|(row, dimension)| {
        let length = places(list, row).len() as i32;
        (length > 0 && dimension? == 1).then(|| first.value(row) + step.value(row) * length)
    });
    Ok(Arc::new(bounds.collect::<Int32Array>()))
}

/// The text in an argument that may be left out, or NULL.
fn optional(args: &[ArrayRef], at: usize, row: usize) -> Option<&str> {
    text_at(args.get(at)?, row)
}

fn join(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let list = args[0].as_list::<i32>();
    let elements = std::slice::from_ref(list.values());
    let joined: StringViewArray = strict(&args[..2], |row| {
        let shown = |at| optional(elements, 0, at).or(optional(args, 2, row));
        Ok(places(list, row)
            .filter_map(shown)
            .join(args[1].as_string_view().value(row)))
    })?;
    Ok(Arc::new(joined))
}

fn split(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let mut parts = Vec::new();
    let lengths = args[0]
        .as_string_view()
        .iter()
        .enumerate()
        .map(|(row, text)| {
            let own = match (text?, optional(args, 1, row)) {
                ("", _) => vec![],
                (text, None) => text.split_inclusive(|_| true).collect(),
                (text, Some("")) => vec![text],
                (text, Some(separator)) => text.split(separator).collect(),
            };
            let null = optional(args, 2, row);
            parts.extend(
                own.iter()
                    .map(|part| Some(*part).filter(|part| Some(*part) != null)),
            );
            Some(own.len())
        });
    let lengths = lengths.collect_vec();
    lists(Arc::new(StringViewArray::from_iter(parts)), &lengths)
}

/// Tells whether an element of the first list is not distinct from one of the second.
fn sameness(args: &[ArrayRef]) -> Result<impl Fn(usize, usize) -> bool> {
    let [left, right] = [0, 1].map(|at| args[at].as_list::<i32>().values());
    let compare = make_comparator(left, right, SortOptions::default())?;
    Ok(move |left, right| compare(left, right).is_eq())
}

/// The elements come from a third argument, if what is compared is not the array itself.
fn remove(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let (list, same) = (
        args.get(2).unwrap_or(&args[0]).as_list::<i32>(),
        &sameness(args)?,
    );
    gather(&[list.values()], list.len(), |row| {
        let unwanted = places(args[1].as_list(), row).start;
        let kept = places(list, row).filter(move |at| !same(*at, unwanted));
        list.is_valid(row).then(|| kept.map(|at| (0, at)))
    })
}

/// The number of elements before the wanted one.
fn position(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let same = sameness(args)?;
    let found = (0..args[0].len()).map(|row| {
        let wanted = places(args[1].as_list(), row).start;
        Some(places(args[0].as_list(), row).position(|at| same(at, wanted))? as i32)
    });
    Ok(Arc::new(found.collect::<Int32Array>()))
}

/// Whether the first array has `all` of the second's elements, or else any. NULL equals nothing.
fn shared(args: &[ArrayRef], all: bool) -> Result<ArrayRef> {
    let (outer, inner, same) = (args[0].as_list(), args[1].as_list(), sameness(args)?);
    let answers: BooleanArray = strict(args, |row| {
        let has = |wanted| {
            inner.values().is_valid(wanted) && places(outer, row).any(|at| same(at, wanted))
        };
        let mut wanted = places(inner, row);
        Ok(if all {
            wanted.all(has)
        } else {
            wanted.any(has)
        })
    })?;
    Ok(Arc::new(answers))
}
