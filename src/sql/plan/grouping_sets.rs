//! The sets of keys that a `GROUP BY` clause stands for.

use datafusion::sql::sqlparser::ast::{self, Expr as Sql};
use itertools::Itertools;

use super::clause::forbid;
use super::group::Key;
use super::scope::{Scope, find};
use super::select_list::SelectList;
use super::subquery::or_null;
use crate::limits::MAX_GROUPING_SETS;
use crate::sql::statement::identifier;
use crate::types::{Result, SqlState, unsupported};

pub type Sets = Vec<Vec<Key>>;

impl Scope<'_> {
    /// None if there is no clause.
    pub fn grouping_sets(&self, clause: &ast::GroupByExpr, list: &mut SelectList) -> Result<Sets> {
        let items = match clause {
            ast::GroupByExpr::Expressions(items, modifiers) if modifiers.is_empty() => items,
            other => return Err(unsupported(other)),
        };
        if items.iter().any(has_sets) {
            self.tell_twins_apart(items, list)?;
        }
        let mut sets = if items.is_empty() {
            vec![]
        } else {
            vec![vec![]]
        };
        for item in items {
            let choices = self.grouping_item(item, list)?;
            check_count(sets.len() * choices.len())?;
            let pairs = sets.iter().cartesian_product(&choices);
            sets = pairs
                .map(|(a, b)| a.iter().chain(b).unique().cloned().collect())
                .collect();
        }
        Ok(sets)
    }

    /// In `SELECT a, a ... GROUP BY ROLLUP (1, 2)`, a set can have one column and not the other.
    fn tell_twins_apart(&self, items: &[Sql], list: &mut SelectList) -> Result<()> {
        let mut grouped = Vec::new();
        for key in items.iter().flat_map(keys_in) {
            let (index, key) = self.grouping_key(key, list)?;
            let first = || {
                list.columns
                    .iter()
                    .position(|own| own.term.expr == key.value)
            };
            grouped.extend(index.or_else(first));
        }
        let grouped = grouped.into_iter().sorted().dedup().collect_vec();
        for (earlier, &index) in grouped.iter().enumerate().rev() {
            let own = &list.columns[index].term;
            let twins = (grouped[..earlier].iter()).filter(|&&at| list.columns[at].term == *own);
            let term = twins.fold(own.clone(), |term, _| or_null(term));
            list.columns[index].term = term;
        }
        Ok(())
    }

    fn grouping_item(&self, item: &Sql, list: &SelectList) -> Result<Sets> {
        let set = |items: &[Sql]| -> Result<Vec<Key>> {
            let keys = items.iter().flat_map(keys_in);
            match items.iter().find(|item| has_sets(item)) {
                Some(item) => Err(SqlState::SYNTAX_ERROR.error(format!("{item} is out of place"))),
                None => keys
                    .map(|key| Ok(self.grouping_key(key, list)?.1))
                    .collect(),
            }
        };
        let groups = |groups: &[Vec<Sql>]| -> Result<Sets> {
            groups.iter().map(|group| set(group)).collect()
        };
        Ok(match item {
            Sql::GroupingSets(choices) => {
                let mut sets = Vec::new();
                for choice in choices {
                    match choice.as_slice() {
                        [nested] => sets.extend(self.grouping_item(nested, list)?),
                        keys => sets.push(set(keys)?),
                    }
                    check_count(sets.len())?;
                }
                sets
            }
            Sql::Rollup(levels) => {
                check_count(levels.len() + 1)?;
                let levels = groups(levels)?;
                (0..=levels.len())
                    .rev()
                    .map(|depth| levels[..depth].concat())
                    .collect()
            }
            Sql::Cube(axes) => {
                check_count(2usize.saturating_pow(axes.len() as u32))?;
                groups(axes)?
                    .into_iter()
                    .powerset()
                    .map(|axes| axes.concat())
                    .collect()
            }
            keys => vec![set(std::slice::from_ref(keys))?],
        })
    }

    /// A key, after its place if it names a result column. Unlike in `ORDER BY`, a name means an
    /// input column first.
    fn grouping_key(&self, key: &Sql, list: &SelectList) -> Result<(Option<usize>, Key)> {
        let result_column = match key {
            Sql::Identifier(name) if find(self.columns, None, &identifier(name))?.is_some() => None,
            _ => list.find(key, "GROUP BY")?,
        };
        let term = result_column.map_or_else(|| self.term(key), |(_, term)| Ok(term.clone()))?;
        forbid(&term.expr, "GROUP BY")?;
        Ok((
            result_column.map(|(index, _)| index),
            Key::of(term.or_text()?),
        ))
    }
}

fn has_sets(item: &Sql) -> bool {
    matches!(item, Sql::GroupingSets(_) | Sql::Rollup(_) | Sql::Cube(_))
}

/// The keys in an item, at any depth.
fn keys_in(item: &Sql) -> Vec<&Sql> {
    match item {
        Sql::GroupingSets(groups) | Sql::Rollup(groups) | Sql::Cube(groups) => {
            groups.iter().flatten().flat_map(keys_in).collect()
        }
        Sql::Tuple(keys) => keys.iter().flat_map(keys_in).collect(),
        key => vec![key],
    }
}

fn check_count(sets: usize) -> Result<()> {
    match sets > MAX_GROUPING_SETS {
        true => Err(SqlState::TOO_COMPLEX.error(format!(
            "too many grouping sets present (maximum {MAX_GROUPING_SETS})"
        ))),
        false => Ok(()),
    }
}
