//! The entry point: plans a query and describes its columns and parameters.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::provider_as_source;
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast;

use super::edit::Edit;
use super::relation::{Relation, field};
use super::scope::{Scope, Statement, Visible};
use crate::sql::parameters::{no_parameter, parameter_index};
use crate::sql::scalar::Term;
use crate::types::{Error, PgType, Result, ResultColumn, SqlState, Tz};

/// The tables and views that a query can name.
pub trait Relations {
    fn relation(&self, schema: Option<&str>, name: &str) -> Result<Typed>;
}

/// The rows of a table or view, with PostgreSQL's type for each column.
#[derive(Clone)]
pub struct Typed {
    pub plan: LogicalPlan,
    pub types: Vec<PgType>,
}

/// A scan of `provider`. DataFusion takes two scans of one name for equal and may run only one, so
/// `identity` must differ wherever the rows do.
pub fn scan(identity: String, provider: Arc<dyn TableProvider>) -> Result<LogicalPlanBuilder> {
    Ok(LogicalPlanBuilder::scan(
        TableReference::bare(identity),
        provider_as_source(provider),
        None,
    )?)
}

/// Plans queries for one session.
pub struct Planner<'a> {
    pub state: &'a SessionState,
    pub relations: &'a dyn Relations,
    pub zone: Tz,
    /// The zone in which the text was written, which its literals are read in.
    pub literal_zone: Tz,
}

/// A query ready to be bound and optimized.
#[derive(Clone, Debug)]
pub struct Planned {
    /// Analyzed, and not optimized.
    pub plan: LogicalPlan,
    /// PostgreSQL's names, which may repeat, and the types of the plan's output.
    pub columns: Vec<ResultColumn>,
    pub parameters: Vec<PgType>,
}

impl Planner<'_> {
    /// Plans a query. A parameter with no declared type takes one from its context.
    pub fn query(&self, query: ast::Query, declared: &[Option<PgType>]) -> Result<Planned> {
        self.plan(declared, |scope| scope.query(&query))
    }

    /// Plans the source of an `INSERT`, cast to the types of the columns that it fills.
    pub fn insert_query(
        &self,
        query: ast::Query,
        declared: &[Option<PgType>],
        targets: &[PgType],
    ) -> Result<Planned> {
        let assign = |terms: Vec<Term>| {
            if terms.len() != targets.len() {
                return Err(
                    SqlState::SYNTAX_ERROR.error(match terms.len() > targets.len() {
                        true => "INSERT has more expressions than target columns",
                        false => "INSERT has more target columns than expressions",
                    }),
                );
            }
            let pairs = terms.into_iter().zip(targets);
            pairs
                .map(|(term, target)| term.assign(*target, self.zone))
                .collect()
        };
        self.plan(declared, |scope| {
            let relation = scope.query_with_rows(&query, &assign)?;
            let terms = assign(relation.terms())?;
            relation.with_terms(terms)
        })
    }

    /// Plans what a statement that changes rows does with each.
    pub fn edit(&self, edit: &Edit, declared: &[Option<PgType>]) -> Result<Planned> {
        self.plan(declared, |scope| {
            scope.with(edit.with, &|scope| scope.edit(edit))
        })
    }

    /// Plans a condition on `rows`, which it calls `table`. `names` are for the first columns.
    pub fn condition(
        &self,
        rows: &Typed,
        table: &str,
        names: &[Option<&str>],
        condition: &ast::Expr,
    ) -> Result<Expr> {
        let statement = Statement::new(self, &[]);
        let visible = |(at, name): (usize, &Option<&str>)| {
            Some(Visible {
                table: Some(table.into()),
                schema: None,
                name: (*name)?.into(),
                term: Term::new(field(&rows.plan, at), rows.types[at]),
                merged: false,
            })
        };
        let columns: Vec<_> = names.iter().enumerate().filter_map(visible).collect();
        let root = Scope::root(&statement);
        let planned = root
            .inner(&columns, rows.plan.schema())
            .condition(condition, "POLICY")?;
        match statement.parameters.get() {
            0 => Ok(planned),
            last => Err(no_parameter(&format!("${last}"))),
        }
    }

    fn plan(
        &self,
        declared: &[Option<PgType>],
        build: impl Fn(&Scope) -> Result<Relation>,
    ) -> Result<Planned> {
        let mut types = declared.to_vec();
        let relation = loop {
            let statement = Statement::new(self, &types);
            let relation = build(&Scope::root(&statement))?;
            let count = statement.parameters.get();
            types.resize(count, None);
            if settle_parameters(&relation.plan, &mut types)? {
                break relation;
            }
        };
        // The analyzer's own entry would also refuse the subqueries that run for each row.
        let (mut rules, options) = (
            self.state.analyzer().rules.iter(),
            self.state.config_options(),
        );
        let plan = rules.try_fold(relation.plan, |plan, rule| rule.analyze(plan, options));
        let columns = relation.columns.into_iter().map(|column| ResultColumn {
            pg_type: column.term.type_or_text(),
            name: column.name,
            origin: None,
        });
        Ok(Planned {
            columns: columns.collect(),
            plan: plan.map_err(refusal)?,
            parameters: types
                .iter()
                .map(|known| known.unwrap_or(PgType::Text))
                .collect(),
        })
    }
}

/// Names and types are settled before analysis, so what it rejects is valid but beyond DataFusion.
fn refusal(error: DataFusionError) -> Error {
    let mut error = Error::from(error);
    if error.state == SqlState::SYNTAX_ERROR {
        error.state = SqlState::FEATURE_NOT_SUPPORTED;
    }
    error
}

/// Records the type that each open parameter took, and tells whether all its uses agree.
///
/// Where they do not, the query is planned again with the first type other than `text` declared.
fn settle_parameters(plan: &LogicalPlan, types: &mut [Option<PgType>]) -> Result<bool> {
    let open: Vec<bool> = types.iter().map(Option::is_none).collect();
    let mut agree = true;
    let mut visit = |expr: &Expr| {
        if let Expr::Placeholder(parameter) = expr
            && let Some(index) = parameter_index(&parameter.id)
            && open.get(index) == Some(&true)
        {
            let used = parameter.field.as_deref().and_then(PgType::of_field);
            agree &= types[index].is_none() || types[index] == used;
            if matches!(types[index], None | Some(PgType::Text)) {
                types[index] = used;
            }
        }
        Ok(TreeNodeRecursion::Continue)
    };
    if open.contains(&true) {
        plan.apply_with_subqueries(|node| node.apply_expressions(|expr| expr.apply(&mut visit)))?;
    }
    Ok(agree)
}
