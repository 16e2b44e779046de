//! `generate_series` of timestamps.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, TimestampMicrosecondArray};
use datafusion::arrow::datatypes::{IntervalMonthDayNanoType, TimestampMicrosecondType};
use serde::{Deserialize, Serialize};

use super::sets::{check_rows, no_step};
use crate::sql::scalar::calendar::zoned;
use crate::sql::scalar::{Kernel, Term, add_interval, interval_length, no_function, portable};
use crate::types::PgType::{self, Interval, Timestamp, Timestamptz};
use crate::types::{Result, Tz, lists};

/// The array of moments from a first to a last one by a step. Dates give `timestamptz`.
pub fn series(args: &[Term], zone: Tz) -> Result<Term> {
    let is_local = args[..2].iter().all(|end| end.fits(Timestamp))
        && args[..2].iter().any(|end| end.pg_type == Some(Timestamp));
    let moment = if is_local { Timestamp } else { Timestamptz };
    let typed = args.iter().zip([moment, moment, Interval]);
    let typed = typed.map(|(arg, to)| match arg.fits(to) {
        true => arg.clone().cast(to, zone),
        false => Err(no_function("generate_series", args)),
    });
    let steps = Steps((!is_local).then_some(zone));
    Ok(steps.call(typed.collect::<Result<_>>()?, moment.array()?))
}

/// Adds the step to each moment in turn, so a series from 31 January goes on from 29 February.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Steps(Option<Tz>);

portable!(Steps);

impl Kernel for Steps {
    fn name(&self) -> String {
        zoned("generate_series".into(), self.0)
    }

    fn evaluate(&self, args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
        let (mut values, mut lengths) = (Vec::new(), Vec::new());
        for row in 0..args[0].len() {
            if args.iter().any(|arg| arg.is_null(row)) {
                lengths.push(None);
                continue;
            }
            let end = |at: usize| args[at].as_primitive::<TimestampMicrosecondType>();
            let (mut at, last) = (end(0).value(row), end(1).value(row));
            let step = args[2]
                .as_primitive::<IntervalMonthDayNanoType>()
                .value(row);
            let (way, before) = (interval_length(step).cmp(&0), values.len());
            if way.is_eq() {
                return Err(no_step());
            }
            while at.cmp(&last) != way {
                values.push(at);
                check_rows(values.len() as i128)?;
                at = add_interval(at, step, self.0.unwrap_or(Tz::UTC))?;
            }
            lengths.push(Some(values.len() - before));
        }
        let values = TimestampMicrosecondArray::from(values);
        let values = values.with_data_type(args[0].data_type().clone());
        lists(Arc::new(values), &lengths)
    }
}
