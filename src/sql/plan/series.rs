//! `generate_series` in `FROM`.

use datafusion::catalog::TableFunctionArgs;
use datafusion::common::DFSchema;
use datafusion::functions_table::generate_series;
use datafusion::logical_expr::lit;
use datafusion::sql::sqlparser::ast;

use super::call::{function_name, positional};
use super::from::{Source, expose};
use super::relation::{Output, Relation, field};
use super::scope::Scope;
use crate::sql::scalar::{Term, no_function, unify, unsupported};
use crate::sql::statement::identifier;
use crate::types::{PgType, Result, SqlState};

const NAME: &str = "generate_series";

impl Scope<'_> {
    pub fn table_function(
        &self,
        name: &ast::ObjectName,
        args: &[ast::FunctionArg],
        alias: Option<&ast::TableAlias>,
    ) -> Result<Source> {
        let (name, zone, empty) = (function_name(name)?, self.zone(), DFSchema::empty());
        let args = self.inner(&[], &empty).terms(positional(args)?)?;
        if name != NAME || !(2..=3).contains(&args.len()) {
            return Err(no_function(&name, &args));
        }
        if !args.iter().all(|arg| arg.fits(PgType::Int8)) {
            return Err(unsupported("generate_series of anything but integers")
                .hint("Add a series of integers to a date, or multiply an interval by it."));
        }
        let (args, pg_type) = unify(NAME, args, zone)?;
        let bounds: Option<Vec<i64>> = args.iter().map(Term::as_integer).collect();
        let bounds = bounds
            .ok_or_else(|| unsupported("generate_series of values that are not constants"))?;
        if bounds.get(2) == Some(&0) {
            return Err(SqlState::INVALID_PARAMETER_VALUE.error("step size cannot equal zero"));
        }
        let bounds: Vec<_> = bounds.into_iter().map(lit).collect();
        let call = TableFunctionArgs::new(&bounds, self.statement.planner.state);
        let series = generate_series().create_table_provider_with_args(call)?;
        let plan = super::scan(format!("{NAME}{bounds:?}"), series)?.build()?;
        let column = Output {
            name: alias.map_or(name, |alias| identifier(&alias.name)),
            term: Term::new(field(&plan, 0), PgType::Int8).cast(pg_type, zone)?,
        };
        expose(Relation::project(plan, vec![column])?, NAME, alias)
    }
}
