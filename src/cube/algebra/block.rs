//! Flattens joins, filters and projections into one list of relations and one of conditions.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, FieldRef, Schema};
use datafusion::common::{DFSchema, NullEquality, Result};
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, LogicalPlanBuilder};

use super::columns::{column_of, qualifier, renumber, substitute};
use super::{factored, is_null_without};
use crate::catalog::Table;
use crate::ops::RawTable;
use crate::sql::{Barrier, has_part, is_leakproof, subquery_of};

/// A table, or a plan that cannot be flattened.
#[derive(Clone)]
pub struct Relation {
    pub number: usize,
    pub plan: LogicalPlan,
    pub table: Option<Arc<Table>>,
    /// If it is left-joined, its `ON` conditions.
    pub left_on: Option<Vec<Expr>>,
}

impl Relation {
    fn fields(&self) -> impl Iterator<Item = FieldRef> {
        self.plan
            .schema()
            .fields()
            .iter()
            .enumerate()
            .map(|(at, field)| {
                let name = if self.table.is_some() {
                    field.name().clone()
                } else {
                    format!("c{at}")
                };
                Arc::new(Field::new(name, field.data_type().clone(), true))
            })
    }

    pub fn schema(&self) -> Result<DFSchema> {
        let fields = self.fields().collect::<Vec<_>>();
        DFSchema::try_from_qualified_schema(qualifier(self.number), &Schema::new(fields))
    }

    pub fn columns(&self) -> Vec<Expr> {
        self.fields()
            .map(|field| column_of(self.number, field.name()).into())
            .collect()
    }

    /// Its plan, with the column names that the block's expressions use.
    pub fn named(&self) -> Result<LogicalPlan> {
        let columns = self.plan.schema().columns().into_iter().zip(self.fields());
        let renamed = columns.map(|(column, field)| Expr::from(column).alias(field.name()));
        let plan = LogicalPlanBuilder::from(self.plan.clone());
        let plan = if self.table.is_some() {
            plan
        } else {
            plan.project(renamed)?
        };
        plan.alias(qualifier(self.number))?.build()
    }
}

/// The rows of all inner relations crossed, left-joined to the others in order, and filtered.
#[derive(Clone, Default)]
pub struct Block {
    pub relations: Vec<Relation>,
    pub conditions: Vec<Expr>,
    /// If it has been through a barrier: those of the conditions that were behind one.
    pub guards: Option<Vec<Expr>>,
    /// Whether the guards come from barriers side by side, of which a user may have made one.
    pub has_rival_guards: bool,
}

impl Block {
    /// `plan` as a block, with the expression that gives each of its columns.
    pub fn of(plan: &LogicalPlan) -> Result<(Self, Vec<Expr>)> {
        let mut block = Self::default();
        let columns = block.add(plan)?;
        Ok((block, columns))
    }

    pub fn schema(&self) -> Result<DFSchema> {
        let fields = self.relations.iter().flat_map(|relation| {
            relation
                .fields()
                .map(|field| (Some(qualifier(relation.number)), field))
        });
        DFSchema::new_with_metadata(fields.collect(), Default::default())
    }

    /// Makes an inner join of each left join of a table whose padded rows a condition drops.
    pub fn tighten_joins(&mut self) {
        for relation in self.relations.iter_mut().rev() {
            let drops = |condition| is_null_without(condition, relation.number);
            if relation.table.is_some() && self.conditions.iter().any(drops) {
                let on = relation.left_on.take();
                self.conditions.extend(on.into_iter().flatten());
            }
        }
    }

    /// This block with relation `n` called `numbers[n]`.
    pub fn renumbered(&self, numbers: &[usize]) -> Result<Self> {
        let all = |exprs: &Vec<Expr>| exprs.iter().map(|expr| renumber(expr, numbers)).collect();
        let relations = self.relations.iter().map(|relation| {
            let left_on = relation.left_on.as_ref().map(all).transpose()?;
            Ok(Relation {
                number: numbers[relation.number],
                left_on,
                ..relation.clone()
            })
        });
        Ok(Self {
            relations: relations.collect::<Result<_>>()?,
            conditions: all(&self.conditions)?,
            guards: self.guards.as_ref().map(all).transpose()?,
            has_rival_guards: self.has_rival_guards,
        })
    }

