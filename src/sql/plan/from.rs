//! The `FROM` clause: tables, subqueries and joins.

use datafusion::common::{JoinType, TableReference};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Operator, lit};
use datafusion::sql::sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor};
use itertools::Itertools;
use recursive::recursive;

use super::call::{function_name, positional};
use super::lateral::Item;
use super::relation::{Output, Relation, field};
use super::scope::{Scope, Visible, find};
use super::table_function::TableFunction;
use crate::sql::scalar::{Term, coalesce, unify};
use crate::sql::statement::identifier;
use crate::types::{Result, SqlState, refuse_clauses, unsupported};

/// The rows that a `FROM` clause, or a part of one, yields.
pub struct Source {
    pub plan: LogicalPlan,
    pub columns: Vec<Visible>,
}

impl Scope<'_> {
    pub fn from(&self, from: &[ast::TableWithJoins]) -> Result<Source> {
        let Some((first, rest)) = from.split_first() else {
            self.count_reads(1)?;
            return nothing();
        };
        rest.iter()
            .try_fold(self.joins(first, &nothing()?)?, |left, item| {
                let (inner, always) = (JoinType::Inner, &JoinConstraint::None);
                match self.factor(&item.relation, &left)? {
                    Item::Apart(first) => {
                        self.join(left, self.join_all(first, &item.joins)?, inner, always)
                    }
                    Item::Lateral { table, columns } => self.join_all(
                        self.join_lateral(left, (table, columns), inner, always)?,
                        &item.joins,
                    ),
                }
            })
    }

    #[recursive]
    fn joins(&self, item: &ast::TableWithJoins, nothing: &Source) -> Result<Source> {
        match self.factor(&item.relation, nothing)? {
            Item::Apart(first) => self.join_all(first, &item.joins),
            Item::Lateral { .. } => {
                Err(SqlState::INTERNAL.error("the first table names one before it"))
            }
        }
    }

    fn join_all(&self, first: Source, joins: &[ast::Join]) -> Result<Source> {
        joins.iter().try_fold(first, |left, join| {
            let (kind, constraint) = match &join.join_operator {
                JoinOperator::CrossJoin(on @ JoinConstraint::None) => (JoinType::Inner, on),
                JoinOperator::Join(on) | JoinOperator::Inner(on) => (JoinType::Inner, on),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinType::Left, on),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinType::Right, on),
                JoinOperator::FullOuter(on) => (JoinType::Full, on),
                _ => return Err(unsupported(join.to_string().trim())),
            };
            let is_cross = matches!(join.join_operator, JoinOperator::CrossJoin(_));
            if *constraint == JoinConstraint::None && !is_cross {
                return Err(SqlState::SYNTAX_ERROR.error("JOIN needs an ON or USING clause"));
            }
            match self.factor(&join.relation, &left)? {
                Item::Apart(right) => self.join(left, right, kind, constraint),
                Item::Lateral { table, columns } => {
                    self.join_lateral(left, (table, columns), kind, constraint)
                }
            }
        })
    }

    pub fn join(
        &self,
        left: Source,
        right: Source,
        kind: JoinType,
        on: &JoinConstraint,
    ) -> Result<Source> {
        let tables = right
            .columns
            .iter()
            .filter_map(|column| column.table.as_ref());
        tables
            .dedup()
            .try_for_each(|table| check_unused(table, &left))?;
        let split = left.columns.len();
        let mut columns = left.columns;
        columns.extend(right.columns);
        let condition = match on {
            JoinConstraint::None => None,
            JoinConstraint::On(condition) => {
                let schema = left.plan.schema().join(right.plan.schema())?;
                Some(
                    self.inner(&columns, &schema)
                        .condition(condition, "JOIN/ON")?,
                )
            }
            JoinConstraint::Using(names) => {
                let names = names.iter().map(|name| Ok(object_name(name)?.join(".")));
                Some(self.using(&mut columns, split, kind, names.collect::<Result<_>>()?)?)
            }
            JoinConstraint::Natural => {
                let (left, right) = columns.split_at(split);
                let shared = left.iter().filter(|column| {
                    !column.merged && right.iter().any(|other| other.name == column.name)
                });
                let names = shared.map(|column| column.name.clone()).collect();
                Some(self.using(&mut columns, split, kind, names)?)
            }
        };
        let plan = LogicalPlanBuilder::from(left.plan).join_on(right.plan, kind, condition)?;
        let plan = plan.build()?;
        Ok(Source { plan, columns })
    }

    /// Puts one merged column first for each name, and returns the join's condition.
    fn using(
        &self,
        columns: &mut Vec<Visible>,
        split: usize,
        kind: JoinType,
        names: Vec<String>,
    ) -> Result<Expr> {
        let (mut merged, mut equalities) = (Vec::new(), Vec::new());
        for name in &names {
            let side = |columns, side| match find(columns, None, name)? {
                Some(column) => Ok(column.term.clone()),
                None => Err(SqlState::UNDEFINED_COLUMN.error(format!(
                    "column \"{name}\" specified in USING clause does not exist in {side} table"
                ))),
            };
            let (left, right) = (
                side(&columns[..split], "left")?,
                side(&columns[split..], "right")?,
            );
            equalities.push(self.compare(left.clone(), Operator::Eq, right.clone())?);
            let (mut pair, _) = unify("JOIN/USING", vec![left, right], self.zone())?;
            merged.push(Visible {
                table: None,
                schema: None,
                name: name.clone(),
                term: match kind {
                    JoinType::Full => coalesce(pair, self.zone())?,
                    _ => pair.swap_remove(usize::from(kind == JoinType::Right)),
                },
                merged: false,
            });
        }
        for column in columns.iter_mut() {
            column.merged |= names.contains(&column.name);
        }
        columns.splice(..0, merged);
        Ok(equalities
            .into_iter()
            .reduce(Expr::and)
            .unwrap_or(lit(true)))
    }

    /// One item, which may name the columns of `left` if it is lateral or a function.
    fn factor(&self, factor: &TableFactor, left: &Source) -> Result<Item> {
        self.count_reads(1)?;
        let call = |name, args, with_ordinality, alias| {
            self.table_function(
                TableFunction {
                    name,
                    args,
                    with_ordinality,
                    alias,
                },
                left,
            )
        };
        match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version: None,
                with_ordinality,
                partitions,
                json_path: None,
                sample,
                index_hints,
            } if with_hints.is_empty() && partitions.is_empty() && index_hints.is_empty() => {
                match (args, sample, with_ordinality) {
                    (Some(args), None, _) => call(
                        function_name(name)?,
                        positional(&args.args)?,
                        *with_ordinality,
                        alias.as_ref(),
                    ),
                    (None, None, false) => self.table(name, alias.as_ref()).map(Item::Apart),
                    (None, Some(sample), false) => self
                        .sample(self.table(name, alias.as_ref())?, sample)
                        .map(Item::Apart),
                    _ => Err(unsupported(format!("\"{factor}\" in FROM"))),
                }
            }
            TableFactor::Function {
                name,
                args,
                with_ordinality,
                alias,
                ..
            } => call(
                function_name(name)?,
                positional(args)?,
                *with_ordinality,
                alias.as_ref(),
            ),
            TableFactor::UNNEST {
                alias,
                array_exprs,
                with_offset: false,
                with_ordinality,
                ..
            } => call(
                "unnest".into(),
                array_exprs.iter().collect(),
                *with_ordinality,
                alias.as_ref(),
            ),
            TableFactor::Derived {
                lateral: true,
                subquery,
                alias,
                sample: None,
            } => self.lateral_subquery(subquery, alias.as_ref(), left),
            TableFactor::Derived {
                subquery,
                alias,
                sample: None,
                ..
            } => self
                .derive(self.query(subquery)?, alias.as_ref())
                .map(Item::Apart),
            TableFactor::NestedJoin {
                table_with_joins,
                alias: None,
            } => self.joins(table_with_joins, &nothing()?).map(Item::Apart),
            other => Err(unsupported(format!("\"{other}\" in FROM"))),
        }
    }

    fn table(&self, name: &ast::ObjectName, alias: Option<&ast::TableAlias>) -> Result<Source> {
        let parts = object_name(name)?;
        let (schema, table) = match parts.as_slice() {
            [table] => (None, table),
            [schema, table] => (Some(schema.as_str()), table),
            [database, schema, table] if database == "orthant" => (Some(schema.as_str()), table),
            _ => return Err(unsupported(format!("the cross-database reference {name}"))),
        };
        let mut named = std::iter::successors(self.named, |named| named.earlier);
        if let Some(named) = named.find(|named| schema.is_none() && named.name == *table) {
            self.count_reads(named.reads)?;
            named.uses.set(named.uses.get() + 1);
            let is_doubled = |reference: &Expr| {
                matches!(reference, Expr::OuterReferenceColumn(_, column)
        if self.scopes().filter(|scope| scope.schema.has_column(column)).count() > 1)
            };
            if crate::sql::optimize::outer_references(&named.relation.plan)?
                .iter()
                .any(is_doubled)
            {
                return Err(super::scope::same_names());
            }
            return expose(named.relation.clone(), table, alias);
        }
        let rows = self.statement.planner.relations.relation(schema, table)?;
        let mut source = expose(rows.into(), table, alias)?;
        source
            .columns
            .iter_mut()
            .for_each(|column| column.schema = schema.map(str::to_owned));
        Ok(source)
    }

    /// A subquery as a table.
    pub fn derive(&self, relation: Relation, alias: Option<&ast::TableAlias>) -> Result<Source> {
        expose(
            relation,
            &format!("subquery:{}", self.count_reads(1)?),
            alias,
        )
    }
}

