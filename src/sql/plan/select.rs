//! `SELECT`: the select list, `DISTINCT` and `ORDER BY`, and the order of the other clauses.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, Filter, LogicalPlan, Sort, SortExpr};
use datafusion::sql::sqlparser::ast::{
    self, SelectItem, SelectItemQualifiedWildcardKind as Qualified,
};
use itertools::Itertools;

use super::distinct::{distinct_on, distinct_rows};
use super::from::object_name;
use super::group::aggregate;
use super::lateral::{arrays_in, expand};
use super::relation::{Output, Relation, field};
use super::row_order::with_order;
use super::scope::{Scope, missing_table};
use super::window::check_window_names;
use super::window_nodes::add_windows;
use crate::sql::scalar::{Term, ordinality};
use crate::sql::{column_name, statement::identifier};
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

/// An `ORDER BY` item, applied to `value`.
pub fn sort_key(value: Term, key: &ast::OrderByExpr) -> Result<SortExpr> {
    let ascending = key.options.asc.unwrap_or(true);
    let nulls_first = key.options.nulls_first.unwrap_or(!ascending);
    // Arrow would move the NULL elements too, which in PostgreSQL are always the greatest.
    let moves_elements = nulls_first == ascending && value.is(|of| of.element().is_some());
    refuse_clauses(&[
        (key.with_fill.is_some(), "WITH FILL"),
        (
            moves_elements,
            "ASC NULLS FIRST or DESC NULLS LAST on an array",
        ),
    ])?;
    Ok(value.order_key().expr.sort(ascending, nulls_first))
}

/// The columns of a result, followed by those that are only there to be sorted on.
pub struct SelectList {
    pub columns: Vec<Output>,
    shown: usize,
}

impl SelectList {
    pub fn new(columns: Vec<Output>) -> Self {
        let shown = columns.len();
        Self { columns, shown }
    }

    /// The result column that `key` means, if it is a position or a result column's name.
    pub fn find(&self, key: &ast::Expr, clause: &str) -> Result<Option<(usize, &Term)>> {
        let shown = self.columns[..self.shown].iter().enumerate();
        let mut shown = shown.map(|(index, column)| (&column.name, (index, &column.term)));
        match key {
            ast::Expr::Nested(key) => self.find(key, clause),
            ast::Expr::Identifier(name) => {
                let name = identifier(name);
                let mut named = shown
                    .filter(|column| *column.0 == name)
                    .map(|column| column.1);
                let first = named.next();
                match first.is_some_and(|first| named.any(|other| other.1 != first.1)) {
                    true => Err(SqlState::AMBIGUOUS_COLUMN
                        .error(format!("{clause} \"{name}\" is ambiguous"))),
                    false => Ok(first),
                }
            }
            ast::Expr::Value(value) if !matches!(value.value, ast::Value::Placeholder(_)) => {
                let position: usize = value.to_string().parse().map_err(|_| {
                    SqlState::SYNTAX_ERROR.error(format!("non-integer constant in {clause}"))
                })?;
                let column = shown.nth(position.wrapping_sub(1)).ok_or_else(|| {
                    SqlState::INVALID_COLUMN_REFERENCE.error(format!(
                        "{clause} position {position} is not in select list"
                    ))
                })?;
                Ok(Some(column.1))
            }
            ast::Expr::UnaryOp {
                op: ast::UnaryOperator::Minus,
                expr,
            } if matches!(&**expr, ast::Expr::Value(value) if matches!(value.value, ast::Value::Number(..))) => {
                Err(SqlState::INVALID_COLUMN_REFERENCE
                    .error(format!("{clause} position {key} is not in select list")))
            }
            _ => Ok(None),
        }
    }

    /// The column that holds `key`, which is added if there is none.
    fn index(&mut self, scope: &Scope, key: &ast::Expr, clause: &str) -> Result<usize> {
        if let Some((index, _)) = self.find(key, clause)? {
            return Ok(index);
        }
        let term = scope.term(key)?;
        let found = self.columns.iter().position(|column| column.term == term);
        Ok(found.unwrap_or_else(|| {
            let name = column_name(key);
            self.columns.push(Output { name, term });
            self.columns.len() - 1
        }))
    }

    pub fn sort_keys<'k>(
        &mut self,
        scope: &Scope,
        keys: &'k [ast::OrderByExpr],
    ) -> Result<Vec<(usize, &'k ast::OrderByExpr)>> {
        keys.iter()
            .map(|key| Ok((self.index(scope, &key.expr, "ORDER BY")?, key)))
            .collect()
    }

    /// Projects, removes duplicates and sorts. `distinct` lists the columns of `ON`, if any.
    pub fn finish(
        self,
        input: LogicalPlan,
        keys: &[(usize, &ast::OrderByExpr)],
        distinct: Option<Vec<usize>>,
    ) -> Result<Relation> {
        let hides = self.columns.len() > self.shown;
        let Relation {
            mut plan,
            mut columns,
        } = Relation::project(input, self.columns)?;
        let keys = keys.iter().unique_by(|key| key.0);
        let order: Vec<_> = keys
            .map(|(index, key)| {
                let value = Term::new(field(&plan, *index), columns[*index].term.type_or_text());
                sort_key(value, key)
            })
            .try_collect()?;
        plan = match distinct {
            None => plan,
            Some(on) if !on.is_empty() => distinct_on(plan, &on, order.clone())?,
            Some(_) if !hides => distinct_rows(plan)?,
            Some(_) => {
                return Err(SqlState::INVALID_COLUMN_REFERENCE.error(
                    "for SELECT DISTINCT, ORDER BY expressions must appear in select list",
                ));
            }
        };
        if !order.is_empty() {
            plan = LogicalPlan::Sort(Sort {
                expr: order,
                input: Arc::new(plan),
                fetch: None,
            });
        }
        columns.truncate(self.shown);
        match hides {
            true => Relation::project(plan, columns),
            false => Ok(Relation { plan, columns }),
        }
    }
}