    fn add(&mut self, plan: &LogicalPlan) -> Result<Vec<Expr>> {
        if !plan.expressions().iter().all(can_move) {
            return Ok(self.add_relation(plan));
        }
        match plan {
            _ if let Some(hidden) = Barrier::behind(plan) => self.add_guarded(plan, hidden),
            LogicalPlan::SubqueryAlias(alias) => self.add(&alias.input),
            LogicalPlan::Sort(sort) if sort.fetch.is_none() => self.add(&sort.input),
            LogicalPlan::Projection(projection) => {
                let (columns, schema) = (self.add(&projection.input)?, projection.input.schema());
                projection
                    .expr
                    .iter()
                    .map(|expr| substitute(expr, schema, &columns))
                    .collect()
            }
            LogicalPlan::Filter(filter) => {
                let columns = self.add(&filter.input)?;
                let predicate = substitute(&filter.predicate, filter.input.schema(), &columns)?;
                self.conditions.extend(factored(predicate));
                Ok(columns)
            }
            LogicalPlan::Join(join)
                if join.null_equality == NullEquality::NullEqualsNothing
                    && matches!(
                        join.join_type,
                        JoinType::Inner | JoinType::Left | JoinType::Right
                    ) =>
            {
                self.add_join(join)
            }
            _ => Ok(self.add_relation(plan)),
        }
    }

    /// A block has one rank of guards. So a barrier is not looked behind if it has a condition there
    /// which must itself be kept from the rows behind another.
    fn add_guarded(&mut self, barrier: &LogicalPlan, hidden: &LogicalPlan) -> Result<Vec<Expr>> {
        let (relations, conditions) = (self.relations.len(), self.conditions.len());
        let earlier = self.guards.take();
        let columns = self.add(hidden)?;
        let (added, schema) = (&self.conditions[conditions..], self.schema()?);
        if added.iter().any(|own| self.must_wait(own, &schema)) {
            self.relations.truncate(relations);
            self.conditions.truncate(conditions);
            self.guards = earlier;
            return Ok(self.add_relation(barrier));
        }
        self.has_rival_guards |= earlier.is_some();
        self.guards = Some([&earlier.unwrap_or_default(), added].concat());
        Ok(columns)
    }

    pub fn is_guard(&self, condition: &Expr) -> bool {
        self.guards.iter().flatten().any(|guard| guard == condition)
    }

    /// Whether `condition` may be applied only to rows that have passed the guards.
    pub fn must_wait(&self, condition: &Expr, schema: &DFSchema) -> bool {
        self.guards.is_some() && !self.is_guard(condition) && !is_leakproof(condition, schema)
    }

    fn add_join(&mut self, join: &Join) -> Result<Vec<Expr>> {
        let columns = match join.join_type {
            JoinType::Inner => [self.add(&join.left)?, self.add(&join.right)?],
            JoinType::Left => [self.add(&join.left)?, self.add_nullable(&join.right)?],
            _ => {
                let right = self.add(&join.right)?;
                [self.add_nullable(&join.left)?, right]
            }
        }
        .concat();
        let equalities = join
            .on
            .iter()
            .map(|(left, right)| left.clone().eq(right.clone()));
        let mut on = Vec::new();
        for condition in equalities.chain(join.filter.clone()) {
            on.extend(factored(substitute(&condition, &join.schema, &columns)?));
        }
        match self.relations.last_mut() {
            Some(nullable) if join.join_type != JoinType::Inner => nullable.left_on = Some(on),
            _ => self.conditions.extend(on),
        }
        Ok(columns)
    }

    /// Adds the side of an outer join that is padded with NULLs, as one relation. It is looked
    /// into only if it just renames columns, since anything computed would escape the padding.
    fn add_nullable(&mut self, plan: &LogicalPlan) -> Result<Vec<Expr>> {
        let (inner, columns) = Self::of(plan)?;
        let only_renames = inner.relations.len() == 1
            && inner.conditions.is_empty()
            && columns.iter().all(|column| column.try_as_col().is_some());
        if only_renames {
            self.add(plan)
        } else {
            Ok(self.add_relation(plan))
        }
    }

    fn add_relation(&mut self, plan: &LogicalPlan) -> Vec<Expr> {
        let table = RawTable::unbound(plan);
        let relation = Relation {
            number: self.relations.len(),
            plan: plan.clone(),
            table,
            left_on: None,
        };
        let columns = relation.columns();
        self.relations.push(relation);
        columns
    }
}

/// Whether `expr` keeps its meaning when it is copied and its columns are renamed.
pub fn can_move(expr: &Expr) -> bool {
    let is_correlated =
        |part: &Expr| subquery_of(part).is_some_and(|own| !own.outer_ref_columns.is_empty());
    !expr.is_volatile() && !has_part(expr, is_correlated)
}