/// One row of no columns.
fn nothing() -> Result<Source> {
    Ok(Source {
        plan: LogicalPlanBuilder::empty(true).build()?,
        columns: Vec::new(),
    })
}

pub fn check_unused(table: &str, left: &Source) -> Result<()> {
    match left
        .columns
        .iter()
        .any(|column| column.table.as_deref() == Some(table))
    {
        true => Err(SqlState::DUPLICATE_ALIAS
            .error(format!("table name \"{table}\" specified more than once"))),
        false => Ok(()),
    }
}

/// Makes a relation's columns visible under its alias, or else under `name`.
pub fn expose(
    mut relation: Relation,
    name: &str,
    alias: Option<&ast::TableAlias>,
) -> Result<Source> {
    let table = rename(&mut relation.columns, name, alias)?;
    let reference = TableReference::bare(table.as_str());
    let plan = LogicalPlanBuilder::from(relation.plan)
        .alias(reference)?
        .build()?;
    let columns = relation
        .columns
        .into_iter()
        .enumerate()
        .map(|(index, column)| {
            let (pg_type, expr) = (column.term.type_or_text(), field(&plan, index));
            let term = match *plan.schema().field(index).data_type() == pg_type.arrow() {
                true => Term::new(expr, pg_type),
                false => Term::new(
                    datafusion::logical_expr::cast(expr, pg_type.arrow()),
                    pg_type,
                ),
            };
            Visible {
                table: Some(table.clone()),
                schema: None,
                name: column.name,
                term,
                merged: false,
            }
        });
    let columns = columns.collect();
    Ok(Source { plan, columns })
}

