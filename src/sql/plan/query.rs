//! A whole query: `WITH`, the body, `VALUES` and `LIMIT`.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Values, lit};
use datafusion::sql::sqlparser::ast;
use recursive::recursive;

use super::lateral::{as_set, expand_alone};
use super::relation::Relation;
use super::scope::{Named, Scope};
use super::select_list::SelectList;
use super::source::rename;
use crate::sql::has_node;
use crate::sql::optimize::{is_random, shared_rows_of};
use crate::sql::scalar::{Term, common_type};
use crate::sql::statement::identifier;
use crate::types::{PgType, Result, SqlState, refuse_clauses, unsupported};

/// Gives types to a row of a `VALUES` list that is the whole query.
type RowRule<'a> = &'a dyn Fn(Vec<Term>) -> Result<Vec<Term>>;

type Body<'a> = &'a dyn Fn(&Scope) -> Result<Relation>;

impl Scope<'_> {
    /// Plans a query that is nested in this scope.
    pub fn query(&self, query: &ast::Query) -> Result<Relation> {
        self.query_with_rows(query, &Ok)
    }

    pub fn query_with_rows(&self, query: &ast::Query, rows: RowRule) -> Result<Relation> {
        refuse_clauses(&[
            (
                !query.locks.is_empty(),
                "locking rows with FOR UPDATE or FOR SHARE",
            ),
            (query.for_clause.is_some(), "FOR"),
            (query.settings.is_some(), "SETTINGS"),
            (query.format_clause.is_some(), "FORMAT"),
            (!query.pipe_operators.is_empty(), "a pipe operator"),
        ])?;
        self.with(query.with.as_ref(), &|scope| {
            scope.limit(scope.sorted(query, rows)?, query)
        })
    }

    /// Plans `body` where it can name the queries of a `WITH` clause.
    pub fn with(&self, with: Option<&ast::With>, body: Body) -> Result<Relation> {
        match with {
            Some(with) => self.with_each(&with.cte_tables, with.recursive, body),
            None => self.with_each(&[], false, body),
        }
    }

    #[recursive]
    fn with_each(&self, named: &[ast::Cte], is_recursive: bool, body: Body) -> Result<Relation> {
        let [first, rest @ ..] = named else {
            return body(self);
        };
        let name = identifier(&first.alias.name);
        if rest
            .iter()
            .any(|other| identifier(&other.alias.name) == name)
        {
            return Err(SqlState::DUPLICATE_ALIAS.error(format!(
                "WITH query name \"{name}\" specified more than once"
            )));
        }
        let before = self.count_reads(0)?;
        let mut relation = match is_recursive {
            true => self.recursive(first)?,
            false => self.query(&first.query)?,
        };
        rename(&mut relation.columns, &name, Some(&first.alias))?;
        let mut named = Named {
            name,
            relation,
            reads: self.count_reads(0)? - before,
            uses: Default::default(),
            earlier: self.named,
        };
        let planned = self.naming(&named).with_each(rest, is_recursive, body)?;
        // Each use runs the query anew, which would show only if it drew other random numbers.
        if named.uses.get() < 2 || !draws(&named.relation.plan) {
            return Ok(planned);
        }
        named.relation = expand_alone(as_set(named.relation, shared_rows_of)?)?;
        self.naming(&named).with_each(rest, is_recursive, body)
    }

    fn sorted(&self, query: &ast::Query, rows: RowRule) -> Result<Relation> {
        let order_by = match &query.order_by {
            None => &[][..],
            Some(ast::OrderBy {
                kind: ast::OrderByKind::Expressions(keys),
                interpolate: None,
            }) => keys,
            Some(other) => return Err(unsupported(other)),
        };
        let body = match query.body.as_ref() {
            ast::SetExpr::Select(select) => return self.select(select, order_by),
            ast::SetExpr::Values(values) => self.values(values, rows)?,
            other => self.set_expr(other)?,
        };
        if order_by.is_empty() {
            return Ok(body);
        }
        let source = self.derive(body, None)?;
        let scope = self.inner(&source.columns, source.plan.schema());
        let mut list = SelectList::new(scope.wildcard(None)?);
        let keys = list.sort_keys(&scope, order_by)?;
        list.finish(source.plan, &keys, None)
    }

    pub fn values(&self, values: &ast::Values, rule: RowRule) -> Result<Relation> {
        let mut columns = vec![Vec::new(); values.rows.first().map_or(0, |row| row.content.len())];
        let empty = DFSchema::empty();
        let scope = self.inner(&[], &empty);
        for row in &values.rows {
            if row.content.len() != columns.len() {
                return Err(
                    SqlState::SYNTAX_ERROR.error("VALUES lists must all be the same length")
                );
            }
            let terms = row
                .content
                .iter()
                .map(|value| scope.scalar(value, "VALUES"));
            for (column, term) in columns.iter_mut().zip(rule(terms.collect::<Result<_>>()?)?) {
                column.push(term);
            }
        }
        let mut rows = vec![Vec::new(); values.rows.len()];
        let mut types = Vec::new();
        for column in columns {
            let pg_type = common_type("VALUES", &column, self.zone())?;
            for (row, term) in rows.iter_mut().zip(column) {
                row.push(term.cast(pg_type, self.zone())?.expr);
            }
            types.push((format!("column{}", types.len() + 1), pg_type));
        }
        let fields = types
            .iter()
            .map(|(name, pg_type)| pg_type.field(name, true));
        let schema = DFSchema::from_unqualified_fields(fields.collect(), Default::default())?;
        Ok(Relation::new(rows_of_values(schema, rows)?, types))
    }

    fn limit(&self, relation: Relation, query: &ast::Query) -> Result<Relation> {
        let count = |value: &ast::Expr, clause| -> Result<Expr> {
            let term = self.inner(&[], &DFSchema::empty()).scalar(value, clause)?;
            Ok(match term.fits(PgType::Float8) {
                true => term.cast(PgType::Int8, self.zone())?.expr,
                false => term.argument_of(clause, PgType::Int8)?.expr,
            })
        };
        let (limit, offset) = match &query.limit_clause {
            None => (None, None),
            Some(ast::LimitClause::LimitOffset {
                limit,
                offset,
                limit_by,
            }) if limit_by.is_empty() => (limit.as_ref(), offset.as_ref()),
            Some(other) => return Err(unsupported(other.to_string().trim())),
        };
        let fetch = match (&query.fetch, limit) {
            (None, limit) => limit.map(|limit| count(limit, "LIMIT")),
            (Some(_), Some(_)) => {
                return Err(SqlState::SYNTAX_ERROR.error("multiple LIMIT clauses not allowed"));
            }
            (Some(fetch), None) if fetch.with_ties || fetch.percent => {
                return Err(unsupported(fetch));
            }
            (Some(fetch), None) => Some(
                fetch
                    .quantity
                    .as_ref()
                    .map_or(Ok(lit(1i64)), |rows| count(rows, "FETCH")),
            ),
        };
        let skip = offset.map(|offset| count(&offset.value, "OFFSET"));
        if skip.is_none() && fetch.is_none() {
            return Ok(relation);
        }
        let plan = LogicalPlanBuilder::from(relation.plan);
        Ok(Relation {
            plan: plan
                .limit_by_expr(skip.transpose()?, fetch.transpose()?)?
                .build()?,
            columns: relation.columns,
        })
    }
}

/// Whether `plan` calls `random()`.
fn draws(plan: &LogicalPlan) -> bool {
    has_node(plan, |node| node.expressions().iter().any(is_random))
}

/// DataFusion works out a `VALUES` node while it plans, which is too soon for a subquery.
fn rows_of_values(schema: DFSchema, rows: Vec<Vec<Expr>>) -> Result<LogicalPlan> {
    if !rows.iter().flatten().any(crate::sql::has_subquery) {
        return Ok(LogicalPlan::Values(Values {
            schema: Arc::new(schema),
            values: rows,
        }));
    }
    let select = |row: Vec<Expr>| {
        let named = row
            .into_iter()
            .zip(schema.fields())
            .map(|(value, field)| value.alias(field.name()));
        LogicalPlanBuilder::empty(true).project(named)?.build()
    };
    let union = |a: datafusion::common::Result<LogicalPlan>, b: datafusion::common::Result<_>| {
        LogicalPlanBuilder::from(a?).union(b?)?.build()
    };
    let all = itertools::Itertools::tree_reduce(rows.into_iter().map(select), union);
    Ok(all.expect("one row has the subquery")?)
}
