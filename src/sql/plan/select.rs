//! `SELECT`: its items, and the order in which its clauses apply.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, Filter, LogicalPlan};
use datafusion::sql::sqlparser::ast::{
    self, SelectItem, SelectItemQualifiedWildcardKind as Qualified,
};
use itertools::Itertools;

use super::group::aggregate;
use super::lateral::{arrays_in, expand};
use super::relation::{Output, Relation};
use super::row_order::with_order;
use super::scope::{Scope, missing_table};
use super::select_list::SelectList;
use super::window::check_window_names;
use super::window_nodes::add_windows;
use crate::sql::column_name;
use crate::sql::scalar::ordinality;
use crate::sql::statement::{identifier, object_name};
use crate::types::{PgType, Result, SqlState, refuse_clauses, unsupported};

impl Scope<'_> {
    pub fn select(&self, select: &ast::Select, order_by: &[ast::OrderByExpr]) -> Result<Relation> {
        refuse_clauses(&[
            (select.into.is_some(), "SELECT INTO"),
            (select.top.is_some(), "TOP"),
            (select.exclude.is_some(), "EXCLUDE"),
            (!select.lateral_views.is_empty(), "LATERAL VIEW"),
            (select.prewhere.is_some(), "PREWHERE"),
            (!select.connect_by.is_empty(), "CONNECT BY"),
            (!select.cluster_by.is_empty(), "CLUSTER BY"),
            (!select.distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!select.sort_by.is_empty(), "SORT BY"),
            (select.qualify.is_some(), "QUALIFY"),
        ])?;
        let source = self.from(&select.from)?;
        let (mut plan, row_order) = with_order(&source.plan)?.unwrap_or((source.plan, Vec::new()));
        let schema = Arc::clone(plan.schema());
        let mut scope = self.inner(&source.columns, &schema);
        scope.windows = &select.named_window;
        scope.row_order = &row_order;
        check_window_names(scope.windows)?;
        if let Some(condition) = &select.selection {
            plan = filter(plan, scope.condition(condition, "WHERE")?)?;
        }
        let items = select.projection.iter().map(|item| scope.select_item(item));
        let mut list = SelectList::new(items.flatten_ok().collect::<Result<_>>()?);
        let rising = ast::OrderByExpr::from(ast::Ident::new("ordinality"));
        let mut keys = list.sort_keys(&scope, order_by)?;
        let distinct: Option<Vec<_>> = match &select.distinct {
            None | Some(ast::Distinct::All) => None,
            Some(ast::Distinct::Distinct) => Some(Vec::new()),
            Some(ast::Distinct::On(on)) => Some(
                on.iter()
                    .map(|key| list.index(&scope, key, "DISTINCT ON"))
                    .try_collect()?,
            ),
        };
        // PostgreSQL makes the sets after it has sorted the rows, unless a key needs them.
        let arrays = arrays_in(&list.columns)?;
        if !arrays.is_empty() {
            let indexes = keys.iter().map(|key| &key.0);
            let indexes = indexes.chain(distinct.iter().flatten());
            let keyed = indexes.map(|&at| list.columns[at].clone()).collect_vec();
            match &distinct {
                _ if keys.is_empty() || !arrays_in(&keyed)?.is_empty() => {}
                None => {
                    keys.push((list.columns.len(), &rising));
                    let (name, term) = (String::new(), ordinality(arrays, self.zone())?);
                    list.columns.push(Output { name, term });
                }
                Some(on) if on.is_empty() => {}
                Some(_) => {
                    return Err(unsupported("a set-returning function beside DISTINCT ON")
                        .hint("Move it to an outer query."));
                }
            }
        }
        let sets = scope.grouping_sets(&select.group_by, &mut list)?;
        let having = select.having.as_ref().map(|having| {
            scope
                .term(having)?
                .argument_of("HAVING", PgType::Bool)
                .map(|term| term.expr)
        });
        let plan = aggregate(plan, sets, having.transpose()?, &mut list.columns)?;
        let plan = add_windows(plan, &mut list.columns, &row_order)?;
        let plan = expand(plan, &mut list.columns, false)?;
        list.finish(plan, &keys, distinct)
    }

    pub fn select_item(&self, item: &SelectItem) -> Result<Vec<Output>> {
        let plain = |options: &ast::WildcardAdditionalOptions| options.to_string().is_empty();
        let (expr, name) = match item {
            SelectItem::UnnamedExpr(expr) => (expr, column_name(expr)),
            SelectItem::ExprWithAlias { expr, alias } => (expr, identifier(alias)),
            SelectItem::Wildcard(options) if plain(options) => return self.wildcard(None),
            SelectItem::QualifiedWildcard(Qualified::ObjectName(table), options)
                if plain(options) =>
            {
                return self.wildcard(object_name(table)?.pop());
            }
            other => return Err(unsupported(format!("\"{other}\" in a select list"))),
        };
        let term = self.term(expr)?;
        Ok(vec![Output { name, term }])
    }

    /// The columns that `*` or `table.*` stands for.
    pub fn wildcard(&self, table: Option<String>) -> Result<Vec<Output>> {
        let columns = self.columns.iter().filter(|column| match table {
            Some(_) => column.table == table,
            None => !column.merged,
        });
        let outputs = columns.map(|column| Output {
            name: column.name.clone(),
            term: column.term.clone(),
        });
        match (outputs.collect_vec(), &table) {
            (outputs, _) if !outputs.is_empty() => Ok(outputs),
            (_, Some(table)) => Err(missing_table(table)),
            (_, None) => {
                Err(SqlState::SYNTAX_ERROR.error("SELECT * with no tables specified is not valid"))
            }
        }
    }
}

pub fn filter(input: LogicalPlan, condition: Expr) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Filter(Filter::try_new(
        condition,
        Arc::new(input),
    )?))
}
