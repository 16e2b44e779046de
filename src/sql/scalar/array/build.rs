//! `ARRAY[...]`, subscripts, slices and concatenation.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, ListArray, UInt32Array};
use datafusion::arrow::compute::{interleave, take};
use datafusion::arrow::datatypes::Int32Type;

use crate::limits::MAX_ARRAY_ELEMENTS;
use crate::sql::scalar::{Kernel, Plain, Term, plain, unify};
use crate::types::{PgType, Result, SqlState, Tz, lists};

/// The places of one array's elements among the values of its column; none if it is NULL.
pub fn places(list: &ListArray, row: usize) -> Range<usize> {
    let offsets = list.value_offsets();
    match list.is_valid(row) {
        true => offsets[row] as usize..offsets[row + 1] as usize,
        false => 0..0,
    }
}

/// Makes an array for each row from the elements that `pick` lists, as a source and a place there.
pub fn gather<I: IntoIterator<Item = (usize, usize)>>(
    sources: &[&dyn Array],
    rows: usize,
    pick: impl Fn(usize) -> Option<I>,
) -> Result<ArrayRef> {
    let mut picked = Vec::new();
    let lengths = (0..rows).map(|row| {
        let before = picked.len();
        picked.extend(pick(row)?.into_iter().take(MAX_ARRAY_ELEMENTS + 1 - before));
        Some(picked.len() - before)
    });
    let lengths: Vec<_> = lengths.collect();
    if picked.len() > MAX_ARRAY_ELEMENTS {
        return Err(SqlState::LIMIT_EXCEEDED.error(format!(
            "the arrays of one batch of rows have more than {MAX_ARRAY_ELEMENTS} elements"
        )));
    }
    lists(interleave(sources, &picked)?, &lengths)
}

/// `ARRAY[...]`.
pub fn construct(elements: Vec<Term>, zone: Tz) -> Result<Term> {
    if elements.is_empty() {
        return Err(SqlState::INDETERMINATE_DATATYPE
            .error("cannot determine type of empty array")
            .hint("Cast it to the type that you want, as in ARRAY[]::integer[]."));
    }
    let (elements, pg_type) = unify("ARRAY", elements, zone)?;
    let kernel = plain!("array", |args, _| {
        let sources: Vec<_> = args.iter().map(AsRef::as_ref).collect();
        gather(&sources, args[0].len(), |row| {
            Some((0..args.len()).map(move |source| (source, row)))
        })
    });
    Ok(kernel.call(elements, pg_type.array()?))
}

/// The arguments of a kernel that subscripts: the array, its lower bound, and the subscripts.
fn subscripted(array: Term, subscripts: Vec<Term>) -> Result<(Vec<Term>, PgType)> {
    let pg_type = array.type_or_text();
    let element = pg_type.element().ok_or_else(|| {
        SqlState::DATATYPE_MISMATCH.error(format!("cannot subscript type {}", array.type_name()))
    })?;
    let mut args = vec![array, Term::integer(pg_type.lower_bound())];
    for subscript in subscripts {
        if !subscript.fits(PgType::Float8) {
            return Err(SqlState::DATATYPE_MISMATCH.error("array subscript must have type integer"));
        }
        args.push(subscript.cast(PgType::Int4, Tz::UTC)?);
    }
    Ok((args, element))
}

/// How far past the lower bound the subscript in `args[at]` is.
fn distance(args: &[ArrayRef], at: usize, row: usize) -> Option<i64> {
    let value = |at: usize| i64::from(args[at].as_primitive::<Int32Type>().value(row));
    args[at].is_valid(row).then(|| value(at) - value(1))
}

/// `array[index]`, which is NULL outside the bounds.
pub fn subscript(array: Term, index: Term) -> Result<Term> {
    let (args, element) = subscripted(array, vec![index])?;
    let kernel = plain!("subscript", |args, _| {
        let list = args[0].as_list::<i32>();
        let picked = (0..list.len()).map(|row| {
            let skip = distance(args, 2, row)?.try_into().ok()?;
            Some(places(list, row).nth(skip)? as u32)
        });
        Ok(take(list.values(), &picked.collect::<UInt32Array>(), None)?)
    });
    Ok(kernel.call(args, element))
}

/// `array[first:last]`, where either may be left out.
pub fn slice(array: Term, first: Option<Term>, last: Option<Term>) -> Result<Term> {
    let bounds = [(first, i32::MIN), (last, i32::MAX)];
    let bounds = bounds.map(|(bound, otherwise)| bound.unwrap_or(Term::integer(otherwise)));
    let (args, element) = subscripted(array, bounds.into())?;
    let kernel = plain!("slice", |args, _| {
        let list = args[0].as_list::<i32>();
        gather(&[list.values()], list.len(), |row| {
            let (skip, end) = (distance(args, 2, row)?.max(0), distance(args, 3, row)? + 1);
            let kept = places(list, row)
                .take(end.max(0) as usize)
                .skip(skip as usize);
            list.is_valid(row).then(|| kept.map(|at| (0, at)))
        })
    });
    Ok(kernel.call(args, element.array()?))
}

/// Joins two arrays of one type. Unlike with strings, a NULL one counts as empty.
pub const CONCATENATE: Plain = plain!("array_cat", |args, _| {
    let pair = [args[0].as_list::<i32>(), args[1].as_list::<i32>()];
    gather(
        &[pair[0].values(), pair[1].values()],
        args[0].len(),
        |row| {
            let side = move |side: usize| places(pair[side], row).map(move |at| (side, at));
            (pair[0].is_valid(row) || pair[1].is_valid(row)).then(|| side(0).chain(side(1)))
        },
    )
});
