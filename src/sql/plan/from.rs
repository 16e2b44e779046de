//! The items of a `FROM` clause: tables, `WITH` queries, subqueries and functions.

use datafusion::common::JoinType;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{self, JoinConstraint, TableFactor};
use recursive::recursive;

use super::call::{function_name, positional};
use super::lateral::Item;
use super::relation::Relation;
use super::scope::{Scope, same_names};
use super::source::{Source, expose};
use super::table_function::TableFunction;
use crate::sql::optimize::outer_references;
use crate::sql::statement::RelationName;
use crate::types::{Result, SqlState, unsupported};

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

    /// One item, which may name the columns of `left` if it is lateral or a function.
    pub fn factor(&self, factor: &TableFactor, left: &Source) -> Result<Item> {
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
        let RelationName {
            schema,
            name: table,
        } = &RelationName::of(name)?;
        let mut named = std::iter::successors(self.named, |named| named.earlier);
        if let Some(named) = named.find(|named| schema.is_none() && named.name == *table) {
            self.count_reads(named.reads)?;
            named.uses.set(named.uses.get() + 1);
            let is_doubled = |reference: &Expr| {
                matches!(reference, Expr::OuterReferenceColumn(_, column)
        if self.scopes().filter(|scope| scope.schema.has_column(column)).count() > 1)
            };
            if outer_references(&named.relation.plan)?
                .iter()
                .any(is_doubled)
            {
                return Err(same_names());
            }
            return expose(named.relation.clone(), table, alias);
        }
        let rows = self
            .statement
            .planner
            .relations
            .relation(schema.as_deref(), table)?;
        let mut source = expose(rows.into(), table, alias)?;
        source
            .columns
            .iter_mut()
            .for_each(|column| column.schema.clone_from(schema));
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
