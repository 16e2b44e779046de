//! A query inside another statement, such as `DECLARE` or `COPY`. It shares the plan cache.

use datafusion::common::ScalarValue;

use super::dispatch::Description;
use super::origin::described;
use super::query::{self, QueryText};
use super::{Context, Rows};
use crate::sql::statement::parse_query;
use crate::types::{PgType, Result};

impl Context {
    pub(super) fn describe_query(
        &self,
        text: &str,
        declared: &[Option<PgType>],
    ) -> Result<Description> {
        if let Some(query) = QueryText::of(text) {
            return query.describe(self, declared);
        }
        let planned = query::plan(self, parse_query(text)?, declared)?;
        let columns = described(&planned);
        Ok((planned.parameters, Some(columns)))
    }

    pub(super) fn run_query(
        &self,
        text: &str,
        declared: &[Option<PgType>],
        parameters: &[ScalarValue],
    ) -> Result<Rows> {
        match QueryText::of(text) {
            Some(query) => query.run(self, declared, parameters.to_vec()),
            None => query::run(
                self,
                query::plan(self, parse_query(text)?, declared)?,
                parameters,
            ),
        }
    }
}
