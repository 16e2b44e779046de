//! Functions in `FROM`.

use datafusion::catalog::TableFunctionArgs;
use datafusion::functions_table::generate_series;
use datafusion::logical_expr::{Expr, lit};
use datafusion::sql::sqlparser::ast;

use super::access::fields;
use super::lateral::{Item, arrays_in, expand_alone};
use super::relation::{Output, Relation, field};
use super::scope::Scope;
use super::source::{Source, expose};
use crate::sql::scalar::{self, Term, ordinality, unify};
use crate::sql::statement::identifier;
use crate::types::{PgType, Result};

const SERIES: &str = "generate_series";

/// A function's call in `FROM`.
pub struct TableFunction<'a> {
    pub name: String,
    pub args: Vec<&'a ast::Expr>,
    pub with_ordinality: bool,
    pub alias: Option<&'a ast::TableAlias>,
}

impl Scope<'_> {
    /// Plans a call, whose arguments may name the columns of `left`.
    pub fn table_function(&self, call: TableFunction, left: &Source) -> Result<Item> {
        let TableFunction { name, alias, .. } = &call;
        let scope = self.inner(&left.columns, left.plan.schema());
        let args = call
            .args
            .iter()
            .map(|arg| scope.scalar(arg, "the arguments of a function in FROM"));
        let args = args.collect::<Result<Vec<_>>>()?;
        let table = name.rsplit('.').next().unwrap_or(name);
        let named = |term| Output {
            name: alias.map_or(table.to_owned(), |alias| identifier(&alias.name)),
            term,
        };
        if !call.with_ordinality {
            // A catalog that is read as a function goes by its name with the brackets.
            let relations = self.statement.planner.relations;
            if args.is_empty()
                && let Ok(source) = relations.relation(Some("pg_catalog"), &format!("{name}()"))
            {
                return expose(source.into(), table, *alias).map(Item::Apart);
            }
            if name == SERIES
                && let Some(series) = self.streamed_series(&args, named)?
            {
                return expose(series, table, *alias).map(Item::Apart);
            }
        }
        let value = |args| scalar::call(name, args, self.zone());
        let mut columns: Vec<_> = match args.len() {
            2.. if name == "unnest" => {
                let terms = args.into_iter().map(|array| value(vec![array]));
                terms
                    .map(|term| {
                        Ok(Output {
                            name: name.clone(),
                            term: term?,
                        })
                    })
                    .collect::<Result<_>>()?
            }
            _ => match value(args)?.or_text()? {
                record if record.is(|pg_type| matches!(pg_type, PgType::Indexed(_))) => {
                    let fields = fields(&record).into_iter();
                    fields
                        .map(|(name, term)| Output {
                            name: name.into(),
                            term,
                        })
                        .collect()
                }
                term => vec![named(term)],
            },
        };
        if call.with_ordinality {
            let term = match arrays_in(&columns)? {
                arrays if arrays.is_empty() => Term::new(lit(1i64), PgType::Int8),
                arrays => ordinality(arrays, self.zone())?,
            };
            columns.push(Output {
                name: "ordinality".into(),
                term,
            });
        }
        if columns
            .iter()
            .any(|column| Expr::any_column_refs(&column.term.expr))
        {
            return Item::lateral(columns, table, *alias);
        }
        expose(expand_alone(columns)?, table, *alias).map(Item::Apart)
    }

    /// A series with constant bounds, which is never held whole.
    fn streamed_series(
        &self,
        args: &[Term],
        named: impl Fn(Term) -> Output,
    ) -> Result<Option<Relation>> {
        let bounds: Option<Vec<i64>> = args.iter().map(Term::as_integer).collect();
        let Some(bounds @ ([_, _] | [_, _, ..=-1 | 1..])) = bounds.as_deref() else {
            return Ok(None);
        };
        let (_, pg_type) = unify(SERIES, args.to_vec(), self.zone())?;
        let bounds: Vec<_> = bounds.iter().copied().map(lit).collect();
        let call = TableFunctionArgs::new(&bounds, self.statement.planner.state);
        let series = generate_series().create_table_provider_with_args(call)?;
        let plan = super::scan(format!("{SERIES}{bounds:?}"), series)?.build()?;
        let term = Term::new(field(&plan, 0), PgType::Int8).cast(pg_type, self.zone())?;
        Relation::project(plan, vec![named(term)]).map(Some)
    }
}
