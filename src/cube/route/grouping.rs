//! An aggregate with its input flattened.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};
use itertools::Itertools;

use super::merge_partials::key;
use super::pad_partials::Padded;
use super::refusal::{Refusal, Stage};
use crate::cube::algebra::{Block, Relation, can_move, substitute};

pub struct Grouping {
    pub block: Block,
    pub keys: Vec<Expr>,
    pub aggregates: Vec<Expr>,
    /// Its `GROUP BY`, over the columns that partial rows have for the keys.
    pub groups: Vec<Expr>,
}

impl Grouping {
    /// The grouping that `node` is, if it is an aggregate or a `DISTINCT`.
    pub fn of(node: &LogicalPlan) -> Result<Option<Self>> {
        let (input, groups, aggregates) = match node {
            LogicalPlan::Aggregate(aggregate) => (
                &aggregate.input,
                aggregate.group_expr.clone(),
                aggregate.aggr_expr.as_slice(),
            ),
            LogicalPlan::Distinct(Distinct::All(input)) => {
                let columns = input.schema().columns().into_iter();
                (input, columns.map(Expr::from).collect(), [].as_slice())
            }
            _ => return Ok(None),
        };
        let (mut block, columns) = Block::of(input)?;
        block.tighten_joins();
        let lower = |expr: &Expr| substitute(expr, input.schema(), &columns);
        let keys = grouping_set_to_exprlist(&groups)?;
        let by_key = |expr: Expr| {
            let at = keys.iter().position(|&key| *key == expr);
            Ok(Transformed::yes(key(at.expect("it is a key")).into()))
        };
        let regroup = |group: &Expr| match group {
            Expr::GroupingSet(_) => group.clone().map_children(by_key).data(),
            _ => by_key(group.clone()).data(),
        };
        Ok(Some(Self {
            groups: groups.iter().map(regroup).try_collect()?,
            keys: keys.iter().copied().map(lower).try_collect()?,
            aggregates: aggregates.iter().map(lower).try_collect()?,
            block,
        }))
    }

    /// Calls `visit` with each relation that could be a fact table. It comes after the block's
    /// relation that holds it, and that one flattened if it is left-joined.
    pub(super) fn each_fact(
        &self,
        mut visit: impl FnMut(&Relation, Option<&Padded>, &Relation) -> crate::types::Result<()>,
    ) -> crate::types::Result<()> {
        for relation in &self.block.relations {
            let padded = relation
                .left_on
                .as_ref()
                .map(|_| Padded::of(relation))
                .transpose()?;
            let facts = match &padded {
                Some(padded) => padded.block.relations.as_slice(),
                None => std::slice::from_ref(relation),
            };
            facts
                .iter()
                .try_for_each(|fact| visit(relation, padded.as_ref(), fact))?;
        }
        Ok(())
    }

    pub(super) fn check_steady(&self) -> Result<(), Refusal> {
        let mut computed = self.keys.iter().chain(&self.aggregates);
        match computed.all(|expr| can_move(expr) && !expr.contains_outer()) {
            true => Ok(()),
            false => Err(Refusal::new(
                Stage::Shape,
                "the query aggregates a volatile function, a correlated subquery or an outer column",
            )),
        }
    }

    /// Whether it has one group for each combination of its keys, and no others.
    pub fn is_plain(&self) -> bool {
        self.groups.len() == self.keys.len()
            && self.groups.iter().all(|group| group.try_as_col().is_some())
    }
}

/// `expr` with each outermost part that `is_key` added to `keys`, and replaced by `column` of its
/// place there.
pub fn lift_keys(
    expr: &Expr,
    keys: &mut Vec<Expr>,
    is_key: impl Fn(&Expr) -> bool,
    column: impl Fn(usize) -> Expr,
) -> Result<Expr> {
    let lifted = expr.clone().transform_down(|node| {
        if !is_key(&node) {
            return Ok(Transformed::no(node));
        }
        let at = keys
            .iter()
            .position(|key| *key == node)
            .unwrap_or(keys.len());
        keys.extend((at == keys.len()).then_some(node));
        Ok(Transformed::new(column(at), true, TreeNodeRecursion::Jump))
    });
    lifted.data()
}
