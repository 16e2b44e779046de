//! `TABLESAMPLE`. Both methods keep each row by itself with the given chance.

use datafusion::common::DFSchema;
use datafusion::logical_expr::Operator;
use datafusion::sql::sqlparser::ast::{
    TableSample, TableSampleKind, TableSampleMethod, TableSampleQuantity,
};

use super::scope::Scope;
use super::select::filter;
use super::source::Source;
use crate::sql::scalar::{Term, call};
use crate::types::{PgType, Result, SqlState, unsupported};

impl Scope<'_> {
    pub fn sample(&self, source: Source, kind: &TableSampleKind) -> Result<Source> {
        let (TableSampleKind::AfterTableAlias(sample) | TableSampleKind::BeforeTableAlias(sample)) =
            kind;
        let TableSample {
            name: Some(TableSampleMethod::System | TableSampleMethod::Bernoulli),
            quantity:
                Some(TableSampleQuantity {
                    value, unit: None, ..
                }),
            seed: None,
            bucket: None,
            offset: None,
            ..
        } = &**sample
        else {
            return Err(unsupported(sample));
        };
        let percent = self
            .inner(&[], &DFSchema::empty())
            .scalar(value, "TABLESAMPLE")?;
        let percent = percent.argument_of("TABLESAMPLE", PgType::Float8)?;
        let known = percent
            .as_literal()
            .map(|value| f64::try_from(value.clone()));
        if known.is_some_and(|known| !known.is_ok_and(|known| (0.0..=100.0).contains(&known))) {
            return Err(
                SqlState::INVALID_SAMPLE.error("sample percentage must be between 0 and 100")
            );
        }
        let draw = call("random", Vec::new(), self.zone())?.arithmetic(
            Operator::Multiply,
            Term::integer(100),
            self.zone(),
        )?;
        Ok(Source {
            plan: filter(source.plan, draw.expr.lt(percent.expr))?,
            ..source
        })
    }
}
