//! What to compare in place of a value, where equal values may be held differently.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, ListArray};
use datafusion::logical_expr::Operator;

use super::decimal::numeric;
use super::interval_order::LENGTH;
use super::kernel::Kernel;
use super::plain::{Plain, plain};
use super::term::Term;
use super::text::each_row;
use crate::types::{PgType, Result, Tz};

/// Cuts the spaces off the end of each string, or of each element of an array.
pub const UNPAD: Plain = plain!("unpad", unpad);

fn unpad(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    if let Some(list) = args[0].as_list_opt::<i32>() {
        let (field, offsets, values, nulls) = list.clone().into_parts();
        let values = unpad(&[values], PgType::Text)?;
        return Ok(Arc::new(ListArray::try_new(field, offsets, values, nulls)?));
    }
    let texts = args[0].as_string_view();
    each_row(args, |row| Ok(texts.value(row).trim_end_matches(' ')))
}

/// Its values may be padded to several widths.
const MIXED: PgType = PgType::Bpchar(None);

impl Term {
    /// What to compare, sort or group by in place of this value.
    pub fn order_key(self) -> Self {
        match self.pg_type {
            Some(PgType::Interval) => LENGTH.call(vec![self], numeric(0)),
            _ => self.unpadded(),
        }
    }

    /// An equal value with no padding, if values of the type may be padded to several widths.
    pub fn unpadded(self) -> Self {
        match self.pg_type {
            Some(MIXED) => Self::new(UNPAD.call(vec![self], PgType::Text).expr, MIXED),
            Some(array) if array.element() == Some(MIXED) => UNPAD.call(vec![self], array),
            _ => self,
        }
    }

    /// Adding zero turns -0 into 0.
    pub fn one_zero(self) -> Result<Self> {
        match self.pg_type {
            Some(float @ (PgType::Float4 | PgType::Float8)) => {
                let zero = Self::integer(0).cast(float, Tz::UTC)?;
                self.arithmetic(Operator::Plus, zero, Tz::UTC)
            }
            _ => Ok(self),
        }
    }
}

/// Whether equal values of the type may be padded to several widths.
pub fn has_mixed_padding(pg_type: PgType) -> bool {
    pg_type.element().unwrap_or(pg_type) == MIXED
}

/// [`Term::unpadded`] of each value.
pub fn unpadded(values: &ArrayRef, pg_type: PgType) -> Result<ArrayRef> {
    match has_mixed_padding(pg_type) {
        true => unpad(std::slice::from_ref(values), pg_type),
        false => Ok(values.clone()),
    }
}