/// Gives the first columns the names that an alias lists. Returns the alias, or else `name`.
pub fn rename(
    columns: &mut [Output],
    name: &str,
    alias: Option<&ast::TableAlias>,
) -> Result<String> {
    let Some(alias) = alias else {
        return Ok(name.to_owned());
    };
    let typed = alias
        .columns
        .iter()
        .any(|column| column.data_type.is_some());
    refuse_clauses(&[
        (typed, "a column definition list"),
        (alias.at.is_some(), "AT in an alias"),
    ])?;
    if alias.columns.len() > columns.len() {
        return Err(SqlState::INVALID_COLUMN_REFERENCE.error(format!(
            "table \"{}\" has {} columns available but {} columns specified",
            identifier(&alias.name),
            columns.len(),
            alias.columns.len()
        )));
    }
    for (column, named) in columns.iter_mut().zip(&alias.columns) {
        column.name = identifier(&named.name);
    }
    Ok(identifier(&alias.name))
}

/// The folded parts of a dotted name.
pub fn object_name(name: &ast::ObjectName) -> Result<Vec<String>> {
    let parts = name.0.iter().map(|part| part.as_ident().map(identifier));
    parts
        .collect::<Option<_>>()
        .ok_or_else(|| unsupported(format!("the name {name}")))
}
